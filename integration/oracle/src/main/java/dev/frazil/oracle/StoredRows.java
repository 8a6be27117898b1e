package dev.frazil.oracle;

import static org.apache.iceberg.types.Types.NestedField.required;

import dev.frazil.oracle.ChangeStream.Kind;
import dev.frazil.servers.Command;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;

/**
 * The input of the {@link Stored} fixtures, as numbered steps that each change one row. The
 * fixtures hold these rows, so a step must never change.
 */
public enum StoredRows {
  /** Each step inserts a row. */
  INSERTS,

  /** Each even step inserts a row for good. The odd steps insert, update and delete 21 keys. */
  CHANGES;

  /** The columns of a changelog that is kept as a table: a row, and the name of its kind. */
  public static final Schema LOG =
      new Schema(
          required(1, "id", Types.LongType.get()),
          required(2, "part", Types.IntegerType.get()),
          required(3, "val", Types.StringType.get()),
          required(4, "kind", Types.StringType.get()));

  /** One change. A delete and an update-before hold the old value. */
  public record Change(Kind kind, long id, String val) {
    public int part() {
      return (int) (id / 2 % 2);
    }

    public List<Object> row() {
      return Rows.row(id, part(), val);
    }

    /** Its row in a table with the columns {@link StoredRows#LOG}. */
    public List<Object> logRow() {
      return Rows.row(id, part(), val, kind.name());
    }
  }

  /** The columns {@code id}, {@code part} and {@code val}. Changes have {@code id} as their key. */
  public Schema schema() {
    return new Schema(LOG.columns().subList(0, 3), this == CHANGES ? Set.of(1) : Set.of());
  }

  private Map<Long, String> valuesAfter(int steps) {
    Map<Long, String> values = new TreeMap<>();
    for (long step = 0; step < steps; step++) {
      if (this == INSERTS || step % 2 == 0) {
        values.put(step, "v" + step);
      } else if (step % 5 == 0) {
        values.remove(step % 42);
      } else {
        values.put(step % 42, "v" + step);
      }
    }
    return values;
  }

  /** The rows of a table that has taken so many steps. */
  public List<List<Object>> after(int steps) {
    return between(0, steps).stream().map(Change::row).toList();
  }

  /** The net changes that lead from the rows after {@code from} steps to those after {@code to}. */
  public List<Change> between(int from, int to) {
    Map<Long, String> before = valuesAfter(from);
    List<Change> changes = new ArrayList<>();
    valuesAfter(to)
        .forEach(
            (id, val) -> {
              String old = before.remove(id);
              if (old == null) {
                changes.add(new Change(Kind.INSERT, id, val));
              } else if (!old.equals(val)) {
                changes.add(new Change(Kind.UPDATE_BEFORE, id, old));
                changes.add(new Change(Kind.UPDATE_AFTER, id, val));
              }
            });
    before.forEach((id, old) -> changes.add(new Change(Kind.DELETE, id, old)));
    return changes;
  }

  /** The changelog of the snapshots that lead from each of these steps to the next. */
  public List<List<Object>> log(int... steps) {
    List<List<Object>> rows = new ArrayList<>();
    for (int i = 1; i < steps.length; i++) {
      between(steps[i - 1], steps[i]).forEach(change -> rows.add(change.logRow()));
    }
    return rows;
  }

  /** The same changes as lines of CSV with no header. Only {@link #CHANGES} have their kind. */
  public String lines(int from, int to) {
    return between(from, to).stream()
        .filter(change -> change.kind() != Kind.UPDATE_BEFORE)
        .map(change -> this == CHANGES ? change.logRow() : change.row())
        .map(row -> row.stream().map(Object::toString).collect(Collectors.joining(",", "", "\n")))
        .collect(Collectors.joining());
  }

  /** The changes as a whole CSV file. */
  public String csv(int from, int to) {
    return (this == CHANGES ? "id,part,val,kind\n" : "id,part,val\n") + lines(from, to);
  }

  /** Commits the changes as one snapshot, with the {@code frazil} command. */
  public void load(Table table, int from, int to) throws IOException {
    Path file = Files.writeString(Files.createTempFile("steps", ".csv"), csv(from, to));
    List<String> words = new ArrayList<>(List.of("load", table.location(), file.toString()));
    if (this == CHANGES) {
      words.addAll(List.of("-o", "change-type-column=kind"));
    }
    Command.run(words.toArray(String[]::new)).lines();
    Files.delete(file);
  }
}
