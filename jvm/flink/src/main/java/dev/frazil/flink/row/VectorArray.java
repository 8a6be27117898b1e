package dev.frazil.flink.row;

import dev.frazil.bridge.Vector;
import org.apache.flink.table.data.ArrayData;

/** A view of the elements of one list. */
final class VectorArray extends VectorValues implements ArrayData {
  private final Vector elements;
  private final int start;
  private final int size;

  VectorArray(Vector elements, int start, int size) {
    this.elements = elements;
    this.start = start;
    this.size = size;
  }

  @Override
  Vector vector(int position) {
    return elements;
  }

  @Override
  int index(int position) {
    return start + position;
  }

  @Override
  public int size() {
    return size;
  }

  @Override
  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[size];
    for (int i = 0; i < size; i++) {
      values[i] = getBoolean(i);
    }
    return values;
  }

  @Override
  public byte[] toByteArray() {
    byte[] values = new byte[size];
    for (int i = 0; i < size; i++) {
      values[i] = getByte(i);
    }
    return values;
  }

  @Override
  public short[] toShortArray() {
    short[] values = new short[size];
    for (int i = 0; i < size; i++) {
      values[i] = getShort(i);
    }
    return values;
  }

  @Override
  public int[] toIntArray() {
    int[] values = new int[size];
    for (int i = 0; i < size; i++) {
      values[i] = getInt(i);
    }
    return values;
  }

  @Override
  public long[] toLongArray() {
    long[] values = new long[size];
    for (int i = 0; i < size; i++) {
      values[i] = getLong(i);
    }
    return values;
  }

  @Override
  public float[] toFloatArray() {
    float[] values = new float[size];
    for (int i = 0; i < size; i++) {
      values[i] = getFloat(i);
    }
    return values;
  }

  @Override
  public double[] toDoubleArray() {
    double[] values = new double[size];
    for (int i = 0; i < size; i++) {
      values[i] = getDouble(i);
    }
    return values;
  }
}
