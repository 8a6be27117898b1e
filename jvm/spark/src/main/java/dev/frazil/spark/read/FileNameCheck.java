package dev.frazil.spark.read;

import dev.frazil.spark.Line;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockLength;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockStart;
import org.apache.spark.sql.catalyst.expressions.InputFileName;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ReturnAnswer;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation;

/**
 * Tells a query's scans if it has no {@code input_file_name()}, which needs each row to pass right
 * after it is read. It is a strategy only because that sees the whole query, and plans nothing.
 */
public final class FileNameCheck extends SparkStrategy {
  @Override
  public scala.collection.immutable.List<SparkPlan> apply(LogicalPlan plan) {
    if (plan instanceof ReturnAnswer
        && !plan.exists(node -> node.expressions().exists(FileNameCheck::asksForFile))) {
      for (LogicalPlan leaf : Line.toJava(plan.collectLeaves())) {
        if (leaf instanceof DataSourceV2ScanRelation read
            && read.scan() instanceof TableScan scan) {
          scan.allowMixingFiles();
        }
      }
    }
    return Line.toScala(List.of());
  }

  private static boolean asksForFile(Expression expression) {
    return expression.exists(
        part ->
            part instanceof InputFileName
                || part instanceof InputFileBlockStart
                || part instanceof InputFileBlockLength);
  }
}
