package dev.frazil.bridge;

import java.util.Arrays;
import java.util.List;

/** One change for {@link TableHandle#alter}. A column is given by the names that lead to it. */
public final class Change {
  private final Object json;

  private Change(String kind, Object content) {
    json = Json.object(kind, content);
  }

  private static Change column(List<String> path, Object change) {
    return new Change("column", List.of(path, change));
  }

  /** Adds a column or a nested field. The path ends with the new field's own name. */
  public static Change addColumn(List<String> path, Field field) {
    return column(path, Json.object("add", Field.toJson(List.of(field)).get(0)));
  }

  public static Change dropColumn(List<String> path, boolean ifExists) {
    return column(path, ifExists ? "drop-if-exists" : "drop");
  }

  public static Change renameColumn(List<String> path, String name) {
    return column(path, Json.object("rename", name));
  }

  public static Change setType(List<String> path, Type type) {
    return column(path, Json.object("set-type", type.toJson()));
  }

  public static Change setNullable(List<String> path, boolean nullable) {
    return column(path, Json.object("set-nullable", nullable));
  }

  public static Change setComment(List<String> path, String comment) {
    return column(path, Json.object("set-comment", comment));
  }

  /** Sets the default of later writes, in the form of {@link Field#writeDefault}. Null drops it. */
  public static Change setDefault(List<String> path, String writeDefault) {
    return column(path, Json.object("set-default", writeDefault));
  }

  /** Moves a column after the sibling {@code after}, or to the front if that is null. */
  public static Change moveColumn(List<String> path, String after) {
    return column(path, Json.object("move", after == null ? "first" : Json.object("after", after)));
  }

  /** Makes these top-level columns the identifier fields. */
  public static Change setKeys(List<String> columns) {
    return new Change("set-keys", columns.stream().map(List::of).toList());
  }

  /** Sets a table property, or removes it if the value is null. */
  public static Change property(String key, String value) {
    return new Change("property", Arrays.asList(key, value));
  }

  public static Change setPartitioning(List<PartitionField> fields) {
    return new Change("set-partitioning", fields.stream().map(PartitionField::toJson).toList());
  }

  /** An ALTER TABLE statement of Iceberg's SQL extensions; see {@link #tableOfStatement}. */
  public static Change statement(String sql) {
    return new Change("statement", sql);
  }

  /**
   * Returns the table that an ALTER TABLE statement of Iceberg's SQL extensions names. The list is
   * empty for any other text.
   */
  public static List<String> tableOfStatement(String sql) {
    Json table = Native.request(Native::parse, Json.object("statement", sql));
    return table.isNull() ? List.of() : table.list(Json::string);
  }

  Object toJson() {
    return json;
  }
}
