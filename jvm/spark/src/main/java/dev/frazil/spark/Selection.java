package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.types.DataTypes;
import scala.Option;

/**
 * The rows that a table's name and a scan's options choose together.
 *
 * @param options what the core is asked for
 * @param snapshot the snapshot to read under the table's current columns, or null. Spark has those
 *     columns if only an option chose the snapshot, as in {@code read.option(...).table(...)}.
 */
record Selection(Map<String, String> options, Long snapshot) {
  /** Takes over {@code options}, whose keys ignore case. */
  static Selection of(Target named, Map<String, String> options) {
    Target chosen = named;
    for (String key : Target.SELECTORS) {
      String value = options.remove(key);
      if (value != null && !key.equals(Target.TIMESTAMP_AS_OF)) {
        chosen = chosen.with(key, value);
      } else if (value != null && !named.view().containsKey(key)) {
        chosen = chosen.with(key, Long.toString(millis(value)));
      }
    }
    boolean hasColumns = chosen.view().equals(named.view()) || chosen.view().containsKey("branch");
    options.putAll((hasColumns ? chosen : named).readOptions());
    return new Selection(
        options, hasColumns ? null : chosen.describe(chosen.readOptions()).snapshotId());
  }

  /**
   * As Spark reads {@code timestampAsOf} for a format: seconds, or a time in the session's zone.
   */
  private static long millis(String time) {
    if (time.matches("\\d{1,15}")) {
      return Long.parseLong(time) * 1000;
    }
    String zone = SparkSession.active().sessionState().conf().sessionLocalTimeZone();
    Object micros =
        new Cast(
                Literal.create(time, DataTypes.StringType),
                DataTypes.TimestampType,
                Option.apply(zone))
            .eval(null);
    if (micros == null) {
      throw new FrazilException.InvalidArgument(
          "`timestampAsOf` must be a time such as 2026-01-31 12:00:00, not '" + time + "'");
    }
    return Math.floorDiv((Long) micros, 1000);
  }

  /** Whether it says which snapshots to read. If not, a branch that awaits an audit is read. */
  boolean isExplicit() {
    return snapshot != null
        || Target.SELECTORS.stream().anyMatch(options::containsKey)
        || options.keySet().stream().anyMatch(key -> key.matches("(?i)(start|end)-.*"));
  }
}
