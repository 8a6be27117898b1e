package dev.frazil.spark;

import java.lang.reflect.Method;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.ArrowUtils;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** A source that gives a frame's rows as Spark's Arrow vectors, which it reuses for each batch. */
public final class ArrowSource implements TableProvider, SupportsRead, Scan, Batch {
  /** The sizes of the batches, in turn. */
  private static final int[] SIZES = {5000, 0, 1, 700};

  private static volatile StructType schema;
  private static volatile List<InternalRow> rows;

  static Dataset<Row> of(Dataset<Row> frame) {
    schema = frame.schema();
    rows = List.of(frame.queryExecution().executedPlan().executeCollect());
    return frame.sparkSession().read().format(ArrowSource.class.getName()).load();
  }

  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    return schema;
  }

  @Override
  public Table getTable(StructType given, Transform[] partitioning, Map<String, String> options) {
    return this;
  }

  @Override
  public String name() {
    return "arrow";
  }

  @Override
  @SuppressWarnings("deprecation")
  public StructType schema() {
    return schema;
  }

  @Override
  public StructType readSchema() {
    return schema;
  }

  @Override
  public Set<TableCapability> capabilities() {
    return Set.of(TableCapability.BATCH_READ);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
    return () -> this;
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public InputPartition[] planInputPartitions() {
    return new InputPartition[] {new Readers()};
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return new Readers();
  }

  private record Readers() implements InputPartition, PartitionReaderFactory {
    @Override
    public boolean supportColumnarReads(InputPartition partition) {
      return true;
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
      throw new UnsupportedOperationException();
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition partition) {
      return new Batches();
    }
  }

  /** Each Spark line has another number of flags after the time zone. */
  private static Schema arrowSchema() {
    Method convert =
        Stream.of(ArrowUtils.class.getMethods())
            .filter(it -> it.getName().equals("toArrowSchema"))
            .findAny()
            .orElseThrow();
    Object[] arguments =
        Stream.concat(Stream.of(schema, "UTC"), Stream.generate(() -> false))
            .limit(convert.getParameterCount())
            .toArray();
    try {
      return (Schema) convert.invoke(null, arguments);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.getMessage(), e);
    }
  }

  private static final class Batches implements PartitionReader<ColumnarBatch> {
    private final Iterator<InternalRow> left = rows.iterator();
    private final ArrowWriter writer =
        ArrowWriter.create(VectorSchemaRoot.create(arrowSchema(), ArrowUtils.rootAllocator()));
    private int count;

    @Override
    public boolean next() {
      boolean hasMore = left.hasNext();
      writer.reset();
      for (int room = SIZES[count++ % SIZES.length]; room > 0 && left.hasNext(); room--) {
        writer.write(left.next());
      }
      writer.finish();
      return hasMore;
    }

    @Override
    public ColumnarBatch get() {
      VectorSchemaRoot root = writer.root();
      return new ColumnarBatch(
          root.getFieldVectors().stream().map(ArrowColumnVector::new).toArray(ColumnVector[]::new),
          root.getRowCount());
    }

    @Override
    public void close() {
      writer.root().close();
    }
  }
}
