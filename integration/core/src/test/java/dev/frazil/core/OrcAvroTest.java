package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.PositionDeletes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TimeZone;
import java.util.stream.LongStream;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Types;
import org.apache.orc.OrcFile;
import org.apache.orc.TypeDescription;
import org.apache.orc.storage.ql.exec.vector.BytesColumnVector;
import org.apache.orc.storage.ql.exec.vector.TimestampColumnVector;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables whose data and delete files Iceberg Java wrote as ORC or Avro. */
class OrcAvroTest {
  private static final Schema TEXTS =
      new Schema(
          required(1, "id", Types.LongType.get()), optional(2, "text", Types.StringType.get()));

  @TempDir Path folder;

  private Table create(String format, Schema schema, int version, String... properties) {
    Map<String, String> all = Samples.with(Map.of("write.format.default", format), properties);
    return Tables.create(folder, schema, PartitionSpec.unpartitioned(), version, all);
  }

  private static void append(Table table, long from, long to) {
    Record empty = GenericRecord.create(table.schema());
    Tables.append(
        table,
        LongStream.range(from, to)
            .mapToObj(id -> empty.copy("id", id, "text", "text " + id * 7919))
            .toList());
  }

  /**
   * The command's copy and a compaction write every value as Parquet, for Iceberg Java to check.
   */
  private static void assertCompactionKeepsRows(Table table) {
    List<List<Object>> rows = Rows.read(table);
    Path copy = Program.folder();
    String version = "format-version=" + Tables.metadata(table).formatVersion();
    Command.run("copy", table.location(), copy.toString(), "--property", version).lines();
    Rows.assertSame(Rows.read(Tables.load(copy)), rows);
    Call.compact(table).run();
    assertThat(Tables.dataFiles(table))
        .extracting(DataFile::format)
        .containsOnly(FileFormat.PARQUET);
    Rows.assertSame(Rows.read(table), rows);
  }

  @ParameterizedTest
  @CsvSource({"orc, 2", "orc, 3", "avro, 2", "avro, 3"})
  void everyTypeIsRead(String format, int version) {
    // Iceberg Java writes no variants as ORC.
    List<Types.NestedField> columns = new ArrayList<>(AllTypes.schema(version).columns());
    columns.removeIf(column -> format.equals("orc") && column.type().isVariantType());
    Table table = create(format, new Schema(columns), version);
    Tables.append(table, RandomRecords.generate(table.schema(), version, 1500));
    assertCompactionKeepsRows(table);
  }

  @ParameterizedTest
  @ValueSource(strings = {"orc", "avro"})
  void oldFilesFollowTheSchema(String format) {
    Table table = create(format, AllTypes.schema(2), 2);
    Tables.append(table, RandomRecords.generate(table.schema(), 1, 50));
    table
        .updateSchema()
        .updateColumn("c_int", Types.LongType.get())
        .updateColumn("c_float", Types.DoubleType.get())
        .updateColumn("c_decimal9", Types.DecimalType.of(20, 2))
        .renameColumn("c_string", "renamed")
        .deleteColumn("c_long")
        .deleteColumn("c_struct.a")
        .addColumn("c_struct", "added", Types.StringType.get())
        .moveFirst("c_map")
        .commit();
    table.updateSchema().addColumn("c_long", Types.LongType.get()).commit();
    assertCompactionKeepsRows(table);
  }

  @ParameterizedTest
  @CsvSource({
    "orc, none",
    "orc, snappy",
    "orc, zlib",
    "orc, zstd",
    "orc, lz4",
    "avro, uncompressed",
    "avro, snappy",
    "avro, gzip",
    "avro, zstd"
  })
  void splitsHaveEachRowOnceAtItsPosition(String format, String codec) {
    String key = "write." + format + ".compression-codec";
    Table table = create(format, TEXTS, 2, key, codec, "write.orc.stripe-size-bytes", "1024");
    append(table, 0, 12_000);
    ScanPlan plan = Scans.plan(table, Map.of("split-size", "4096"), Filter.UNKNOWN, "id", "_pos");
    assertThat(plan.batch(Filter.UNKNOWN, 1).splits()).hasSizeGreaterThan(1);
    Rows.assertSame(
        Scans.read(plan, 1).rows, LongStream.range(0, 12_000).mapToObj(id -> row(id, id)).toList());
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void deletesOfEachFormatApplyToDataOfEachFormat(int version) {
    Table table = create("parquet", TEXTS, version);
    List<String> formats = List.of("parquet", "orc", "avro");
    for (int at = 0; at < 3; at++) {
      table.updateProperties().set("write.format.default", formats.get(at)).commit();
      append(table, 2000L * at, 2000L * at + 2000);
    }
    long start = table.currentSnapshot().snapshotId();
    for (long at = 0; at < 3; at++) {
      table.updateProperties().set("write.format.default", formats.get((int) at)).commit();
      PositionDeletes.commit(table, List.of(at, 3500 + at, 5999 - at));
      Writes.deleteKeys(table, null, "id", 10 + at, 2010 + at, 5100 + at);
    }
    assertThat(Rows.read(table)).hasSize(6000 - 18);
    Rows.assertSame(Scans.read(table), Rows.read(table));
    Map<String, String> changes = Map.of("changelog", "true", "start-snapshot-id", "" + start);
    assertThat(Scans.read(Scans.plan(table, changes, Filter.UNKNOWN, "id", "_change_type"), 2).rows)
        .hasSize(18)
        .contains(row(3501L, "DELETE"), row(5102L, "DELETE"));
    assertCompactionKeepsRows(table);
  }

  @ParameterizedTest
  @ValueSource(strings = {"orc", "avro"})
  void aWriteMustAskForParquetAndThenReplacesOldRows(String format) {
    Table table = create(format, TEXTS, 2);
    append(table, 0, 2);
    assertThatThrownBy(() -> new Job(table)).hasMessageContaining("`write-format` to parquet");
    Map<String, String> options =
        Map.of(
            "write-format",
            "parquet",
            "upsert-enabled",
            "true",
            "upsert-keys",
            "id",
            "upsert-mode",
            "index");
    try (Job job = new Job(table, options)) {
      job.insert(1L, "new").commit();
    }
    Rows.assertSame(Rows.read(table), List.of(row(0L, "text 0"), row(1L, "new")));
  }

  @ParameterizedTest
  @ValueSource(strings = {"orc", "avro"})
  void aFileWhoseEndIsLostIsNamed(String format) throws IOException {
    Table table = create(format, TEXTS, 2);
    append(table, 0, 20_000);
    Path file = Path.of(Tables.dataFiles(table).get(0).location());
    byte[] content = Files.readAllBytes(file);
    Arrays.fill(content, content.length / 2, content.length, (byte) 0);
    Files.write(file, content);
    assertThatThrownBy(() -> Scans.read(table))
        .isInstanceOf(FrazilException.Corrupt.class)
        .hasMessageContaining(file.getFileName().toString());
  }

  @Test
  void anAvroColumnIsReadWithoutTheOneThatDefinesItsType() {
    var type = Types.DecimalType.of(9, 2);
    Table table =
        create("avro", new Schema(optional(1, "price", type), optional(2, "tax", type)), 2);
    Tables.append(
        table,
        List.of(
            GenericRecord.create(table.schema())
                .copy("price", new BigDecimal("9.00"), "tax", new BigDecimal("1.25"))));
    assertThat(scanned(table, "--columns", "tax")).containsExactly("1.25");
  }

  private static List<String> scanned(Table table, String... more) {
    List<String> words = new ArrayList<>(List.of("scan", table.location(), "--format", "csv"));
    words.addAll(List.of(more));
    return Command.run(words.toArray(String[]::new)).lines().stream().skip(1).toList();
  }

  private static void add(Table table, Path file, long rows) {
    DataFiles.Builder data = DataFiles.builder(table.spec()).withPath(file.toString());
    table
        .newAppend()
        .appendFile(data.withFileSizeInBytes(file.toFile().length()).withRecordCount(rows).build())
        .commit();
  }

  /** The writer records the JVM's zone, under the name that the JVM was given. */
  @ParameterizedTest
  @ValueSource(strings = {"GMT+08:00", "PST", "Europe/Berlin"})
  void aFileOfHivesHasItsLocalTimesAndNoPadding(String zone) throws IOException {
    Table table =
        create(
            "orc",
            new Schema(
                optional(1, "code", Types.StringType.get()),
                optional(2, "at", Types.TimestampType.withoutZone())),
            2);
    Path file = folder.resolve("hive.orc");
    var type = TypeDescription.fromString("struct<code:char(5),at:timestamp>");
    TimeZone usual = TimeZone.getDefault();
    TimeZone.setDefault(TimeZone.getTimeZone(zone));
    try (var writer =
        OrcFile.createWriter(
            new org.apache.hadoop.fs.Path(file.toString()),
            OrcFile.writerOptions(new Configuration()).setSchema(type))) {
      var batch = type.createRowBatch();
      ((BytesColumnVector) batch.cols[0]).setVal(0, "ab".getBytes(UTF_8));
      ((TimestampColumnVector) batch.cols[1]).set(0, Timestamp.valueOf("2020-07-01 12:00:00"));
      batch.size = 1;
      writer.addRowBatch(batch);
    } finally {
      TimeZone.setDefault(usual);
    }
    add(table, file, 1);
    assertThat(scanned(table, "--where", "code = 'ab'"))
        .singleElement()
        .asString()
        .matches("ab,2020-07-01.12:00:00.*");
  }

  @Test
  void arrowsTimesBefore1970KeepTheirFractions() {
    Table table =
        create("orc", new Schema(optional(1, "at", Types.TimestampNanoType.withoutZone())), 3);
    Path file = folder.resolve("arrow.orc");
    List<Long> nanos =
        List.of(
            -1_123_456_789L,
            -5L,
            -2_000_000_100L,
            -315_619_199_877_000_000L,
            -2_000_000_000L,
            1_600_000_000_000_001_000L);
    String script =
        "import sys, pyarrow as pa, pyarrow.orc as orc\norc.write_table(pa.table({'at': pa.array(%s, pa.timestamp('ns'))}), sys.argv[1])";
    new Program(
            List.of(
                System.getProperty("frazil.test.python"),
                "-c",
                script.formatted(nanos),
                file.toString()))
        .finish();
    add(table, file, nanos.size());
    assertThat(scanned(table))
        .map(text -> LocalDateTime.parse(text.replace(' ', 'T')).toInstant(ZoneOffset.UTC))
        .isEqualTo(nanos.stream().map(Instant.EPOCH::plusNanos).toList());
  }

  @Test
  void anAvroEnumIsItsSymbol() throws IOException {
    Table table = create("avro", new Schema(required(1, "state", Types.StringType.get())), 2);
    var symbols = SchemaBuilder.enumeration("phase").symbols("ICE", "WATER");
    var schema =
        SchemaBuilder.record("r").fields().name("state").type(symbols).noDefault().endRecord();
    Path file = folder.resolve("plain.avro");
    try (var out = new DataFileWriter<>(new GenericDatumWriter<>()).create(schema, file.toFile())) {
      out.append(
          new GenericRecordBuilder(schema)
              .set("state", new GenericData.EnumSymbol(symbols, "WATER"))
              .build());
    }
    add(table, file, 1);
    assertThat(scanned(table)).containsExactly("WATER");
  }

  @Test
  void aCopyUnderANewPathSaysThatItsPositionDeletesAreParquetNow() throws IOException {
    Table table = create("avro", TEXTS, 2);
    append(table, 0, 3);
    PositionDeletes.commit(table, List.of(1L));
    Path target = Program.folder();
    Call rewrite =
        new Call(table, Procedure.REWRITE_TABLE_PATH).with("source_prefix", table.location());
    Object list = rewrite.with("target_prefix", target.toString()).rows().get(0).get(1);
    for (String line : Files.readAllLines(Path.of(list.toString()))) {
      Path to = Path.of(line.substring(line.indexOf(',') + 1));
      Files.createDirectories(to.getParent());
      Files.copy(Path.of(line.substring(0, line.indexOf(','))), to);
    }
    Rows.assertSame(Rows.read(Tables.load(target)), Rows.read(table));
  }

  @Test
  void aCountNeedsNoColumn() {
    Table table = create("avro", TEXTS, 2);
    append(table, 0, 3000);
    assertThat(Scans.read(Scans.plan(table, Map.of(), Filter.UNKNOWN, "_pos"), 1).rows)
        .hasSize(3000);
  }
}
