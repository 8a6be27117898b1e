package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.TableRef;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.RowHash;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreCommitTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * The sink's topology: writers, then one {@link CommitOperator}.
 *
 * <p>Flink's own committer cannot give batches an identity, so it gets nothing to commit.
 */
public final class TableSink
    implements Sink<RowData>, SupportsCommitter<Bytes>, SupportsPreCommitTopology<Bytes, Bytes> {
  private static final long serialVersionUID = 1L;

  private final WritePlan plan;
  private final RowType rowType;
  private final String name;
  private transient DataStreamSink<RowData> added;

  /**
   * Checks a write against its table.
   *
   * @param name what metrics and operator names call the table
   */
  public TableSink(
      TableRef table,
      String name,
      RowType rowType,
      Map<String, String> options,
      List<String> keys) {
    this.plan =
        WritePlan.create(table, WritePlan.Engine.FLINK, FlinkTypes.fields(rowType), options, keys);
    this.rowType = rowType;
    this.name = name;
  }

  /**
   * Adds the sink to a job. The edge from {@code input} chains or shuffles exactly when the
   * official sink's does, because the generated ids of upstream operators depend on it.
   *
   * @param defaultUid the uid if there is no {@code uid-suffix} option
   */
  public DataStreamSink<RowData> addTo(DataStream<RowData> input, Optional<String> defaultUid) {
    DataStream<RowData> routed =
        switch (plan.distribution()) {
          case NONE -> input;
          case KEYS -> input.keyBy(RowHash.ofKeys(rowType, plan.keys()), Types.INT);
          case PARTITION ->
              input.keyBy(RowHash.ofPartition(rowType, plan.partitioning()), Types.INT);
        };
    DataStreamSink<RowData> sink =
        routed
            .sinkTo(this)
            .name("Frazil " + name)
            .setParallelism(plan.parallelism().orElse(input.getParallelism()));
    String suffix = plan.uidSuffix();
    (suffix.isEmpty() ? defaultUid : Optional.of("frazil-" + suffix)).ifPresent(sink::uid);
    added = sink;
    return sink;
  }

  @Override
  public SinkWriter<RowData> createWriter(WriterInitContext context) {
    TaskWriter writer =
        new TaskWriter(plan, rowType, name, context.getTaskInfo(), context.metricGroup());
    return new CommittingSinkWriter<RowData, Bytes>() {
      @Override
      public void write(RowData row, Context rowContext) {
        writer.write(row);
      }

      @Override
      public void flush(boolean endOfInput) {}

      @Override
      public Collection<Bytes> prepareCommit() {
        return writer.flush();
      }

      @Override
      public void close() {
        writer.close();
      }
    };
  }

  @Override
  public DataStream<CommittableMessage<Bytes>> addPreCommitTopology(
      DataStream<CommittableMessage<Bytes>> flushes) {
    var commits =
        flushes
            .global()
            .transform("Commit", flushes.getType(), new CommitOperator(plan, name))
            .forceNonParallel();
    // Flink wants a uid on every operator of a sink that has one, and prefixes it with that.
    boolean hasUid = added.getTransformation().getUid() != null;
    return (hasUid ? commits.uid("commit") : commits).global();
  }

  @Override
  public Committer<Bytes> createCommitter(CommitterInitContext context) {
    return new Committer<>() {
      @Override
      public void commit(Collection<CommitRequest<Bytes>> none) {}

      @Override
      public void close() {}
    };
  }

  @Override
  public SimpleVersionedSerializer<Bytes> getWriteResultSerializer() {
    return new BytesSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Bytes> getCommittableSerializer() {
    return new BytesSerializer();
  }
}
