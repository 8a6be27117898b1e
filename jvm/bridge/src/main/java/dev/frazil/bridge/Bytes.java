package dev.frazil.bridge;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/** Something the core encoded, such as pending files. It carries its own format version. */
public final class Bytes implements Serializable {
  private static final long serialVersionUID = 1L;

  private final byte[] array;

  /** Wraps the array without copying it. */
  public Bytes(byte[] array) {
    this.array = array;
  }

  public byte[] array() {
    return array;
  }

  /** The pieces, one after the other. */
  public static Bytes join(List<Bytes> pieces) {
    ByteBuffer all = ByteBuffer.allocate(pieces.stream().mapToInt(it -> it.array.length).sum());
    pieces.forEach(piece -> all.put(piece.array));
    return new Bytes(all.array());
  }

  static byte[][] arrays(List<Bytes> all) {
    return all.stream().map(Bytes::array).toArray(byte[][]::new);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Bytes bytes && Arrays.equals(array, bytes.array);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(array);
  }

  @Override
  public String toString() {
    return array.length + " bytes";
  }
}
