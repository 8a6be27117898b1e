package dev.frazil.bench;

import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;

/** A column of a {@link Dataset}. */
public record Column(String name, Type type, List<Column> children) {
  public static final int DECIMAL_PRECISION = 15;
  public static final int DECIMAL_SCALE = 2;

  public Column(String name, Type type) {
    this(name, type, List.of());
  }

  static Column of(String name, Type type, Column... children) {
    return new Column(name, type, List.of(children));
  }

  public Column child(int number) {
    return children.get(number);
  }

  /** The type of a column that is not nested, in the SQL of both engines. */
  String typeInSql() {
    return switch (type) {
      case LONG -> "BIGINT";
      case DECIMAL -> "DECIMAL(%d, %d)".formatted(DECIMAL_PRECISION, DECIMAL_SCALE);
      default -> type.name();
    };
  }

  /** Converts the fields of a struct, or the elements of a list. */
  public Object[] parts(Object value, BiFunction<Column, Object, Object> convert) {
    Object[] parts = ((List<?>) value).toArray();
    Arrays.setAll(parts, at -> convert.apply(child(type == Type.STRUCT ? at : 0), parts[at]));
    return parts;
  }

  /** A column's type, with the class of its values in a {@link Change}. */
  public enum Type {
    /** A {@code Long}. */
    LONG,
    /** An {@code Integer}. */
    INT,
    /** A {@code Long} count of hundredths. */
    DECIMAL,
    /** An {@code Integer} count of days since 1970. */
    DATE,
    /** A {@code String}. */
    STRING,
    /** A {@code List} with a value for each child. */
    STRUCT,
    /** A {@code List} of values of its one child. */
    LIST,
    /** A {@code Map} from its first child to its second, in a fixed order. */
    MAP
  }
}
