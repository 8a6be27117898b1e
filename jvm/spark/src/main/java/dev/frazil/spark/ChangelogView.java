package dev.frazil.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.row_number;
import static org.apache.spark.sql.functions.sum;

import dev.frazil.bridge.FrazilException;
import dev.frazil.spark.row.SparkTypes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.expressions.Window;
import org.apache.spark.sql.expressions.WindowSpec;

/**
 * The procedure {@code create_changelog_view}. A table's {@code changes} already leave out the rows
 * that were only copied, and pair updates by key.
 */
final class ChangelogView {
  private ChangelogView() {}

  /** {@code table} starts with the catalog. */
  static List<List<Object>> create(List<String> table, Map<String, Object> arguments) {
    SparkSession spark = SparkSession.active();
    Map<String, String> options = new HashMap<>(Imports.strings(arguments.get("options")));
    List<?> keys = (List<?>) arguments.get("identifier_columns");
    boolean computesUpdates =
        arguments.get("compute_updates") instanceof Boolean given ? given : keys != null;
    boolean isNet = Boolean.TRUE.equals(arguments.get("net_changes"));
    if (computesUpdates && isNet) {
      throw new FrazilException.InvalidArgument("`net_changes` cannot go with `compute_updates`");
    } else if (computesUpdates && keys != null && !keys.isEmpty()) {
      options.put(
          "upsert-keys",
          String.join(
              ",", keys.stream().map(key -> ((String) key).replaceAll("^`(.*)`$", "$1")).toList()));
    } else if (computesUpdates && FullName.of(table).handle().load().keys().isEmpty()) {
      throw new FrazilException.InvalidArgument(
          "`compute_updates` needs `identifier_columns`, since the table has no identifier fields");
    }
    if (isNet) {
      // Officially a row that remains has the ordinal of its last copy.
      options.put("changelog-copies", "true");
    }
    List<String> changes = new ArrayList<>(table);
    changes.add("changes");
    Dataset<Row> rows = spark.read().options(options).table(SparkTypes.quote(changes));
    if (!computesUpdates) {
      rows =
          rows.withColumn(
              "_change_type",
              expr("IF(_change_type IN ('INSERT', 'UPDATE_AFTER'), 'INSERT', 'DELETE')"));
    }
    String name =
        arguments.get("changelog_view") instanceof String given
            ? given
            : SparkTypes.quote(List.of(table.get(table.size() - 1) + "_changes"));
    (isNet ? net(rows) : rows).createOrReplaceTempView(name);
    return List.of(List.of(name));
  }

  /**
   * Cancels each insert of a row against a delete of it. What remains has the ordinal of the first
   * change since the row's changes last added up to nothing.
   */
  private static Dataset<Row> net(Dataset<Row> changes) {
    Column[] all =
        Arrays.stream(changes.columns())
            .map(name -> col(SparkTypes.quote(List.of(name))))
            .toArray(Column[]::new);
    WindowSpec row =
        Window.partitionBy(Arrays.copyOf(all, all.length - FrazilTable.CHANGE_COLUMNS.size()));
    Column sign = expr("IF(_change_type = 'INSERT', 1, -1)");
    WindowSpec soFar =
        row.orderBy("_change_ordinal", "_change_type")
            .rowsBetween(Window.unboundedPreceding(), Window.currentRow());
    // These names must not be those of the table's columns.
    String prefix = "c" + UUID.randomUUID().toString().replace("-", "");
    String starts = prefix + "_starts";
    String net = prefix + "_net";
    String latest = prefix + "_latest";
    return changes
        .withColumn(starts, sum(sign).over(soFar).equalTo(sign))
        .withColumn(net, sum(sign).over(row))
        .filter(col(starts).and(col(net).notEqual(0)))
        .withColumn(
            latest,
            row_number()
                .over(row.orderBy(col("_change_ordinal").desc(), col("_change_type").desc())))
        .filter(col(latest).equalTo(1))
        .withColumn(prefix + "_copy", expr("explode(sequence(1, abs(" + net + ")))"))
        .select(all);
  }
}
