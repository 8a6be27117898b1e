package dev.frazil.flink.sink;

import dev.frazil.bridge.Writer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Gives Debezium's change events their slots, a batch at a time. It sends each key and value. */
final class EventRouter<T> extends ChainedOperator<Tuple4<Integer, Long, byte[], byte[]>>
    implements OneInputStreamOperator<T, Tuple4<Integer, Long, byte[], byte[]>>, BoundedOneInput {
  private static final long serialVersionUID = 1L;
  private static final byte[] NONE = new byte[0];

  /**
   * The batch is small, because a barrier has to wait until its events have passed the rate limit.
   */
  private static final int BATCH = 32;

  private final MapFunction<T, byte[]> key;
  private final MapFunction<T, byte[]> value;
  private transient List<byte[]> keys;
  private transient List<byte[]> values;

  EventRouter(MapFunction<T, byte[]> key, MapFunction<T, byte[]> value) {
    this.key = key;
    this.value = value;
  }

  @Override
  public void open() {
    keys = new ArrayList<>();
    values = new ArrayList<>();
  }

  @Override
  public void processElement(StreamRecord<T> record) throws Exception {
    byte[] bytes = value.map(record.getValue());
    if (bytes == null) {
      return;
    }
    // The caller may reuse its arrays.
    values.add(bytes.clone());
    keys.add(Objects.requireNonNullElse(key.map(record.getValue()), NONE).clone());
    if (values.size() == BATCH) {
      endInput();
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    endInput();
  }

  @Override
  public void endInput() {
    int[] routes = Writer.routeEvents(keys, values);
    for (int i = 0; i < routes.length; i++) {
      int slot = Math.floorMod(routes[i], DynamicSink.SLOTS);
      output.collect(new StreamRecord<>(Tuple4.of(slot, 0L, keys.get(i), values.get(i))));
    }
    keys.clear();
    values.clear();
  }
}
