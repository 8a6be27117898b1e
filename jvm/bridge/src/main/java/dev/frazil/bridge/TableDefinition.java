package dev.frazil.bridge;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * The definition that a table is created from, and that loading a table returns.
 *
 * @param keys the identifier fields, with nested names joined by dots
 * @param properties the table's properties. {@code format-version} is read on creation and reported
 *     on loading.
 * @param location the table's folder; null on creation lets the catalog choose
 */
public record TableDefinition(
    List<Field> columns,
    List<String> keys,
    List<PartitionField> partitioning,
    Map<String, String> properties,
    String location)
    implements Serializable {
  public TableDefinition {
    columns = List.copyOf(columns);
    keys = List.copyOf(keys);
    partitioning = List.copyOf(partitioning);
    properties = Map.copyOf(properties);
  }

  Map<String, Object> toJson() {
    return Json.object(
        "columns", Field.toJson(columns),
        "keys", keys,
        "partitioning", partitioning.stream().map(PartitionField::toJson).toList(),
        "properties", properties,
        "location", location);
  }

  static TableDefinition fromJson(Json json) {
    return new TableDefinition(
        json.get("columns").list(Field::fromJson),
        json.get("keys").list(Json::string),
        json.get("partitioning").list(PartitionField::fromJson),
        json.get("properties").strings(),
        json.get("location").string());
  }
}
