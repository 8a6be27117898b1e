package dev.frazil.bridge;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Runs a {@link Procedure}. Planning and committing happen on the calling thread, and the engine's
 * workers run the rewrite tasks.
 */
public final class Maintenance {
  /** A share of a rewrite. It may run anywhere, and more than once. */
  public record Task(TableHandle table, Bytes bytes) implements Serializable {
    /**
     * Returns the task's result for the driver. If the result holds a failure, the driver reports
     * it.
     */
    public Bytes run(String spillDirectory) {
      byte[] worker = worker(table, spillDirectory);
      return new Bytes(Native.call(() -> Native.maintenanceTask(bytes.array(), worker)));
    }
  }

  /** An engine's workers. */
  public interface Workers {
    /** Runs each task, at most {@code parallelism} at a time, and returns one result for each. */
    List<Bytes> run(List<Task> tasks, int parallelism);

    /** The folder to which the committing process spills when memory is short. */
    default String driverSpillDirectory() {
      return System.getProperty("java.io.tmpdir");
    }
  }

  private Maintenance() {}

  static byte[] worker(TableHandle table, String spillDirectory) {
    return Json.encode(Json.object("table", table.toJson(), "spill-directory", spillDirectory));
  }

  /**
   * Returns the rows of the result.
   *
   * @param arguments by name, with values of their {@link Procedure.Form}; null if not given
   * @param parallelism how many workers there are
   */
  public static List<List<Object>> call(
      TableHandle table,
      Procedure procedure,
      Map<String, Object> arguments,
      int parallelism,
      Workers workers) {
    Map<String, Object> call = Json.object("name", procedure.label(), "arguments", arguments);
    if (procedure.movesBranch()) {
      return List.of(moved(procedure, arguments, table.move(call)));
    }
    byte[] request =
        Json.encode(
            Json.object(
                "table",
                table.toJson(),
                "call",
                call,
                "parallelism",
                parallelism,
                "spill-directory",
                workers.driverSpillDirectory()));
    long handle = Native.call(() -> Native.maintenanceOpen(request));
    try {
      for (byte[][] parts = next(handle); parts.length > 1; parts = next(handle)) {
        List<Task> tasks =
            Arrays.stream(parts).skip(1).map(task -> new Task(table, new Bytes(task))).toList();
        byte[][] results = Bytes.arrays(workers.run(tasks, (int) Json.decode(parts[0]).number()));
        Native.run(() -> Native.maintenanceCommit(handle, results));
      }
      return rows(procedure, Json.decode(Native.call(() -> Native.maintenanceFinish(handle))));
    } finally {
      Native.run(() -> Native.close(handle));
    }
  }

  private static List<Object> moved(Procedure procedure, Map<String, Object> arguments, Json ids) {
    List<Object> row = new ArrayList<>();
    if (procedure == Procedure.FAST_FORWARD) {
      row.add(arguments.get("branch"));
    }
    for (Json id : List.of(ids.get("before"), ids.get("after"))) {
      row.add(id.isNull() ? null : id.number());
    }
    return row;
  }

  private static byte[][] next(long handle) {
    return Native.call(() -> Native.maintenanceNext(handle));
  }

  private static List<List<Object>> rows(Procedure procedure, Json report) {
    if (procedure == Procedure.REMOVE_ORPHAN_FILES) {
      return report.get("files").list(file -> List.of(file.string()));
    }
    return List.of(procedure.columns().stream().map(column -> count(report, column)).toList());
  }

  private static Object count(Json report, Procedure.Parameter column) {
    long count = report.get("counts").get(column.name()).number();
    if (column.form() == Procedure.Form.INT) {
      return Math.toIntExact(count);
    }
    return count;
  }
}
