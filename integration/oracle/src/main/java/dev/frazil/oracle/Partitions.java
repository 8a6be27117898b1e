package dev.frazil.oracle;

import java.util.ArrayList;
import java.util.List;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/** Partition specs to test, and the check that Iceberg Java's transforms agree with a table. */
public final class Partitions {
  private static final int BUCKETS = 16;

  /** Divides 99...9, so that the least decimal is not truncated beyond its precision. */
  private static final int WIDTH = 9;

  private Partitions() {}

  /** One single-field spec for each transform that each top-level column but {@code id} allows. */
  public static List<PartitionSpec> everySpec(Schema schema) {
    List<PartitionSpec> specs = new ArrayList<>();
    for (Types.NestedField column : schema.columns()) {
      Type type = column.type();
      String name = column.name();
      if (!type.isPrimitiveType() || name.equals("id")) {
        continue;
      }
      specs.add(PartitionSpec.builderFor(schema).identity(name).build());
      specs.add(PartitionSpec.builderFor(schema).alwaysNull(name).build());
      if (Transforms.bucket(BUCKETS).canTransform(type)) {
        specs.add(PartitionSpec.builderFor(schema).bucket(name, BUCKETS).build());
      }
      if (Transforms.truncate(WIDTH).canTransform(type)) {
        specs.add(PartitionSpec.builderFor(schema).truncate(name, WIDTH).build());
      }
      if (Transforms.day().canTransform(type)) {
        specs.add(PartitionSpec.builderFor(schema).year(name).build());
        specs.add(PartitionSpec.builderFor(schema).month(name).build());
        specs.add(PartitionSpec.builderFor(schema).day(name).build());
      }
      if (Transforms.hour().canTransform(type)) {
        specs.add(PartitionSpec.builderFor(schema).hour(name).build());
      }
    }
    return specs;
  }

  /** A name for a test case, such as {@code bucket[16](c_int)}. */
  public static String describe(PartitionSpec spec) {
    return String.join(
        ", ",
        spec.fields().stream()
            .map(f -> f.transform() + "(" + spec.schema().findColumnName(f.sourceId()) + ")")
            .toList());
  }

  /** Checks that every row stored in a live data file has that file's partition tuple. */
  public static void assertRowsBelong(Table table) {
    for (DataFile file : Tables.dataFiles(table)) {
      PartitionKey key = new PartitionKey(table.specs().get(file.specId()), table.schema());
      InternalRecordWrapper wrapper = new InternalRecordWrapper(table.schema().asStruct());
      Object tuple = Rows.normalise(file.partition());
      for (Record record : Rows.stored(table, file, table.schema())) {
        key.partition(wrapper.wrap(record));
        if (!tuple.equals(Rows.normalise(key))) {
          throw new AssertionError(
              "%s has partition %s and holds a row of %s: %s"
                  .formatted(file.location(), tuple, Rows.normalise(key), Rows.normalise(record)));
        }
      }
    }
  }
}
