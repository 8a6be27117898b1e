package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The {@code dirty.*} options. */
class DirtyTest {
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              required(1, "id", Types.LongType.get()),
              required(2, "name", Types.StringType.get()),
              optional(3, "price", Types.DecimalType.of(4, 2)),
              optional(4, "tags", Types.ListType.ofRequired(5, Types.StringType.get()))),
          Set.of(1));
  private static final BigDecimal PRICE = new BigDecimal("1.00");

  @TempDir Path folder;

  private Table create(PartitionSpec spec) {
    return Tables.create(folder.resolve("t"), SCHEMA, spec, 2, Map.of());
  }

  private List<List<Object>> dirty() {
    return Rows.read(Tables.load(folder.resolve("t_dirty")));
  }

  @ParameterizedTest
  @CsvSource({"equality, 1000", "index, 10", "equality, 1"})
  void goodAndDirtyRowsAreTheInput(String mode, int oneIn) {
    Table table = create(PartitionSpec.unpartitioned());
    Random random = new Random(oneIn);
    List<List<Object>> good = new ArrayList<>();
    List<List<Object>> bad = new ArrayList<>();
    try (Job job = new Job(table, Map.of("dirty.policy", "table", "upsert-mode", mode))) {
      for (long id = 0; id < 9000; id++) {
        String start = "{\"id\":" + id + ",\"name\":";
        switch (random.nextInt(oneIn) == 0 ? random.nextInt(5) : -1) {
          case 0 -> {
            job.insert(id, null, PRICE, null);
            bad.add(Rows.row("INSERT", "name", start + "null,\"price\":1.00,\"tags\":null}"));
          }
          case 1 -> {
            job.insert(id, "a", new BigDecimal("100.00"), null);
            bad.add(Rows.row("INSERT", "price", start + "\"a\",\"price\":100.00,\"tags\":null}"));
          }
          case 2 -> {
            job.write(Writer.UPDATE_AFTER, id, new byte[] {'a', -1}, null, null);
            bad.add(
                Rows.row(
                    "UPDATE_AFTER", "name", start + "\"a\\\\xff\",\"price\":null,\"tags\":null}"));
          }
          case 3 -> {
            job.insert(id, "a", null, Arrays.asList("x", null));
            bad.add(
                Rows.row(
                    "INSERT",
                    "tags.element",
                    start + "\"a\",\"price\":null,\"tags\":[\"x\",null]}"));
          }
          case 4 -> {
            job.write(Writer.DELETE, null, null, null, null);
            bad.add(
                Rows.row(
                    "DELETE", "id", "{\"id\":null,\"name\":null,\"price\":null,\"tags\":null}"));
          }
          default -> {
            job.insert(id, "a", PRICE, List.of("x"));
            good.add(Rows.row(id, "a", PRICE, List.of("x")));
          }
        }
      }
      assertThat(job.commit().dataRecords()).isEqualTo(good.size());
    }
    Rows.assertSame(Rows.read(table), good);
    Rows.assertSame(
        dirty().stream().map(row -> Rows.row(row.get(2), row.get(3), row.get(5))).toList(), bad);
    assertThat(dirty())
        .allMatch(
            row ->
                row.get(1).equals(table.location())
                    && ((String) row.get(4)).contains("`" + row.get(3) + "`"))
        .allMatch(
            row ->
                Duration.between((OffsetDateTime) row.get(0), OffsetDateTime.now(ZoneOffset.UTC))
                        .abs()
                        .toMinutes()
                    < 9);
  }

  @Test
  void aValueThatFitsNoBatchOrNoPartitionIsSetAsideToo() {
    Table table = create(PartitionSpec.builderFor(SCHEMA).truncate("price", 1000).build());
    try (Job job = new Job(table, Map.of("dirty.policy", "table"))) {
      job.insert(1L, "a", new BigDecimal("-99.99"), null).insert(2L, "b", PRICE, null);
      Values.append(job.writer.column(0), job.plan.input().get(0).type(), 3L);
      job.writer.column(1).reject("name", "too odd");
      job.writer.column(2).appendNull();
      job.writer.column(3).appendNull();
      job.writer.endRow(Writer.INSERT);
      job.commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(2L, "b", PRICE, null));
    assertThat(dirty())
        .extracting(row -> row.get(4))
        .containsExactly(
            "a value of the partition field `price_trunc` overflows decimal(4, 2)",
            "column `name`: too odd");
  }

  @Test
  void aDeleteIsNotDirtyForAValueBesideItsKey() {
    Table table = create(PartitionSpec.unpartitioned());
    try (Job job = new Job(table, Map.of("dirty.policy", "table"))) {
      job.insert(1L, "a", null, null).commit();
      Values.append(job.writer.column(0), job.plan.input().get(0).type(), 1L);
      job.writer.column(1).reject("name", "too odd");
      job.writer.column(2).appendNull();
      job.writer.column(3).appendNull();
      job.writer.endRow(Writer.DELETE);
      job.commit();
    }
    assertThat(Rows.read(table)).isEmpty();
    assertThat(dirty()).isEmpty();
  }

  @Test
  void aRowOfEveryTypeIsSpelledAsJson() throws IOException {
    Schema all = AllTypes.schema(3);
    Table table = Tables.create(folder.resolve("t"), all, 3);
    try (Job job = new Job(table, Map.of("dirty.policy", "table"))) {
      RandomRecords.generate(all, 1, 50)
          .forEach(record -> job.write(Writer.DELETE, Values.fields(record).toArray()));
      job.commit();
    }
    assertThat(dirty()).hasSize(50);
    Set<String> seen = new HashSet<>();
    for (List<Object> row : dirty()) {
      new ObjectMapper()
          .readTree((String) row.get(5)).properties().stream()
              .filter(member -> !member.getValue().isNull())
              .forEach(member -> seen.add(member.getKey()));
    }
    assertThat(seen)
        .containsExactlyInAnyOrderElementsOf(
            all.columns().stream().map(Types.NestedField::name).toList());
  }

  @ParameterizedTest
  @CsvSource({"BEFORE_SWAP, true", "AFTER_SWAP, true", "BEFORE_SWAP, false", "AFTER_SWAP, false"})
  void aFailureAtEitherTableLeavesEachRecordOnce(FailPoints.Point point, boolean atDirty) {
    Table table = create(PartitionSpec.unpartitioned());
    Map<String, String> options = Map.of("dirty.policy", "table", "dirty.table", folder + "/bad");
    List<Bytes> prepared;
    try (Job job = new Job(table, options)) {
      prepared = job.insert(1L, "a", null, null).insert(2L, null, null, null).prepare();
      FailPoints.arm(point, atDirty ? folder + "/bad" : table.location(), 0, 1);
      assertThatThrownBy(() -> job.committer.commitPrepared(prepared))
          .hasMessageContaining("injected");
    }
    // The batch says where its records go, whatever the options have become.
    try (Job restored = new Job(table)) {
      restored.committer.commitPrepared(prepared);
    }
    assertThat(Rows.read(table)).hasSize(1);
    assertThat(Rows.read(Tables.load(folder.resolve("bad")))).hasSize(1);
  }

  @Test
  void mistakesAreRefused() {
    Table table = create(PartitionSpec.unpartitioned());
    Map.of(
            "fail, skip, table", Map.of("dirty.policy", "drop"),
            "needs a `dirty.policy`", Map.of("dirty.table", "x"),
            "between 0 and 1", Map.of("dirty.policy", "skip", "dirty.max-ratio", "5"),
            "must be a path", Map.of("dirty.policy", "table", "dirty.table", "db.x"),
            "another table", Map.of("dirty.policy", "table", "dirty.table", table.location()),
            "above zero", Map.of("rate-limit.rows-per-second", "0"),
            "such as 256mb", Map.of("rate-limit.bytes-per-second", "fast"),
            "did you mean `dirty.max-count`", Map.of("dirty.maxcount", "1"))
        .forEach(
            (message, options) ->
                assertThatThrownBy(() -> new Job(table, options)).hasMessageContaining(message));
  }
}
