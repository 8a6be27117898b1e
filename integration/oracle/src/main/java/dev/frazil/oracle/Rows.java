package dev.frazil.oracle;

import java.nio.ByteBuffer;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.formats.FormatModelRegistry;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.variants.Variant;
import org.apache.iceberg.variants.VariantValue;

/**
 * Reads rows with Iceberg Java, as values that compare by content.
 *
 * <p>A row, a struct and a list are each a {@link List}; a map is a {@link Map}; fixed and binary
 * are {@link Hex}; a variant is a {@link Tagged} tree; a timestamptz is an {@link OffsetDateTime}
 * in UTC. Other values are those of a generic {@link Record}. NaN equals NaN, and the zeros differ.
 */
public final class Rows {
  private static final int SHOWN = 5;

  /** Bytes, as lower-case hexadecimal digits. */
  public record Hex(String digits) {}

  /** A variant value: the name of its physical type, and a primitive, a list or a map. */
  public record Tagged(String type, Object value) {}

  private Rows() {}

  /** The rows of the main branch after a refresh, with deletes applied, in no fixed order. */
  public static List<List<Object>> read(Table table) {
    table.refresh();
    return scan(IcebergGenerics.read(table));
  }

  /** The rows of a branch or tag. */
  public static List<List<Object>> read(Table table, String ref) {
    table.refresh();
    if (table.snapshot(ref) == null) {
      throw new AssertionError("No ref " + ref + " among " + table.refs().keySet());
    }
    return read(table, table.snapshot(ref).snapshotId());
  }

  /** The rows of a snapshot, under that snapshot's schema. */
  public static List<List<Object>> read(Table table, long snapshotId) {
    table.refresh();
    return scan(IcebergGenerics.read(table).useSnapshot(snapshotId));
  }

  /** Where position deletes apply, the reader leaves each row's position at its end. */
  private static List<List<Object>> scan(IcebergGenerics.ScanBuilder scan) {
    return Tables.drain(scan.build()).stream()
        .map(r -> fields(r).subList(0, r.size() - (r.struct().field("_pos") == null ? 0 : 1)))
        .toList();
  }

  /** What one file stores, in order: no deletes applied, and nothing taken from its partition. */
  public static List<Record> stored(Table table, ContentFile<?> file, Schema projection) {
    return Tables.drain(
        FormatModelRegistry.<Record, Object>readBuilder(
                file.format(), Record.class, table.io().newInputFile(file.location()))
            .project(projection)
            .build());
  }

  public static List<List<Object>> of(Collection<? extends StructLike> records) {
    return records.stream().map(Rows::fields).toList();
  }

  /** An expected row, from plain values, which may be null. */
  public static List<Object> row(Object... values) {
    return Arrays.stream(values).map(Rows::normalise).toList();
  }

  public static Object normalise(Object value) {
    if (value instanceof StructLike struct) {
      return fields(struct);
    } else if (value instanceof List<?> list) {
      return row(list.toArray());
    } else if (value instanceof Map<?, ?> map) {
      Map<Object, Object> entries = new LinkedHashMap<>();
      map.forEach((key, entry) -> entries.put(normalise(key), normalise(entry)));
      return entries;
    } else if (value instanceof ByteBuffer buffer) {
      return normalise(ByteBuffers.toByteArray(buffer));
    } else if (value instanceof byte[] bytes) {
      return new Hex(HexFormat.of().formatHex(bytes));
    } else if (value instanceof CharSequence text) {
      return text.toString();
    } else if (value instanceof OffsetDateTime instant) {
      return instant.withOffsetSameInstant(ZoneOffset.UTC);
    } else if (value instanceof Variant variant) {
      return tagged(variant.value());
    }
    return value;
  }

  /** Checks that both hold the same rows equally often, in any order and in linear time. */
  public static void assertSame(
      Collection<? extends List<?>> actual, Collection<? extends List<?>> expected) {
    Map<List<?>, Integer> surplus = new HashMap<>();
    actual.forEach(row -> surplus.merge(row, 1, Integer::sum));
    expected.forEach(row -> surplus.merge(row, -1, Integer::sum));
    List<List<?>> missing = new ArrayList<>();
    List<List<?>> unexpected = new ArrayList<>();
    surplus.forEach(
        (row, count) -> {
          if (count != 0) {
            (count < 0 ? missing : unexpected).add(row);
          }
        });
    if (!missing.isEmpty() || !unexpected.isEmpty()) {
      throw new AssertionError(
          "Expected %d rows and found %d.%s%s"
              .formatted(
                  expected.size(),
                  actual.size(),
                  sample("missing", missing),
                  sample("unexpected", unexpected)));
    }
  }

  private static String sample(String label, List<List<?>> rows) {
    StringBuilder text = new StringBuilder("\n" + rows.size() + " " + label);
    rows.stream()
        .map(Object::toString)
        .sorted()
        .limit(SHOWN)
        .forEach(row -> text.append("\n  ").append(row));
    return text.toString();
  }

  private static List<Object> fields(StructLike struct) {
    Object[] values = new Object[struct.size()];
    Arrays.setAll(values, position -> struct.get(position, Object.class));
    return row(values);
  }

  private static Tagged tagged(VariantValue value) {
    Object content =
        switch (value.type()) {
          case OBJECT -> {
            Map<String, Tagged> fields = new TreeMap<>();
            for (String name : value.asObject().fieldNames()) {
              fields.put(name, tagged(value.asObject().get(name)));
            }
            yield fields;
          }
          case ARRAY -> {
            List<Tagged> elements = new ArrayList<>();
            for (int i = 0; i < value.asArray().numElements(); i++) {
              elements.add(tagged(value.asArray().get(i)));
            }
            yield elements;
          }
          default -> normalise(value.asPrimitive().get());
        };
    return new Tagged(value.type().name(), content);
  }
}
