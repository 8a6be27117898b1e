package dev.frazil.bridge;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * A named column or nested field.
 *
 * @param doc its comment, or null
 * @param writeDefault its write default in Iceberg's JSON form, a string unquoted, or null. The
 *     core fills in the value when the input lacks the column.
 */
public record Field(String name, Type type, boolean nullable, String doc, String writeDefault)
    implements Serializable {
  public Field(String name, Type type, boolean nullable) {
    this(name, type, nullable, null, null);
  }

  public Field(String name, Type type, boolean nullable, String doc) {
    this(name, type, nullable, doc, null);
  }

  static List<Map<String, Object>> toJson(List<Field> fields) {
    return fields.stream()
        .map(
            f ->
                Json.object(
                    "name",
                    f.name,
                    "type",
                    f.type.toJson(),
                    "nullable",
                    f.nullable,
                    "doc",
                    f.doc,
                    "write-default",
                    f.writeDefault))
        .toList();
  }

  static Field fromJson(Json json) {
    return new Field(
        json.get("name").string(),
        Type.fromJson(json.get("type")),
        json.get("nullable").bool(),
        json.get("doc").string(),
        json.get("write-default").string());
  }
}
