package dev.frazil.core;

import static java.util.stream.Collectors.joining;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Types;
import org.apache.parquet.ParquetReadOptions;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.io.LocalInputFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Data files, as Iceberg Java, parquet-java, PyIceberg and DuckDB read them. */
class ParquetTest {
  private static final Schema TEXT =
      new Schema(
          required(1, "id", Types.LongType.get()), optional(2, "val", Types.StringType.get()));

  @TempDir Path folder;

  private Table create(Schema schema, int version, String... properties) {
    Map<String, String> map = new HashMap<>();
    for (String property : properties) {
      List<String> parts = List.of(property.split("=", 2));
      map.put("write." + parts.get(0), parts.get(1));
    }
    return Tables.create(
        folder.resolve(UUID.randomUUID().toString()),
        schema,
        PartitionSpec.unpartitioned(),
        version,
        map);
  }

  private static List<Record> text(int count, Function<Integer, String> value) {
    Record empty = GenericRecord.create(TEXT);
    return IntStream.range(0, count)
        .mapToObj(
            i -> {
              Record r = empty.copy();
              r.set(0, (long) i);
              r.set(1, value.apply(i));
              return r;
            })
        .toList();
  }

  private static ParquetFileReader open(DataFile file) throws IOException {
    return ParquetFileReader.open(new LocalInputFile(Path.of(file.location())));
  }

  @ParameterizedTest
  @CsvSource({
    "2, parquet.page-version=v1",
    "3, parquet.page-version=v2",
    "3, parquet.page-size-bytes=200",
    "2, parquet.page-row-limit=7",
    "2, parquet.dict-size-bytes=300",
    "3, parquet.row-group-size-bytes=20000",
    "2, parquet.compression-level=9",
    "2, parquet.compression-codec=gzip",
    "2, parquet.compression-codec=snappy",
    "2, parquet.compression-codec=lz4_raw",
    "2, parquet.compression-codec=uncompressed",
    "2, metadata.compression-codec=gzip",
  })
  void everyTypeReadsBack(int version, String property) {
    Table table = create(AllTypes.schema(version), version, property);
    List<Record> records = RandomRecords.generate(table.schema(), property.hashCode(), 5000);
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
  }

  @ParameterizedTest
  @EnumSource
  void otherReadersAgree(PythonReader reader) {
    Schema schema =
        reader == PythonReader.DUCKDB ? AllTypes.schema(2) : AllTypes.schema(2, "c_deep");
    List<Table> tables =
        List.of(
            create(schema, 2),
            create(schema, 3, "parquet.page-version=v2", "parquet.page-row-limit=50"),
            create(schema, 2, "parquet.compression-codec=brotli"));
    List<Record> records = RandomRecords.generate(schema, 7, 600);
    tables.forEach(table -> Job.append(table, records));
    assertThat(reader.readAll(tables))
        .hasSize(3)
        .allSatisfy(rows -> Rows.assertSame(rows, Rows.of(records)));
  }

  @Test
  void hadoopsLz4FramesReadBack() {
    Table table = create(TEXT, 2, "parquet.compression-codec=lz4");
    List<Record> records = text(30_000, i -> "a value that is long enough " + i);
    Job.append(table, records);
    Rows.assertSame(PythonReader.PYICEBERG.read(table), Rows.of(records));
  }

  /** Covers the shortest form of decimal bounds at precisions 9, 18 and 38. */
  @ParameterizedTest
  @ValueSource(
      strings = {
        "parquet.row-group-size-bytes=30000",
        "metadata.metrics.default=full",
        "metadata.metrics.default=counts",
        "metadata.metrics.default=none",
        "metadata.metrics.default=truncate(2)",
        "metadata.metrics.column.c_struct.b=none",
        "metadata.metrics.max-inferred-column-defaults=18",
      })
  void metricsEqualIcebergJavas(String property) throws IOException {
    // Iceberg Java merges the UUID bounds of row groups in an order that no other reader has.
    Table table = create(AllTypes.schema(3, "c_variant", "c_uuid"), 3, property);
    table.replaceSortOrder().asc("c_binary").commit();
    List<Record> records = RandomRecords.generate(table.schema(), 11, 1500);
    Job.append(table, records);
    DataWriter<Record> official =
        Parquet.writeData(table.io().newOutputFile(folder + "/official.parquet"))
            .forTable(table)
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    try (official) {
      records.forEach(official::write);
    }
    DataFile expected = official.toDataFile();
    DataFile actual = Tables.dataFiles(table).get(0);
    assertThat(actual.recordCount()).isEqualTo(expected.recordCount());
    assertThat(actual.fileSizeInBytes()).isEqualTo(Files.size(Path.of(actual.location())));
    assertThat(orEmpty(actual.columnSizes()).keySet()).isEqualTo(expected.columnSizes().keySet());
    assertThat(orEmpty(actual.valueCounts())).isEqualTo(expected.valueCounts());
    assertThat(orEmpty(actual.nullValueCounts())).isEqualTo(expected.nullValueCounts());
    assertThat(orEmpty(actual.nanValueCounts())).isEqualTo(expected.nanValueCounts());
    assertThat(Rows.normalise(orEmpty(actual.lowerBounds())))
        .isEqualTo(Rows.normalise(expected.lowerBounds()));
    assertThat(Rows.normalise(orEmpty(actual.upperBounds())))
        .isEqualTo(Rows.normalise(expected.upperBounds()));
    try (ParquetFileReader ours = open(actual);
        ParquetFileReader theirs = open(expected)) {
      assertThat(ours.getFileMetaData().getSchema())
          .isEqualTo(theirs.getFileMetaData().getSchema());
      assertThat(actual.splitOffsets())
          .isEqualTo(ours.getRowGroups().stream().map(BlockMetaData::getStartingPos).toList());
    }
  }

  private static <V> Map<Integer, V> orEmpty(Map<Integer, V> map) {
    return map == null ? Map.of() : new HashMap<>(map);
  }

  @Test
  void boundsCoverALongMaximumInTheMiddleRowGroup() {
    Table table = create(TEXT, 2, "parquet.row-group-size-bytes=1");
    String longest = "z".repeat(10_000);
    Job.append(table, text(300, i -> i == 150 ? longest : "a" + i));
    assertThat(Tables.dataFiles(table).get(0).splitOffsets()).hasSize(3);
    assertThat(
            Tables.drain(
                IcebergGenerics.read(table).where(Expressions.equal("val", longest)).build()))
        .extracting(record -> record.get(0))
        .containsExactly(150L);
  }

  /** Row-group statistics, dictionaries and Bloom filters must never hide a row. */
  @Test
  void filtersFindEveryValue() {
    Table table =
        create(
            AllTypes.schema(2),
            2,
            "parquet.row-group-size-bytes=40000",
            "parquet.bloom-filter-enabled.column.c_string=true",
            "parquet.bloom-filter-enabled.column.c_long=true",
            "parquet.bloom-filter-ndv.column.c_long=500",
            "parquet.bloom-filter-enabled.column.c_decimal38=true");
    List<Record> records = RandomRecords.generate(table.schema(), 3, 800);
    Job.append(table, records);
    table.refresh();
    for (String column :
        List.of("c_int", "c_long", "c_double", "c_decimal9", "c_decimal38", "c_string")) {
      for (int i = 0; i < records.size(); i += 97) {
        Object value = records.get(i).getField(column);
        var filter =
            value == null
                ? Expressions.isNull(column)
                : value.equals(Double.NaN)
                    ? Expressions.isNaN(column)
                    : Expressions.equal(column, value);
        assertThat(
                Tables.drain(
                    IcebergGenerics.read(table).select("id", column).where(filter).build()))
            .as("%s", filter)
            .hasSize(
                (int)
                    records.stream()
                        .filter(r -> Objects.equals(r.getField(column), value))
                        .count());
      }
    }
  }

  @Test
  void aFullDictionaryGivesWayToPlainPages() throws IOException {
    Table table =
        create(
            TEXT,
            2,
            "parquet.dict-size-bytes=4000",
            "parquet.page-row-limit=1000",
            "parquet.bloom-filter-enabled.column.val=true",
            "parquet.stats-enabled.column.id=false");
    List<Record> records =
        text(9000, i -> i % 11 == 0 ? null : "value " + i / (i < 3000 ? 500 : 1));
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
    try (ParquetFileReader file = open(Tables.dataFiles(table).get(0))) {
      List<ColumnChunkMetaData> columns = file.getRowGroups().get(0).getColumns();
      assertThat(columns.get(0).getStatistics().isEmpty()).isTrue();
      assertThat(columns.get(0).hasDictionaryPage()).isFalse();
      assertThat(columns.get(1).getEncodingStats().getDataEncodings())
          .containsExactlyInAnyOrder(Encoding.RLE_DICTIONARY, Encoding.PLAIN);
      assertThat(file.readBloomFilter(columns.get(1))).isNotNull();
      assertThat(file.readColumnIndex(columns.get(1)).getNullCounts().get(0)).isEqualTo(91);
      assertThat(file.readOffsetIndex(columns.get(1)).getFirstRowIndex(2)).isEqualTo(2000);
    }
  }

  @Test
  void parquetJavaVerifiesEachPagesChecksum() throws IOException {
    Table table = create(TEXT, 2, "parquet.dict-size-bytes=4000", "parquet.page-row-limit=1000");
    Job.append(table, text(9000, i -> "value " + i / (i < 3000 ? 500 : 1)));
    Path path = Path.of(Tables.dataFiles(table).get(0).location());
    var options = ParquetReadOptions.builder().usePageChecksumVerification().build();
    long lastByte;
    try (ParquetFileReader file = ParquetFileReader.open(new LocalInputFile(path), options)) {
      assertThat(file.readNextRowGroup().getRowCount()).isEqualTo(9000);
      ColumnChunkMetaData column = file.getRowGroups().get(0).getColumns().get(1);
      lastByte = column.getStartingPos() + column.getTotalSize() - 1;
    }
    byte[] bytes = Files.readAllBytes(path);
    bytes[Math.toIntExact(lastByte)] ^= 1;
    Files.write(path, bytes);
    try (ParquetFileReader file = ParquetFileReader.open(new LocalInputFile(path), options)) {
      assertThatThrownBy(file::readNextRowGroup).hasMessageContaining("CRC checksum verification");
    }
  }

  /** Every level shrinks such pages alike, so they must not choose the level of the later ones. */
  @Test
  void textAfterPagesOfOneValueIsCompressedAsWellAsAtLevel3() {
    Random random = new Random(1);
    List<String> words = random.ints(3000).mapToObj(Integer::toHexString).toList();
    Supplier<String> sentence =
        () -> random.ints(10, 0, words.size()).mapToObj(words::get).collect(joining(" "));
    List<Record> records = text(60_000, i -> i < 30_000 ? "none" : sentence.get());
    List<Long> sizes = new ArrayList<>();
    for (String level : List.of("codec=zstd", "level=3", "level=1")) {
      Table table =
          create(
              TEXT,
              2,
              "parquet.compression-" + level,
              "parquet.dict-size-bytes=1",
              "parquet.page-row-limit=5000");
      Job.append(table, records);
      sizes.add(Tables.dataFiles(table).get(0).columnSizes().get(2));
    }
    assertThat(sizes.get(0)).isEqualTo(sizes.get(1)).isLessThan(sizes.get(2));
  }

  @Test
  void filesRollAtTheTargetSize() {
    Table table =
        create(TEXT, 2, "target-file-size-bytes=100000", "parquet.compression-codec=uncompressed");
    List<Record> records = text(40_000, i -> "value " + i);
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
    List<Long> sizes =
        Tables.dataFiles(table).stream().map(DataFile::fileSizeInBytes).sorted().toList();
    assertThat(sizes.subList(1, sizes.size()))
        .hasSizeGreaterThan(5)
        .allMatch(size -> size > 80_000 && size < 110_000);
  }

  @Test
  void rowsLargerThanABatchOrAnUploadPartReadBack() {
    Table table = create(TEXT, 2, "parquet.compression-codec=uncompressed");
    List<Record> records = text(20, i -> i % 7 == 3 ? ("wide" + i).repeat(1_200_000) : "narrow");
    Job.append(table, records);
    Rows.assertSame(Rows.read(table), Rows.of(records));
  }
}
