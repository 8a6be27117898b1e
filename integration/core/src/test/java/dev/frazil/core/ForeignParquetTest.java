package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Change;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.Type;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.mapping.MappingUtil;
import org.apache.iceberg.mapping.NameMapping;
import org.apache.iceberg.mapping.NameMappingParser;
import org.apache.iceberg.types.Types;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.example.data.simple.SimpleGroup;
import org.apache.parquet.format.Util;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.parquet.io.LocalInputFile;
import org.apache.parquet.io.LocalOutputFile;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.MessageTypeParser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Parquet files as other writers leave them, and values of unusual sizes. */
class ForeignParquetTest {
  private static final Schema TEXTS =
      new Schema(
          required(1, "id", Types.LongType.get()), optional(2, "text", Types.StringType.get()));

  @TempDir Path folder;

  private Table table(String... properties) {
    return Tables.create(
        folder.resolve("t"),
        TEXTS,
        PartitionSpec.unpartitioned(),
        2,
        Samples.with(Map.of(), properties));
  }

  /** Runs a script that writes the file named by {@code out}. */
  private Path pyArrow(String script) {
    Path out = folder.resolve("arrow.parquet");
    String whole = "import sys, pyarrow as pa, pyarrow.parquet as pq\nout = sys.argv[1]\n" + script;
    new Program(List.of(System.getProperty("frazil.test.python"), "-c", whole, out.toString()))
        .finish();
    return out;
  }

  private static void add(Table table, Path file, long rows) {
    DataFile data =
        DataFiles.builder(table.spec())
            .withPath(file.toString())
            .withFileSizeInBytes(file.toFile().length())
            .withRecordCount(rows)
            .build();
    table.refresh();
    table.newAppend().appendFile(data).commit();
  }

  private static void mapNames(Table table) {
    String mapping = NameMappingParser.toJson(MappingUtil.create(table.schema()));
    table.updateProperties().set("schema.name-mapping.default", mapping).commit();
  }

  private static void append(Table table, int rows, IntFunction<String> text) {
    Record empty = GenericRecord.create(table.schema());
    Tables.append(
        table,
        IntStream.range(0, rows)
            .mapToObj(i -> empty.copy("id", (long) i, "text", text.apply(i)))
            .toList());
  }

  /**
   * Checks that all rows are read in order, in batches that are neither large nor needlessly many.
   */
  private static void assertBatchesAreBounded(Table table, int rows) {
    ScanPlan plan = Scans.plan(table, Map.of("memory-budget", "16mb"), Filter.UNKNOWN);
    long next = 0;
    long bytes = 0;
    int batches = 0;
    for (ScanPlan.Split split : plan.batch(Filter.UNKNOWN, 1).splits()) {
      try (Reader reader = new Reader(plan, split.bytes(), 0, 0, false)) {
        for (int count = reader.next(); count > 0; count = reader.next()) {
          assertThat(reader.batchBytes()).isLessThan(16 << 20);
          assertThat(reader.column(0).getLong(0)).isEqualTo(next);
          next += count;
          bytes += reader.batchBytes();
          batches++;
        }
      }
    }
    assertThat(next).isEqualTo(rows);
    assertThat(batches).isLessThan((int) (bytes >> 19) + rows / 500 + 2);
  }

  @Test
  void aLongStringThatRepeatsIsRead() {
    Table table = table();
    mapNames(table);
    String script =
        """
        text = pa.DictionaryArray.from_arrays([0] * 4200, ["x" * 600_000])
        pq.write_table(pa.table({"id": range(4200), "text": text}), out)
        """;
    add(table, pyArrow(script), 4200);
    assertBatchesAreBounded(table, 4200);
  }

  /** Version 2 pages hold only what each string does not share with the one before. */
  @ParameterizedTest
  @CsvSource({"v1, 1000000", "v1, 3", "v2, 1000000"})
  void aBurstOfLongStringsIsReadInSmallBatches(String pages, int distinct) {
    Table table = table("write.parquet.page-version", pages);
    String start = "x".repeat(100_000);
    append(table, 60_000, i -> (i >= 30_000 && i < 30_400 ? start : "") + i % distinct);
    assertBatchesAreBounded(table, 60_000);
  }

  @Test
  void aPageThatIsCalledNullAndCountsNoNullIsRead() throws IOException {
    Table table = table();
    append(table, 100, i -> "row" + i);
    Path file = Path.of(Tables.dataFiles(table).get(0).location().replace("file:", ""));
    byte[] bytes = Files.readAllBytes(file);
    try (ParquetFileReader reader = ParquetFileReader.open(new LocalInputFile(file))) {
      var index = reader.getRowGroups().get(0).getColumns().get(1).getColumnIndexReference();
      // The index starts with the tag of `null_pages`, the header of that list, and its one flag.
      bytes[(int) index.getOffset() + 2] = 1;
    }
    Files.write(file, bytes);
    Command.Result found =
        Command.run("scan", table.location(), "--where", "text = 'row7'", "--format", "csv");
    assertThat(found.lines()).containsExactly("id,text", "7,row7");
  }

  @Test
  void withoutIdsOrANameMappingColumnsAreMatchedByPosition() {
    Table table = table();
    add(table, pyArrow("pq.write_table(pa.table({'a': [1], 'b': ['ice'], 'c': [0]}), out)"), 1);
    assertThat(Scans.read(table)).containsExactly(row(1L, "ice")).isEqualTo(Rows.read(table));
  }

  private List<String> loaded(Path file) {
    String table = folder.resolve("loaded").toString();
    Command.run("load", table, file.toString()).lines();
    return Command.run("scan", table, "--format", "json").lines();
  }

  @Test
  void halfPrecisionNumbersAreLoadedAsFloats() {
    Path file =
        pyArrow(
            "pq.write_table(pa.table({'h': pa.array([1.5, None, -65504], pa.float32()).cast(pa.float16())}), out)");
    assertThat(loaded(file)).containsExactly("{\"h\":1.5}", "{\"h\":null}", "{\"h\":-65504.0}");
  }

  /**
   * Old writers leave a repeated group bare, the total of rows at 0, and 0 for no dictionary.
   * Dremio has a list where the length of a Bloom filter now belongs.
   */
  @Test
  void aFooterWithTheQuirksOfOldWritersIsLoaded() throws IOException {
    MessageType type =
        MessageTypeParser.parseMessageType(
            "message m { required int32 id; repeated group phone { required int64 number; } }");
    Path file = folder.resolve("old.parquet");
    try (var writer =
        ExampleParquetWriter.builder(new LocalOutputFile(file))
            .withType(type)
            .withDictionaryEncoding(false)
            .build()) {
      writer.write(new SimpleGroup(type).append("id", 1));
      Group two = new SimpleGroup(type).append("id", 2);
      List.of(5L, 6L).forEach(number -> two.addGroup("phone").add("number", number));
      writer.write(two);
    }
    byte[] content = Files.readAllBytes(file);
    int length = ByteBuffer.wrap(content).order(ByteOrder.LITTLE_ENDIAN).getInt(content.length - 8);
    int start = content.length - 8 - length;
    var footer = Util.readFileMetaData(new ByteArrayInputStream(content, start, length));
    footer
        .setNum_rows(0)
        .row_groups
        .get(0)
        .columns
        .forEach(it -> it.meta_data.setDictionary_page_offset(0));
    var chunk = footer.row_groups.get(0).columns.get(0).meta_data.setBloom_filter_offset(0);
    chunk.setBloom_filter_length(0x1234567).setSize_statistics(null);
    ByteArrayOutputStream plain = new ByteArrayOutputStream();
    Util.writeFileMetaData(footer, plain);
    String number = "15ce959a12";
    String hex = HexFormat.of().formatHex(plain.toByteArray());
    assertThat(hex).containsOnlyOnce(number);
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(content, 0, start);
    out.write(HexFormat.of().parseHex(hex.replace(number, "191c150200")));
    out.write(
        ByteBuffer.allocate(4).order(ByteOrder.LITTLE_ENDIAN).putInt(out.size() - start).array());
    out.write(content, 0, 4);
    Files.write(file, out.toByteArray());
    assertThat(loaded(file))
        .containsExactly(
            "{\"id\":1,\"phone\":[]}", "{\"id\":2,\"phone\":[{\"number\":5},{\"number\":6}]}");
  }

  @Test
  void theNameMappingFollowsTheSchema() {
    Table table = table();
    mapNames(table);
    Job.ref(table)
        .alter(
            List.of(
                Change.renameColumn(List.of("text"), "body"),
                Change.addColumn(
                    List.of("added"), new Field("added", Type.of(Type.Kind.STRING), true))));
    add(
        table,
        pyArrow("pq.write_table(pa.table({'id': [1], 'body': ['b'], 'added': ['a']}), out)"),
        1);
    assertThat(Scans.read(table)).containsExactly(row(1L, "b", "a"));
    NameMapping mapping =
        NameMappingParser.fromJson(table.properties().get("schema.name-mapping.default"));
    assertThat(mapping.find(2).names()).containsExactlyInAnyOrder("text", "body");
    assertThat(mapping.find("added").id()).isEqualTo(3);
  }

  @Test
  void aVariantIsLoadedAsOne() {
    Table source = Tables.create(folder.resolve("source"), AllTypes.schema(3), 3);
    Tables.append(source, RandomRecords.generate(source.schema(), 1, 50));
    Loads loads = new Loads(folder);
    String files = source.location() + "/data";
    assertThat(loads.refusal(files, "--truncate-nanos")).contains("variant", "3");
    loads.load(files, "--truncate-nanos", "-o", "format-version=3");
    assertThat(loads.columns()).contains("c_variant variant");
    int at = source.schema().columns().indexOf(source.schema().findField("c_variant"));
    assertThat(loads.rows())
        .map(values -> values.get(at))
        .containsExactlyInAnyOrderElementsOf(
            Rows.read(source).stream().map(values -> values.get(at)).toList());
  }
}
