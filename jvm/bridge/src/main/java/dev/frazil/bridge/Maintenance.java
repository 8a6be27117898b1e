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
    if (!procedure.isMaintenance()) {
      return table.run(call).list(row -> values(procedure, row.list(value -> value)));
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

  private static List<Object> values(Procedure procedure, List<Json> values) {
    List<Object> row = new ArrayList<>();
    for (Json value : values) {
      Procedure.Form form = procedure.columns().get(row.size()).form();
      row.add(
          value.isNull() || form == Procedure.Form.STRING ? value.string() : number(value, form));
    }
    return row;
  }

  private static byte[][] next(long handle) {
    return Native.call(() -> Native.maintenanceNext(handle));
  }

  private static List<List<Object>> rows(Procedure procedure, Json report) {
    if (procedure == Procedure.REMOVE_ORPHAN_FILES || procedure == Procedure.COMPUTE_TABLE_STATS) {
      return report.get("files").list(file -> List.of(file.string()));
    }
    return List.of(
        procedure.columns().stream()
            .map(column -> number(report.get("counts").get(column.name()), column.form()))
            .toList());
  }

  private static Object number(Json value, Procedure.Form form) {
    if (form == Procedure.Form.INT) {
      return Math.toIntExact(value.number());
    }
    return value.number();
  }
}
