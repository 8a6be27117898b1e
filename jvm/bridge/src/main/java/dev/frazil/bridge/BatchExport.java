package dev.frazil.bridge;

import static dev.frazil.bridge.ArrowStruct.ARRAY_BYTES;
import static dev.frazil.bridge.ArrowStruct.SCHEMA_BYTES;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * The structs of the Arrow C data interface that describe an {@link ArrowBatch}. They lie in one of
 * its buffers. The schema is written once, and the arrays are brought up to date for each export.
 */
final class BatchExport {
  static final int NULLABLE = 2;

  /** The buffer starts with this many zeros, which an array with no values points to. */
  static final int ZEROS = 16;

  /** One array, and the places of its structs, lists and strings in the buffer. */
  private final class Node {
    final Column column;
    final byte[] format;
    final byte[] name;
    final boolean nullable;
    final List<Node> children = new ArrayList<>();
    final int array = reserve(ARRAY_BYTES);
    final int buffers = reserve(Column.BUFFERS * Long.BYTES);
    final int schema = reserve(SCHEMA_BYTES);
    final int childArrays;
    final int childSchemas;
    final int strings;

    Node(Column column, String format, String name, boolean nullable, List<Field> parts) {
      this.column = column;
      this.format = format.getBytes(UTF_8);
      this.name = name.getBytes(UTF_8);
      this.nullable = nullable;
      childArrays = reserve(column.children().size() * Long.BYTES);
      childSchemas = reserve(column.children().size() * Long.BYTES);
      strings = reserve(this.format.length + this.name.length + 2);
      nodes.add(this);
      for (int i = 0; i < parts.size(); i++) {
        Field part = parts.get(i);
        Column child = column.children().get(i);
        children.add(
            new Node(
                child, format(part.type()), part.name(), part.nullable(), part.type().parts()));
      }
    }
  }

  private final BatchMemory memory;
  private final int buffer;
  private final List<Node> nodes = new ArrayList<>();
  private final Node root;
  private final long releaseArray = Native.releaseCallback(false);
  private final long releaseSchema = Native.releaseCallback(true);
  private int size = ZEROS;
  private ByteBuffer structs;
  private long start;

  /** {@code rows} has a child for each of the fields, and then one for the row kinds. */
  BatchExport(BatchMemory memory, Column rows, List<Field> fields) {
    this.memory = memory;
    buffer = memory.add();
    root = new Node(rows, "+s", "", false, fields);
    root.children.add(
        new Node(rows.children().get(fields.size()), "c", "_row_kind", false, List.of()));
  }

  private int reserve(int bytes) {
    int at = size;
    size += (bytes + Long.BYTES - 1) & -Long.BYTES;
    return at;
  }

  /** Arrow's name for the layout that {@link Column#of} gives the type. */
  private static String format(Type type) {
    return switch (type.kind()) {
      case BOOLEAN -> "b";
      case INT -> "i";
      case LONG -> "l";
      case FLOAT -> "f";
      case DOUBLE -> "g";
      case DECIMAL -> "d:" + type.size() + "," + type.scale() + (type.size() <= 18 ? ",64" : "");
      case DATE -> "tdD";
      case TIME -> "ttu";
      case TIMESTAMP -> "tsu:";
      case TIMESTAMPTZ -> "tsu:UTC";
      case TIMESTAMP_NS -> "tsn:";
      case TIMESTAMPTZ_NS -> "tsn:UTC";
      case STRING -> "u";
      case UUID, FIXED, BINARY -> "z";
      case STRUCT, VARIANT -> "+s";
      case LIST -> "+l";
      case MAP -> "+m";
    };
  }

  /** Hands the batch's rows to a consumer, and releases the array unless the consumer moved it. */
  void export(int rows, ArrowBatch.Consumer consumer) {
    if (structs == null) {
      structs = memory.grow(buffer, size);
      start = memory.address(buffer);
      nodes.forEach(this::describe);
    }
    long share = memory.lend(nodes.size());
    for (Node node : nodes) {
      structs
          .putLong(node.array + ArrowStruct.LENGTH, node == root ? rows : node.column.length)
          .putLong(node.array + ArrowStruct.NULL_COUNT, node.column.nulls)
          .putLong(node.array + ArrowStruct.BUFFER_COUNT, node.column.bufferCount())
          .putLong(node.array + ArrowStruct.CHILD_COUNT, node.children.size())
          .putLong(node.array + ArrowStruct.BUFFERS, start + node.buffers)
          .putLong(node.array + ArrowStruct.ARRAY_CHILDREN, start + node.childArrays)
          .putLong(node.array + ArrowStruct.ARRAY_RELEASE, releaseArray)
          .putLong(node.array + ArrowStruct.PRIVATE_DATA, share)
          .putLong(node.schema + ArrowStruct.SCHEMA_RELEASE, releaseSchema);
      for (int i = 0; i < node.column.bufferCount(); i++) {
        long address = memory.address(node.column.firstBuffer + i);
        boolean isAbsent = i == Column.VALIDITY && node.column.nulls == 0;
        structs.putLong(
            node.buffers + i * Long.BYTES, isAbsent ? 0 : address == 0 ? start : address);
      }
    }
    try {
      consumer.accept(start + root.array, start + root.schema);
    } finally {
      if (structs.getLong(root.array + ArrowStruct.ARRAY_RELEASE) != 0) {
        Native.releaseArray(start + root.array);
      }
    }
  }

  /** Writes what stays the same from batch to batch. */
  private void describe(Node node) {
    int name = node.strings + node.format.length + 1;
    structs
        .put(node.strings, node.format)
        .put(name, node.name)
        .putLong(node.schema + ArrowStruct.FORMAT, start + node.strings)
        .putLong(node.schema + ArrowStruct.NAME, start + name)
        .putLong(node.schema + ArrowStruct.FLAGS, node.nullable ? NULLABLE : 0)
        .putLong(node.schema + ArrowStruct.CHILD_COUNT, node.children.size())
        .putLong(node.schema + ArrowStruct.SCHEMA_CHILDREN, start + node.childSchemas);
    for (int i = 0; i < node.children.size(); i++) {
      Node child = node.children.get(i);
      structs.putLong(node.childArrays + i * Long.BYTES, start + child.array);
      structs.putLong(node.childSchemas + i * Long.BYTES, start + child.schema);
    }
  }

  /** Drops its view of the buffer. */
  void forget() {
    structs = null;
  }
}
