package dev.frazil.bench;

import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/** Creates each job's table with Iceberg Java, so that both connectors find the same one. */
final class JobTables {
  /**
   * The option and its default, which is set on the table so that the report cannot misstate it.
   */
  static final String BUDGET = "frazil.memory-budget";

  static final String DEFAULT_BUDGET = "256mb";

  private static final int MANY = 2000;

  private JobTables() {}

  static void create(Job job, Path location, Map<String, String> overrides) {
    Schema schema = schema(job.dataset());
    PartitionSpec.Builder spec = PartitionSpec.builderFor(schema);
    Map<String, String> properties = new HashMap<>();
    switch (job) {
      case FLINK_PARTITIONED, SPARK_PARTITIONED -> spec.month("l_shipdate");
      case SPARK_FANOUT -> {
        spec.month("l_shipdate");
        properties.put(TableProperties.WRITE_DISTRIBUTION_MODE, "none");
      }
      case PAIMON_UPSERT -> {
        properties.put(TableProperties.FORMAT_VERSION, "3");
        properties.put("frazil.upsert-mode", "index");
      }
      case MANY_PARTITIONS -> {
        spec.bucket("l_partkey", MANY);
        properties.put(BUDGET, DEFAULT_BUDGET);
      }
      default -> {}
    }
    properties.putAll(overrides);
    int version = Integer.parseInt(properties.getOrDefault(TableProperties.FORMAT_VERSION, "2"));
    Tables.create(location, schema, spec.build(), version, properties);
  }

  private static Schema schema(Dataset dataset) {
    AtomicInteger ids = new AtomicInteger();
    List<Types.NestedField> fields =
        dataset.columns().stream()
            .map(
                column ->
                    dataset.isRequired(column)
                        ? field(column, ids).asRequired()
                        : field(column, ids))
            .toList();
    return new Schema(fields, dataset.key().isPresent() ? Set.of(1) : Set.of());
  }

  private static Types.NestedField field(Column column, AtomicInteger ids) {
    return Types.NestedField.optional(ids.incrementAndGet(), column.name(), type(column, ids));
  }

  private static Type type(Column column, AtomicInteger ids) {
    List<Types.NestedField> parts = column.children().stream().map(c -> field(c, ids)).toList();
    return switch (column.type()) {
      case LONG -> Types.LongType.get();
      case INT -> Types.IntegerType.get();
      case DECIMAL -> Types.DecimalType.of(Column.DECIMAL_PRECISION, Column.DECIMAL_SCALE);
      case DATE -> Types.DateType.get();
      case STRING -> Types.StringType.get();
      case STRUCT -> Types.StructType.of(parts);
      case LIST -> Types.ListType.ofOptional(parts.get(0).fieldId(), parts.get(0).type());
      case MAP ->
          Types.MapType.ofOptional(
              parts.get(0).fieldId(),
              parts.get(1).fieldId(),
              parts.get(0).type(),
              parts.get(1).type());
    };
  }
}
