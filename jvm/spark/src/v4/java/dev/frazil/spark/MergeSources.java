package dev.frazil.spark;

import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.analysis.V2TableReference;
import org.apache.spark.sql.catalyst.plans.logical.AnalysisHelper$;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ReplaceData;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import scala.runtime.AbstractPartialFunction;

/**
 * Lets a temporary view of a table be the source of a copy-on-write {@code MERGE}. Spark 4.1 copies
 * the source into the query that finds the files to change before it has loaded the view's table,
 * and then cannot plan that query.
 */
final class MergeSources extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (!(plan instanceof ReplaceData)) {
      return plan;
    }
    List<DataSourceV2Relation> loaded =
        Line.toJava(plan.collectWithSubqueries(Relations.each(relation -> relation)));
    return AnalysisHelper$.MODULE$.allowInvokingTransformsInAnalyzer(
        () ->
            plan.transformUpWithSubqueries(
                new AbstractPartialFunction<>() {
                  @Override
                  public boolean isDefinedAt(LogicalPlan node) {
                    return node instanceof V2TableReference;
                  }

                  @Override
                  public LogicalPlan apply(LogicalPlan node) {
                    return resolve((V2TableReference) node, loaded).orElse(node);
                  }
                }));
  }

  /** Both copies of the source must have one table, and so the same rows. */
  private static Optional<LogicalPlan> resolve(
      V2TableReference reference, List<DataSourceV2Relation> loaded) {
    return loaded.stream()
        .filter(relation -> relation.timeTravelSpec().isEmpty())
        .filter(relation -> relation.catalog().contains(reference.catalog()))
        .filter(relation -> relation.identifier().contains(reference.identifier()))
        .findAny()
        .map(relation -> reference.toRelation(relation.table()));
  }
}
