package dev.frazil.spark.write;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.Type;
import dev.frazil.spark.row.SparkTypes;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;

/**
 * The key columns of an upsert, as Spark must compare them.
 *
 * @param paths each by its names in {@code input}, outermost first
 */
record Keys(List<List<String>> paths, StructType input, Destination destination) {
  /** What Spark shuffles and sorts by. */
  List<Expression> expressions() {
    return paths.stream().map(this::expression).toList();
  }

  private Expression expression(List<String> path) {
    Expression column = Expressions.column(SparkTypes.quote(path));
    if (destination.hasFunctions()
        && (isUuidText(path) || SparkTypes.isCollated(type(input, path)))) {
      KeyFunction function = isUuidText(path) ? KeyFunction.UUID : KeyFunction.BYTES;
      return Expressions.apply(function.name(), column);
    }
    return column;
  }

  /** The UUID keys that Spark compares as text, whose {@link UuidSpellings} must be checked. */
  List<List<String>> comparedAsText() {
    return paths.stream().filter(path -> !destination.hasFunctions() && isUuidText(path)).toList();
  }

  static DataType type(StructType input, List<String> path) {
    DataType type = input;
    for (String name : path) {
      type = ((StructType) type).apply(name).dataType();
    }
    return type;
  }

  private boolean isUuidText(List<String> path) {
    Optional<Type> stored = Optional.of(Type.struct(destination.definition().columns()));
    for (String name : path) {
      stored = stored.flatMap(struct -> field(struct.children(), name)).map(Field::type);
    }
    return type(input, path) instanceof StringType
        && stored.filter(type -> type.kind() == Type.Kind.UUID).isPresent();
  }

  /** As the core matches names: exactly, else ignoring case. */
  private static Optional<Field> field(List<Field> fields, String name) {
    return fields.stream()
        .filter(field -> field.name().equals(name))
        .findAny()
        .or(() -> fields.stream().filter(field -> field.name().equalsIgnoreCase(name)).findAny());
  }
}
