package dev.frazil.flink.row;

import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionField.Transform;
import dev.frazil.bridge.PartitionHash;
import java.io.Serializable;
import java.math.RoundingMode;
import java.util.List;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Hashes a row's key or partition by value: alike for every class of row, and in every JVM. */
public final class RowHash implements KeySelector<RowData, Integer> {
  private static final long serialVersionUID = 1L;

  /** Hashes a field that is not null. */
  interface FieldHash extends Serializable {
    long of(RowData row, int position);
  }

  private interface Leaf {
    FieldHash of(LogicalType type, PartitionField part);
  }

  private final int[] positions;
  private final FieldHash[] fields;

  private RowHash(RowType type, List<PartitionField> parts, Leaf leaf) {
    positions = new int[parts.size()];
    fields = new FieldHash[parts.size()];
    for (int i = 0; i < fields.length; i++) {
      PartitionField part = parts.get(i);
      positions[i] = type.getFieldIndex(part.source().get(0));
      fields[i] = inside(type.getTypeAt(positions[i]), part, 1, leaf);
    }
  }

  public static RowHash ofKeys(RowType type, List<List<String>> keys) {
    return new RowHash(type, identities(keys), RowHash::leaf);
  }

  /** Alike for equal keys whose columns differ in scale or precision. */
  public static RowHash ofKeysOfAnyPrecision(RowType type, List<List<String>> keys) {
    return new RowHash(type, identities(keys), RowHash::coarseLeaf);
  }

  private static List<PartitionField> identities(List<List<String>> keys) {
    return keys.stream().map(key -> new PartitionField(key, Transform.IDENTITY, 0)).toList();
  }

  public static RowHash ofPartition(RowType type, List<PartitionField> partitioning) {
    return new RowHash(type, partitioning, RowHash::leaf);
  }

  @Override
  public Integer getKey(RowData row) {
    long hash = 0;
    for (int i = 0; i < fields.length; i++) {
      hash = 1_000_003 * hash + (row.isNullAt(positions[i]) ? -1 : fields[i].of(row, positions[i]));
    }
    return Long.hashCode(hash);
  }

  private static FieldHash inside(LogicalType type, PartitionField part, int depth, Leaf leaf) {
    if (depth == part.source().size()) {
      return leaf.of(type, part);
    }
    RowType struct = (RowType) type;
    int arity = struct.getFieldCount();
    int position = struct.getFieldIndex(part.source().get(depth));
    FieldHash field = inside(struct.getTypeAt(position), part, depth + 1, leaf);
    return (row, at) -> {
      RowData inner = row.getRow(at, arity);
      return inner.isNullAt(position) ? -1 : field.of(inner, position);
    };
  }

  private static FieldHash coarseLeaf(LogicalType type, PartitionField part) {
    return switch (type.getTypeRoot()) {
      case DECIMAL -> {
        int precision = LogicalTypeChecks.getPrecision(type);
        int scale = LogicalTypeChecks.getScale(type);
        yield (row, at) ->
            row.getDecimal(at, precision, scale)
                .toBigDecimal()
                .stripTrailingZeros()
                .unscaledValue()
                .longValue();
      }
      case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> {
        int precision = LogicalTypeChecks.getPrecision(type);
        yield (row, at) -> row.getTimestamp(at, precision).getMillisecond();
      }
      default -> leaf(type, part);
    };
  }

  static FieldHash leaf(LogicalType type, PartitionField part) {
    String name = String.join(".", part.source());
    PartitionHash hash =
        new PartitionHash(part.transform(), part.width(), FlinkTypes.type(type, name).kind());
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> (row, at) -> row.getBoolean(at) ? 1 : 0;
      case FLOAT -> (row, at) -> Float.hashCode(row.getFloat(at));
      case DOUBLE -> (row, at) -> Double.hashCode(row.getDouble(at));
      case TINYINT -> (row, at) -> hash.of(row.getByte(at));
      case SMALLINT -> (row, at) -> hash.of(row.getShort(at));
      case INTEGER, DATE -> (row, at) -> hash.of(row.getInt(at));
      case BIGINT -> (row, at) -> hash.of(row.getLong(at));
      case TIME_WITHOUT_TIME_ZONE -> (row, at) -> hash.of(1000L * row.getInt(at));
      case CHAR, VARCHAR -> (row, at) -> hash.of(row.getString(at).toBytes());
      case BINARY, VARBINARY -> (row, at) -> hash.of(row.getBinary(at));
      case DECIMAL -> {
        int precision = LogicalTypeChecks.getPrecision(type);
        int scale = LogicalTypeChecks.getScale(type);
        yield (row, at) ->
            hash.of(
                row.getDecimal(at, precision, scale)
                    .toBigDecimal()
                    .setScale(scale, RoundingMode.DOWN)
                    .unscaledValue());
      }
      default -> {
        int precision = LogicalTypeChecks.getPrecision(type);
        boolean nanos = FlinkTypes.hasNanos(type);
        yield (row, at) -> {
          try {
            return hash.of(FieldWriters.ticks(row.getTimestamp(at, precision), nanos));
          } catch (ArithmeticException e) {
            // Any writer refuses it.
            return 0;
          }
        };
      }
    };
  }
}
