package dev.frazil.spark.columnar;

import dev.frazil.spark.Line;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Function1;

/**
 * The batches that Python returns to {@code mapInArrow} or {@code mapInPandas}.
 *
 * <p>Spark's operator gives only rows, as {@code batches.flatMap(toRows).map(project)}, and the way
 * in which it starts Python differs with each release. So this lets it start Python, and finds
 * {@code batches} inside the iterator of rows.
 */
final class PythonBatches implements Iterator<ColumnarBatch> {
  /** The field in which a Scala iterator has the one that it was made from. */
  private static final String SOURCE = "$outer";

  private final scala.collection.Iterator<?> batches;
  private final Function1<Object, ?> toRows;
  private final int columns;

  private PythonBatches(
      scala.collection.Iterator<?> batches, Function1<Object, ?> toRows, int columns) {
    this.batches = batches;
    this.toRows = toRows;
    this.columns = columns;
  }

  /** Empty if this build of Spark makes its rows in another way. They are then still unread. */
  @SuppressWarnings("unchecked")
  static Optional<Iterator<ColumnarBatch>> behind(Iterator<InternalRow> rows, int columns) {
    Object unprojected = field(Line.toScala(rows), SOURCE);
    return field(unprojected, SOURCE) instanceof InterruptibleIterator<?> batches
            && field(unprojected, "f$") instanceof Function1<?, ?> toRows
        ? Optional.of(new PythonBatches(batches, (Function1<Object, ?>) toRows, columns))
        : Optional.empty();
  }

  /** The value of the field whose name starts so. Null if there is none. */
  private static Object field(Object owner, String prefix) {
    Field[] fields = owner == null ? new Field[0] : owner.getClass().getDeclaredFields();
    Optional<Field> found =
        Arrays.stream(fields).filter(it -> it.getName().startsWith(prefix)).findFirst();
    try {
      return found.isPresent() && found.get().trySetAccessible() ? found.get().get(owner) : null;
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public boolean hasNext() {
    return batches.hasNext();
  }

  @Override
  public ColumnarBatch next() {
    ColumnarBatch batch = (ColumnarBatch) batches.next();
    // This is where Spark checks the batch's types. It makes no row yet.
    toRows.apply(batch);
    ColumnVector struct = batch.column(0);
    return new ColumnarBatch(
        IntStream.range(0, columns).mapToObj(struct::getChild).toArray(ColumnVector[]::new),
        batch.numRows());
  }
}
