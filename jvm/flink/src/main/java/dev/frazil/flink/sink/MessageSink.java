package dev.frazil.flink.sink;

import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.RowWriter;
import java.io.Serializable;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/** The sink of {@code message.format}. Only messages that upsert are shuffled. */
public final class MessageSink<T> extends OperatorSink<T> {
  private static final long serialVersionUID = 1L;

  /** Gives an element's message as a row. It may share the element's arrays. */
  public interface Rows<T> extends Serializable {
    RowData of(T element);
  }

  private final RowType rowType;
  private final Rows<T> rows;

  /**
   * Checks the write.
   *
   * @param name what metrics and operator names call the table
   * @param rowType the columns {@code key} and {@code value}, and any others
   */
  public MessageSink(
      TableHandle table, String name, RowType rowType, Rows<T> rows, Map<String, String> options) {
    super(
        WritePlan.messages(table, WritePlan.Engine.FLINK, FlinkTypes.fields(rowType), options),
        name);
    this.rowType = rowType;
    this.rows = rows;
  }

  @Override
  public DataStream<T> addPreWriteTopology(DataStream<T> input) {
    if (plan.distribution() == WritePlan.Distribution.NONE) {
      return write(input, throttled(input, size(rows)), intake(rows));
    }
    TypeInformation<Tuple2<Integer, RowData>> type =
        Types.TUPLE(Types.INT, InternalTypeInfo.of(rowType));
    var routed = routed(input, type, new MessageRouter<>(plan, rowType, rows));
    Rows<Tuple2<Integer, RowData>> second = pair -> pair.f1;
    RowType columns = rowType;
    return write(
        input,
        bySlot(throttled(routed, size(second), pair -> pair.f0 >= ~0), MessageRouter::slotOf),
        writer -> new MessageRouter.Receiver(new RowWriter(columns, writer)));
  }

  private <R> ThrottleOperator.Size<R> size(Rows<R> rowOf) {
    RowDataSerializer serializer = new RowDataSerializer(rowType);
    return element -> serializer.toBinaryRow(rowOf.of(element)).getSizeInBytes();
  }

  private <R> WriteOperator.Intake<R> intake(Rows<R> rowOf) {
    RowType type = rowType;
    return writer -> {
      RowWriter out = new RowWriter(type, writer);
      return element -> out.write(rowOf.of(element));
    };
  }
}
