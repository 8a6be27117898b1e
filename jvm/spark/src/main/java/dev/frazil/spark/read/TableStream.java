package dev.frazil.spark.read;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.ScanPlan;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.UUID;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.streaming.MicroBatchStream;
import org.apache.spark.sql.connector.read.streaming.Offset;
import org.apache.spark.sql.connector.read.streaming.ReadAllAvailable;
import org.apache.spark.sql.connector.read.streaming.ReadLimit;
import org.apache.spark.sql.connector.read.streaming.SupportsTriggerAvailableNow;

/** A streaming read. Its offsets and its checkpoint folder are those of the official source. */
final class TableStream implements MicroBatchStream, SupportsTriggerAvailableNow {
  private final ScanPlan plan;
  private final PartitionReaderFactory readers;
  private final String checkpointLocation;

  /** The last snapshot that {@code Trigger.AvailableNow} reads, or null. */
  private Long until;

  TableStream(ScanPlan plan, PartitionReaderFactory readers, String checkpointLocation) {
    this.plan = plan;
    this.readers = readers;
    this.checkpointLocation = checkpointLocation;
  }

  /** Spark compares offsets by their JSON. */
  private static final class JsonOffset extends Offset {
    private final String json;

    JsonOffset(String json) {
      this.json = json;
    }

    @Override
    public String json() {
      return json;
    }
  }

  /** It is stored at first use, so that repeating the first batch repeats its start. */
  @Override
  public Offset initialOffset() {
    Path file = new Path(checkpointLocation, "offsets/0");
    try {
      FileSystem files = file.getFileSystem(SparkSession.active().sessionState().newHadoopConf());
      if (!files.exists(file)) {
        Path draft = file.suffix("." + UUID.randomUUID());
        try (OutputStream out = files.create(draft)) {
          out.write(plan.initialOffset().getBytes(UTF_8));
        }
        files.rename(draft, file);
      }
      try (InputStream in = files.open(file)) {
        return new JsonOffset(new String(in.readAllBytes(), UTF_8));
      }
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot keep the stream's first offset in " + file, e);
    }
  }

  @Override
  public void prepareForTriggerAvailableNow() {
    until = plan.newest();
  }

  @Override
  public Offset latestOffset(Offset start, ReadLimit limit) {
    String end =
        limit instanceof ReadAllAvailable
            ? plan.nextOffset(start.json(), null, null, until)
            : plan.nextOffset(start.json(), limit("files"), limit("rows"), until);
    return end.equals(start.json()) ? null : new JsonOffset(end);
  }

  private long limit(String unit) {
    String option = "streaming-max-" + unit + "-per-micro-batch";
    long limit = plan.number(option, Long.MAX_VALUE);
    if (limit <= 0) {
      throw new FrazilException.InvalidArgument("`" + option + "` must be above zero");
    }
    return limit;
  }

  @Override
  public ReadLimit getDefaultReadLimit() {
    return ReadLimit.compositeLimit(
        new ReadLimit[] {
          ReadLimit.maxFiles((int) Math.min(limit("files"), Integer.MAX_VALUE)),
          ReadLimit.maxRows(limit("rows"))
        });
  }

  @Override
  public Offset latestOffset() {
    throw new UnsupportedOperationException("Spark passes a start and a limit");
  }

  @Override
  public InputPartition[] planInputPartitions(Offset start, Offset end) {
    return SplitReader.Partition.of(
        plan.between(start.json(), end.json(), TableScan.parallelism()));
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return readers;
  }

  @Override
  public Offset deserializeOffset(String json) {
    return new JsonOffset(json);
  }

  @Override
  public void commit(Offset end) {}

  @Override
  public void stop() {}

  @Override
  public String toString() {
    return "Frazil " + plan.table();
  }
}
