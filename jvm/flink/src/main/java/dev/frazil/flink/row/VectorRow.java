package dev.frazil.flink.row;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.Vector;
import java.util.Arrays;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** A view of one row of a reader's batch. It is moved from row to row. */
public final class VectorRow extends VectorValues implements RowData {
  private final Vector[] fields;

  /** For each string field, a segment over its batch's bytes. */
  private final MemorySegment[][] segments;

  private RowKind kind = RowKind.INSERT;
  private int row;

  VectorRow(Vector[] fields) {
    this.fields = fields;
    segments = new MemorySegment[fields.length][];
  }

  /** A view of the reader's first {@code arity} columns. */
  public static VectorRow of(Reader reader, int arity) {
    Vector[] columns = new Vector[arity];
    Arrays.setAll(columns, reader::column);
    return new VectorRow(columns);
  }

  /** Fails if the batch has a null in a {@code NOT NULL} column, which Flink would take for 0. */
  public void requireValues(RowType type) {
    for (int i = 0; i < fields.length; i++) {
      if (fields[i].nulls() > 0 && !type.getTypeAt(i).isNullable()) {
        throw new FrazilException.InvalidData(
            "`%s` is declared NOT NULL, and the table has a null in it. Declare it nullable"
                .formatted(type.getFieldNames().get(i)));
      }
    }
  }

  public VectorRow at(int index) {
    row = index;
    return this;
  }

  @Override
  Vector vector(int position) {
    return fields[position];
  }

  @Override
  int index(int position) {
    return row;
  }

  @Override
  public StringData getString(int position) {
    Vector vector = fields[position];
    MemorySegment[] segment = segments[position];
    if (segment == null || segment[0].getArray() != vector.bytes()) {
      segment = new MemorySegment[] {MemorySegmentFactory.wrap(vector.bytes())};
      segments[position] = segment;
    }
    return BinaryStringData.fromAddress(segment, vector.start(row), vector.length(row));
  }

  @Override
  public int getArity() {
    return fields.length;
  }

  @Override
  public RowKind getRowKind() {
    return kind;
  }

  @Override
  public void setRowKind(RowKind rowKind) {
    kind = rowKind;
  }
}
