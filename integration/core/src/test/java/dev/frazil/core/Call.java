package dev.frazil.core;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Maintenance;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Table;

/** A call of a procedure, driven as an engine drives it. */
final class Call {
  private final TableHandle table;
  private final Procedure procedure;
  private final Map<String, Object> arguments = new HashMap<>();
  private final Map<String, String> options = new HashMap<>();
  private Runnable meanwhile = () -> {};

  /** How many tasks it has run. */
  int tasks;

  Call(TableHandle table, Procedure procedure) {
    this.table = table;
    this.procedure = procedure;
  }

  Call(Table table, Procedure procedure) {
    this(Job.ref(table), procedure);
  }

  /** A compaction of every file. */
  static Call compact(Table table) {
    return compact(Job.ref(table));
  }

  static Call compact(TableHandle table) {
    return new Call(table, Procedure.REWRITE_DATA_FILES).option("rewrite-all", true);
  }

  /** An expiry of all that the references allow. */
  static Call expire(TableHandle table) {
    return new Call(table, Procedure.EXPIRE_SNAPSHOTS).with("older_than", Long.MAX_VALUE);
  }

  Call with(String name, Object value) {
    arguments.put(name, value);
    return this;
  }

  Call option(String name, Object value) {
    options.put(name, value.toString());
    return with("options", options);
  }

  /** Runs something between the tasks and each commit. */
  Call meanwhile(Runnable action) {
    meanwhile = action;
    return this;
  }

  List<List<Object>> rows() {
    return Maintenance.call(
        table,
        procedure,
        arguments,
        2,
        (round, parallelism) -> {
          tasks += round.size();
          List<Bytes> results =
              round.stream().map(task -> task.run(System.getProperty("java.io.tmpdir"))).toList();
          meanwhile.run();
          return results;
        });
  }

  /** The counts, by their columns' names less {@code _count}. */
  Map<String, Integer> run() {
    Iterator<Object> values = rows().get(0).iterator();
    Map<String, Integer> counts = new HashMap<>();
    procedure
        .columns()
        .forEach(
            c -> counts.put(c.name().replace("_count", ""), ((Number) values.next()).intValue()));
    return counts;
  }
}
