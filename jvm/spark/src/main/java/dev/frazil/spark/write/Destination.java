package dev.frazil.spark.write;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Where a statement writes.
 *
 * @param definition the table as Spark analysed the statement
 * @param options the user's and the session's, less those that only Spark reads
 * @param hasFunctions whether Spark knows a catalog in which to find {@link PartitionFunction}s
 * @param listener is told of each commit
 */
public record Destination(
    TableHandle table,
    TableDefinition definition,
    Map<String, String> options,
    boolean hasFunctions,
    Consumer<Committer.Result> listener) {
  WritePlan plan(List<Field> input, WritePlan.Purpose purpose) {
    return WritePlan.create(
        table, WritePlan.Engine.SPARK, input, options, List.of(), purpose, !hasFunctions);
  }
}
