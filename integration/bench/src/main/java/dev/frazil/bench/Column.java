package dev.frazil.bench;

/** A column of a {@link Dataset}. */
public record Column(String name, Type type) {
  public static final int DECIMAL_PRECISION = 15;
  public static final int DECIMAL_SCALE = 2;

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
    STRING
  }
}
