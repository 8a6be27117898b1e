package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import java.util.Collections;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Predicate;

/**
 * Keeps {@code REPLACE TABLE ... AS} from destroying the table that its query reads.
 *
 * <p>Flink plans the query, drops the table with its files, creates it again, and only then runs
 * the query, which would find no rows. It does all that on one thread, and tells neither the source
 * nor the catalog which statement it is running. Only the call stack shows that.
 */
final class Replacement {
  /** The locations of the tables that this thread's statement reads. */
  private static final ThreadLocal<Set<String>> READ = ThreadLocal.withInitial(HashSet::new);

  /**
   * The tables that {@code Table} objects read. Flink plans those at once, so a statement that
   * reads them through a view tells us nothing. An entry goes when Flink lets go of its source.
   */
  private static final Map<Object, TableHandle> PLANNED =
      Collections.synchronizedMap(new WeakHashMap<>());

  private Replacement() {}

  static void noteRead(SqlSource source, TableHandle table) {
    if (isUnderWay()) {
      READ.get().add(table.load().location());
    } else if (isCalledFrom(frame -> frame.getMethodName().equals("sqlQuery"))) {
      PLANNED.put(source, table);
    }
  }

  static void refuseIfRead(TableHandle table) {
    Set<String> read = READ.get();
    READ.remove();
    if (!isUnderWay()) {
      return;
    }
    if (read.contains(table.load().location())) {
      throw new FrazilException.Unsupported(
          "REPLACE TABLE would delete the files of %s before its query reads them. Use INSERT OVERWRITE, or create another table"
              .formatted(table));
    } else if (PLANNED.containsValue(table)) {
      throw new FrazilException.Unsupported(
          "A Table from sqlQuery reads %s, so REPLACE TABLE may delete its files before its query reads them. Use INSERT OVERWRITE, or DROP TABLE and CREATE TABLE if the query does not read it"
              .formatted(table));
    }
  }

  /** Ends a statement that reads a table. */
  static void forget() {
    READ.remove();
  }

  /**
   * Flink has the statement's name in the class that plans it, and in the operation that it runs.
   */
  private static boolean isUnderWay() {
    return isCalledFrom(
        frame -> (frame.getClassName() + frame.getDescriptor()).contains("ReplaceTableAs"));
  }

  private static boolean isCalledFrom(Predicate<StackWalker.StackFrame> caller) {
    return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
        .walk(frames -> frames.anyMatch(caller));
  }
}
