package dev.frazil.flink.sink;

import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.DynamicRecord;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;

/** The sink of records that name their tables. A router turns them into bytes for the shuffle. */
public final class DynamicSink<T> extends OperatorSink<T> {
  private static final long serialVersionUID = 1L;

  /** Records are shuffled by slot. All records of a slot reach the same writer, in order. */
  static final int SLOTS = 4096;

  /** A routed record: its slot, and three fields whose meaning depends on the router. */
  private static final TypeInformation<Tuple4<Integer, Long, byte[], byte[]>> ROUTED =
      Types.TUPLE(
          Types.INT,
          Types.LONG,
          Types.PRIMITIVE_ARRAY(Types.BYTE),
          Types.PRIMITIVE_ARRAY(Types.BYTE));

  private final transient OneInputStreamOperator<T, Tuple4<Integer, Long, byte[], byte[]>> router;
  private final WriteOperator.Intake<Tuple4<Integer, Long, byte[], byte[]>> intake;

  private DynamicSink(
      WritePlan plan,
      OneInputStreamOperator<T, Tuple4<Integer, Long, byte[], byte[]>> router,
      WriteOperator.Intake<Tuple4<Integer, Long, byte[], byte[]>> intake) {
    super(plan, "dynamic");
    this.router = router;
    this.intake = intake;
  }

  public static <T> DynamicSink<T> ofRecords(
      WritePlan plan, FlatMapFunction<T, DynamicRecord> generator) {
    return new DynamicSink<>(plan, new RecordRouter<>(plan, generator), RecordRouter.Receiver::new);
  }

  public static <T> DynamicSink<T> ofEvents(
      WritePlan plan, MapFunction<T, byte[]> key, MapFunction<T, byte[]> value) {
    return new DynamicSink<>(
        plan,
        new EventRouter<>(key, value),
        writer -> event -> writer.writeEvent(event.f2, event.f3));
  }

  @Override
  public DataStream<T> addPreWriteTopology(DataStream<T> input) {
    var routed =
        identified(unkeyed(input).transform("Route", ROUTED, router), "route")
            .setParallelism(input.getParallelism());
    // Not the default in Flink 1.
    ((PhysicalTransformation<?>) routed.getTransformation())
        .setChainingStrategy(ChainingStrategy.ALWAYS);
    var throttled = throttled(routed, record -> record.f3.length);
    var keyed = throttled.keyBy(record -> record.f0, Types.INT);
    // A record may rely on an earlier one to describe its table, so checkpoints must not store
    // in-flight records.
    ((PartitionTransformation<?>) keyed.getTransformation())
        .getPartitioner()
        .disableUnalignedCheckpoints();
    return write(input, keyed, intake);
  }
}
