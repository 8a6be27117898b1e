package dev.frazil.flink.sink;

import dev.frazil.flink.row.SortKey;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/**
 * Gives each row the writer whose range has its sort key. A key with more than one writer's share
 * goes to several. The ranges follow a sample of the rows since the last barrier, and are never
 * stored: they decide only how rows are laid out in files.
 */
final class RangeRouter extends ChainedOperator<Tuple2<Integer, RowData>>
    implements OneInputStreamOperator<RowData, Tuple2<Integer, RowData>>, BoundedOneInput {
  private static final long serialVersionUID = 1L;
  private static final int SLICES_PER_WRITER = 16;
  private static final int FIRST_ROWS = 1024;

  private final RowType type;
  private final SortKey sortKey;
  private final int writers;
  private transient SplittableRandom random;
  private transient StreamRecord<Tuple2<Integer, RowData>> routed;
  private transient long[] key;
  private transient long[][] sample;
  private transient long seen;

  /** The row count at which the ranges are next recomputed. Only used until the first barrier. */
  private transient long renewAt;

  /** The rows that wait for the first ranges. */
  private transient List<RowData> waiting;

  private transient RowDataSerializer serializer;
  private transient long[][] slices;

  RangeRouter(RowType type, SortKey sortKey, int writers) {
    this.type = type;
    this.sortKey = sortKey;
    this.writers = writers;
  }

  @Override
  public void open() {
    TaskInfo task = getRuntimeContext().getTaskInfo();
    random = new SplittableRandom(task.getIndexOfThisSubtask());
    routed = new StreamRecord<>(new Tuple2<>());
    key = new long[sortKey.length()];
    sample =
        new long[Math.max(64, 1024 * Math.min(writers, 64) / task.getNumberOfParallelSubtasks())][];
    renewAt = FIRST_ROWS;
    waiting = new ArrayList<>();
    serializer = new RowDataSerializer(type);
  }

  @Override
  public void processElement(StreamRecord<RowData> record) throws IOException {
    sortKey.read(record.getValue(), key);
    long slot = seen++ < sample.length ? seen - 1 : random.nextLong(seen);
    if (slot < sample.length) {
      sample[(int) slot] = key.clone();
    }
    if (slices == null) {
      waiting.add(serializer.copy(record.getValue()));
    } else {
      route(record.getValue());
    }
    if (seen == renewAt) {
      renewAt *= 8;
      renew();
    }
  }

  /** A watermark must not pass the rows that wait. A later one says all that it does. */
  @Override
  public void processWatermark(Watermark mark) throws Exception {
    if (waiting.isEmpty()) {
      super.processWatermark(mark);
    }
  }

  private void route(RowData row) {
    int from = slicesBefore(0);
    int equal = slicesBefore(1) - from;
    // A key is spread over its slices only if it fills more than half a writer's share.
    int slice = from + (equal > SLICES_PER_WRITER / 2 ? random.nextInt(equal) : equal / 2);
    routed.getValue().setFields(Math.min(slice / SLICES_PER_WRITER, writers - 1), row);
    output.collect(routed);
  }

  /**
   * Counts the slices below the current key, and with a {@code bound} of 1 also those equal to it.
   */
  private int slicesBefore(int bound) {
    int low = 0;
    for (int high = slices.length; low < high; ) {
      int middle = (low + high) >>> 1;
      if (Arrays.compare(slices[middle], key) < bound) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  private void renew() throws IOException {
    if (seen == 0) {
      return;
    }
    TaskInfo task = getRuntimeContext().getTaskInfo();
    long[][] message = new long[1 + (int) Math.min(seen, sample.length)][];
    message[0] =
        new long[] {task.getIndexOfThisSubtask(), task.getNumberOfParallelSubtasks(), seen};
    System.arraycopy(sample, 0, message, 1, message.length - 1);
    slices =
        getRuntimeContext()
            .getGlobalAggregateManager()
            .updateGlobalAggregate(
                "frazil-ranges-" + getOperatorID(),
                message,
                new Ranges(writers * SLICES_PER_WRITER));
    for (RowData row : waiting) {
      sortKey.read(row, key);
      route(row);
    }
    waiting.clear();
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) throws IOException {
    renew();
    renewAt = slices == null ? renewAt : -1;
    seen = 0;
  }

  @Override
  public void endInput() throws IOException {
    if (slices == null) {
      renew();
    }
  }
}
