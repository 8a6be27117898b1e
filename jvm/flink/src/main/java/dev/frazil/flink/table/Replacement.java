package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableRef;
import java.util.HashSet;
import java.util.Set;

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

  private Replacement() {}

  static void noteRead(TableRef table) {
    if (isUnderWay()) {
      READ.get().add(table.load().location());
    }
  }

  static void refuseIfRead(TableRef table) {
    Set<String> read = READ.get();
    forget();
    if (isUnderWay() && read.contains(table.load().location())) {
      throw new FrazilException.Unsupported(
          "REPLACE TABLE would delete the files of %s before its query reads them. Use INSERT OVERWRITE, or create another table"
              .formatted(table));
    }
  }

  /** Ends a statement. */
  static void forget() {
    READ.remove();
  }

  /**
   * Flink has the statement's name in the class that plans it, and in the operation that it runs.
   */
  private static boolean isUnderWay() {
    return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
        .walk(
            frames ->
                frames.anyMatch(
                    frame ->
                        (frame.getClassName() + frame.getDescriptor()).contains("ReplaceTableAs")));
  }
}
