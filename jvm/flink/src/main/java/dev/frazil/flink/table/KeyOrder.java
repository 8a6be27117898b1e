package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.types.logical.RowType;

/**
 * Refuses a query whose changes would not leave the right row for each key. Mostly that is because
 * the retraction of a key's old row can follow its new row, and so would delete it.
 */
final class KeyOrder {
  private static final String TOP_OF_INSERTS = "Rank(strategy=[AppendFastStrategy]";

  /** A condition such as {@code ((a = b) AND (c = d))}. */
  private static final Pattern EQUAL_COLUMNS =
      Pattern.compile("(\\(*[^\\s()']+ = [^\\s()']+\\)*( AND )?)+");

  private final QueryStep last;
  private final String key;
  private final String table;

  KeyOrder(DataStream<?> input, RowType rowType, List<List<String>> key, String table) {
    last =
        new QueryStep(
            input.getTransformation(),
            key.stream()
                .map(path -> rowType.getFieldIndex(path.get(0)))
                .collect(Collectors.toSet()));
    this.key = key.stream().map(path -> String.join(".", path)).collect(Collectors.joining(", "));
    this.table = table;
  }

  /**
   * After a shuffle by other columns, an update's two halves pass through different subtasks. Flink
   * restores their order only for a declared primary key.
   */
  void requireOneSubtask(ReadableConfig configuration) {
    var materialize = ExecutionConfigOptions.TABLE_EXEC_SINK_UPSERT_MATERIALIZE;
    if (configuration.get(materialize) != ExecutionConfigOptions.UpsertMaterialize.NONE
        && splitsKeys(last)) {
      throw new FrazilException.InvalidArgument(
          ("This query may reorder the changes of one key of %s. Declare PRIMARY KEY (%s) NOT"
                  + " ENFORCED on the table in Flink, or set `%s` to NONE if they stay in order")
              .formatted(table, key, materialize.key()));
    }
  }

  private static boolean splitsKeys(QueryStep step) {
    int shuffled = step.operator().getParallelism() == 1 ? 0 : step.shuffleColumnCount();
    if (isAggregate(step)) {
      // Its first columns are the group's.
      return !IntStream.range(0, shuffled).allMatch(step.key()::contains);
    }
    long inKey = partition(step).stream().filter(step.key()::contains).count();
    boolean takesOnlyInserts = step.says("Deduplicate(") || step.says(TOP_OF_INSERTS);
    return inKey < shuffled
        || (!takesOnlyInserts && step.inputs().stream().anyMatch(KeyOrder::splitsKeys));
  }

  /**
   * A top-N over updates emits its changes rank by rank, so a row that moves up is added at its new
   * rank before it is retracted at its old one. Flink takes that order for right.
   */
  void requireRowNumbers() {
    if (numbersOutsideKey(last)) {
      throw new FrazilException.InvalidArgument(
          ("This top-N query would lose rows of %s, because its row number is not in the key (%s)."
                  + " Key the table by the top-N's partition and row number, or leave the row"
                  + " number out of the query's result")
              .formatted(table, key));
    }
  }

  private static boolean numbersOutsideKey(QueryStep step) {
    if (isAggregate(step)) {
      return false;
    }
    List<QueryStep> inputs = step.inputs();
    if (step.says("Rank(strategy=[RetractStrategy]")) {
      // The row number is a further column after those of the input.
      int number = inputs.get(0).columns().size();
      if (step.columns().size() > number && !step.key().contains(number)) {
        return true;
      }
    }
    return inputs.stream().anyMatch(KeyOrder::numbersOutsideKey);
  }

  /**
   * Flink 2 takes a top-1 for a query that only inserts unless it is by one descending column. It
   * then sends a better row as an update with no retraction, which replaces the old row only if the
   * two have one key.
   */
  void requireNoHiddenUpdates() {
    if (hidesUpdates(last)) {
      throw new FrazilException.InvalidArgument(
          ("Flink would not retract the rows that this top-1 query replaces in %s. Give it the key"
                  + " (%s) as its PARTITION BY, or order it by one column with DESC")
              .formatted(table, key));
    }
  }

  private static boolean hidesUpdates(QueryStep step) {
    if (step.says(TOP_OF_INSERTS)) {
      return !partition(step).equals(step.key());
    }
    return step.inputs().stream().anyMatch(KeyOrder::hidesUpdates);
  }

  /**
   * Where the sink takes no UPDATE_BEFORE, Flink's planner drops it before a join by a unique key
   * too. Such a join then counts an update as a further match, and never retracts what only the old
   * row matched (FLINK-40681). Only a plain inner join by equal columns is right without it.
   */
  void requireSafeJoins(String mode) {
    if (needsOldRows(last)) {
      throw new FrazilException.InvalidArgument(
          ("With `%s` upsert, Flink's join in this query would give wrong rows for %s, because it"
                  + " needs the old row of each update. Set `%1$s` to all")
              .formatted(mode, table));
    }
  }

  private static boolean needsOldRows(QueryStep step) {
    if (isAggregate(step)) {
      return false;
    }
    boolean isKeyedJoin =
        step.says("InputSpec=[JoinKeyContainsUniqueKey]") || step.says("InputSpec=[HasUniqueKey]");
    boolean isPlain =
        step.says("joinType=[InnerJoin]")
            && !step.says("miniBatch=")
            && step.list("where").stream().anyMatch(EQUAL_COLUMNS.asMatchPredicate());
    return (isKeyedJoin && !isPlain)
        || step.says("MultiJoin(")
        || step.inputs().stream().anyMatch(KeyOrder::needsOldRows);
  }

  /** The columns of a shuffle. Only a top-N and a deduplication name them in their description. */
  private static Set<Integer> partition(QueryStep step) {
    return Stream.concat(step.list("partitionBy").stream(), step.list("key").stream())
        .map(step.columns()::indexOf)
        .collect(Collectors.toSet());
  }

  /** An aggregate gives the same result in any order of its input. */
  private static boolean isAggregate(QueryStep step) {
    return step.says("GroupAggregate(");
  }
}
