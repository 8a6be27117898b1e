package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code frazil load} of Parquet, JSON lines and change events. */
class FormatsTest {
  @TempDir Path folder;
  private Loads loads;

  @BeforeEach
  void open() {
    loads = new Loads(folder);
  }

  @Test
  void parquetKeepsEveryType() throws IOException {
    Table source = Tables.create(folder.resolve("source"), AllTypes.schema(2), 2);
    Tables.append(source, RandomRecords.generate(source.schema(), 1, 300));
    Tables.append(source, RandomRecords.generate(source.schema(), 2, 300));
    loads.load(source.location() + "/data", "--threads", "2");
    loads.assertRows(Rows.read(source));
    Path file = Path.of(Tables.dataFiles(source).get(0).location().replace("file:", ""));
    Loads piped = loads.into("piped");
    piped.pipe(Files.readAllBytes(file)).lines();
    assertThat(piped.rows()).hasSize(300).isSubsetOf(loads.rows());
    assertThat(loads.refusal(loads.file("cut", Arrays.copyOf(Files.readAllBytes(file), 999))))
        .contains("cut");
  }

  @Test
  void parquetOfPyArrowIsMatchedByNameAndNeverRounded() {
    String script =
        """
        import sys, pyarrow as pa, pyarrow.parquet as pq
        def save(name, **columns):
            pq.write_table(pa.table(columns), f"{sys.argv[1]}/{name}", row_group_size=1)
        def nanos(value):
            return pa.array([value], pa.timestamp("ns"))
        save("a", n=pa.array([1], pa.int8()), at=nanos(1000), tag=pa.array(["x"]).dictionary_encode(),
             clock=pa.array([1000], pa.time32("ms")))
        save("b", tag=pa.array([None]), AT=nanos(2000), n=pa.array([2**40], pa.uint64()))
        save("fine", at=nanos(1001))
        save("huge", n=pa.array([2**63], pa.uint64()))
        with pa.CompressedOutputStream(f"{sys.argv[1]}/packed", "zstd") as out:
            out.write(b"n\\n5\\n")
        """;
    new Program(List.of(System.getProperty("frazil.test.python"), "-c", script, folder.toString()))
        .finish();
    assertThat(loads.refusal(folder + "/a", folder + "/fine")).contains("schema-sync=evolve");
    loads.load(folder + "/[ab]", "-o", "schema-sync=evolve");
    assertThat(loads.refusal(folder + "/fine")).contains("`at`", "--truncate-nanos");
    assertThat(loads.refusal(folder + "/huge")).contains("`n`", "overflows");
    loads.load(folder + "/fine", "--truncate-nanos");
    loads.load(folder + "/packed");
    LocalDateTime start = LocalDateTime.of(1970, 1, 1, 0, 0);
    loads.assertRows(
        List.of(
            row(1L, start.plusNanos(1000), "x", LocalTime.of(0, 0, 1)),
            row(1L << 40, start.plusNanos(2000), null, null),
            row(null, start.plusNanos(1000), null, null),
            row(5L, null, null, null)));
  }

  @Test
  void jsonLinesGiveNestedColumns() {
    String notes =
        loads.load(
            loads.file(
                "a",
                """
                {"id":1,"n":1,"at":"2026-01-02T03:04:05+01:00","geo":{"x":1},"tags":[],"zip":"01","any":1,"none":null}

                {"n":2.5,"id":2,"geo":{"y":"b"},"tags":[{"k":true}],"any":{"a": 1},"day":"31/01/2026"}
                """),
            "--partition-by",
            "day(at)");
    assertThat(notes).contains("`any` has values of several types");
    loads.assertRows(
        List.of(
            row(
                1L,
                1.0,
                OffsetDateTime.parse("2026-01-02T02:04:05Z"),
                row(1L, null),
                List.of(),
                "01",
                "1",
                null,
                null),
            row(
                2L,
                2.5,
                null,
                row(null, "b"),
                List.of(row(true)),
                null,
                "{\"a\": 1}",
                null,
                LocalDate.of(2026, 1, 31))));
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void changeEventsLeaveEachKeysLastRow(String mode) {
    ChangeStream changes = new ChangeStream(1, 500);
    for (int round = 0; round < 2; round++) {
      for (int part : new int[] {9, 10}) {
        loads.file("log/" + round + "-" + part, ChangeStream.events(changes.next(3000)));
      }
      loads.load(
          folder + "/log",
          "--key",
          "id",
          "--partition-by",
          "part",
          "--type",
          "part=int",
          "-o",
          "upsert-mode=" + mode,
          "--threads",
          "3");
      loads.assertRows(changes.expected());
    }
  }
}
