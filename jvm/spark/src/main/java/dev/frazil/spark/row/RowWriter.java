package dev.frazil.spark.row;

import dev.frazil.bridge.RowSink;
import dev.frazil.bridge.SlotRows;
import dev.frazil.bridge.SlotRows.FieldWriter;
import dev.frazil.bridge.SlotRows.Slot;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Writer;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;

/** Copies Spark's rows into a writer. It keeps nothing of a row, since Spark reuses them. */
public final class RowWriter {
  private final RowSink writer;
  private final List<FieldWriter<SpecializedGetters>> fields = new ArrayList<>();
  private final SlotRows<SpecializedGetters> unsafe;

  public RowWriter(StructType schema, RowSink writer) {
    this.writer = writer;
    List<Slot> slots = new ArrayList<>();
    for (StructField field : schema.fields()) {
      fields.add(
          FieldWriters.nullable(field.dataType(), writer.column(fields.size()), field.name()));
      slots.add(slot(field));
    }
    unsafe = new SlotRows<>(writer, slots, fields, RowWriter::copy, 0);
  }

  private static void copy(SpecializedGetters row, byte[] target, int offset) {
    UnsafeRow binary = (UnsafeRow) row;
    if (binary.getBaseObject() instanceof byte[] bytes) {
      int start = (int) (binary.getBaseOffset() - Platform.BYTE_ARRAY_OFFSET);
      System.arraycopy(bytes, start, target, offset, binary.getSizeInBytes());
    } else {
      binary.writeToMemory(target, (long) Platform.BYTE_ARRAY_OFFSET + offset);
    }
  }

  private static Slot slot(StructField field) {
    Type type = SparkTypes.type(field.dataType(), field.name());
    return switch (type.kind()) {
      case INT, DATE, FLOAT ->
          field.dataType().defaultSize() == Integer.BYTES ? Slot.HALF_WORD : Slot.OTHER;
      case LONG, DOUBLE, TIMESTAMP, TIMESTAMPTZ -> Slot.WORD;
      case DECIMAL -> type.size() <= Decimal.MAX_LONG_DIGITS() ? Slot.WORD : Slot.OTHER;
      case STRING, BINARY -> Slot.BYTES;
      default -> Slot.OTHER;
    };
  }

  public void write(InternalRow row) {
    if (row instanceof UnsafeRow binary && binary.getSizeInBytes() <= SlotRows.MAX_BYTES) {
      unsafe.append(row, binary.getSizeInBytes());
    } else {
      unsafe.settle();
      for (int i = 0; i < fields.size(); i++) {
        fields.get(i).write(row, i);
      }
    }
    // A change's kind, if it has one, is in a column that the core reads.
    writer.endRow(Writer.INSERT);
  }
}
