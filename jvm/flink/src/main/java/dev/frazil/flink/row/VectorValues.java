package dev.frazil.flink.row;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Vector;
import java.util.Arrays;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RawValueData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;

/** The accessors that a row and an array have alike, over a reader's vectors. */
abstract class VectorValues extends Variants.OfVectors {
  public boolean isNullAt(int position) {
    return vector(position).isNull(index(position));
  }

  public boolean getBoolean(int position) {
    return vector(position).getBoolean(index(position));
  }

  public byte getByte(int position) {
    return (byte) narrow(position, Byte.MAX_VALUE, "TINYINT");
  }

  public short getShort(int position) {
    return (short) narrow(position, Short.MAX_VALUE, "SMALLINT");
  }

  /** Iceberg has only {@code int}, which a table in Flink may declare as a smaller type. */
  private int narrow(int position, int max, String declared) {
    int value = getInt(position);
    if (value > max || value < -max - 1) {
      throw new FrazilException.InvalidData(
          "The table has %d in a column that is declared %s. Declare it INT"
              .formatted(value, declared));
    }
    return value;
  }

  /** Flink's times count milliseconds. */
  public int getInt(int position) {
    Vector vector = vector(position);
    return vector.type().kind() == Type.Kind.TIME
        ? (int) (vector.getLong(index(position)) / 1000)
        : vector.getInt(index(position));
  }

  public long getLong(int position) {
    return vector(position).getLong(index(position));
  }

  public float getFloat(int position) {
    return vector(position).getFloat(index(position));
  }

  public double getDouble(int position) {
    return vector(position).getDouble(index(position));
  }

  public StringData getString(int position) {
    Vector vector = vector(position);
    int row = index(position);
    return StringData.fromBytes(vector.bytes(), vector.start(row), vector.length(row));
  }

  public byte[] getBinary(int position) {
    return vector(position).getBytes(index(position));
  }

  public DecimalData getDecimal(int position, int precision, int scale) {
    Vector vector = vector(position);
    return DecimalData.isCompact(precision)
        ? DecimalData.fromUnscaledLong(vector.getUnscaled(index(position)), precision, scale)
        : DecimalData.fromBigDecimal(vector.getWideDecimal(index(position)), precision, scale);
  }

  public TimestampData getTimestamp(int position, int precision) {
    long ticks = getLong(position);
    int perMilli = precision > 6 ? 1_000_000 : 1000;
    int nanos = precision <= 3 ? 0 : Math.floorMod(ticks, perMilli) * (1_000_000 / perMilli);
    return TimestampData.fromEpochMillis(Math.floorDiv(ticks, perMilli), nanos);
  }

  public <T> RawValueData<T> getRawValue(int position) {
    throw new UnsupportedOperationException("Iceberg has no raw type");
  }

  public RowData getRow(int position, int fields) {
    Vector[] children = new Vector[fields];
    Arrays.setAll(children, vector(position)::child);
    return new VectorRow(children).at(index(position));
  }

  public ArrayData getArray(int position) {
    return elements(position, vector(position).child(0));
  }

  public MapData getMap(int position) {
    Vector entries = vector(position).child(0);
    return new VectorMap(
        elements(position, entries.child(0)), elements(position, entries.child(1)));
  }

  private ArrayData elements(int position, Vector elements) {
    Vector list = vector(position);
    return new VectorArray(elements, list.start(index(position)), list.length(index(position)));
  }

  private record VectorMap(ArrayData keyArray, ArrayData valueArray) implements MapData {
    @Override
    public int size() {
      return keyArray.size();
    }
  }
}
