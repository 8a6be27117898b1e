package dev.frazil.spark;

import dev.frazil.bridge.PartitionField.Transform;
import dev.frazil.bridge.PartitionHash;
import dev.frazil.bridge.Type.Kind;
import dev.frazil.spark.row.SparkTypes;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.functions.BoundFunction;
import org.apache.spark.sql.connector.catalog.functions.ScalarFunction;
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * The functions {@code system.bucket} and the like, which give a row's partition values.
 *
 * <p>They have no {@code invoke} method: Spark would call that directly, and then not push a filter
 * on the result down.
 */
record TransformFunction(String name) implements UnboundFunction {
  private static final String VERSION = "iceberg_version";
  static final List<String> NAMES =
      List.of("bucket", "truncate", "years", "months", "days", "hours", VERSION);

  private static final Set<Kind> TIMES = Set.of(Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ);
  private static final Set<Kind> OTHERS =
      Set.of(Kind.INT, Kind.LONG, Kind.DECIMAL, Kind.STRING, Kind.BINARY);

  /** Spark looks up the transforms of a scan's partitioning without a namespace. */
  static boolean liesIn(String[] namespace) {
    return namespace.length == 0 || SparkProcedure.isSystem(namespace);
  }

  static Optional<UnboundFunction> named(Identifier identifier) {
    return Optional.of(identifier.name().toLowerCase(Locale.ROOT))
        .filter(name -> NAMES.contains(name) && liesIn(identifier.namespace()))
        .map(TransformFunction::new);
  }

  @Override
  public String description() {
    return name.equals(VERSION)
        ? "The release of Iceberg Java that Frazil follows"
        : "Iceberg's partition transform " + name;
  }

  /** Spark reports an {@link UnsupportedOperationException} as a wrong call. */
  @Override
  public BoundFunction bind(StructType input) {
    List<DataType> types = Arrays.stream(input.fields()).map(StructField::dataType).toList();
    Transform transform = Transform.named(name).orElse(Transform.VOID);
    int arity =
        switch (transform) {
          case VOID -> 0;
          case BUCKET, TRUNCATE -> 2;
          default -> 1;
        };
    if (types.size() != arity || (arity == 2 && kind(types.get(0)) != Kind.INT)) {
      throw new UnsupportedOperationException(
          "It takes " + List.of("no argument", "one value", "an int and a value").get(arity));
    } else if (arity == 0) {
      return new Version();
    }
    DataType type = types.get(arity - 1);
    Kind kind = kind(type);
    boolean fits =
        switch (transform) {
          case BUCKET -> TIMES.contains(kind) || OTHERS.contains(kind);
          case TRUNCATE -> OTHERS.contains(kind);
          default -> TIMES.contains(kind) && !(transform == Transform.HOUR && kind == Kind.DATE);
        };
    if (!fits) {
      throw new UnsupportedOperationException("It does not apply to " + type.catalogString());
    }
    boolean widens = transform == Transform.BUCKET && kind == Kind.INT;
    return new Bound(name, transform, widens ? DataTypes.IntegerType : type, kind);
  }

  /** A struct stands for any type that no transform takes. */
  private static Kind kind(DataType type) {
    return type instanceof org.apache.spark.sql.types.DecimalType
        ? Kind.DECIMAL
        : type instanceof org.apache.spark.sql.types.StringType
            ? Kind.STRING
            : SparkTypes.plainKind(type).orElse(Kind.STRUCT);
  }

  private record Version() implements ScalarFunction<UTF8String> {
    @Override
    public String name() {
      return VERSION;
    }

    @Override
    public DataType[] inputTypes() {
      return new DataType[0];
    }

    @Override
    public DataType resultType() {
      return DataTypes.StringType;
    }

    @Override
    public UTF8String produceResult(InternalRow input) {
      return UTF8String.fromString("1.12.0");
    }
  }

  private record Bound(String name, Transform transform, DataType type, Kind kind)
      implements ScalarFunction<Object>, Reducible {
    private boolean isBucket() {
      return transform == Transform.BUCKET;
    }

    @Override
    public DataType[] inputTypes() {
      return isBucket() || transform == Transform.TRUNCATE
          ? new DataType[] {DataTypes.IntegerType, type}
          : new DataType[] {type};
    }

    @Override
    public DataType resultType() {
      return switch (transform) {
        case TRUNCATE -> type;
        case DAY -> DataTypes.DateType;
        default -> DataTypes.IntegerType;
      };
    }

    /** The official function's, so that Spark takes the partitions of both connectors for alike. */
    @Override
    public String canonicalName() {
      return "iceberg."
          + name
          + "("
          + (kind == Kind.DECIMAL && isBucket() ? "decimal" : type.catalogString())
          + ")";
    }

    @Override
    public Object produceResult(InternalRow input) {
      int last = input.numFields() - 1;
      if (input.isNullAt(0) || input.isNullAt(last)) {
        return null;
      }
      int width = last == 0 ? 1 : input.getInt(0);
      if (width < 1) {
        throw new IllegalArgumentException("The first argument of " + name + " must be above zero");
      }
      Object value = input.get(last, type);
      if (transform == Transform.TRUNCATE) {
        return truncate(value, width);
      }
      PartitionHash hash = new PartitionHash(transform, width, kind);
      long result =
          value instanceof Number number
              ? hash.of(number.longValue())
              : value instanceof Decimal decimal
                  ? hash.of(decimal.toJavaBigDecimal().unscaledValue())
                  : hash.of(value instanceof UTF8String text ? text.getBytes() : (byte[]) value);
      // The hash of a year or a month counts months from the year 0.
      return (int)
          switch (transform) {
            case YEAR -> result / 12 - 1970;
            case MONTH -> result - 1 - 12 * 1970;
            default -> result;
          };
    }

    private static Object truncate(Object value, int width) {
      if (value instanceof UTF8String text) {
        return text.substring(0, width);
      } else if (value instanceof byte[] bytes) {
        return Arrays.copyOf(bytes, Math.min(width, bytes.length));
      } else if (value instanceof Decimal decimal) {
        BigInteger unscaled = decimal.toJavaBigDecimal().unscaledValue();
        return Decimal.apply(
            new BigDecimal(
                unscaled.subtract(unscaled.mod(BigInteger.valueOf(width))), decimal.scale()));
      }
      long number = ((Number) value).longValue();
      long floor = number - Math.floorMod(number, width);
      if (value instanceof Byte) {
        return (byte) floor;
      } else if (value instanceof Short) {
        return (short) floor;
      } else if (value instanceof Integer) {
        return (int) floor;
      }
      return floor;
    }
  }
}
