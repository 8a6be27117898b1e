package dev.frazil.oracle;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.function.Supplier;
import org.apache.iceberg.Schema;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;
import org.apache.iceberg.variants.ShreddedObject;
import org.apache.iceberg.variants.ValueArray;
import org.apache.iceberg.variants.Variant;
import org.apache.iceberg.variants.VariantMetadata;
import org.apache.iceberg.variants.VariantValue;
import org.apache.iceberg.variants.Variants;

/**
 * Seeded generic records. A sixth of the optional values are null and a third of the others are
 * edge values. Years stay within 1 to 9999, and any value fits in a partition folder's name.
 */
public final class RandomRecords {
  private static final long MICROS_PER_DAY = 86_400_000_000L;
  private static final int FIRST_DAY = (int) LocalDate.of(1, 1, 1).toEpochDay();
  private static final int LAST_DAY = (int) LocalDate.of(9999, 12, 31).toEpochDay();
  private static final long NANOS_LIMIT = 9_223_000_000_000_000_000L;
  private static final int[] CODE_POINTS = "abcxyzABC019 _-éßжह語😀".codePoints().toArray();
  private static final VariantMetadata NAMES = Variants.metadata("a", "b", "é");

  private final Random random;

  public RandomRecords(long seed) {
    random = new Random(seed);
  }

  /** Makes records. A top-level int or long column named {@code id} counts from 0. */
  public static List<Record> generate(Schema schema, long seed, int count) {
    RandomRecords source = new RandomRecords(seed);
    Types.NestedField id = schema.asStruct().field("id");
    List<Record> records = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      Record record = (Record) source.value(schema.asStruct());
      if (id != null && id.type().typeId() == Type.TypeID.LONG) {
        record.setField("id", (long) i);
      } else if (id != null && id.type().typeId() == Type.TypeID.INTEGER) {
        record.setField("id", i);
      }
      records.add(record);
    }
    return records;
  }

  /** A value of the field, which is sometimes null if the field is optional. */
  public Object value(Types.NestedField field) {
    return field.isOptional() && random.nextInt(6) == 0 ? null : value(field.type());
  }

  /** A value that is not null, of the class that a generic record holds. */
  public Object value(Type type) {
    return switch (type.typeId()) {
      case BOOLEAN -> random.nextBoolean();
      case INTEGER -> pick(random::nextInt, 0, -1, Integer.MIN_VALUE, Integer.MAX_VALUE);
      case LONG -> pick(random::nextLong, 0L, -1L, Long.MIN_VALUE, Long.MAX_VALUE);
      case FLOAT -> (float) real(Float.MIN_VALUE, Float.MAX_VALUE);
      case DOUBLE -> real(Double.MIN_VALUE, Double.MAX_VALUE);
      case DECIMAL -> decimal((Types.DecimalType) type);
      case DATE -> LocalDate.ofEpochDay(between(FIRST_DAY, LAST_DAY));
      case TIME -> LocalTime.ofNanoOfDay(1000 * between(0, MICROS_PER_DAY - 1));
      case TIMESTAMP ->
          zoned(
              DateTimeUtil.timestampFromMicros(
                  between(FIRST_DAY * MICROS_PER_DAY, (LAST_DAY + 1) * MICROS_PER_DAY - 1)),
              ((Types.TimestampType) type).shouldAdjustToUTC());
      case TIMESTAMP_NANO ->
          zoned(
              DateTimeUtil.timestampFromNanos(between(-NANOS_LIMIT, NANOS_LIMIT)),
              ((Types.TimestampNanoType) type).shouldAdjustToUTC());
      case STRING ->
          pick(this::text, "", "a/b#c?d=%20+\"'\\", "😀".repeat(17), "longer than sixteen chars");
      case UUID ->
          pick(
              () -> new UUID(random.nextLong(), random.nextLong()),
              new UUID(0, 0),
              new UUID(-1, -1));
      case FIXED -> bytes(((Types.FixedType) type).length());
      case BINARY -> ByteBuffer.wrap(bytes(random.nextInt(24)));
      case VARIANT -> Variant.of(NAMES, variant(2));
      case STRUCT -> struct(type.asStructType());
      case LIST -> list(type.asListType());
      case MAP -> map(type.asMapType());
      default -> throw new IllegalArgumentException("No values of type " + type);
    };
  }

  @SafeVarargs
  private <T> T pick(Supplier<T> usual, T... edges) {
    return random.nextInt(3) == 0 ? edges[random.nextInt(edges.length)] : usual.get();
  }

  private long between(long least, long greatest) {
    return pick(
        () -> random.nextLong(least, greatest), least, greatest, 0L, 1L, Math.max(least, -1));
  }

  private double real(double tiniest, double greatest) {
    return pick(
        () -> random.nextGaussian() * Math.pow(10, random.nextInt(-6, 12)),
        0.0,
        -0.0,
        Double.NaN,
        Double.NEGATIVE_INFINITY,
        Double.POSITIVE_INFINITY,
        tiniest,
        greatest);
  }

  private BigDecimal decimal(Types.DecimalType type) {
    BigInteger limit = BigInteger.TEN.pow(type.precision());
    BigInteger size =
        pick(
            () -> new BigInteger(random.nextInt(1, limit.bitLength()), random),
            BigInteger.ZERO,
            BigInteger.ONE,
            BigInteger.valueOf(128).mod(limit),
            limit.subtract(BigInteger.ONE));
    return new BigDecimal(random.nextBoolean() ? size : size.negate(), type.scale());
  }

  private static Object zoned(LocalDateTime time, boolean withZone) {
    return withZone ? time.atOffset(ZoneOffset.UTC) : time;
  }

  private String text() {
    StringBuilder text = new StringBuilder();
    for (int left = random.nextInt(1, 19); left > 0; left--) {
      text.appendCodePoint(CODE_POINTS[random.nextInt(CODE_POINTS.length)]);
    }
    return text.toString();
  }

  private byte[] bytes(int length) {
    byte[] bytes = new byte[length];
    if (random.nextInt(3) == 0) {
      Arrays.fill(bytes, (byte) (random.nextBoolean() ? 0 : 0xff));
    } else {
      random.nextBytes(bytes);
    }
    return bytes;
  }

  private VariantValue variant(int depth) {
    return switch (random.nextInt(depth == 0 ? 5 : 8)) {
      case 0 -> Variants.ofNull();
      case 1 -> Variants.of(random.nextBoolean());
      case 2 -> Variants.of(random.nextLong());
      case 3 -> Variants.of(random.nextDouble());
      case 4 -> Variants.of(text());
      case 5 -> {
        ValueArray array = Variants.array();
        for (int left = random.nextInt(4); left > 0; left--) {
          array.add(variant(depth - 1));
        }
        yield array;
      }
      default -> {
        ShreddedObject object = Variants.object(NAMES);
        for (int name = random.nextInt(4); name < NAMES.dictionarySize(); name++) {
          object.put(NAMES.get(name), variant(depth - 1));
        }
        yield object;
      }
    };
  }

  private Record struct(Types.StructType type) {
    Record record = GenericRecord.create(type);
    for (int i = 0; i < record.size(); i++) {
      record.set(i, value(type.fields().get(i)));
    }
    return record;
  }

  private List<Object> list(Types.ListType type) {
    List<Object> list = new ArrayList<>();
    for (int left = random.nextInt(4); left > 0; left--) {
      list.add(value(type.fields().get(0)));
    }
    return list;
  }

  private Map<Object, Object> map(Types.MapType type) {
    Map<Object, Object> map = new LinkedHashMap<>();
    for (int left = random.nextInt(4); left > 0; left--) {
      map.put(value(type.keyType()), value(type.fields().get(1)));
    }
    return map;
  }
}
