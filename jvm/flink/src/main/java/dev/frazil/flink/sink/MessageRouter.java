package dev.frazil.flink.sink;

import dev.frazil.bridge.Router;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.RowWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/**
 * Gives messages the slots of their keys, a batch at a time. A message for every writer is sent to
 * all slots in turn, each time with the complement of the slot's number.
 */
final class MessageRouter<T> extends ChainedOperator<Tuple2<Integer, RowData>>
    implements OneInputStreamOperator<T, Tuple2<Integer, RowData>>, BoundedOneInput {
  private static final long serialVersionUID = 1L;
  private static final int BATCH = 512;

  /** Under a rate limit, a barrier has to wait until the batch before it has passed that limit. */
  private static final int LIMITED_BATCH = 32;

  private final WritePlan plan;
  private final RowType rowType;
  private final MessageSink.Rows<T> rows;
  private transient Router router;
  private transient RowWriter writer;
  private transient RowDataSerializer serializer;
  private transient List<RowData> waiting;
  private transient int batch;
  private transient boolean getsCopies;

  MessageRouter(WritePlan plan, RowType rowType, MessageSink.Rows<T> rows) {
    this.plan = plan;
    this.rowType = rowType;
    this.rows = rows;
  }

  @Override
  public void open() {
    router = new Router(plan);
    writer = new RowWriter(rowType, router);
    serializer = new RowDataSerializer(rowType);
    waiting = new ArrayList<>();
    getsCopies = !getExecutionConfig().isObjectReuseEnabled();
    batch = plan.rateLimit().isSet() ? LIMITED_BATCH : BATCH;
  }

  @Override
  public void processElement(StreamRecord<T> record) {
    RowData row = rows.of(record.getValue());
    writer.write(row);
    // Otherwise the row or its arrays may be reused. The shuffle needs the binary form anyway.
    boolean isOurs = getsCopies && row == record.getValue();
    waiting.add(isOurs ? row : serializer.toBinaryRow(row).copy());
    if (waiting.size() == batch || router.isFull()) {
      endInput();
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    endInput();
  }

  @Override
  public void endInput() {
    int[] routes = router.route();
    for (int i = 0; i < routes.length; i++) {
      if (routes[i] != Router.EVERY_WRITER) {
        send(Math.floorMod(routes[i], OperatorSink.SLOTS), waiting.get(i));
        continue;
      }
      for (int slot = 0; slot < OperatorSink.SLOTS; slot++) {
        send(~slot, waiting.get(i));
      }
    }
    waiting.clear();
  }

  private void send(int route, RowData message) {
    output.collect(new StreamRecord<>(Tuple2.of(route, message)));
  }

  static int slotOf(Tuple2<Integer, RowData> routed) {
    return routed.f0 < 0 ? ~routed.f0 : routed.f0;
  }

  /** Passes a writer its messages, and only one copy of each that was sent to all slots. */
  static final class Receiver implements Consumer<Tuple2<Integer, RowData>> {
    private final RowWriter writer;
    private int firstCopy;

    Receiver(RowWriter writer) {
      this.writer = writer;
    }

    @Override
    public void accept(Tuple2<Integer, RowData> routed) {
      if (firstCopy == 0 && routed.f0 < 0) {
        firstCopy = routed.f0;
      }
      if (routed.f0 >= 0 || routed.f0 == firstCopy) {
        writer.write(routed.f1);
      }
    }
  }

  @Override
  public void close() throws Exception {
    if (router != null) {
      router.close();
    }
    super.close();
  }
}
