package dev.frazil.spark.columnar;

import dev.frazil.bridge.ForeignArray;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;

/**
 * Describes the memory of Spark's own Arrow vectors. Spark lacks the module of Arrow that exports
 * them.
 */
final class ArrowVectors {
  private ArrowVectors() {}

  /**
   * Returns null unless all are such vectors, with exactly the schema's types and enough values.
   */
  static List<ForeignArray> describe(StructType schema, ColumnVector[] vectors, int rows) {
    List<ForeignArray> columns = new ArrayList<>();
    for (int at = 0; at < vectors.length; at++) {
      // A subclass may give other values than its buffers hold.
      if (vectors[at].getClass() != ArrowColumnVector.class
          || !DataType.equalsIgnoreNullability(
              vectors[at].dataType(), schema.fields()[at].dataType())
          || !(((ArrowColumnVector) vectors[at]).getValueVector() instanceof FieldVector vector)
          || vector.getValueCount() < rows) {
        return null;
      }
      columns.add(describe(vector));
    }
    return columns.contains(null) || !ForeignVectors.isLaidOutAlike(schema) ? null : columns;
  }

  private static ForeignArray describe(FieldVector vector) {
    String format = format(vector);
    List<ForeignArray> children = new ArrayList<>();
    vector.getChildrenFromFields().forEach(child -> children.add(describe(child)));
    if (format == null || children.contains(null) || vector.getField().getDictionary() != null) {
      return null;
    }
    List<Long> buffers =
        vector.getFieldBuffers().stream()
            .map(buffer -> buffer.capacity() == 0 ? 0 : buffer.memoryAddress())
            .toList();
    return new ForeignArray(
        format, vector.getName(), vector.getValueCount(), vector.getNullCount(), buffers, children);
  }

  private static String format(FieldVector vector) {
    if (vector instanceof DecimalVector decimals) {
      return "d:" + decimals.getPrecision() + "," + decimals.getScale();
    }
    return switch (vector.getMinorType()) {
      case BIT -> "b";
      case INT -> "i";
      case BIGINT -> "l";
      case FLOAT4 -> "f";
      case FLOAT8 -> "g";
      case DATEDAY -> "tdD";
      case TIMESTAMPMICRO -> "tsu:";
      case TIMESTAMPMICROTZ -> "tsu:UTC";
      case VARCHAR -> "u";

      case VARBINARY -> "z";

      case STRUCT -> "+s";
      case LIST -> "+l";
      case MAP -> "+m";
      // That includes large strings and binaries, whose batch may not fit 32-bit offsets.
      default -> null;
    };
  }
}
