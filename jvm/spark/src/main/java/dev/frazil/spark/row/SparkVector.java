package dev.frazil.spark.row;

import dev.frazil.bridge.Type.Kind;
import dev.frazil.bridge.Vector;
import java.util.Arrays;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.UTF8String;

/** Shows a reader's column to Spark, with no copy. */
public final class SparkVector extends ColumnVector {
  private final Vector vector;
  private final SparkVector[] children;

  /** Spark's times count nanoseconds. */
  private final long factor;

  public SparkVector(DataType type, Vector vector) {
    super(type);
    this.vector = vector;
    factor = NewTypes.kind(type) == Kind.TIME ? 1000 : 1;
    if (type instanceof StructType struct) {
      children = new SparkVector[struct.size()];
      Arrays.setAll(
          children, at -> new SparkVector(struct.fields()[at].dataType(), vector.child(at)));
    } else if (type instanceof ArrayType array) {
      children = new SparkVector[] {new SparkVector(array.elementType(), vector.child(0))};
    } else if (type instanceof MapType map) {
      children =
          pair(map.keyType(), vector.child(0).child(0), map.valueType(), vector.child(0).child(1));
    } else if (NewTypes.kind(type) == Kind.VARIANT) {
      // Spark has the value first.
      children = pair(DataTypes.BinaryType, vector.child(1), DataTypes.BinaryType, vector.child(0));
    } else {
      children = new SparkVector[0];
    }
  }

  private static SparkVector[] pair(
      DataType firstType, Vector first, DataType secondType, Vector second) {
    return new SparkVector[] {
      new SparkVector(firstType, first), new SparkVector(secondType, second)
    };
  }

  @Override
  public void close() {}

  @Override
  public boolean hasNull() {
    return vector.nulls() > 0;
  }

  @Override
  public int numNulls() {
    return vector.nulls();
  }

  @Override
  public boolean isNullAt(int row) {
    return vector.isNull(row);
  }

  @Override
  public boolean getBoolean(int row) {
    return vector.getBoolean(row);
  }

  @Override
  public byte getByte(int row) {
    return (byte) vector.getInt(row);
  }

  @Override
  public short getShort(int row) {
    return (short) vector.getInt(row);
  }

  @Override
  public int getInt(int row) {
    return vector.getInt(row);
  }

  @Override
  public long getLong(int row) {
    return factor * vector.getLong(row);
  }

  @Override
  public float getFloat(int row) {
    return vector.getFloat(row);
  }

  @Override
  public double getDouble(int row) {
    return vector.getDouble(row);
  }

  @Override
  public Decimal getDecimal(int row, int precision, int scale) {
    if (vector.isNull(row)) {
      return null;
    }
    return precision <= Decimal.MAX_LONG_DIGITS()
        ? Decimal.createUnsafe(vector.getUnscaled(row), precision, scale)
        : Decimal.apply(vector.getWideDecimal(row), precision, scale);
  }

  @Override
  public UTF8String getUTF8String(int row) {
    return vector.isNull(row)
        ? null
        : UTF8String.fromBytes(vector.bytes(), vector.start(row), vector.length(row));
  }

  @Override
  public byte[] getBinary(int row) {
    return vector.isNull(row) ? null : vector.getBytes(row);
  }

  @Override
  public ColumnarArray getArray(int row) {
    return vector.isNull(row)
        ? null
        : new ColumnarArray(children[0], vector.start(row), vector.length(row));
  }

  @Override
  public ColumnarMap getMap(int row) {
    return vector.isNull(row)
        ? null
        : new ColumnarMap(children[0], children[1], vector.start(row), vector.length(row));
  }

  @Override
  public ColumnVector getChild(int position) {
    return children[position];
  }
}
