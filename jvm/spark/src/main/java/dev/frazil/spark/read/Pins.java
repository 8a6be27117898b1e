package dev.frazil.spark.read;

import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.QueryPlanningTracker;

/**
 * Has all reads of a table in one statement see one snapshot. Spark plans parts of a row-level
 * command twice, and would lose or double rows if the two differed.
 */
final class Pins {
  private static final Map<QueryPlanningTracker, Map<Object, Long>> PINS =
      Collections.synchronizedMap(new WeakHashMap<>());

  private Pins() {}

  static ScanPlan plan(TableHandle table, ScanPlan.Request request) {
    var statement = QueryPlanningTracker.get();
    if (statement.isEmpty()) {
      return new ScanPlan(table, request);
    }
    // Each write of one DataFrame has that frame's tracker.
    String execution =
        SparkSession.active().sparkContext().getLocalProperty("spark.sql.execution.id");
    Object key = List.of(String.valueOf(execution), table, request.options());
    Map<Object, Long> pins =
        PINS.computeIfAbsent(statement.get(), unused -> new ConcurrentHashMap<>());
    ScanPlan plan = new ScanPlan(table, request, pins.get(key));
    pins.putIfAbsent(key, plan.planInfo().snapshotId());
    return plan;
  }
}
