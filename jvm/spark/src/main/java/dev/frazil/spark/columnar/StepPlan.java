package dev.frazil.spark.columnar;

import dev.frazil.spark.Line;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Statistics;

/** A {@link Step} in a logical plan, which adaptive execution plans anew after each stage. */
public final class StepPlan extends LogicalPlan {
  final Step step;
  final LogicalPlan child;

  /** Spark copies a node through its public constructor. */
  public StepPlan(Step step, LogicalPlan child) {
    this.step = step;
    this.child = child;
  }

  @Override
  public scala.collection.immutable.List<Attribute> output() {
    return Line.toScala(step.output());
  }

  @Override
  public scala.collection.immutable.List<LogicalPlan> children() {
    return Line.toScala(List.of(child));
  }

  @Override
  public Statistics stats() {
    return child.stats();
  }

  /** Scala 2.12 calls this, and 2.13 the next. */
  @SuppressWarnings("MissingOverride")
  public LogicalPlan withNewChildrenInternal(scala.collection.IndexedSeq<LogicalPlan> children) {
    return new StepPlan(step, children.head());
  }

  @SuppressWarnings("MissingOverride")
  public LogicalPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<LogicalPlan> children) {
    return new StepPlan(step, children.head());
  }

  @Override
  public String nodeName() {
    return step.kind().title;
  }

  @Override
  public String argString(int maxFields) {
    return "";
  }

  @Override
  public int productArity() {
    return 2;
  }

  @Override
  public Object productElement(int at) {
    return at == 0 ? step : child;
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof StepPlan;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof StepPlan that && step.equals(that.step) && child.equals(that.child);
  }

  @Override
  public int hashCode() {
    return child.hashCode();
  }
}
