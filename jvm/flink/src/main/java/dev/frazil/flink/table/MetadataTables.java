package dev.frazil.flink.table;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.source.LocalRead;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** The metadata tables, which are named as in {@code orders$snapshots}. */
final class MetadataTables {
  private MetadataTables() {}

  static Reading reading(String name) {
    int mark = name.lastIndexOf('$');
    return mark < 1
        ? Reading.ROWS
        : Reading.metadataTable(name.substring(mark + 1)).orElse(Reading.ROWS);
  }

  static String tableOf(String name) {
    return reading(name).isMetadataTable() ? name.substring(0, name.lastIndexOf('$')) : name;
  }

  private static ScanPlan plan(TableHandle table, Reading reading, List<Field> columns) {
    return new ScanPlan(
        table,
        new ScanPlan.Request(
            WritePlan.Engine.FLINK, Map.of(), columns, Filter.UNKNOWN, List.of(), -1, reading));
  }

  static TableDefinition define(TableHandle table, Reading reading) {
    return new TableDefinition(
        plan(table, reading, null).planInfo().columns(), List.of(), List.of(), Map.of(), null);
  }

  /** Empty if the table has never been partitioned. */
  static Optional<List<CatalogPartitionSpec>> partitions(TableHandle table) {
    Reading reading = Reading.metadataTable("partitions").orElseThrow();
    return define(table, reading).columns().stream()
        .filter(column -> column.name().equals("partition"))
        .findAny()
        .map(
            column -> {
              RowType type = FlinkTypes.rowType(column.type().children());
              List<CatalogPartitionSpec> all = new ArrayList<>();
              LocalRead.forEach(
                  plan(table, reading, List.of(column)),
                  row -> all.add(spec(type, row.getRow(0, type.getFieldCount()))));
              return all;
            });
  }

  private static CatalogPartitionSpec spec(RowType type, RowData partition) {
    Map<String, String> values = new LinkedHashMap<>();
    for (RowType.RowField field : type.getFields()) {
      Object value =
          RowData.createFieldGetter(field.getType(), values.size()).getFieldOrNull(partition);
      values.put(
          field.getName(),
          value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value));
    }
    return new CatalogPartitionSpec(values);
  }
}
