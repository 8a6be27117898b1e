package dev.frazil.spark.columnar;

import dev.frazil.bridge.Writer;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;

/**
 * Carries a whole batch to a task's writer, through Spark's loop over rows. An empty one follows it
 * for each further row, so that Spark's count of written rows is true.
 */
@SuppressWarnings("serial")
public final class BatchRow extends GenericInternalRow {
  private static final BatchRow EMPTY = new BatchRow(0, writer -> {});

  private final int rows;
  private final Consumer<Writer> content;

  BatchRow(int rows, Consumer<Writer> content) {
    super(0);
    this.rows = rows;
    this.content = content;
  }

  public void writeTo(Writer writer) {
    content.accept(writer);
  }

  /**
   * A source is not asked for more until its last batch has been written, since it may reuse it.
   */
  static <T> Iterator<InternalRow> of(Iterator<T> batches, Function<T, BatchRow> carry) {
    return new Iterator<>() {
      private BatchRow next;
      private int left;

      @Override
      public boolean hasNext() {
        while (left == 0 && batches.hasNext()) {
          next = carry.apply(batches.next());
          left = next.rows;
        }
        return left > 0;
      }

      @Override
      public InternalRow next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        BatchRow row = next;
        next = EMPTY;
        left--;
        return row;
      }
    };
  }
}
