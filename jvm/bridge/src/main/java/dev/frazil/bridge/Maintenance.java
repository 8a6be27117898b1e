package dev.frazil.bridge;

import java.io.Serializable;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * Runs a {@link Procedure}. It plans and commits on the calling thread, and an engine does the
 * rest.
 */
public final class Maintenance {
  /** These tune how the official procedures use Spark. */
  private static final Set<String> INERT =
      Set.of("max_concurrent_deletes", "prefix_listing", "stream_results", "use_caching");

  /** A share of a rewrite. It may run anywhere, and more than once. */
  public record Task(TableRef table, Bytes bytes) implements Serializable {
    /** Returns the result for the driver, which reports the failure if it holds one. */
    public Bytes run(String spillDirectory) {
      byte[] worker = worker(table, spillDirectory);
      return new Bytes(Native.call(() -> Native.maintenanceTask(bytes.array(), worker)));
    }
  }

  /** An engine's workers. */
  public interface Workers {
    /** Runs each task, at most {@code parallelism} at a time, and returns one result for each. */
    List<Bytes> run(List<Task> tasks, int parallelism);
  }

  private Maintenance() {}

  static byte[] worker(TableRef table, String spillDirectory) {
    return Json.encode(Json.object("table", table.toJson(), "spill-directory", spillDirectory));
  }

  /**
   * Returns the rows of the result.
   *
   * @param arguments by name, with values of their {@link Procedure.Form}; null if not given
   * @param parallelism how many workers there are
   */
  public static List<List<Object>> call(
      TableRef table,
      Procedure procedure,
      Map<String, Object> arguments,
      int parallelism,
      Workers workers) {
    Map<String, Object> given = new HashMap<>(arguments);
    given.values().removeIf(Objects::isNull);
    Optional<List<Object>> moved = References.call(table, procedure, given);
    if (moved.isPresent()) {
      return List.of(moved.get());
    }
    given.keySet().removeAll(INERT);
    if (given.containsKey("file_list_view")) {
      throw new FrazilException.Unsupported("`file_list_view` is not supported");
    }
    byte[] request =
        Json.encode(
            Json.object(
                "table", table.toJson(),
                "operation", Json.object(procedure.label(), given),
                "parallelism", parallelism));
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
