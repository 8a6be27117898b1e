package dev.frazil.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;

/** Replays one part of a {@link RowCache} through one reused row. */
final class SparkReplay implements Iterator<InternalRow> {
  private final Block block;
  private final int part;
  private final int blocks;
  private final UnsafeRow row;
  private int loaded;
  private boolean ready;

  private SparkReplay(RowCache cache, int part, int blocks) {
    this.block = new Block(cache);
    this.part = part;
    this.blocks = blocks;
    this.row = new UnsafeRow(cache.dataset().columns().size());
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) context -> close());
  }

  /** The rows of the first {@code blocks} blocks of each part, with a task for each part. */
  static org.apache.spark.sql.Dataset<Row> frame(SparkSession spark, RowCache cache, int blocks) {
    JavaRDD<InternalRow> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(IntStream.range(0, Dataset.PARTS).boxed().toList(), Dataset.PARTS)
            .mapPartitions(parts -> new SparkReplay(cache, parts.next(), blocks));
    return spark.internalCreateDataFrame(rows.rdd(), SparkRows.type(cache.dataset()), false);
  }

  @Override
  public boolean hasNext() {
    ready = ready || block.next();
    while (!ready && loaded < blocks) {
      try {
        block.load(part, loaded++);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      ready = block.next();
    }
    return ready;
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    ready = false;
    row.pointTo(block.bytes(), (long) Platform.BYTE_ARRAY_OFFSET + block.offset(), block.length());
    return row;
  }

  private void close() {
    try {
      block.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
