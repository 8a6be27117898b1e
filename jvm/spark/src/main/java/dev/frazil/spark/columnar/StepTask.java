package dev.frazil.spark.columnar;

import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Line;
import dev.frazil.spark.row.RowWriter;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What a {@link StepExec} does with one task's input.
 *
 * @param positions the input's column for each of the schema's, unless the input is the write's
 *     rows
 */
record StepTask(
    Step.Kind kind, WritePlan plan, int tasks, StructType schema, List<Integer> positions)
    implements Serializable {
  private static final Logger LOG = LoggerFactory.getLogger(StepTask.class);

  Iterator<InternalRow> ofBatches(Iterator<ColumnarBatch> batches) {
    BatchFeeder feeder = new BatchFeeder(schema, positions.stream().mapToInt(it -> it).toArray());
    return kind == Step.Kind.PACK
        ? new Packs<>(plan, tasks, batches, packer -> batch -> feeder.feed(batch, packer))
        : BatchRow.of(
            batches, batch -> new BatchRow(batch.numRows(), writer -> feeder.feed(batch, writer)));
  }

  Iterator<InternalRow> ofRows(Iterator<InternalRow> rows) {
    return switch (kind) {
      case BATCHES -> rows;
      case PACK -> new Packs<>(plan, tasks, rows, packer -> new RowWriter(schema, packer)::write);
      case UNPACK -> BatchRow.of(rows, Packs::unpack);
    };
  }

  /** Takes the rows, of so many columns, that Spark makes of Python's batches. */
  Iterator<InternalRow> ofPython(Iterator<InternalRow> rows, int columns) {
    return PythonBatches.behind(rows, columns)
        .map(this::ofBatches)
        .orElseGet(() -> ofRows(picked(rows)));
  }

  private Iterator<InternalRow> picked(Iterator<InternalRow> rows) {
    LOG.warn("Python's batches are written as rows, since this build of Spark hides them");
    Expression[] values = new Expression[positions.size()];
    for (int at = 0; at < values.length; at++) {
      values[at] = new BoundReference(positions.get(at), schema.fields()[at].dataType(), true);
    }
    UnsafeProjection pick = UnsafeProjection.create(Line.toScala(List.of(values)));
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return rows.hasNext();
      }

      @Override
      public InternalRow next() {
        return pick.apply(rows.next());
      }
    };
  }
}
