package dev.frazil.spark.columnar;

import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Line;
import dev.frazil.spark.UnaryExec;
import dev.frazil.spark.row.RowWriter;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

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
    if (!positions.isEmpty() && child.supportsColumnar()) {
      return ofBatches(child.executeColumnar().toJavaRDD(), schema).rdd();
    }
    return ofRows(rowSource().execute().toJavaRDD(), schema).rdd();
  }

  /** Another plug-in's rule may have made a columnar child give rows after all. */
  private SparkPlan rowSource() {
    List<Attribute> all = Line.toJava(child.output());
    List<NamedExpression> picked = positions.stream().<NamedExpression>map(all::get).toList();
    return picked.isEmpty() ? child : new ProjectExec(Line.toScala(picked), child);
  }

  private JavaRDD<InternalRow> ofBatches(JavaRDD<ColumnarBatch> batches, StructType schema) {
    int[] picks = positions.stream().flatMapToInt(IntStream::of).toArray();
    WritePlan plan = step.plan();
    int tasks = step.tasks();
    if (step.kind() == Step.Kind.PACK) {
      return batches.mapPartitions(
          all -> {
            BatchFeeder feeder = new BatchFeeder(schema, picks);
            return new Packs<>(plan, tasks, all, packer -> batch -> feeder.feed(batch, packer));
          });
    }
    return batches.mapPartitions(
        all -> {
          BatchFeeder feeder = new BatchFeeder(schema, picks);
          return BatchRow.of(
              all, batch -> new BatchRow(batch.numRows(), writer -> feeder.feed(batch, writer)));
        });
  }

  private JavaRDD<InternalRow> ofRows(JavaRDD<InternalRow> rows, StructType schema) {
    WritePlan plan = step.plan();
    int tasks = step.tasks();
    return switch (step.kind()) {
      case BATCHES -> rows;
      case PACK ->
          rows.mapPartitions(
              all -> new Packs<>(plan, tasks, all, packer -> new RowWriter(schema, packer)::write));
      case UNPACK -> rows.mapPartitions(all -> BatchRow.of(all, Packs::unpack));
    };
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
