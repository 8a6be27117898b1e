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

  public RowWriter(RowType type, RowSink writer) {
    this.writer = writer;
    for (RowType.RowField field : type.getFields()) {
      fields.add(FieldWriters.of(field.getType(), writer.column(fields.size()), field.getName()));
    }
    List<Slot> slots = type.getChildren().stream().map(RowWriter::slot).toList();
    binary =
        new SlotRows<>(writer, slots, fields, RowWriter::copy, BinaryRowData.HEADER_SIZE_IN_BITS);
  }

  private static Slot slot(LogicalType type) {
    return switch (type.getTypeRoot()) {
      case INTEGER, DATE, FLOAT -> Slot.HALF_WORD;
      case BIGINT, DOUBLE -> Slot.WORD;
      case CHAR, VARCHAR, BINARY, VARBINARY -> Slot.BYTES;
      case DECIMAL ->
          DecimalData.isCompact(LogicalTypeChecks.getPrecision(type)) ? Slot.WORD : Slot.OTHER;
      default -> Slot.OTHER;
    };
  }

  public void write(RowData row) {
    if (row.getArity() != fields.size()) {
      throw new FrazilException.InvalidData(
          "a row has %d fields, and the sink expects %d".formatted(row.getArity(), fields.size()));
    }
    if (row instanceof BinaryRowData bytes && bytes.getSizeInBytes() <= SlotRows.MAX_BYTES) {
      binary.append(row, bytes.getSizeInBytes());
    } else {
      binary.settle();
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

  private static void copy(RowData row, byte[] target, int offset) {
    BinaryRowData binary = (BinaryRowData) row;
    MemorySegment[] segments = binary.getSegments();
    int size = binary.getSizeInBytes();
    if (segments.length == 1 && !segments[0].isOffHeap()) {
      System.arraycopy(segments[0].getArray(), binary.getOffset(), target, offset, size);
    } else {
      BinarySegmentUtils.copyToBytes(segments, binary.getOffset(), target, offset, size);
    }
  }
}
