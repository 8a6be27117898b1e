package dev.frazil.flink.row;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.Vector;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.VariantType;
import org.apache.flink.types.variant.BinaryVariant;
import org.apache.flink.types.variant.Variant;

/** The variant type, which came with Flink 2.1. */
final class Variants {
  private Variants() {}

  static boolean is(LogicalType type) {
    return type instanceof VariantType;
  }

  static LogicalType type() {
    return new VariantType();
  }

  static void append(Column.Structs column, RowData row, int at) {
    BinaryVariant variant = (BinaryVariant) row.getVariant(at);
    column.appendVariant(variant.getMetadata(), variant.getValue());
  }

  /** The accessor of a {@link VectorValues}. */
  abstract static class OfVectors {
    abstract Vector vector(int position);

    abstract int index(int position);

    public Variant getVariant(int position) {
      Vector parts = vector(position);
      int row = index(position);
      return new BinaryVariant(parts.child(1).getBytes(row), parts.child(0).getBytes(row));
    }
  }

  /** The accessor of an {@link ArrayRow}. */
  abstract static class OfArray {
    ArrayData array;

    public Variant getVariant(int position) {
      return array.getVariant(position);
    }
  }
}
