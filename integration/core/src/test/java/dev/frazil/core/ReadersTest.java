package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertAll;

import dev.frazil.core.ReadersColumn.Comparison;
import dev.frazil.core.ReadersColumn.Condition;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.PythonReader.Query;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Type.TypeID;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Iceberg Java, PyIceberg, DuckDB and Frazil see the same rows in tables with a required key of
 * each primitive type. A reader is spared only what it also misreads when Iceberg Java wrote it.
 */
class ReadersTest {
  @TempDir Path folder;

  /** They run together at the end, so that a failure shows every reader and table that differs. */
  private final List<Executable> checks = new ArrayList<>();

  @Test
  void icebergJavaAppliesUpsertsOfRandomUuidsAndFindsEachKey() {
    Schema schema =
        new Schema(
            List.of(
                required(1, "id", Types.UUIDType.get()),
                required(2, "round", Types.IntegerType.get())),
            Set.of(1));
    Table table = Tables.create(folder, schema, 2);
    Random random = new Random(1);
    List<UUID> keys =
        Stream.generate(() -> new UUID(random.nextLong(), random.nextLong())).limit(100).toList();
    try (Job job = new Job(table, Map.of("upsert-enabled", "true"))) {
      for (int round : List.of(1, 2)) {
        keys.forEach(key -> job.insert(key, round));
        job.commit();
      }
    }
    Rows.assertSame(Rows.read(table), keys.stream().map(key -> Rows.row(key, 2)).toList());
    for (UUID key : keys.subList(0, 10)) {
      IcebergGenerics.ScanBuilder scan =
          IcebergGenerics.read(table).where(Expressions.equal("id", key));
      assertThat(Rows.of(Tables.drain(scan.build()))).containsExactly(Rows.row(key, 2));
    }
  }

  @ParameterizedTest
  @CsvSource("index, 2")
  @SlowRows("equality, 1")
  void allReadFrazilsUpserts(String mode, long seed) {
    assertAllRead(someTables(seed), mode, 4);
  }

  @Tag("slow")
  @ParameterizedTest
  @CsvSource({"equality, 2, 3", "equality, 3, 4", "index, 2, 5", "index, 3, 6"})
  void allReadFrazilsUpsertsUnderEveryTransform(String mode, int version, long seed) {
    assertAllRead(everyTable(folder, version, seed), mode, 12);
  }

  @Test
  void frazilFiltersIcebergJavasFiles() {
    assertFrazilReadsJava(someTables(7), 12);
  }

  @Tag("slow")
  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void frazilFiltersIcebergJavasFilesUnderEveryTransform(int version) {
    assertFrazilReadsJava(everyTable(folder, version, version), Integer.MAX_VALUE);
  }

  /** For each type, an unpartitioned table and one with a random transform, of random versions. */
  private List<ReadersTable> someTables(long seed) {
    Random random = new Random(seed);
    List<ReadersTable> tables = new ArrayList<>();
    for (Type type : types(3)) {
      List<PartitionSpec> specs = specs(type);
      for (int spec : List.of(0, random.nextInt(1, specs.size()))) {
        int version = types(2).contains(type) ? random.nextInt(2, 4) : 3;
        tables.add(create(folder, specs.get(spec), version, random.nextLong()));
      }
    }
    return tables;
  }

  static List<ReadersTable> everyTable(Path folder, int version, long seed) {
    Random random = new Random(seed);
    return types(version).stream()
        .flatMap(type -> specs(type).stream())
        .map(spec -> create(folder, spec, version, random.nextLong()))
        .toList();
  }

  private static ReadersTable create(Path folder, PartitionSpec spec, int version, long seed) {
    return new ReadersTable(folder.resolve("t" + seed), spec, version, seed);
  }

  private static List<Type> types(int version) {
    return AllTypes.schema(version, "id").columns().stream()
        .map(Types.NestedField::type)
        .filter(Type::isPrimitiveType)
        .toList();
  }

  /** The unpartitioned spec, and then one for each transform of the type. */
  private static List<PartitionSpec> specs(Type type) {
    Schema schema = ReadersTable.schema(type);
    return Stream.concat(
            Stream.of(PartitionSpec.builderFor(schema).build()),
            Partitions.everySpec(schema).stream()
                .filter(spec -> spec.fields().get(0).name().startsWith(ReadersColumn.NAME)))
        .toList();
  }

  private void assertFrazilReadsJava(List<ReadersTable> tables, int conditions) {
    for (ReadersTable table : tables) {
      table.appendWithJava();
      checks.add(() -> table.assertFrazilReads(table.conditions(conditions)));
    }
    assertAll(checks);
  }

  private void assertAllRead(List<ReadersTable> tables, String mode, int conditions) {
    boolean byEquality = mode.equals("equality");
    for (ReadersTable table : tables) {
      table.upsertOrAppend(mode);
      checks.add(() -> table.assertFrazilReads(table.conditions(conditions)));
      // Iceberg Java's generic reader loads all the fixed keys of a delete file into one array.
      if (!byEquality || table.column.type.typeId() != TypeID.FIXED) {
        checkJava(table, conditions);
      }
    }
    checkPython(
        PythonReader.DUCKDB, tables.stream().filter(ReadersTest::duckDbReads).toList(), conditions);
    // PyIceberg reads no equality deletes.
    if (!byEquality) {
      checkPython(
          PythonReader.PYICEBERG,
          tables.stream().filter(ReadersTest::pyIcebergReads).toList(),
          conditions);
    }
    assertAll(checks);
  }

  private void checkJava(ReadersTable table, int conditions) {
    checks.add(
        () ->
            table.assertRows(
                "Iceberg Java", table.readWithJava(Expressions.alwaysTrue()), value -> true));
    for (Condition condition : table.conditions(conditions)) {
      if (isComparable(table, condition.constant)) {
        checks.add(
            () ->
                table.assertRows(
                    "Iceberg Java, where " + condition,
                    table.readWithJava(condition.forJava()),
                    value -> isComparable(table, value) && condition.holdsInJava(value)));
      }
    }
  }

  private void checkPython(PythonReader reader, List<ReadersTable> tables, int conditions) {
    List<Query> queries = new ArrayList<>();
    List<Consumer<List<List<Object>>>> assertions = new ArrayList<>();
    for (ReadersTable table : tables) {
      queries.add(new Query(table.table));
      assertions.add(rows -> table.assertRows(reader.name(), rows, value -> true));
      for (Condition condition : table.conditions(conditions)) {
        boolean isMisread =
            reader == PythonReader.DUCKDB
                ? duckDbMisreads(table, condition)
                : pyIcebergMisreads(table, condition);
        if (!isMisread && isComparable(table, condition.constant)) {
          queries.add(new Query(table.table, condition.forPython()));
          assertions.add(
              rows ->
                  table.assertRows(
                      reader + ", where " + condition,
                      rows,
                      value -> isComparable(table, value) && condition.holdsInSql(value)));
        }
      }
    }
    List<List<List<Object>>> results = reader.query(queries);
    for (int i = 0; i < queries.size(); i++) {
      int query = i;
      checks.add(() -> assertions.get(query).accept(results.get(query)));
    }
  }

  /**
   * Whether the other readers' filters can be held to a value. They disagree on NaN, and they skip
   * the partition of the least integer, whose truncation wraps around to a positive number.
   */
  static boolean isComparable(ReadersTable table, Object value) {
    boolean isLeast = value.equals(Integer.MIN_VALUE) || value.equals(Long.MIN_VALUE);
    return !ReadersColumn.isNan(value) && !(isLeast && table.transform.equals("truncate"));
  }

  private static boolean duckDbReads(ReadersTable table) {
    // It does not know this type.
    return !table.column.type.equals(Types.TimestampNanoType.withZone());
  }

  private static boolean pyIcebergReads(ReadersTable table) {
    // Its Avro reader does not know nanoseconds, so it cannot open a manifest that has such values.
    return table.column.type.typeId() != TypeID.TIMESTAMP_NANO
        || !Set.of("identity", "void").contains(table.transform);
  }

  private static boolean duckDbMisreads(ReadersTable table, Condition condition) {
    boolean isEquality = condition.comparison == Comparison.EQUAL;
    return switch (table.column.type.typeId()) {
      // It fails to truncate a negative decimal, and truncates a wide one wrongly.
      case DECIMAL -> table.transform.equals("truncate");
      // It takes some instants before 1970 for a later month or day.
      case TIMESTAMP, TIMESTAMP_NANO ->
          Set.of("month", "day").contains(table.transform) && condition.isNegative();
      // It looks for a UUID in the wrong bucket.
      case UUID -> isEquality && table.transform.equals("bucket");
      // It does not find bytes in a Bloom filter.
      case FIXED, BINARY -> isEquality && table.hasBloomFilters;
      // It looks for only one of the two zeros in a Bloom filter.
      case FLOAT, DOUBLE ->
          isEquality && table.hasBloomFilters && ((Number) condition.constant).doubleValue() == 0;
      default -> false;
    };
  }

  private static boolean pyIcebergMisreads(ReadersTable table, Condition condition) {
    return switch (table.column.type.typeId()) {
      // It takes an infinite constant for one that no float can equal.
      case FLOAT -> Float.isInfinite((float) condition.constant);
      // It misses the partition of a double that a float cannot hold.
      case DOUBLE -> table.transform.equals("identity");
      // It fails when it steps from the constant to a day that Python's dates lack.
      case DATE ->
          Set.of(LocalDate.of(1, 1, 1), LocalDate.of(9999, 12, 31)).contains(condition.constant);
      // It compares the UUID of a partition with the bytes of the constant.
      case UUID -> table.transform.equals("identity");
      // It has no constants of nanoseconds.
      case TIMESTAMP_NANO -> true;
      default -> false;
    };
  }
}
