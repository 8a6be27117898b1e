package dev.frazil.flink.sink;

import dev.frazil.bridge.WritePlan;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Hosts a {@link TaskWriter}, and sends its pending files on ahead of each barrier. */
final class WriteOperator extends AbstractStreamOperator<Tuple2<Long, byte[]>>
    implements OneInputStreamOperator<RowData, Tuple2<Long, byte[]>>, BoundedOneInput {
  private static final long serialVersionUID = 1L;

  /** The checkpoint of a flush, and its pending files. Unaligned checkpoints store these. */
  static final TypeInformation<Tuple2<Long, byte[]>> OUTPUT =
      Types.TUPLE(Types.LONG, Types.PRIMITIVE_ARRAY(Types.BYTE));

  private final WritePlan plan;
  private final RowType rowType;
  private final String table;
  private transient TaskWriter writer;

  WriteOperator(WritePlan plan, RowType rowType, String table) {
    this.plan = plan;
    this.rowType = rowType;
    this.table = table;
  }

  @Override
  public void open() {
    TaskInfo task = getRuntimeContext().getTaskInfo();
    String[] folders =
        getContainingTask().getEnvironment().getIOManager().getSpillingDirectoriesPaths();
    String spill = folders[task.getIndexOfThisSubtask() % folders.length];
    writer = new TaskWriter(plan, rowType, table, task, spill, getMetricGroup());
  }

  @Override
  public void processElement(StreamRecord<RowData> record) {
    writer.write(record.getValue());
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    writer
        .flush()
        .forEach(
            pending -> output.collect(new StreamRecord<>(Tuple2.of(checkpoint, pending.array()))));
  }

  @Override
  public void endInput() {
    prepareSnapshotPreBarrier(Long.MAX_VALUE);
  }

  @Override
  public void close() throws Exception {
    if (writer != null) {
      writer.close();
    }
    super.close();
  }
}
