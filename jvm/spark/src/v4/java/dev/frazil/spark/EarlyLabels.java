package dev.frazil.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.AliasIdentifier;
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.runtime.AbstractPartialFunction;

/**
 * Does what {@link RelationOptions} does, before Spark looks for the table. Spark 4.1 would give
 * the options of {@code t WITH (...)} to every later {@code t} of the statement.
 */
final class EarlyLabels extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.resolveOperatorsUp(
        new AbstractPartialFunction<>() {
          @Override
          public boolean isDefinedAt(LogicalPlan node) {
            return node instanceof UnresolvedRelation relation && !relation.isStreaming();
          }

          @Override
          public LogicalPlan apply(LogicalPlan node) {
            return label((UnresolvedRelation) node);
          }
        });
  }

  private static LogicalPlan label(UnresolvedRelation relation) {
    Map<String, String> labels = RelationOptions.labels(relation.options());
    if (labels.isEmpty()
        || SparkSession.active()
            .sessionState()
            .catalog()
            .isTempView(relation.multipartIdentifier())) {
      return relation;
    }
    List<String> parts = new ArrayList<>(Line.toJava(relation.multipartIdentifier()));
    FullName name = FullName.of(parts);
    if (!name.isOurTable() || !Labels.of(name.identifier()).isEmpty()) {
      return relation;
    }
    parts.set(parts.size() - 1, Labels.attach(name.identifier(), labels).name());
    List<String> qualifier = new ArrayList<>(List.of(name.catalog()));
    qualifier.addAll(List.of(name.identifier().namespace()));
    LogicalPlan labelled = new UnresolvedRelation(Line.toScala(parts), relation.options(), false);
    // The statement goes on using the plain name, and Spark Connect the node's tags.
    LogicalPlan alias =
        new SubqueryAlias(
            new AliasIdentifier(name.identifier().name(), Line.toScala(qualifier)), labelled);
    alias.copyTagsFrom(relation);
    return alias;
  }
}
