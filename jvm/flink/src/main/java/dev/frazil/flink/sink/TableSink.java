package dev.frazil.flink.sink;

import dev.frazil.bridge.TableRef;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.RowHash;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreWriteTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * The sink's topology: {@link WriteOperator}s, then one {@link CommitOperator}.
 *
 * <p>Flink's own sink operators get no work. Its committer cannot give batches an identity, and its
 * writer does not chain to a legacy source, as the official sink's does. The first edge must chain
 * or shuffle exactly as that one's, because the generated ids of upstream operators depend on it.
 */
public final class TableSink implements Sink<RowData>, SupportsPreWriteTopology<RowData> {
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
   * Adds the sink to a job.
   *
   * @param defaultUid the uid if there is no {@code uid-suffix} option
   */
  public DataStreamSink<RowData> addTo(DataStream<RowData> input, Optional<String> defaultUid) {
    added = input.sinkTo(this).name("Frazil " + name).setParallelism(1);
    String suffix = plan.uidSuffix();
    (suffix.isEmpty() ? defaultUid : Optional.of("frazil-" + suffix)).ifPresent(added::uid);
    return added;
  }

  @Override
  public DataStream<RowData> addPreWriteTopology(DataStream<RowData> input) {
    DataStream<RowData> routed =
        switch (plan.distribution()) {
          case NONE -> input;
          case KEYS ->
              input.keyBy(
                  plan.slots().isEmpty()
                      ? RowHash.ofKeys(rowType, plan.keys())
                      : new Slot(RowHash.ofPartition(rowType, plan.slots()), plan.slotCount()),
                  Types.INT);
          case PARTITION ->
              input.keyBy(RowHash.ofPartition(rowType, plan.partitioning()), Types.INT);
        };
    // In batch mode Flink sorts the input of a keyed operator, and not stably. Keep only the
    // shuffle.
    var writers =
        new DataStream<>(input.getExecutionEnvironment(), routed.getTransformation())
            .transform("Write", WriteOperator.OUTPUT, new WriteOperator(plan, rowType, name))
            .setParallelism(plan.parallelism().orElse(input.getParallelism()));
    var committer =
        writers
            .global()
            .transform("Commit", input.getType(), new CommitOperator(plan, name))
            .forceNonParallel();
    // Flink wants a uid on every operator of a sink that has one, and prefixes it with that.
    if (added.getTransformation().getUid() != null) {
      writers.uid("write");
      committer.uid("commit");
    }
    return committer;
  }

  /** The core computes the same, to tell which keys of the table are a writer's own. */
  private record Slot(RowHash hash, int count) implements KeySelector<RowData, Integer> {
    @Override
    public Integer getKey(RowData row) {
      return Math.floorMod(hash.getKey(row), count);
    }
  }

  @Override
  public SinkWriter<RowData> createWriter(WriterInitContext context) throws IOException {
    return new DiscardingSink<RowData>().createWriter(context);
  }
}
