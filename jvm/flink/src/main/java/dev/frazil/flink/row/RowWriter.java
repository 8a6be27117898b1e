package dev.frazil.flink.row;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.RowSink;
import dev.frazil.bridge.SlotRows;
import dev.frazil.bridge.SlotRows.FieldWriter;
import dev.frazil.bridge.SlotRows.Slot;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.binary.BinarySegmentUtils;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Copies Flink's rows into a writer. It keeps nothing of a row, so rows may be reused. */
public final class RowWriter {
  private final RowSink writer;
  private final List<FieldWriter<RowData>> fields = new ArrayList<>();
  private final SlotRows<RowData> binary;
  private byte[] copy = new byte[0];

  public RowWriter(RowType type, RowSink writer) {
    this.writer = writer;
    for (RowType.RowField field : type.getFields()) {
      fields.add(FieldWriters.of(field.getType(), writer.column(fields.size()), field.getName()));
    }
    List<Slot> slots = type.getChildren().stream().map(RowWriter::slot).toList();
    binary = new SlotRows<>(writer, slots, fields, BinaryRowData.HEADER_SIZE_IN_BITS);
  }

  private static Slot slot(LogicalType type) {
    return switch (type.getTypeRoot()) {
      case INTEGER, DATE -> Slot.INT;
      case BIGINT -> Slot.LONG;
      case FLOAT -> Slot.FLOAT;
      case DOUBLE -> Slot.DOUBLE;
      case CHAR, VARCHAR, BINARY, VARBINARY -> Slot.BYTES;
      case DECIMAL ->
          DecimalData.isCompact(LogicalTypeChecks.getPrecision(type)) ? Slot.LONG : Slot.OTHER;
      default -> Slot.OTHER;
    };
  }

  public void write(RowData row) {
    if (row.getArity() != fields.size()) {
      throw new FrazilException.InvalidData(
          "a row has %d fields, and the sink expects %d".formatted(row.getArity(), fields.size()));
    }
    if (row instanceof BinaryRowData bytes) {
      writeBinary(bytes);
    } else {
      for (int i = 0; i < fields.size(); i++) {
        if (row.isNullAt(i)) {
          writer.column(i).appendNull();
        } else {
          fields.get(i).write(row, i);
        }
      }
    }
    writer.endRow(row.getRowKind().toByteValue());
  }

  private void writeBinary(BinaryRowData row) {
    MemorySegment[] segments = row.getSegments();
    if (segments.length == 1 && !segments[0].isOffHeap()) {
      binary.append(row, segments[0].getArray(), row.getOffset());
      return;
    }
    int size = row.getSizeInBytes();
    if (copy.length < size) {
      copy = new byte[Math.max(size, 2 * copy.length)];
    }
    BinarySegmentUtils.copyToBytes(segments, row.getOffset(), copy, 0, size);
    binary.append(row, copy, 0);
  }
}
