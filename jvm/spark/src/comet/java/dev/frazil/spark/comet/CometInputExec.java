package dev.frazil.spark.comet;

import dev.frazil.bridge.ColumnStream;
import dev.frazil.bridge.Columns;
import dev.frazil.spark.Line;
import dev.frazil.spark.UnaryExec;
import dev.frazil.spark.row.ReaderBatch;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.comet.shaded.arrow.memory.BufferAllocator;
import org.apache.comet.shaded.arrow.vector.ipc.ArrowReader;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.comet.CometPlan;
import org.apache.spark.sql.comet.CometScanWrapper;
import org.apache.spark.sql.comet.execution.arrow.CometArrowStream;
import org.apache.spark.sql.comet.execution.arrow.CometNativeArrowSource;
import org.apache.spark.sql.execution.ColumnarToRowExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.TaskCompletionListener;
import scala.Function1;
import scala.Function2;
import scala.reflect.ClassTag;

/** Gives a scan's batches to Comet, as its own vectors over the same memory. */
@SuppressWarnings("serial")
public final class CometInputExec extends UnaryExec implements CometPlan, CometNativeArrowSource {
  public CometInputExec(SparkPlan scan) {
    super(scan);
  }

  @Override
  public scala.collection.immutable.List<Attribute> output() {
    return child.output().toList();
  }

  @Override
  public Partitioning outputPartitioning() {
    return child.outputPartitioning();
  }

  @Override
  public boolean supportsColumnar() {
    return true;
  }

  @Override
  public RDD<InternalRow> doExecute() {
    return new ColumnarToRowExec(child).execute();
  }

  @Override
  public RDD<ColumnarBatch> doExecuteColumnar() {
    return child.executeColumnar().toJavaRDD().mapPartitions(Batches::new).rdd();
  }

  @Override
  public RDD<ArrowArrayStream> doExecuteAsArrowStream() {
    StructType schema = schema();
    String name = nodeName();
    if (schema.isEmpty()) {
      return CometArrowStream.wrapColumnarBatchRDD(
          executeColumnar(), schema, CometArrowStream.NATIVE_TIMEZONE(), name);
    }
    return child
        .executeColumnar()
        .toJavaRDD()
        .mapPartitions(all -> List.of(stream(all, schema, name)).iterator())
        .rdd();
  }

  /** This spares each batch its way through Arrow's Java classes. */
  private static ArrowArrayStream stream(
      Iterator<ColumnarBatch> batches, StructType schema, String name) {
    ColumnStream stream =
        new ColumnStream(
            new Iterator<>() {
              @Override
              public boolean hasNext() {
                return batches.hasNext();
              }

              @Override
              public Columns next() {
                return columns(batches.next());
              }
            });
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> stream.close());
    OptionalLong address = stream.export();
    return address.isPresent()
        ? ArrowArrayStream.wrap(address.getAsLong())
        : CometArrowStream.fromColumnarBatchIter(
            Line.toScala(List.<ColumnarBatch>of()).iterator(),
            schema,
            CometArrowStream.NATIVE_TIMEZONE(),
            name);
  }

  private static Columns columns(ColumnarBatch batch) {
    return ((ReaderBatch) batch).nativeColumns(IntStream.range(0, batch.numCols()).toArray(), true);
  }

  @Override
  public <T> RDD<T> mapToReaders(
      Function2<String, Function1<BufferAllocator, ArrowReader>, scala.collection.Iterator<T>> use,
      ClassTag<T> tag) {
    throw new UnsupportedOperationException("Only the two methods above would call this");
  }

  @Override
  protected List<Object> members() {
    return List.of(child);
  }

  /** Comet's rules run more than once, and wrap the scan again each time. */
  @Override
  protected SparkPlan withChild(SparkPlan scan) {
    return scan instanceof CometScanWrapper ? this : new CometInputExec(scan);
  }

  @Override
  public String nodeName() {
    return "FrazilToComet";
  }

  /** Each batch lasts until the next is asked for, as those of Comet's own operators do. */
  private static final class Batches implements Iterator<ColumnarBatch> {
    private final NativeUtil comet = CometVectors.ofTask();
    private final Iterator<ColumnarBatch> input;
    private ColumnarBatch last;

    Batches(Iterator<ColumnarBatch> input) {
      this.input = input;
      TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> release());
    }

    @Override
    public boolean hasNext() {
      return input.hasNext();
    }

    @Override
    public ColumnarBatch next() {
      release();
      ColumnarBatch batch = input.next();
      try (Columns columns = columns(batch)) {
        last =
            comet
                .getNextBatch(
                    batch.numCols(),
                    (arrays, schemas) -> {
                      columns.export(arrays, schemas);
                      return (long) batch.numRows();
                    })
                .get();
      }

      return last;
    }

    private void release() {
      if (last != null) {
        last.close();
        last = null;
      }
    }
  }
}
