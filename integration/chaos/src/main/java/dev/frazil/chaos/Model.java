package dev.frazil.chaos;

import dev.frazil.oracle.Rows;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;

/** The rows after a prefix of the changes. The prefix only grows. */
final class Model {
  /** A delete may take the newest row with it, and is never followed by another. */
  private static final int UNSEEN = 2;

  private final Map<Long, List<Object>> rows = new HashMap<>();
  private final long keys;
  private final Kind kind;
  private volatile long end;

  /** What the changes do besides upserts and deletes. */
  enum Kind {
    PLAIN,
    PARTIAL,
    TRUNCATING
  }

  Model(long keys, Kind kind) {
    this.keys = keys;
    this.kind = kind;
  }

  static Schema schema(long keys) {
    return new Schema(
        List.of(
            Types.NestedField.required(1, "id", Types.LongType.get()),
            Types.NestedField.optional(2, "position", Types.LongType.get()),
            Types.NestedField.optional(3, "text", Types.StringType.get())),
        keys == 0 ? Set.of() : Set.of(1));
  }

  /** How many changes it has taken. */
  long end() {
    return end;
  }

  void assertRows(List<List<Object>> found) {
    Rows.assertSame(found, rows.values());
  }

  /** Moves on to the prefix that leaves exactly these rows, and fails if there is none. */
  void advanceTo(List<List<Object>> found) {
    long least = found.stream().mapToLong(row -> (Long) row.get(1) + 1).max().orElse(0);
    Set<List<Object>> distinct = new HashSet<>(found);
    long next = end;
    while (next < least
        || (next < least + UNSEEN
            && !(rows.size() == found.size() && distinct.containsAll(rows.values())))) {
      Change change = Change.at(next++, keys);
      if (kind == Kind.TRUNCATING && change.followsTruncate()) {
        rows.clear();
      }
      String text = change.text(kind == Kind.PARTIAL);
      rows.compute(
          change.key(),
          (key, old) ->
              change.deletes()
                  ? null
                  : Arrays.asList(
                      key, change.offset(), text == null && old != null ? old.get(2) : text));
    }
    assertRows(found);
    end = next;
  }
}
