package dev.frazil.spark;

import dev.frazil.bridge.Handover;
import dev.frazil.bridge.Reading;
import dev.frazil.spark.read.TableScan;
import dev.frazil.spark.read.TableScanBuilder;
import dev.frazil.spark.row.SparkTypes;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * What {@code frazil run} submits to Spark, and the format that gives Spark its two ends. Their
 * catalogs are in no setting, where Spark would show them. Not public API.
 */
public final class JobMain implements TableProvider {
  private static final String IS_SOURCE = "source";

  private static volatile Handover work;

  /** For Spark. */
  public JobMain() {}

  /** Takes the parallelism, and reads the work from standard input. */
  public static void main(String[] arguments) throws IOException {
    work = Handover.of(arguments);
    SparkSession spark =
        SparkSession.builder()
            .appName(work.toString())
            .config("spark.default.parallelism", work.parallelism())
            .config("spark.sql.shuffle.partitions", work.parallelism())
            .config("spark.sql.caseSensitive", true)
            .getOrCreate();
    Handover.whenAbandoned(spark::stop);
    try {
      String format = JobMain.class.getName();
      spark
          .read()
          .format(format)
          .option(IS_SOURCE, true)
          .load()
          .write()
          .format(format)
          .options(work.sinkOptions())
          .mode(work.overwrites() ? SaveMode.Overwrite : SaveMode.Append)
          .save();
    } finally {
      spark.stop();
    }
  }

  /** Not used: a table knows its own schema. */
  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    return null;
  }

  @Override
  public Table getTable(StructType schema, Transform[] partitioning, Map<String, String> options) {
    if (options.containsKey(IS_SOURCE)) {
      return new Source();
    }
    var sink = work.sink().withDefaults(HadoopSettings.ofSession());
    Target target = new Target(PathTables.NAME, sink);
    return new FrazilTable(target.taking(Target.Rows.AS_GIVEN), false);
  }

  private static final class Source implements SupportsRead {
    @Override
    public String name() {
      return work.source().toString();
    }

    @Override
    @SuppressWarnings("deprecation")
    public StructType schema() {
      return SparkTypes.struct(work.columns());
    }

    @Override
    public Set<TableCapability> capabilities() {
      return Set.of(TableCapability.BATCH_READ);
    }

    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
      return new TableScanBuilder(
          work.source().withDefaults(HadoopSettings.ofSession()),
          schema(),
          work.sourceOptions(),
          Reading.ROWS,
          TableScan::new);
    }
  }
}
