package dev.frazil.spark.write;

import dev.frazil.bridge.FrazilException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/**
 * The ways in which one UUID key column of a batch is spelt. Where Spark cannot call a {@link
 * KeyFunction}, two spellings of one key reach different tasks, and both rows would stay.
 */
final class UuidSpellings implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final long LOWER_CASE = 1;
  private static final long UPPER_CASE = 2;

  private static final List<Integer> LENGTHS = List.of(32, 36, 38, 45);

  private final String column;

  /** For each struct on the way to the column: the position in it, and its number of fields. */
  private final int[] positions;

  private final int[] sizes;

  /** The cases, and a bit for each length: with or without hyphens, in braces, or as a URN. */
  private long seen;

  UuidSpellings(StructType schema, List<String> path) {
    column = String.join(".", path);
    positions = new int[path.size()];
    sizes = new int[path.size()];
    StructType struct = schema;
    for (int level = 0; level < path.size(); level++) {
      positions[level] = struct.fieldIndex(path.get(level));
      sizes[level] = struct.size();
      if (struct.fields()[positions[level]].dataType() instanceof StructType inner) {
        struct = inner;
      }
    }
  }

  void note(InternalRow row) {
    InternalRow struct = row;
    for (int level = 0; level < positions.length && !struct.isNullAt(positions[level]); level++) {
      if (level + 1 < positions.length) {
        struct = struct.getStruct(positions[level], sizes[level + 1]);
      } else {
        seen |= spelling(struct.getUTF8String(positions[level]).getBytes());
        requireOne(column, seen);
      }
    }
  }

  /** Zero for what is not a UUID, which the writer reports or sets aside. */
  private static long spelling(byte[] text) {
    long cases = 0;
    int digits = 0;
    for (int at = KeyFunction.digitsStart(text); at < text.length; at++) {
      if (Character.digit(text[at], 16) >= 0) {
        digits++;
        cases |= text[at] >= 'a' ? LOWER_CASE : text[at] >= 'A' ? UPPER_CASE : 0;
      } else if (!KeyFunction.isPunctuation(text[at])) {
        return 0;
      }
    }
    return digits == 32 && LENGTHS.contains(text.length) ? cases | (1L << text.length) : 0;
  }

  /** Fails unless all the tasks together saw each column spelt in one way. */
  static void requireOne(List<TaskWriter.Message> messages) {
    List<UuidSpellings> all = new ArrayList<>();
    messages.forEach(message -> all.addAll(message.spellings()));
    for (String column : all.stream().map(one -> one.column).distinct().toList()) {
      long seen =
          all.stream()
              .filter(one -> one.column.equals(column))
              .mapToLong(one -> one.seen)
              .reduce(0, (first, second) -> first | second);
      requireOne(column, seen);
    }
  }

  private static void requireOne(String column, long seen) {
    long cases = LOWER_CASE | UPPER_CASE;
    if ((seen & cases) == cases || Long.bitCount(seen & ~cases) > 1) {
      throw new FrazilException.InvalidData(
          "one batch spells the UUID key `%1$s` in several ways, which `writeStream.start` cannot bring together; use `toTable`, or spell it in one way, as with lower(%1$s)"
              .formatted(column));
    }
  }
}
