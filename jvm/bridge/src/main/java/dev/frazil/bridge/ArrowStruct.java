package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * An {@code ArrowArray} or an {@code ArrowSchema} of the Arrow C data interface, for reading. It is
 * valid only until its producer's batch is released.
 */
final class ArrowStruct {
  // Where the members of ArrowArray lie on a 64-bit machine.
  static final int LENGTH = 0;
  static final int NULL_COUNT = 8;
  static final int OFFSET = 16;
  static final int BUFFER_COUNT = 24;
  static final int CHILD_COUNT = 32;
  static final int BUFFERS = 40;
  static final int ARRAY_CHILDREN = 48;
  static final int ARRAY_RELEASE = 64;
  static final int PRIVATE_DATA = 72;
  static final int ARRAY_BYTES = 80;

  // The offsets of ArrowSchema's members. It shares CHILD_COUNT with ArrowArray.
  static final int FORMAT = 0;
  static final int NAME = 8;
  static final int FLAGS = 24;
  static final int SCHEMA_CHILDREN = 40;
  static final int SCHEMA_RELEASE = 56;
  static final int SCHEMA_BYTES = 72;

  private final ByteBuffer members;
  private final boolean isSchema;

  private ArrowStruct(long address, boolean isSchema) {
    this.members = view(address, isSchema ? SCHEMA_BYTES : ARRAY_BYTES);
    this.isSchema = isSchema;
  }

  static ArrowStruct array(long address) {
    return new ArrowStruct(address, false);
  }

  static ArrowStruct schema(long address) {
    return new ArrowStruct(address, true);
  }

  private static ByteBuffer view(long address, long bytes) {
    ByteBuffer view =
        bytes == 0 ? ByteBuffer.allocate(0) : Native.view(address, Math.toIntExact(bytes));
    return view.order(ByteOrder.LITTLE_ENDIAN);
  }

  int get(int member) {
    return Math.toIntExact(members.getLong(member));
  }

  ArrowStruct[] children() {
    ArrowStruct[] children = new ArrowStruct[get(CHILD_COUNT)];
    long addresses = members.getLong(isSchema ? SCHEMA_CHILDREN : ARRAY_CHILDREN);
    ByteBuffer list = view(addresses, (long) Long.BYTES * children.length);
    for (int i = 0; i < children.length; i++) {
      children[i] = new ArrowStruct(list.getLong(), isSchema);
    }
    return children;
  }

  /** A range of the bytes of one of an array's buffers. */
  ByteBuffer buffer(int index, long start, long bytes) {
    ByteBuffer list = view(members.getLong(BUFFERS), (long) Long.BYTES * get(BUFFER_COUNT));
    return view(list.getLong(Long.BYTES * index) + start, bytes);
  }

  /** A schema's format string. */
  String format() {
    int length = 0;
    while (view(members.getLong(FORMAT) + length, 1).get() != 0) {
      length++;
    }
    return US_ASCII.decode(view(members.getLong(FORMAT), length)).toString();
  }
}
