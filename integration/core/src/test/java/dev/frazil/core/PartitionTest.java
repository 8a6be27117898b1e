package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionHash;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.Type;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Hidden partitions, file locations, and many partitions in little memory. */
class PartitionTest {
  @TempDir Path folder;

  private Table create(PartitionSpec spec, Map<String, String> properties) {
    return Tables.create(
        folder.resolve(UUID.randomUUID().toString()), spec.schema(), spec, 3, properties);
  }

  private static String name(DataFile file) {
    return Path.of(file.location()).getFileName().toString();
  }

  static Stream<String> columns() {
    return AllTypes.schema(3).columns().stream()
        .filter(column -> column.type().isPrimitiveType() && !column.name().equals("id"))
        .map(Types.NestedField::name);
  }

  @ParameterizedTest
  @MethodSource("columns")
  void everyTransformAgreesWithIcebergJava(String column) {
    Schema schema = TypeUtil.assignIncreasingFreshIds(AllTypes.schema(3).select("id", column));
    List<Record> records = RandomRecords.generate(schema, 5, 60);
    for (PartitionSpec spec : Partitions.everySpec(schema)) {
      Table table = create(spec, Map.of());
      Job.append(table, records);
      // Iceberg Java's generic reader cannot turn these partition values into column values.
      if (!spec.fields().get(0).transform().isIdentity() || !column.matches("c_fixed|.*_ns")) {
        Rows.assertSame(Rows.read(table), Rows.of(records));
      }
      Rows.assertSame(
          Rows.of(
              Tables.dataFiles(table).stream()
                  .flatMap(file -> Rows.stored(table, file, schema).stream())
                  .toList()),
          Rows.of(records));
      Partitions.assertRowsBelong(table);
      Set<Object> tuples = new HashSet<>();
      for (DataFile file : Tables.dataFiles(table)) {
        assertThat(tuples.add(Rows.normalise(file.partition())))
            .as("one file a partition")
            .isTrue();
        // Java 17 prints some floats with more digits than later versions and Frazil do.
        if (spec.isPartitioned() && !column.equals("c_float") && !column.equals("c_double")) {
          assertThat(file.location())
              .isEqualTo(
                  table
                      .locationProvider()
                      .newDataLocation(table.spec(), file.partition(), name(file)));
        }
      }
      assertShuffleKeepsPartitionsTogether(table, column);
    }
  }

  private static void assertShuffleKeepsPartitionsTogether(Table table, String column) {
    TableDefinition definition = Job.ref(table).load();
    PartitionField field = definition.partitioning().get(0);
    Type type = definition.columns().get(1).type();
    if (field.transform() == PartitionField.Transform.IDENTITY || table.spec().isUnpartitioned()) {
      return;
    }
    PartitionHash hash = new PartitionHash(field.transform(), field.width(), type.kind());
    for (DataFile file : Tables.dataFiles(table)) {
      Set<Long> hashes = new HashSet<>();
      for (Record record : Rows.stored(table, file, table.schema())) {
        Object value = record.getField(column);
        if (value != null) {
          hashes.add(
              switch (type.kind()) {
                case DECIMAL -> hash.of(((BigDecimal) value).unscaledValue());
                case STRING -> hash.of(((String) value).getBytes(UTF_8));
                case UUID, FIXED, BINARY -> hash.of(Values.bytes(value));
                default -> hash.of(Values.number(type, value));
              });
        }
      }
      assertThat(hashes).as("%s of %s", field, file.partition()).hasSizeLessThan(2);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"c_fixed", "c_uuid", "c_decimal38", "c_timestamp_ns"})
  void partitionValuesSurviveMergingByEitherSide(String column) {
    Schema schema = TypeUtil.assignIncreasingFreshIds(AllTypes.schema(3).select("id", column));
    Table table =
        create(
            PartitionSpec.builderFor(schema).identity(column).build(),
            Map.of("commit.manifest.min-count-to-merge", "2"));
    for (int round = 0; round < 3; round++) {
      Job.append(table, RandomRecords.generate(schema, round, 5));
      table.refresh();
      if (round == 0) {
        table.rewriteManifests().clusterBy(file -> 0).commit();
      }
    }
    assertThat(table.currentSnapshot().allManifests(table.io())).hasSize(2);
    assertThat(Tables.dataFiles(table).stream().mapToLong(DataFile::recordCount).sum())
        .isEqualTo(15);
    Partitions.assertRowsBelong(table);
  }

  @Test
  void aMicrosecondBefore1970IsInPartitionMinusOne() {
    Schema schema = new Schema(required(1, "at", Types.TimestampType.withZone()));
    OffsetDateTime time =
        Instant.EPOCH.minusNanos(1000).atZone(ZoneId.of("Asia/Kathmandu")).toOffsetDateTime();
    for (PartitionSpec spec : Partitions.everySpec(schema)) {
      if (Set.of("year", "month", "day", "hour")
          .contains(spec.fields().get(0).transform().toString())) {
        Table table = create(spec, Map.of());
        Job.append(table, List.of(GenericRecord.create(schema).copy("at", time)));
        assertThat(Tables.dataFiles(table).get(0).partition().get(0, Integer.class)).isEqualTo(-1);
      }
    }
  }

  @Test
  void foldersAreEscapedAndShortEnough() {
    Schema schema =
        new Schema(
            required(1, "s", Types.StringType.get()), required(2, "d", Types.DoubleType.get()));
    Table table =
        create(PartitionSpec.builderFor(schema).identity("s").identity("d").build(), Map.of());
    List<Record> records =
        Stream.of("a#b?c/d %20", "..", "語".repeat(200))
            .map(text -> GenericRecord.create(schema).copy("s", text, "d", Double.MAX_VALUE))
            .map(Record.class::cast)
            .toList();
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
    Rows.assertSame(PythonReader.PYICEBERG.read(table), Rows.of(records));
    assertThat(Tables.dataFiles(table))
        .anyMatch(
            file -> file.location().contains("/s=a%23b%3Fc%2Fd+%2520/d=1.7976931348623157E308/"));
  }

  @Test
  void unusualPartitionNamesAreValidAvro() {
    Schema schema =
        new Schema(
            required(1, "😎", Types.IntegerType.get()),
            required(2, "9lives", Types.IntegerType.get()),
            required(3, "é", Types.IntegerType.get()),
            optional(4, "a", Types.StructType.of(required(5, "b", Types.IntegerType.get()))));
    PartitionSpec spec =
        PartitionSpec.builderFor(schema)
            .identity("😎")
            .identity("9lives")
            .identity("é")
            .bucket("a.b", 3)
            .build();
    Table table = create(spec, Map.of());
    List<Record> records = RandomRecords.generate(schema, 1, 12);
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
    Rows.assertSame(PythonReader.DUCKDB.read(table), Rows.of(records));
  }

  @ParameterizedTest
  @CsvSource({
    "false, true, true",
    "true, false, true",
    "true, true, true",
    "true, false, false",
    "true, true, false"
  })
  void locationsAreIcebergJavas(String hashed, boolean elsewhere, String partitioned) {
    Map<String, String> properties = new HashMap<>();
    properties.put("write.object-storage.enabled", hashed);
    properties.put("write.object-storage.partitioned-paths", partitioned);
    if (elsewhere) {
      properties.put("write.data.path", "file:" + folder + "/other data/");
    }
    Schema schema = TypeUtil.assignIncreasingFreshIds(AllTypes.schema(3).select("id", "c_boolean"));
    Table table =
        create(PartitionSpec.builderFor(schema).identity("c_boolean").build(), properties);
    List<Record> records = RandomRecords.generate(schema, 1, 30);
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
    for (DataFile file : Tables.dataFiles(table)) {
      String name = name(file).replaceFirst("^[01]{8}-", "");
      assertThat(file.location())
          .isEqualTo(
              table.locationProvider().newDataLocation(table.spec(), file.partition(), name));
    }
  }

  /** A backfill: the rows of many days in random order, several times the budget in all. */
  @Test
  void manyPartitionsStayInTheBudgetWithOneFileEach() {
    Schema schema =
        new Schema(
            required(1, "id", Types.LongType.get()),
            required(2, "day", Types.DateType.get()),
            optional(3, "tags", Types.ListType.ofOptional(4, Types.StringType.get())));
    Table table = create(PartitionSpec.builderFor(schema).identity("day").build(), Map.of());
    Random random = new Random(14);
    List<List<Object>> expected = new ArrayList<>();
    try (Job job = new Job(table, Map.of("memory-budget", "16mb"))) {
      for (long id = 0; id < 200_000; id++) {
        // A few days are busy.
        LocalDate day = LocalDate.ofEpochDay(random.nextInt(random.nextInt(3) == 0 ? 4 : 2000));
        List<String> tags = id % 9 == 0 ? null : List.of("x".repeat(200) + id);
        job.insert(id, day, tags);
        expected.add(Rows.row(id, day, tags));
      }
      job.commit();
      assertThat(job.writer.peakMemory()).isBetween(1L << 20, 16L << 20);
    }
    assertThat(Tables.dataFiles(table)).hasSize(2000);
    Rows.assertSame(Rows.read(table), expected);
  }
}
