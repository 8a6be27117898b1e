package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.CacheManager;
import org.apache.spark.sql.execution.CachedData;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps what Spark has cached of a table in step with it. Spark does that only for its own writes,
 * and only for the name and options that the write used, whereas a table can be reached through its
 * path, its branches and several catalogs.
 */
final class Caches {
  private static final Logger LOG = LoggerFactory.getLogger(Caches.class);

  private Caches() {}

  /** Has each cached plan that reads the table computed again. It never fails a change. */
  static void refresh(Supplier<TableHandle> table) {
    TableCache.invalidateAll();
    try {
      List<LogicalPlan> plans = cachedPlans();
      if (plans.stream().anyMatch(plan -> reads(plan, relation -> true))) {
        String uuid = table.get().loadWithState().uuid();
        refresh(plans, relation -> Relations.table(relation).follows(uuid));
      }
    } catch (FrazilException.NoSuchTable e) {
      LOG.debug("No table to refresh", e);
    } catch (ReflectiveOperationException | RuntimeException e) {
      LOG.warn("Cannot refresh the cached rows of a table; cache them again", e);
    }
  }

  /** The same for every table, after a write that does not know which ones it has changed. */
  static void refreshAll() {
    TableCache.invalidateAll();
    try {
      refresh(cachedPlans(), relation -> !Relations.table(relation).target().isFixed());
    } catch (ReflectiveOperationException | RuntimeException e) {
      LOG.warn("Cannot refresh the cached rows of tables; cache them again", e);
    }
  }

  private static void refresh(List<LogicalPlan> plans, Predicate<DataSourceV2Relation> isStale) {
    List<LogicalPlan> stale = new ArrayList<>();
    plans.forEach(plan -> Relations.in(plan).stream().filter(isStale).forEach(stale::add));
    // Spark does not look into subqueries. Such plans come last, and the outer after the inner,
    // since they may use the others' rows.
    plans.stream()
        .filter(plan -> subqueriesRead(plan, isStale))
        .sorted(Comparator.comparingInt(plan -> plan.subqueriesAll().size()))
        .forEach(stale::add);
    for (LogicalPlan plan : stale) {
      // Under another `spark.wap.branch`, this session would fill the cache from the wrong branch.
      if (reads(plan, relation -> !Relations.table(relation).hasSessionsAuditBranch())) {
        Line.uncache(plan);
        continue;
      }
      try {
        Line.recache(plan);
      } catch (RuntimeException e) {
        LOG.warn("A cached plan no longer fits its table, and has left the cache", e);
      }
    }
  }

  private static boolean reads(LogicalPlan plan, Predicate<DataSourceV2Relation> test) {
    return Relations.in(plan).stream().anyMatch(test) || subqueriesRead(plan, test);
  }

  private static boolean subqueriesRead(LogicalPlan plan, Predicate<DataSourceV2Relation> test) {
    return Line.toJava(plan.subqueriesAll()).stream()
        .anyMatch(subquery -> Relations.in(subquery).stream().anyMatch(test));
  }

  /** Spark has no method that lists them. */
  private static List<LogicalPlan> cachedPlans() throws ReflectiveOperationException {
    Field field = CacheManager.class.getDeclaredField("cachedData");
    field.setAccessible(true);
    Object entries = field.get(SparkSession.active().sharedState().cacheManager());
    return OfficialPlans.list(entries, CachedData.class).stream().map(CachedData::plan).toList();
  }
}
