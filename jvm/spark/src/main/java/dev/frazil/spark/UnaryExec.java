package dev.frazil.spark;

import java.util.List;
import org.apache.spark.sql.execution.SparkPlan;

/**
 * Internal: an operator with one child, with the methods that Scala would write for it. Spark
 * copies it by calling its public constructor with its {@link #members}.
 */
@SuppressWarnings("serial")
public abstract class UnaryExec extends SparkPlan {
  public final SparkPlan child;

  protected UnaryExec(SparkPlan child) {
    this.child = child;
  }

  /** The arguments of its constructor. */
  protected abstract List<Object> members();

  protected abstract SparkPlan withChild(SparkPlan other);

  @Override
  public scala.collection.immutable.List<SparkPlan> children() {
    return Line.toScala(List.of(child));
  }

  /** Scala 2.12 calls this, and 2.13 the next. */
  @SuppressWarnings("MissingOverride")
  public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> children) {
    return withChild(children.head());
  }

  @SuppressWarnings("MissingOverride")
  public SparkPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<SparkPlan> children) {
    return withChild(children.head());
  }

  @Override
  public String argString(int maxFields) {
    return "";
  }

  @Override
  public int productArity() {
    return members().size();
  }

  @Override
  public Object productElement(int at) {
    return members().get(at);
  }

  @Override
  public boolean canEqual(Object other) {
    return getClass().isInstance(other);
  }

  @Override
  public final boolean equals(Object other) {
    return other instanceof UnaryExec that && canEqual(that) && members().equals(that.members());
  }

  @Override
  public final int hashCode() {
    return child.hashCode();
  }
}
