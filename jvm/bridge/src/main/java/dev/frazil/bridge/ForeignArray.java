package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.List;

/**
 * An Arrow array in memory that somebody else owns, described as the Arrow C data interface does.
 * It is for owners that cannot export by themselves.
 *
 * @param buffers their addresses, with zero for one that has no bytes
 */
public record ForeignArray(
    String format,
    String name,
    int length,
    int nulls,
    List<Long> buffers,
    List<ForeignArray> children) {

  /** Writes columns to a sink uncopied. Their memory must stay unchanged until this returns. */
  public static void write(List<ForeignArray> columns, int rows, BatchSink sink) {
    BatchMemory memory = new BatchMemory();
    try {
      try (Columns lent = new Structs(memory, columns).lend(columns, rows)) {
        sink.write(lent);
      }
      if (memory.isLent()) {
        throw new IllegalStateException("A sink has kept a batch that it had only borrowed");
      }
    } finally {
      memory.close(() -> {});
    }
  }

  private int arrays() {
    return 1 + children.stream().mapToInt(ForeignArray::arrays).sum();
  }

  /** At least the bytes that {@link Structs#describe} takes. */
  private int bytes() {
    int words = buffers.size() + 2 * children.size() + 2;
    return ArrowStruct.ARRAY_BYTES
        + ArrowStruct.SCHEMA_BYTES
        + Long.BYTES * words
        + 3 * (format.length() + name.length())
        + children.stream().mapToInt(ForeignArray::bytes).sum();
  }

  /** Lays the structs of one batch out in one buffer. */
  private static final class Structs {
    private final ByteBuffer bytes;
    private final long start;
    private final long share;
    private final long releaseArray = Native.releaseCallback(false);
    private final long releaseSchema = Native.releaseCallback(true);
    private int size = BatchExport.ZEROS;

    Structs(BatchMemory memory, List<ForeignArray> columns) {
      int buffer = memory.add();
      bytes = memory.grow(buffer, size + columns.stream().mapToInt(ForeignArray::bytes).sum());
      start = memory.address(buffer);
      share = memory.lend(columns.stream().mapToInt(ForeignArray::arrays).sum());
    }

    Columns lend(List<ForeignArray> columns, int rows) {
      long[] arrays = new long[columns.size()];
      long[] schemas = new long[columns.size()];
      for (int at = 0; at < arrays.length; at++) {
        arrays[at] = describe(columns.get(at));
        schemas[at] = arrays[at] + ArrowStruct.ARRAY_BYTES;
      }
      return new Columns(Native.columnsImport(arrays, schemas, rows));
    }

    /** Returns the address of the array's struct. That of its schema comes right after it. */
    private long describe(ForeignArray it) {
      int array = reserve(ArrowStruct.ARRAY_BYTES + ArrowStruct.SCHEMA_BYTES);
      int schema = array + ArrowStruct.ARRAY_BYTES;
      int buffers = reserve(it.buffers.size() * Long.BYTES);
      for (int at = 0; at < it.buffers.size(); at++) {
        long address = it.buffers.get(at);
        boolean isAbsent = at == Column.VALIDITY && it.nulls == 0;
        bytes.putLong(buffers + at * Long.BYTES, isAbsent ? 0 : address == 0 ? start : address);
      }
      int childArrays = reserve(it.children.size() * Long.BYTES);
      int childSchemas = reserve(it.children.size() * Long.BYTES);
      for (int at = 0; at < it.children.size(); at++) {
        long child = describe(it.children.get(at));
        bytes.putLong(childArrays + at * Long.BYTES, child);
        bytes.putLong(childSchemas + at * Long.BYTES, child + ArrowStruct.ARRAY_BYTES);
      }
      bytes
          .putLong(array + ArrowStruct.LENGTH, it.length)
          .putLong(array + ArrowStruct.NULL_COUNT, it.nulls)
          .putLong(array + ArrowStruct.BUFFER_COUNT, it.buffers.size())
          .putLong(array + ArrowStruct.CHILD_COUNT, it.children.size())
          .putLong(array + ArrowStruct.BUFFERS, start + buffers)
          .putLong(array + ArrowStruct.ARRAY_CHILDREN, start + childArrays)
          .putLong(array + ArrowStruct.ARRAY_RELEASE, releaseArray)
          .putLong(array + ArrowStruct.PRIVATE_DATA, share)
          .putLong(schema + ArrowStruct.FORMAT, text(it.format))
          .putLong(schema + ArrowStruct.NAME, text(it.name))
          .putLong(schema + ArrowStruct.FLAGS, BatchExport.NULLABLE)
          .putLong(schema + ArrowStruct.CHILD_COUNT, it.children.size())
          .putLong(schema + ArrowStruct.SCHEMA_CHILDREN, start + childSchemas)
          .putLong(schema + ArrowStruct.SCHEMA_RELEASE, releaseSchema);
      return start + array;
    }

    private long text(String text) {
      byte[] encoded = text.getBytes(UTF_8);
      int at = reserve(encoded.length + 1);
      bytes.put(at, encoded);
      return start + at;
    }

    private int reserve(int count) {
      int at = size;
      size += (count + Long.BYTES - 1) & -Long.BYTES;
      return at;
    }
  }
}
