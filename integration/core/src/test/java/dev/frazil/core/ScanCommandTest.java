package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code frazil scan}. */
class ScanCommandTest {
  @TempDir Path folder;

  private List<String> scan(String... arguments) {
    return Command.run(
            Stream.concat(Stream.of("scan", folder.toString()), Stream.of(arguments))
                .toArray(String[]::new))
        .lines();
  }

  @Test
  void eachFormatSpellsValuesPlainly() {
    Table table = Tables.create(folder, AllTypes.schema(3), 3);
    Record row = GenericRecord.create(table.schema());
    row.setField("id", 7L);
    row.setField("c_string", "雪,\"a\"\n\033[2J");
    row.setField("c_double", Double.NaN);
    row.setField("c_decimal38", new BigDecimal("-0.0000000012"));
    row.setField("c_date", LocalDate.of(1969, 12, 31));
    row.setField("c_timestamptz", OffsetDateTime.parse("2026-01-02T03:04:05.000006+01:00"));
    row.setField("c_binary", ByteBuffer.wrap(new byte[] {0, -1}));
    row.setField("c_list", Arrays.asList(1, null));
    row.setField("c_map", Map.of("k", 1.5));
    Tables.append(table, List.of(row));
    assertThat(scan("--columns", "c_string,id,c_int"))
        .containsExactly("c_string           id  c_int", "雪,\"a\"\\n\\u{1b}[2J   7   NULL");
    assertThat(scan("--columns", "c_string,c_int,c_list", "--format", "csv"))
        .containsExactly("c_string,c_int,c_list", "\"雪,\"\"a\"\"", "\033[2J\",,\"[1,null]\"");
    assertThat(
            scan(
                "--json",
                "--columns",
                "c_double,c_decimal38,c_date,c_timestamptz,c_binary,c_map,_pos"))
        .containsExactly(
            "{\"c_double\":\"NaN\",\"c_decimal38\":-0.0000000012,\"c_date\":\"1969-12-31\",\"c_timestamptz\":\"2026-01-02T02:04:05.000006Z\","
                + "\"c_binary\":\"00ff\",\"c_map\":{\"k\":1.5},\"_pos\":0}");
  }

  /** What is printed for a value finds it again. */
  @Test
  void everyTypeIsPrintedAndCanBeFilteredOn() {
    Table table = Tables.create(folder, AllTypes.schema(3), 3);
    Tables.append(table, RandomRecords.generate(table.schema(), 1, 200));
    assertThat(scan()).hasSize(51);
    List<JsonNode> rows = scan("--json").stream().map(CommandTest::json).toList();
    assertThat(rows).hasSize(200);
    for (Types.NestedField column : table.schema().columns()) {
      String name = column.name();
      if (column.type().isPrimitiveType()) {
        List<String> values =
            scan("--columns", name, "--format", "csv").stream()
                .skip(1)
                .filter(text -> text.matches("[\\w:.-]+") && !text.matches("NaN|-?inf"))
                .toList();
        String value = values.get(values.size() / 2);
        assertThat(
                scan("--columns", name, "--format", "csv", "--where", name + " = '" + value + "'")
                    .stream()
                    .skip(1))
            .as(name)
            .contains(value)
            .allMatch(found -> found.replace("-0.0", "0.0").equals(value.replace("-0.0", "0.0")));
      }
    }
    long nested = rows.stream().filter(row -> row.at("/c_struct/a").asLong() > 0).count();
    assertThat(scan("--json", "--where", "c_struct.a > 0")).hasSize((int) nested).isNotEmpty();
  }

  @Test
  void conditionsFollowSqlAndDeletesApply() {
    Upserts upserts = new Upserts(folder, Upserts.BY_PART, 2).commit(5).deleteSome();
    Map<String, Predicate<List<Object>>> conditions =
        Map.of(
            "NOT (id BETWEEN 20 AND 150 OR part = 1)",
                r -> ((long) r.get(0) < 20 || (long) r.get(0) > 150) && !r.get(1).equals(1),
            "val NOT IN ('a', 'b') AND 100 <= id", r -> r.get(2) != null && (long) r.get(0) >= 100,
            "val LIKE 'v1%' OR val IS NULL",
                r -> r.get(2) == null || ((String) r.get(2)).startsWith("v1"),
            "NOT val < 'v5' AND part != -1",
                r -> r.get(2) != null && ((String) r.get(2)).compareTo("v5") >= 0);
    conditions.forEach(
        (text, holds) ->
            assertThat(scan("--json", "--where", text))
                .map(ScanCommandTest::id)
                .isNotEmpty()
                .containsExactlyInAnyOrderElementsOf(
                    upserts.expected().stream()
                        .filter(holds)
                        .map(row -> (Long) row.get(0))
                        .toList()));
  }

  private static long id(String line) {
    return CommandTest.json(line).get("id").asLong();
  }

  @Test
  void earlierVersionsAreReadByIdTimeAndName() {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 2).commit(1);
    int count = upserts.expected().size();
    Snapshot first = Tables.snapshots(upserts.table).get(0);
    upserts.table.manageSnapshots().createTag("first", first.snapshotId()).commit();
    upserts.commit(2);
    assertThat(scan("--json", "--tag", "first"))
        .hasSize(count)
        .isEqualTo(scan("--json", "--snapshot-id", Long.toString(first.snapshotId())))
        .isEqualTo(
            scan("--json", "--as-of", Instant.ofEpochMilli(first.timestampMillis()).toString()));
    assertThat(scan("--json", "--branch", "main", "--limit", "3")).hasSize(3);
  }
}
