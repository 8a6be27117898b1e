package dev.frazil.bridge;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * The type of a table's column, or of an engine's input column.
 *
 * @param size the precision of a decimal, or the length of a fixed
 * @param children a struct's fields, a list's element, or a map's key and value
 */
public record Type(Kind kind, int size, int scale, List<Field> children) implements Serializable {
  /** Iceberg's types. Times and timestamps count microseconds, or nanoseconds if named so. */
  public enum Kind {
    BOOLEAN,
    INT,
    LONG,
    FLOAT,
    DOUBLE,
    DECIMAL,
    DATE,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    TIMESTAMP_NS,
    TIMESTAMPTZ_NS,
    STRING,
    UUID,
    FIXED,
    BINARY,
    VARIANT,
    STRUCT,
    LIST,
    MAP
  }

  public Type {
    children = List.copyOf(children);
  }

  /** A type that has no parameters. */
  public static Type of(Kind kind) {
    return new Type(kind, 0, 0, List.of());
  }

  public static Type decimal(int precision, int scale) {
    return new Type(Kind.DECIMAL, precision, scale, List.of());
  }

  public static Type fixed(int length) {
    return new Type(Kind.FIXED, length, 0, List.of());
  }

  public static Type struct(List<Field> fields) {
    return new Type(Kind.STRUCT, 0, 0, fields);
  }

  public static Type list(Type element, boolean elementNullable) {
    return new Type(Kind.LIST, 0, 0, List.of(new Field("element", element, elementNullable)));
  }

  public static Type map(Type key, Type value, boolean valueNullable) {
    return new Type(
        Kind.MAP,
        0,
        0,
        List.of(new Field("key", key, false), new Field("value", value, valueNullable)));
  }

  /** Its child arrays in Arrow's layout. */
  List<Field> parts() {
    return switch (kind) {
      case MAP -> List.of(new Field("entries", struct(children), false));
      case VARIANT ->
          List.of(
              new Field("metadata", of(Kind.BINARY), true),
              new Field("value", of(Kind.BINARY), true));
      default -> children;
    };
  }

  Map<String, Object> toJson() {
    return Json.object(
        "kind", kind, "size", size, "scale", scale, "children", Field.toJson(children));
  }

  static Type fromJson(Json json) {
    return new Type(
        json.get("kind").constant(Kind.class),
        (int) json.get("size").number(),
        (int) json.get("scale").number(),
        json.get("children").list(Field::fromJson));
  }
}
