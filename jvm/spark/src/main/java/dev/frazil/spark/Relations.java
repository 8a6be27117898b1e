package dev.frazil.spark;

import java.util.List;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;

/** Finds Frazil's tables in Spark's plans. */
final class Relations {
  private Relations() {}

  /** The relations of a plan, without those of its subqueries. */
  static List<DataSourceV2Relation> in(LogicalPlan plan) {
    return Line.toJava(plan.collect(each(relation -> relation)));
  }

  static FrazilTable table(DataSourceV2Relation relation) {
    return (FrazilTable) relation.table();
  }

  /** The function, for the nodes that are relations of Frazil's tables. */
  static <T> PartialFunction<LogicalPlan, T> each(Function<DataSourceV2Relation, T> function) {
    return new AbstractPartialFunction<>() {
      @Override
      public boolean isDefinedAt(LogicalPlan node) {
        return node instanceof DataSourceV2Relation relation
            && relation.table() instanceof FrazilTable;
      }

      @Override
      public T apply(LogicalPlan node) {
        return function.apply((DataSourceV2Relation) node);
      }
    };
  }
}
