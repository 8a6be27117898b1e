package dev.frazil.spark.columnar;

import dev.frazil.spark.Line;
import dev.frazil.spark.UnaryExec;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.ColumnarToRowExec;
import org.apache.spark.sql.execution.ColumnarToRowTransition;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.RowToColumnarTransition;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.python.MapInBatchExec;
import scala.runtime.AbstractPartialFunction;

/**
 * Takes out the operator that turns batches into rows, where a {@link Step} comes right after it.
 */
public final class SkipRows extends ColumnarRule {
  @Override
  public Rule<SparkPlan> postColumnarTransitions() {
    return new Rule<>() {
      @Override
      public SparkPlan apply(SparkPlan plan) {
        return plan.transformUp(
            new AbstractPartialFunction<>() {
              @Override
              public boolean isDefinedAt(SparkPlan node) {
                return node instanceof StepExec it
                    ? it.step.kind() != Step.Kind.UNPACK
                    : node instanceof ColumnarToRowTransition
                        && node.children().head() instanceof UnaryExec;
              }

              @Override
              public SparkPlan apply(SparkPlan node) {
                // Otherwise a scan was made ready for Comet, and none of its operators came.
                return node instanceof StepExec it
                    ? skipRows(it)
                    : new ColumnarToRowExec(node.children().head().children().head());
              }
            });
      }
    };
  }

  private static SparkPlan skipRows(StepExec node) {
    SparkPlan rows = node.child instanceof ProjectExec project ? project.child() : node.child;
    SparkPlan batches = rows instanceof ColumnarToRowTransition ? rows.children().head() : null;
    if (batches instanceof RowToColumnarTransition) {
      batches = batches.children().head();
    }
    if (rows instanceof MapInBatchExec) {
      batches = rows;
    } else if (batches != null && !batches.supportsColumnar()) {
      batches = null;
    }
    List<Integer> positions = batches == null ? null : positions(node, rows);
    if (positions != null) {
      return new StepExec(node.step, batches, positions);
    }
    return node.step.kind() == Step.Kind.BATCHES && node.positions.isEmpty() ? node.child : node;
  }

  /** Where each of the write's columns is in {@code source}. Null if some column is computed. */
  private static List<Integer> positions(StepExec node, SparkPlan source) {
    List<?> values =
        node.child instanceof ProjectExec project
            ? Line.toJava(project.projectList())
            : Line.toJava(node.child.output());
    var ids = Line.toJava(source.output()).stream().map(Attribute::exprId).toList();
    List<Integer> positions = new ArrayList<>();
    for (int at = 0; at < node.step.columns().size(); at++) {
      Expression value =
          (Expression) values.get(node.positions.isEmpty() ? at : node.positions.get(at));
      if (!(Unchanged.source(value) instanceof Attribute column)
          || !ids.contains(column.exprId())) {
        return null;
      }
      positions.add(ids.indexOf(column.exprId()));
    }
    return positions;
  }
}
