package dev.frazil.spark.columnar;

import dev.frazil.spark.Line;
import dev.frazil.spark.UnaryExec;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.python.MapInBatchExec;
import org.apache.spark.sql.types.StructType;

/** Runs a {@link Step}. */
@SuppressWarnings("serial")
public final class StepExec extends UnaryExec {
  final Step step;

  /**
   * The child's column for each of the write's, if the child was found to be columnar. Otherwise
   * this is empty, and the child's rows are the write's.
   */
  final List<Integer> positions;

  public StepExec(Step step, SparkPlan child, List<Integer> positions) {
    super(child);
    this.step = step;
    this.positions = positions;
  }

  @Override
  public RDD<InternalRow> doExecute() {
    StructType schema = DataTypeUtils.fromAttributes(Line.toScala(step.columns()));
    StepTask task = new StepTask(step.kind(), step.plan(), step.tasks(), schema, positions);
    if (!positions.isEmpty() && child.supportsColumnar()) {
      return child.executeColumnar().toJavaRDD().mapPartitions(task::ofBatches).rdd();
    }
    if (!positions.isEmpty() && child instanceof MapInBatchExec) {
      int columns = child.output().size();
      return child.execute().toJavaRDD().mapPartitions(rows -> task.ofPython(rows, columns)).rdd();
    }
    return rowSource().execute().toJavaRDD().mapPartitions(task::ofRows).rdd();
  }

  /** Another plug-in's rule may have made a columnar child give rows after all. */
  private SparkPlan rowSource() {
    List<Attribute> all = Line.toJava(child.output());
    List<NamedExpression> picked = positions.stream().<NamedExpression>map(all::get).toList();
    return picked.isEmpty() ? child : new ProjectExec(Line.toScala(picked), child);
  }

  @Override
  public scala.collection.immutable.List<Attribute> output() {
    return Line.toScala(step.output());
  }

  @Override
  public AttributeSet producedAttributes() {
    return outputSet();
  }

  @Override
  protected List<Object> members() {
    return List.of(step, child, positions);
  }

  @Override
  protected SparkPlan withChild(SparkPlan other) {
    return new StepExec(step, other, positions);
  }

  @Override
  public String nodeName() {
    return step.kind().title;
  }
}
