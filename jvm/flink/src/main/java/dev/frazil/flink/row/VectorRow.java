package dev.frazil.flink.row;

import dev.frazil.bridge.Vector;
import org.apache.flink.table.data.RowData;
import org.apache.flink.types.RowKind;

/** A view of one row of a reader's batch. It is moved from row to row. */
public final class VectorRow extends VectorValues implements RowData {
  private final Vector[] fields;
  private RowKind kind = RowKind.INSERT;
  private int row;

  public VectorRow(Vector[] fields) {
    this.fields = fields;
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
