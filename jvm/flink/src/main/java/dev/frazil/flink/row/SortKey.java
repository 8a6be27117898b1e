package dev.frazil.flink.row;

import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionField.Transform;
import dev.frazil.bridge.SortTerm;
import dev.frazil.flink.row.RowHash.FieldHash;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Turns a row into numbers that compare as it does in an order. That is only roughly so, which is
 * enough to choose a writer: text counts up to 32 bytes, and a decimal as a double.
 */
public final class SortKey implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final int WORDS = 4;

  private final FieldHash[] words;

  public SortKey(RowType type, List<SortTerm> order) {
    List<FieldHash> all = new ArrayList<>();
    for (SortTerm term : order) {
      all.addAll(within(type, term, 0));
    }
    words = all.toArray(FieldHash[]::new);
  }

  public int length() {
    return words.length;
  }

  public void read(RowData row, long[] key) {
    for (int i = 0; i < words.length; i++) {
      key[i] = words[i].of(row, 0);
    }
  }

  /** The results take a row of that type, and ignore the position. */
  private static List<FieldHash> within(RowType type, SortTerm term, int depth) {
    int at = type.getFieldIndex(term.field().source().get(depth));
    long missing = term.nullsFirst() ? Long.MIN_VALUE : Long.MAX_VALUE;
    if (type.getTypeAt(at) instanceof RowType struct) {
      int arity = struct.getFieldCount();
      return within(struct, term, depth + 1).stream()
          .<FieldHash>map(
              word ->
                  (row, unused) -> row.isNullAt(at) ? missing : word.of(row.getRow(at, arity), 0))
          .toList();
    }
    long flip = term.descending() ? -1 : 0;
    return leaf(type.getTypeAt(at), term.field()).stream()
        .<FieldHash>map(
            word -> (row, unused) -> row.isNullAt(at) ? missing : word.of(row, at) ^ flip)
        .toList();
  }

  private static List<FieldHash> leaf(LogicalType type, PartitionField field) {
    if (field.transform() == Transform.BUCKET) {
      return List.of(RowHash.leaf(type, field));
    }
    int width = field.width();
    int bytes = width == 0 ? WORDS * Long.BYTES : Math.min(width, WORDS * Long.BYTES);
    IntStream starts = IntStream.iterate(0, start -> start < bytes, start -> start + Long.BYTES);
    return switch (type.getTypeRoot()) {
      case FLOAT -> List.of((row, at) -> ordered(row.getFloat(at)));
      case DOUBLE -> List.of((row, at) -> ordered(row.getDouble(at)));
      case DECIMAL -> {
        int precision = ((DecimalType) type).getPrecision();
        int scale = ((DecimalType) type).getScale();
        yield List.of(
            (row, at) -> {
              double unscaled =
                  row.getDecimal(at, precision, scale)
                      .toBigDecimal()
                      .movePointRight(scale)
                      .doubleValue();
              return ordered(Math.floor(unscaled / Math.max(1, width)));
            });
      }
      case CHAR, VARCHAR ->
          starts
              .<FieldHash>mapToObj(
                  start -> (row, at) -> word((BinaryStringData) row.getString(at), start, bytes))
              .toList();
      case BINARY, VARBINARY ->
          starts
              .<FieldHash>mapToObj(
                  start ->
                      (row, at) ->
                          word(BinaryStringData.fromBytes(row.getBinary(at)), start, bytes))
              .toList();
      default -> List.of(RowHash.leaf(type, field));
    };
  }

  private static long ordered(double value) {
    long bits = Double.doubleToLongBits(value);
    return bits < 0 ? bits ^ Long.MAX_VALUE : bits;
  }

  private static long word(BinaryStringData text, int start, int limit) {
    int end = Math.min(limit, text.getSizeInBytes());
    long word = 0;
    for (int at = start; at < start + Long.BYTES; at++) {
      word = word << Byte.SIZE | (at < end ? text.byteAt(at) & 0xff : 0);
    }
    return word ^ Long.MIN_VALUE;
  }
}
