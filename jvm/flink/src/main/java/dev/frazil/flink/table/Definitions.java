package dev.frazil.flink.table;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionField.Transform;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.flink.row.FlinkTypes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.TableDistribution;
import org.apache.flink.table.catalog.UniqueConstraint;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.TypeConversions;

/** Maps table definitions between Flink and Iceberg. */
final class Definitions {
  /** The option that lists hidden partition fields. */
  static final String PARTITIONING = "partitioning";

  private static final String COMMENT = "comment";

  private Definitions() {}

  /** The physical columns of a table, with {@code options} as its properties. */
  static TableDefinition toIceberg(ResolvedCatalogTable table, Map<String, String> options) {
    ResolvedSchema schema = table.getResolvedSchema();
    List<Field> columns = new ArrayList<>();
    for (Field f : FlinkTypes.fields(FlinkTypes.rowType(schema))) {
      String comment = schema.getColumn(f.name()).flatMap(c -> c.getComment()).orElse(null);
      columns.add(new Field(f.name(), f.type(), f.nullable(), comment));
    }
    Map<String, String> properties = new HashMap<>(options);
    String location =
        options.keySet().stream()
            .filter("location"::equalsIgnoreCase)
            .findAny()
            .map(properties::remove)
            .orElse(null);
    if (table.getComment() != null && !table.getComment().isEmpty()) {
      properties.put(COMMENT, table.getComment());
    }
    return new TableDefinition(
        columns,
        keys(schema),
        partitioning(table, properties.remove(PARTITIONING)),
        properties,
        location);
  }

  /** The columns of the primary key; empty without one. */
  static List<String> keys(ResolvedSchema schema) {
    return schema.getPrimaryKey().map(UniqueConstraint::getColumns).orElse(List.of());
  }

  private static List<PartitionField> partitioning(ResolvedCatalogTable table, String hidden) {
    List<PartitionField> fields = new ArrayList<>();
    table
        .getPartitionKeys()
        .forEach(key -> fields.add(new PartitionField(List.of(key), Transform.IDENTITY, 0)));
    fields.addAll(hidden == null ? List.of() : PartitionField.parse(hidden));
    table.getDistribution().map(Definitions::bucket).ifPresent(fields::add);
    return fields;
  }

  private static PartitionField bucket(TableDistribution by) {
    if (by.getKind() == TableDistribution.Kind.RANGE
        || by.getBucketKeys().size() != 1
        || by.getBucketCount().isEmpty()) {
      throw new FrazilException.Unsupported(
          "Iceberg's buckets need DISTRIBUTED BY (one column) INTO n BUCKETS");
    }
    return new PartitionField(by.getBucketKeys(), Transform.BUCKET, by.getBucketCount().get());
  }

  /** Fails if the catalog would forget a part of the definition. */
  static void requireStorable(ResolvedCatalogTable table) {
    ResolvedSchema schema = table.getResolvedSchema();
    if (!schema.getWatermarkSpecs().isEmpty()
        || !schema.getColumns().stream().allMatch(column -> column.isPhysical())) {
      throw new FrazilException.Unsupported(
          "An Iceberg table cannot store watermarks or computed columns. Declare them on a"
              + " TEMPORARY table that is LIKE it.");
    }
  }

  static Schema schema(TableDefinition table) {
    Schema.Builder schema = Schema.newBuilder();
    RowType row = FlinkTypes.rowType(table.columns());
    for (RowType.RowField field : row.getFields()) {
      schema.column(field.getName(), TypeConversions.fromLogicalToDataType(field.getType()));
      field.getDescription().ifPresent(schema::withComment);
    }
    // Flink cannot express a nested key. The core still goes by it.
    if (!table.keys().isEmpty() && row.getFieldNames().containsAll(table.keys())) {
      schema.primaryKey(table.keys());
    }
    return schema.build();
  }

  static CatalogTable toFlink(TableDefinition table, Origin origin) {
    boolean visible =
        table.partitioning().stream()
            .allMatch(f -> f.transform() == Transform.IDENTITY && f.source().size() == 1);
    Map<String, String> options = new HashMap<>(table.properties());
    options.put("connector", FrazilTableFactory.IDENTIFIER);
    options.put(Origin.OPTION, origin.toString());
    if (!visible) {
      options.put(
          PARTITIONING,
          String.join(
              ", ",
              table.partitioning().stream()
                  .filter(f -> f.transform() != Transform.VOID)
                  .map(PartitionField::toSql)
                  .toList()));
    }
    return CatalogTable.newBuilder()
        .schema(schema(table))
        .comment(options.get(COMMENT))
        .partitionKeys(
            table.partitioning().stream().filter(f -> visible).map(f -> f.source().get(0)).toList())
        .options(options)
        .build();
  }
}
