package dev.frazil.spark;

import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import scala.Option;

/**
 * Turns the options of {@code read.option(...).table(...)} that choose rows into {@link Labels}.
 * Spark would give them to the scan alone, so that a {@code DELETE} through a view of a branch
 * changed main, and Spark 4.1 would lend a view's options to its table.
 */
final class RelationOptions extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.resolveOperatorsUp(Relations.each(RelationOptions::label));
  }

  /** The labels of a table that Spark has loaded without looking at these options. */
  static Map<String, String> labels(CaseInsensitiveStringMap options) {
    Map<String, String> labels = Labels.among(options);
    if (!Set.of("branch", "upsert-keys").containsAll(labels.keySet())) {
      labels.put(Labels.ROWS, Target.Rows.NONE.name());
    }
    return labels;
  }

  private static LogicalPlan label(DataSourceV2Relation relation) {
    if (relation.identifier().isEmpty() || !Labels.of(relation.identifier().get()).isEmpty()) {
      return relation;
    }
    FrazilTable table = Relations.table(relation);
    Map<String, String> labels = labels(relation.options());
    for (String key : Set.of(Target.VERSION_AS_OF, Target.TIMESTAMP_AS_OF)) {
      // Spark 3 leaves these to the scan too.
      if (relation.options().containsKey(key) && !table.target().view().containsKey(key)) {
        labels.put(Labels.ROWS, Target.Rows.NONE.name());
      }
    }
    if (labels.isEmpty()) {
      return relation;
    }
    // The constructor differs between the lines of Spark.
    Object[] arguments =
        IntStream.range(0, relation.productArity()).mapToObj(relation::productElement).toArray();
    Identifier identifier = Labels.attach(relation.identifier().get(), labels);
    arguments[0] = table.labelled(labels);
    arguments[3] = Option.apply(identifier);
    return relation.makeCopy(arguments);
  }
}
