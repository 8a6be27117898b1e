package dev.frazil.spark;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.spark.read.Predicates;
import dev.frazil.spark.row.SparkTypes;
import java.util.List;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LocalRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.execution.LogicalRDD;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Strategy$;
import org.apache.spark.sql.types.DataTypes;

/** Works out the arguments of procedures that refer to things in Spark. */
final class SparkArguments {
  private SparkArguments() {}

  /** A condition on a table's columns, with all that Spark can compute beforehand computed. */
  static Filter fold(String condition, TableHandle table) {
    SparkSession spark = SparkSession.active();
    // Spark cannot see that an RDD is empty, so its optimizer keeps the filter.
    Dataset<Row> rows =
        spark
            .createDataFrame(
                JavaSparkContext.fromSparkContext(spark.sparkContext()).<Row>emptyRDD(),
                SparkTypes.struct(table.load().columns()))
            .alias(table.toString().replaceAll(".*\\.", ""));
    LogicalPlan plan = rows.filter(condition).queryExecution().optimizedPlan();
    if (plan instanceof org.apache.spark.sql.catalyst.plans.logical.Filter filter) {
      var predicate = DataSourceV2Strategy$.MODULE$.translateFilterV2(filter.condition());
      return predicate.isEmpty()
          ? Filter.UNKNOWN
          : Predicates.all(new Expression[] {predicate.get()});
    }
    return plan instanceof LogicalRDD
        ? Filter.and(List.of())
        : plan instanceof LocalRelation ? Filter.or(List.of()) : Filter.UNKNOWN;
  }

  /** The location of each file in a view, and the time of its last change in milliseconds. */
  static List<List<Object>> fileList(String view) {
    Dataset<Row> files = SparkSession.active().table(view).select("file_path", "last_modified");
    if (!files.schema().fields()[0].dataType().equals(DataTypes.StringType)
        || !files.schema().fields()[1].dataType().equals(DataTypes.TimestampType)) {
      throw new FrazilException.InvalidArgument(
          "The `file_list_view` needs a STRING `file_path` and a TIMESTAMP `last_modified`, and has "
              + files.schema().toDDL());
    }
    return files
        .na()
        .drop()
        .selectExpr("file_path", "unix_millis(last_modified)")
        .collectAsList()
        .stream()
        .map(file -> List.of(file.get(0), file.get(1)))
        .toList();
  }
}
