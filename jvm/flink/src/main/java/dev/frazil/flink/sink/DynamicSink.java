package dev.frazil.flink.sink;

import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.DynamicRecord;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;

/** The sink of records that name their tables. A router turns them into bytes for the shuffle. */
public final class DynamicSink<T> extends OperatorSink<T> {
  private static final long serialVersionUID = 1L;

  /** What a {@link RecordRouter} emits. */
  private static final TypeInformation<Tuple4<Integer, Long, byte[], byte[]>> ROUTED =
      Types.TUPLE(
          Types.INT,
          Types.LONG,
          Types.PRIMITIVE_ARRAY(Types.BYTE),
          Types.PRIMITIVE_ARRAY(Types.BYTE));

  private final transient FlatMapFunction<T, DynamicRecord> generator;

  public DynamicSink(WritePlan plan, FlatMapFunction<T, DynamicRecord> generator) {
    super(plan, "dynamic");
    this.generator = generator;
  }

  @Override
  public DataStream<T> addPreWriteTopology(DataStream<T> input) {
    var routed = routed(input, ROUTED, new RecordRouter<>(plan, generator));
    var throttled = throttled(routed, record -> record.f3.length);
    return write(input, bySlot(throttled, record -> record.f0), RecordRouter.Receiver::new);
  }
}
