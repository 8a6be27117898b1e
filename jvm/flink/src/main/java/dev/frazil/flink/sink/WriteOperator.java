package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.io.Serializable;
import java.util.function.Consumer;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Hosts a {@link TaskWriter}, and sends its pending files on ahead of each barrier. Watermarks and
 * idleness wait for that too, so that they never pass the files of the rows before them.
 */
final class WriteOperator<T> extends ChainedOperator<Tuple2<Long, byte[]>>
    implements OneInputStreamOperator<T, Tuple2<Long, byte[]>>, BoundedOneInput {
  private static final long serialVersionUID = 1L;

  /** The checkpoint of a flush, and its pending files. Unaligned checkpoints store these. */
  static final TypeInformation<Tuple2<Long, byte[]>> OUTPUT =
      Types.TUPLE(Types.LONG, Types.PRIMITIVE_ARRAY(Types.BYTE));

  /** Given a writer, makes the consumer that appends records to it. */
  interface Intake<T> extends Serializable {
    Consumer<T> open(Writer writer);
  }

  private final WritePlan plan;
  private final Intake<T> intake;
  private final String table;
  private transient TaskWriter writer;
  private transient Consumer<T> records;
  private transient Watermark watermark;
  private transient boolean isIdle;

  WriteOperator(WritePlan plan, Intake<T> intake, String table) {
    this.plan = plan;
    this.intake = intake;
    this.table = table;
  }

  @Override
  public void open() {
    TaskInfo task = getRuntimeContext().getTaskInfo();
    String[] folders =
        getContainingTask().getEnvironment().getIOManager().getSpillingDirectoriesPaths();
    String spill = folders[task.getIndexOfThisSubtask() % folders.length];
    writer = new TaskWriter(plan, table, task, spill, getMetricGroup());
    records = intake.open(writer.writer);
  }

  @Override
  public void processElement(StreamRecord<T> record) {
    records.accept(record.getValue());
  }

  @Override
  public void processWatermark(Watermark mark) {
    if (!mark.equals(Watermark.MAX_WATERMARK)) {
      watermark = mark;
    }
  }

  @Override
  public void processWatermarkStatus(WatermarkStatus status) {
    isIdle = status.isIdle();
    if (status.isActive()) {
      output.emitWatermarkStatus(status);
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    for (Bytes pending : writer.flush()) {
      output.collect(new StreamRecord<>(Tuple2.of(checkpoint, pending.array())));
    }
    if (watermark != null) {
      output.emitWatermark(watermark);
      watermark = null;
    }
    if (isIdle) {
      output.emitWatermarkStatus(WatermarkStatus.IDLE);
    }
  }

  @Override
  public void endInput() {
    prepareSnapshotPreBarrier(Long.MAX_VALUE);
    output.emitWatermark(Watermark.MAX_WATERMARK);
  }

  @Override
  public void close() throws Exception {
    if (writer != null) {
      writer.close();
    }
    super.close();
  }
}
