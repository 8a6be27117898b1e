package dev.frazil.oracle;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;

/**
 * A seeded, well-formed change stream, and the plain map that it leaves.
 *
 * <p>An update is an update-before of the whole old row and then an update-after; drop the former
 * for an upsert stream. A delete holds the whole old row. An update may change {@code part}.
 */
public final class ChangeStream {
  /** Keyed on {@code id}. */
  public static final Schema SCHEMA =
      new Schema(
          List.of(
              required(1, "id", Types.LongType.get()),
              required(2, "part", Types.IntegerType.get()),
              optional(3, "val", Types.StringType.get()),
              required(4, "seq", Types.LongType.get())),
          Set.of(1));

  private static final int PARTS = 4;

  /** The kinds of change. */
  public enum Kind {
    INSERT(0),
    UPDATE_BEFORE(1),
    UPDATE_AFTER(2),
    DELETE(3);

    private final byte code;

    Kind(int code) {
      this.code = (byte) code;
    }

    /** Its number in Flink and in the bridge. */
    public byte code() {
      return code;
    }
  }

  /**
   * One change to a row of {@link #SCHEMA}.
   *
   * @param seq the change's place in the stream, which orders one key's changes
   */
  public record Change(Kind kind, long id, int part, String val, long seq) {
    public List<Object> row() {
      return Rows.row(id, part, val, seq);
    }
  }

  private final Random random;
  private final int keys;
  private final Map<Long, Change> live = new HashMap<>();
  private long seq;

  /** A stream over the ids from 0 to {@code keys - 1}. */
  public ChangeStream(long seed, int keys) {
    this.random = new Random(seed);
    this.keys = keys;
  }

  /** The changes of the next {@code operations} inserts, updates and deletes. */
  public List<Change> next(int operations) {
    List<Change> changes = new ArrayList<>();
    for (int i = 0; i < operations; i++) {
      long id = random.nextInt(keys);
      Change old = live.remove(id);
      boolean delete = old != null && random.nextInt(3) == 0;
      if (old != null) {
        Kind kind = delete ? Kind.DELETE : Kind.UPDATE_BEFORE;
        changes.add(new Change(kind, id, old.part(), old.val(), seq++));
      }
      if (!delete) {
        Kind kind = old == null ? Kind.INSERT : Kind.UPDATE_AFTER;
        String val = random.nextInt(8) == 0 ? null : "v" + random.nextInt(1_000_000);
        Change change = new Change(kind, id, random.nextInt(PARTS), val, seq++);
        changes.add(change);
        live.put(id, change);
      }
    }
    return changes;
  }

  /** The rows that a table holds after every change handed out so far. */
  public List<List<Object>> expected() {
    return live.values().stream().map(Change::row).toList();
  }

  /** Debezium's events for changes, with no schema part. */
  public static String events(List<Change> changes) {
    return changes.stream()
        .filter(change -> change.kind() != Kind.UPDATE_BEFORE)
        .map(
            change -> {
              String row =
                  "{\"id\":%d,\"part\":%d,\"val\":%s,\"seq\":%d}"
                      .formatted(
                          change.id(),
                          change.part(),
                          change.val() == null ? "null" : '"' + change.val() + '"',
                          change.seq());
              String rest =
                  change.kind() == Kind.DELETE
                      ? "\"op\":\"d\",\"after\":null,\"before\":"
                      : "\"op\":\"u\",\"before\":null,\"after\":";
              return "{\"source\":{\"db\":\"shop\",\"table\":\"t\"}," + rest + row + "}\n";
            })
        .collect(Collectors.joining());
  }
}
