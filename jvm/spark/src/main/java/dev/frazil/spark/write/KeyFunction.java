package dev.frazil.spark.write;

import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.sql.connector.catalog.functions.BoundFunction;
import org.apache.spark.sql.connector.catalog.functions.ScalarFunction;
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * What Spark shuffles and sorts a text key by, where it compares text otherwise than the table
 * does. The changes to one key would else not come one after the other.
 */
public record KeyFunction(String name) implements UnboundFunction {
  /** For a UUID, which has several spellings. */
  static final KeyFunction UUID = new KeyFunction("frazil_uuid_key");

  /** For text with a collation, under which differing keys are equal. */
  static final KeyFunction BYTES = new KeyFunction("frazil_text_key");

  public static Optional<UnboundFunction> named(String name) {
    return Stream.<UnboundFunction>of(UUID, BYTES).filter(f -> f.name().equals(name)).findAny();
  }

  @Override
  public String description() {
    return "Bytes that are equal if two keys are equal in the table";
  }

  @Override
  public BoundFunction bind(StructType input) {
    return new Bound(name, input.fields()[0].dataType(), equals(UUID));
  }

  /** Where the digits of a UUID start: after the prefix of a URN, if it has one. */
  static int digitsStart(byte[] text) {
    return text.length == 45 ? "urn:uuid:".length() : 0;
  }

  static boolean isPunctuation(byte letter) {
    return letter == '-' || letter == '{' || letter == '}';
  }

  /** Spark's generated code calls {@code invoke}. */
  public record Bound(String name, DataType input, boolean isUuid)
      implements ScalarFunction<byte[]> {
    /** What is not a UUID passes, and the writer reports it. */
    public byte[] invoke(UTF8String value) {
      if (value == null || !isUuid) {
        return value == null ? null : value.getBytes();
      }
      byte[] text = value.getBytes();
      byte[] digits = new byte[text.length];
      int count = 0;
      for (int at = digitsStart(text); at < text.length; at++) {
        if (!isPunctuation(text[at])) {
          digits[count++] = (byte) Character.toLowerCase(text[at]);
        }
      }
      return Arrays.copyOf(digits, count);
    }

    @Override
    public DataType[] inputTypes() {
      return new DataType[] {input};
    }

    @Override
    public DataType resultType() {
      return DataTypes.BinaryType;
    }

    @Override
    public String canonicalName() {
      return name + "(" + input.simpleString() + ")";
    }
  }
}
