package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code frazil load} of CSV, as other readers see it. */
class CsvTest {
  @TempDir Path folder;
  private Loads loads;

  @BeforeEach
  void open() {
    loads = new Loads(folder);
  }

  @Test
  void whatScanPrintsIsLoadedAgain() {
    Schema schema = AllTypes.schema(3, "c_variant");
    Table source = Tables.create(folder.resolve("source"), schema, 3);
    Tables.append(source, RandomRecords.generate(source.schema(), 1, 200));
    List<String> columns =
        schema.columns().stream()
            .filter(
                column ->
                    column.type().isPrimitiveType() && !column.name().matches("c_(string|binary)"))
            .map(Types.NestedField::name)
            .toList();
    Tables.create(loads.location(), schema.select(columns), 3);
    String csv =
        Command.run(
                "scan",
                source.location(),
                "--format",
                "csv",
                "--columns",
                String.join(",", columns))
            .out();
    loads.load(loads.file("a.csv", csv));
    loads.assertRows(Rows.of(Tables.drain(IcebergGenerics.read(source).select(columns).build())));
  }

  /** The data is that of the R package nycflights13, under CC0. */
  @Test
  void threeReadersFindTheFlightsCountsAndSums() throws IOException {
    Path file = Path.of(Program.installed("nycflights13", "../flights.csv")).normalize();
    List<String> lines = Files.readAllLines(file);
    long[] expected = new long[1 + 2 * lines.get(0).split(",", -1).length];
    for (String line : lines.subList(1, lines.size())) {
      add(expected, Stream.of(line.split(",", -1)).map(CsvTest::flightValue).toList());
    }
    loads.load(file.toString());
    long[] read = new long[expected.length];
    try (CloseableIterable<Record> records = IcebergGenerics.read(loads.table()).build()) {
      records.forEach(record -> add(read, Rows.of(List.of(record)).get(0)));
    }
    assertThat(read).startsWith(336_776).isEqualTo(expected);
    for (PythonReader reader : PythonReader.values()) {
      assertThat(reader.totals(loads.table())).isEqualTo(Arrays.stream(expected).boxed().toList());
    }
  }

  private static Object flightValue(String cell) {
    if (cell.equals("NA")) {
      return null;
    } else if (cell.endsWith(":00Z")) {
      return OffsetDateTime.parse(cell);
    }
    return cell.chars().anyMatch(Character::isLetter) ? cell : (Object) Long.valueOf(cell);
  }

  private static void add(long[] totals, List<Object> row) {
    totals[0]++;
    for (int i = 0; i < row.size(); i++) {
      Object value = row.get(i);
      totals[1 + 2 * i] += value == null ? 0 : 1;
      if (value instanceof OffsetDateTime instant) {
        totals[2 + 2 * i] += instant.toEpochSecond();
      } else if (value != null) {
        totals[2 + 2 * i] += value instanceof String text ? text.length() : (Long) value;
      }
    }
  }
}
