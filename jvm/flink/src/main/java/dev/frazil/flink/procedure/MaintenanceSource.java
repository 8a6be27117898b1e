package dev.frazil.flink.procedure;

import dev.frazil.bridge.Maintainer;
import dev.frazil.bridge.WritePlan;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** A source that never ends and has no records, splits or state. Its reader maintains a table. */
public final class MaintenanceSource implements Source<Void, SourceSplit, Boolean> {
  private static final long serialVersionUID = 1L;

  private final WritePlan plan;

  public MaintenanceSource(WritePlan plan) {
    this.plan = plan;
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<Void, SourceSplit> createReader(SourceReaderContext context) {
    String[] folders = ConfigurationUtils.parseTempDirectories(context.getConfiguration());
    return new Reader(plan, folders[0], new Maintainer());
  }

  @Override
  public SplitEnumerator<SourceSplit, Boolean> createEnumerator(
      SplitEnumeratorContext<SourceSplit> context) {
    return new NoSplits();
  }

  @Override
  public SplitEnumerator<SourceSplit, Boolean> restoreEnumerator(
      SplitEnumeratorContext<SourceSplit> context, Boolean state) {
    return new NoSplits();
  }

  @Override
  public SimpleVersionedSerializer<SourceSplit> getSplitSerializer() {
    return new Constant<>(() -> "none");
  }

  @Override
  public SimpleVersionedSerializer<Boolean> getEnumeratorCheckpointSerializer() {
    return new Constant<>(true);
  }

  private record Reader(WritePlan plan, String spillDirectory, Maintainer maintainer)
      implements SourceReader<Void, SourceSplit> {
    @Override
    public InputStatus pollNext(ReaderOutput<Void> output) {
      maintainer.poke(plan, spillDirectory);
      return InputStatus.NOTHING_AVAILABLE;
    }

    /** Has Flink poll again in a second. */
    @Override
    public CompletableFuture<Void> isAvailable() {
      return new CompletableFuture<Void>().completeOnTimeout(null, 1, TimeUnit.SECONDS);
    }

    @Override
    public List<SourceSplit> snapshotState(long checkpointId) {
      return List.of();
    }

    @Override
    public void start() {}

    @Override
    public void addSplits(List<SourceSplit> splits) {}

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {
      maintainer.close();
    }
  }

  private static final class NoSplits implements SplitEnumerator<SourceSplit, Boolean> {
    @Override
    public Boolean snapshotState(long checkpointId) {
      return true;
    }

    @Override
    public void start() {}

    @Override
    public void handleSplitRequest(int subtask, String host) {}

    @Override
    public void addSplitsBack(List<SourceSplit> splits, int subtask) {}

    @Override
    public void addReader(int subtask) {}

    @Override
    public void close() {}
  }

  private record Constant<T>(T value) implements SimpleVersionedSerializer<T> {
    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(T object) {
      return new byte[0];
    }

    @Override
    public T deserialize(int version, byte[] bytes) {
      return value;
    }
  }
}
