package dev.frazil.bridge;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The procedures that move a branch. */
final class References {
  private static final String MAIN = "main";

  private References() {}

  /** The one row of the result, or nothing for any other procedure. */
  static Optional<List<Object>> call(
      TableRef table, Procedure procedure, Map<String, Object> given) {
    if (procedure == Procedure.FAST_FORWARD) {
      String branch = (String) required(given, "branch");
      Json moved = table.move(Change.reference(branch, "fast-forward", required(given, "to")));
      return Optional.of(Arrays.asList(branch, id(moved, "before"), id(moved, "after")));
    }
    Change change =
        switch (procedure) {
          case ROLLBACK_TO_SNAPSHOT ->
              Change.reference(MAIN, "roll-back", required(given, "snapshot_id"));
          case ROLLBACK_TO_TIMESTAMP ->
              Change.reference(MAIN, "roll-back-before", required(given, "timestamp"));
          case SET_CURRENT_SNAPSHOT -> reset(given.get("snapshot_id"), given.get("ref"));
          default -> null;
        };
    return Optional.ofNullable(change)
        .map(table::move)
        .map(moved -> Arrays.asList(id(moved, "before"), id(moved, "after")));
  }

  private static Change reset(Object snapshot, Object reference) {
    if ((snapshot == null) == (reference == null)) {
      throw new FrazilException.InvalidArgument("give one of `snapshot_id` and `ref`");
    }
    return snapshot == null
        ? Change.reference(MAIN, "reset-to", reference)
        : Change.reference(MAIN, "reset", snapshot);
  }

  private static Object required(Map<String, Object> given, String name) {
    if (!given.containsKey(name)) {
      throw new FrazilException.InvalidArgument("`" + name + "` is required");
    }
    return given.get(name);
  }

  private static Object id(Json moved, String when) {
    return moved.get(when).isNull() ? null : moved.get(when).number();
  }
}
