package dev.frazil.bridge;

import java.util.List;
import java.util.Map;

/**
 * An Iceberg view, as one engine sees it.
 *
 * @param columns what the query's result is called, by position
 * @param dialect the engine whose SQL the query is
 * @param defaultCatalog the catalog of the query's unqualified names; null for the view's own
 * @param defaultNamespace the namespace of those names
 * @param location the view's folder; null on creation lets the catalog choose
 */
public record ViewDefinition(
    List<Field> columns,
    String sql,
    String dialect,
    String defaultCatalog,
    List<String> defaultNamespace,
    Map<String, String> properties,
    String location) {

  Map<String, Object> toJson() {
    return Json.object(
        "columns", Field.toJson(columns),
        "sql", sql,
        "dialect", dialect,
        "default-catalog", defaultCatalog,
        "default-namespace", defaultNamespace,
        "properties", properties,
        "location", location);
  }

  static ViewDefinition fromJson(Json json) {
    return new ViewDefinition(
        json.get("columns").list(Field::fromJson),
        json.get("sql").string(),
        json.get("dialect").string(),
        json.get("default-catalog").string(),
        json.get("default-namespace").list(Json::string),
        json.get("properties").strings(),
        json.get("location").string());
  }
}
