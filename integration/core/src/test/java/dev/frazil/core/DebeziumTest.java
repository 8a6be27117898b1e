package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FrazilException;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Debezium's change events in JSON. A backtick stands for a double quote. */
class DebeziumTest {
  private static final BigDecimal HUGE =
      new BigDecimal("-" + "9".repeat(35) + "." + "1".repeat(30));

  @TempDir Path folder;

  private Table table(String name) {
    return Tables.load(folder.resolve("public").resolve(name));
  }

  static String event(String table, String op, String row) {
    return "{`%s`:%s,`source`:{`db`:`shop`,`schema`:`public`,`table`:`%s`},`op`:`%s`,`ts_ms`:1}"
        .formatted(op.equals("d") ? "before" : "after", row, table, op);
  }

  static String withSchema(String fields, String payload) {
    return "{`schema`:{`type`:`struct`,`fields`:[{`type`:`struct`,`field`:`after`,`fields`:[%s]}]},`payload`:%s}"
        .formatted(fields, payload);
  }

  private static Arguments type(String connect, String json, String iceberg, Object value) {
    return Arguments.of(connect, json, iceberg, Rows.normalise(value));
  }

  static String named(String type, String name) {
    return "`type`:`%s`,`name`:`io.debezium.%s`".formatted(type, name);
  }

  static Stream<Arguments> types() {
    String decimal =
        "`type`:`bytes`,`name`:`org.apache.kafka.connect.data.Decimal`,`parameters`:{`scale`:`2`,`connect.decimal.precision`:`9`}";
    LocalDateTime time = LocalDateTime.parse("1969-12-31T23:59:59.999999");
    return Stream.of(
        type("`type`:`boolean`", "true", "boolean", true),
        type("`type`:`int16`", "-7", "int", -7),
        type("`type`:`int64`", "9007199254740993", "long", 9007199254740993L),
        type("`type`:`float`", "0.1", "float", 0.1f),
        type("`type`:`double`", "`-Infinity`", "double", Double.NEGATIVE_INFINITY),
        type("`type`:`string`", "`a\\n\\u00e9\\ud83e\\uddca`", "string", "a\né🧊"),
        type("`type`:`bytes`", "`AP8=`", "binary", new byte[] {0, -1}),
        type(decimal, "`/2o=`", "decimal(9, 2)", new BigDecimal("-1.50")),
        type(decimal, "1.5E+1", "decimal(9, 2)", new BigDecimal("15.00")),
        type(
            named("struct", "data.VariableScaleDecimal"),
            "{`scale`:3,`value`:`/2o=`}",
            "string",
            "-0.150"),
        type(named("int32", "time.Date"), "-1", "date", time.toLocalDate()),
        type(named("string", "time.IsoDate"), "`1969-12-31Z`", "date", time.toLocalDate()),
        type(named("int32", "time.Date"), "-2147472692", "date", LocalDate.parse("+294247-01-10")),
        type(named("int32", "time.Date"), "-625821272", "date", LocalDate.parse("-290308-12-22")),
        type(named("int32", "time.Time"), "1500", "string", "00:00:01.500"),
        type(named("int64", "time.MicroTime"), "86400000000", "string", "24:00:00.000000"),
        type(named("int64", "time.MicroTime"), "-3020399000001", "string", "-838:59:59.000001"),
        type(named("int64", "time.NanoTime"), "100", "string", "00:00:00.000000100"),
        type(
            decimal.replace("`2`", "`30`").replace("`9`", "`65`"),
            "`" + Base64.getEncoder().encodeToString(HUGE.unscaledValue().toByteArray()) + "`",
            "string",
            HUGE.toPlainString()),
        type(
            named("string", "time.ZonedTimestamp"),
            "`infinity`",
            "timestamptz",
            OffsetDateTime.parse("+294247-01-10T04:00:25.200Z")),
        type(
            named("string", "time.ZonedTimestamp"),
            "`+280000-02-29T01:02:03.000004Z`",
            "timestamptz",
            OffsetDateTime.parse("+280000-02-29T01:02:03.000004Z")),
        type(named("int64", "time.Timestamp"), "-1", "timestamp", time.minusNanos(999_000)),
        type(named("int64", "time.MicroTimestamp"), "-1", "timestamp", time),
        type(named("int64", "time.NanoTimestamp"), "-1", "timestamp_ns", time.plusNanos(999)),
        type(
            named("string", "time.ZonedTimestamp"),
            "`1970-01-01T05:44:59.999999+05:45`",
            "timestamptz",
            time.atOffset(ZoneOffset.UTC)),
        type(
            "`type`:`array`,`items`:{`type`:`int32`,`optional`:true}",
            "[1,null]",
            "list<int>",
            Arrays.asList(1, null)),
        type(
            "`type`:`map`,`keys`:{`type`:`string`},`values`:{`type`:`int32`}",
            "{`a`:1}",
            "map<string, int>",
            Map.of("a", 1)),
        type(
            "`type`:`map`,`keys`:{`type`:`int32`},`values`:{`type`:`int32`}",
            "[[2,1]]",
            "map<int, int>",
            Map.of(2, 1)),
        type(
            "`type`:`struct`,`fields`:[{`type`:`double`,`field`:`x`}]",
            "{`x`:1}",
            "struct<3: x: required double>",
            List.of(1.0)));
  }

  @ParameterizedTest
  @MethodSource("types")
  void theSchemaPartGivesTheTypes(String connect, String json, String iceberg, Object value) {
    String fields =
        "{`type`:`int32`,`field`:`id`},{%s,`optional`:true,`field`:`v`}".formatted(connect);
    try (DynamicJob job = DynamicJob.ofMessages(folder, "format-version", "3")) {
      for (int id = 0; id < 3; id++) {
        String row = "{`id`:%d,`v`:%s}".formatted(id, id == 0 ? "null" : json);
        job.event(
            "{`schema`:{},`payload`:{`id`:%d}}".formatted(id),
            withSchema(fields, event("t", "c", row)));
      }
      job.event("{`id`:2}", withSchema(fields, event("t", "d", "null"))).commit();
    }
    assertThat(table("t").schema().findType("v")).hasToString(iceberg);
    assertThat(table("t").schema().identifierFieldNames()).containsExactly("id");
    Rows.assertSame(Rows.read(table("t")), List.of(Rows.row(0, null), Rows.row(1, value)));
  }

  /** An event of SQL Server with a `datetime2`, a `datetimeoffset` and a `time`. */
  private static String ofSqlServer(String table, long nanos, String zoned) {
    String fields =
        "{`type`:`int32`,`field`:`id`},{%s,`field`:`a`},{%s,`field`:`b`},{%s,`field`:`c`}"
            .formatted(
                named("int64", "time.NanoTimestamp"),
                named("string", "time.ZonedTimestamp"),
                named("int64", "time.NanoTime"));
    String row = "{`id`:1,`a`:%d,`b`:`%s`,`c`:%1$d}".formatted(nanos, zoned);
    String source =
        "{`field`:`source`,%s},".formatted(named("struct", "connector.sqlserver.Source"));
    return withSchema(fields, event(table, "c", row)).replaceFirst("\\[", "[" + source);
  }

  @Test
  void valuesThatNoTypeHoldsAreTextUnlessTheTableHasTheColumn() {
    Schema schema =
        new Schema(
            List.of(
                Types.NestedField.required(1, "id", Types.IntegerType.get()),
                Types.NestedField.optional(2, "a", Types.TimestampType.withoutZone()),
                Types.NestedField.optional(3, "b", Types.TimestampType.withZone()),
                Types.NestedField.optional(4, "c", Types.TimeType.get())),
            Set.of(1));
    Table made = Tables.create(folder.resolve("public/made"), schema, 2);
    String zoned = "2026-01-02T03:04:05.1234567+05:45";
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.event("{`id`:1}", ofSqlServer("t", 100, zoned));
      job.event("{`id`:1}", ofSqlServer("made", 1000, "1970-01-01T01:00:00+01:00")).commit();
    }
    assertThat(Rows.read(table("t")))
        .containsExactly(Rows.row(1, "1970-01-01T00:00:00.000000100", zoned, "00:00:00.000000100"));
    LocalDateTime epoch = LocalDateTime.parse("1970-01-01T00:00");
    assertThat(Rows.read(made))
        .containsExactly(
            Rows.row(
                1,
                epoch.plusNanos(1000),
                epoch.atOffset(ZoneOffset.UTC),
                LocalTime.ofNanoOfDay(1000)));
  }

  @ParameterizedTest
  @CsvSource({"equality, 2", "index, 3"})
  @SlowRows({"equality, 3", "index, 2"})
  void anUnchangedLargeValueKeepsItsOldValue(String mode, String version) {
    String fields =
        "{`type`:`int32`,`field`:`id`},{`type`:`string`,`field`:`body`},{`type`:`int32`,`optional`:true,`field`:`n`}";
    Random random = new Random(mode.length() + Integer.parseInt(version));
    Map<Integer, List<Object>> model = new HashMap<>();
    List<Bytes> state = new ArrayList<>();
    for (int run = 0; run < 3; run++) {
      try (DynamicJob job =
          DynamicJob.ofMessages(folder, "upsert-mode", mode, "format-version", version)) {
        for (int step = 1; step <= 120; step++) {
          int id = random.nextInt(12);
          Integer n = random.nextBoolean() ? step : null;
          String op = !model.containsKey(id) ? "c" : random.nextInt(6) == 0 ? "d" : "u";
          boolean isUnchanged = op.equals("u") && random.nextInt(4) == 0;
          String body = isUnchanged ? "__debezium_unavailable_value" : run + "." + step;
          String row = "{`id`:%d,`body`:`%s`,`n`:%s}".formatted(id, body, n);
          job.event("{`id`:" + id + "}", withSchema(fields, event("t", op, row)));
          model.compute(
              id,
              (key, old) ->
                  op.equals("d") ? null : Rows.row(id, isUnchanged ? old.get(1) : body, n));
          if (step % 20 == 0) {
            state.addAll(job.prepare());
          }
          if (step % 20 == 0 && step < 120 && random.nextBoolean()) {
            job.committer.commitPrepared(state);
            state.clear();
            Rows.assertSame(Rows.read(table("t")), List.copyOf(model.values()));
          }
        }
        if (run == 2) {
          job.committer.commitPrepared(state);
        }
      }
    }
    Rows.assertSame(Rows.read(table("t")), List.copyOf(model.values()));
    assertThat(
            Tables.deleteFiles(table("t")).stream().anyMatch(it -> it.equalityFieldIds() != null))
        .isEqualTo(mode.equals("equality"));
  }

  @Test
  void aTombstoneDeletesWhereItsTopicOrItsKeyTellsTheTable() {
    String day = "{%s,`field`:`at`}".formatted(named("int64", "time.MicroTimestamp"));
    String key = "{`schema`:{`type`:`struct`,`name`:`%s`,`fields`:[%s]},`payload`:{`at`:%d}}";
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      for (int id = 1; id <= 4; id++) {
        job.event("{`id`:" + id + "}", event("t", "c", "{`id`:" + id + "}"));
        job.event("{`at`:" + id + "}", withSchema(day, event("u", "c", "{`at`:" + id + "}")));
      }
      job.commit();
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.message("server.shop.public.t", DynamicJob.json("{`id`:1}"), null);
      job.message("server.other.public.t", DynamicJob.json("{`id`:2}"), null);
      // The router has put another table's delete into this table's topic.
      byte[] delete = DynamicJob.json(event("u_old", "d", "{`id`:3}"));
      job.message("server.public.t", DynamicJob.json("{`id`:3}"), delete);
      job.message("server.public.t", DynamicJob.json("{`id`:3}"), null);
      job.message("server.public.other", DynamicJob.json("{`id`:2}"), null);
      job.message("all", DynamicJob.json("{`id`:3}"), null);
      job.message("server.public.t", DynamicJob.json("{`name`:4}"), null);
      for (int at = 1; at <= 3; at++) {
        job.message("all", DynamicJob.json(key.formatted("server.public.u.Key", day, at)), null);
      }
      job.commit();
    }
    Rows.assertSame(Rows.read(table("t")), List.of(Rows.row(2L), Rows.row(3L), Rows.row(4L)));
    assertThat(Rows.read(table("u")))
        .containsExactly(Rows.row(LocalDateTime.parse("1970-01-01T00:00:00.000004")));
    assertThat(folder.resolve("public").toFile().list())
        .containsExactlyInAnyOrder("t", "u", "u_old");
  }

  @ParameterizedTest
  @CsvSource({
    "prod.pg, , public/t",
    "pg, {db}_{schema}.{table}, shop_public/t",
    "prod.pg, lake.{db}_{table}, lake/shop_t"
  })
  void theTopicPrefixTellsATombstonesDatabase(String prefix, String names, String path) {
    String[] options = names == null ? new String[0] : new String[] {"debezium.table", names};
    BiFunction<String, Integer, String> insert =
        (name, id) ->
            event("t", "c", "{`id`:" + id + "}").replace("`db`:", "`name`:`" + name + "`,`db`:");
    try (DynamicJob job = DynamicJob.ofMessages(folder, options)) {
      if (names != null) {
        job.event("{`id`:2}", insert.apply("other", 2).replace("shop", "archive"));
      }
      IntStream.range(1, 5).forEach(id -> job.event("{`id`:" + id + "}", insert.apply(prefix, id)));
      job.message(prefix + ".public.t", DynamicJob.json("{`id`:1}"), null).commit();
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, options)) {
      job.message(prefix + ".public.t", DynamicJob.json("{`id`:2}"), null);
      job.message("test.pg.public.t", DynamicJob.json("{`id`:3}"), null).commit();
    }
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve(path))), List.of(Rows.row(3L), Rows.row(4L)));
    if (names != null) {
      assertThat(Rows.read(Tables.load(folder.resolve(path.replace("shop", "archive")))))
          .hasSize(1);
    }
  }

  @Test
  void aTombstoneWithAnotherKeyLeavesTheSinksTableAlone() {
    try (DynamicJob job = DynamicJob.ofMessages(folder, "message.table", "public.t")) {
      job.event("{`id`:1}", event("t", "c", "{`id`:1,`n`:7}"));
      job.event("{`id`:2}", event("t", "c", "{`id`:2,`n`:7}")).commit();
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, "message.table", "public.t")) {
      job.event("{`n`:7}", null).event("{`id`:2}", null).event("{`n`:7}", null).commit();
    }
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row(1L, 7L));
  }

  @Test
  void theTopicRoutersKeyFieldKeepsShardsApart() {
    String key = "{`id`:1,`__dbz__physicalTableIdentifier`:`server.%s.t`}";
    String event = withSchema("{`type`:`int32`,`field`:`id`}", event("t", "c", "{`id`:1}"));
    try (DynamicJob job = DynamicJob.ofMessages(folder, "debezium.table", "public.{table}")) {
      Stream.of("a", "b", "c").forEach(shard -> job.event(key.formatted(shard), event));
      job.event(key.formatted("b"), null).commit();
    }
    Rows.assertSame(
        Rows.read(table("t")), List.of(Rows.row(1, "server.a.t"), Rows.row(1, "server.c.t")));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void mongoDbsDocumentsAreMirrored(boolean hasSchema) {
    String schema =
        "{`schema`:{`type`:`struct`,`fields`:[{`type`:`string`,`optional`:true,`field`:`after`}]},`payload`:%s}";
    String event =
        (hasSchema ? schema : "%s")
            .formatted(
                "{`after`:%s,`updateDescription`:%s,`source`:{`db`:`public`,`collection`:`t`},`op`:`%s`}");
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.event("{`id`:`1`}", event.formatted("`{\\`n\\`: 1}`", null, "c"));
      job.event("{`id`:`2`}", event.formatted("`{}`", null, "r")).commit();
      job.event("{`id`:`1`}", event.formatted("`{\\`n\\`: 2}`", "{}", "u"));
      job.event("{`id`:`2`}", event.formatted(null, "{}", "u"));
      job.event("{`id`:`2`}", event.formatted(null, null, "d")).commit();
    }
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row("{\"n\": 2}", "1"));
  }

  @Test
  void aSourceWithNoKeyIsRefusedUnlessItsEventsAreToBeAppended() {
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      assertThatThrownBy(() -> job.event("", event("t", "r", "{`n`:1}")).prepare())
          .hasMessageContainingAll("shop.public.t has no key", "`debezium.keyless`");
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, "debezium.keyless", "append")) {
      Stream.of("r", "u", "d").forEach(op -> job.event("", event("t", op, "{`n`:1}")));
      job.commit();
    }
    Rows.assertSame(
        Rows.read(table("t")), List.of(Rows.row(1L, "r"), Rows.row(1L, "u"), Rows.row(1L, "d")));
  }

  @Test
  void withoutItColumnsComeWithTheirFirstValues() {
    try (DynamicJob job =
        DynamicJob.ofMessages(folder, "debezium.keys", "id", "debezium.keys.u", "name")) {
      job.event("", event("t", "r", "{`id`:1,`n`:null,`tags`:[],`at`:{`x`:null}}"));
      job.event("", event("u", "c", "{`name`:`a`,`ok`:true}"));
      job.event("", event("t", "c", "{`id`:2,`n`:1.5,`tags`:[null,`a`],`at`:{`x`:1}}")).commit();
      job.event("", event("t", "u", "{`at`:{`y`:`z`,`x`:2},`ID`:1,`n`:2}"));
      job.event("", event("t", "c", "{`id`:3}")).event("", event("t", "d", "{`id`:3,`n`:``}"));
      job.event("", event("u", "u", "{`name`:`a`,`ok`:false}")).commit();
    }
    Rows.assertSame(
        Rows.read(table("t")),
        List.of(
            Rows.row(1L, 2.0, null, List.of(2L, "z")),
            Rows.row(2L, 1.5, Arrays.asList(null, "a"), Arrays.asList(1L, null))));
    assertThat(Rows.read(table("u"))).containsExactly(Rows.row("a", false));
  }

  @Test
  void withoutItATableThatExistsGivesTheTypesAndTheKey() {
    Schema schema =
        new Schema(
            List.of(
                Types.NestedField.required(1, "id", Types.UUIDType.get()),
                Types.NestedField.optional(2, "price", Types.DecimalType.of(5, 2)),
                Types.NestedField.optional(3, "at", Types.TimestampType.withoutZone())),
            Set.of(1));
    Table table = Tables.create(folder.resolve("public/t"), schema, 2);
    UUID id = new UUID(1, 2);
    String row = "{`id`:`%s`,`price`:`1.5`,`at`:1000}".formatted(id);
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      assertThatThrownBy(() -> job.event("", event("t", "c", row)).prepare())
          .hasMessageContainingAll("public.t", "column `at`", "`debezium.time-unit`");
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, "debezium.time-unit", "ms")) {
      job.event("", event("t", "c", row)).event("", event("t", "u", row)).commit();
    }
    assertThat(Rows.read(table))
        .containsExactly(
            Rows.row(id, new BigDecimal("1.50"), LocalDateTime.parse("1970-01-01T00:00:01")));
    assertThat(table.schemas()).hasSize(1);
  }

  @Test
  void badEventsAreSetAsideWholeAndNewsIsPassedOver() {
    Map<String, String> bad =
        Map.of(
            "{`op`:",
            "no JSON object",
            "{`id`:1}",
            "no `op`",
            "{`op`:`c`,`after`:{}}",
            "`source.table`",
            event("t", "x", "null"),
            "no Debezium `op`",
            event("t", "c", "null"),
            "no `after`",
            event("t", "c", "{`id`:5,`v`:[`a`,7]}"),
            "column `v.element`: 7 is not a string",
            event("t", "c", "{`id`:5,`id`:6}"),
            "twice",
            event("t", "c", "{`id`:1e99}"),
            "not a whole number",
            event("t", "c", "{`id`:1,`v`:[`__debezium_unavailable_value`]}"),
            "REPLICA IDENTITY",
            event("t", "c", "{`id`:5,`deep`:" + "[".repeat(5000) + "1" + "]".repeat(5000) + "}"),
            "levels deep");
    try (DynamicJob job =
        DynamicJob.ofMessages(
            folder,
            "dirty.policy",
            "table",
            "dirty.table",
            "public.dirty",
            "debezium.keys",
            "id")) {
      job.event("", "\ufeff" + event("t", "c", "{`id`:1,`v`:[`a`]}"));
      bad.keySet().forEach(value -> job.event("", value));
      Stream.of(
              "",
              "null",
              "{`schema`:null,`payload`:null}",
              "{`ts_ms`:1}",
              "{`ddl`:``}",
              "{`status`:`BEGIN`,`event_count`:null}")
          .forEach(value -> job.event("", value));
      job.event("", event("t", "c", "{`id`:2,`v`:[`b`]}")).commit();
    }
    Rows.assertSame(
        Rows.read(table("t")), List.of(Rows.row(1L, List.of("a")), Rows.row(2L, List.of("b"))));
    assertThat(Rows.read(table("dirty")))
        .hasSameSizeAs(bad.keySet())
        .allSatisfy(
            row ->
                assertThat((String) row.get(4))
                    .contains(bad.get(((String) row.get(5)).replace('"', '`'))));
  }

  @Test
  void aDirtyEventDoesNotFixTheKey() {
    try (DynamicJob job = DynamicJob.ofMessages(folder, "dirty.policy", "skip")) {
      job.event("", event("t", "x", "null"))
          .event("{`id`:1}", event("t", "c", "{`id`:1}"))
          .commit();
    }
    assertThat(table("t").schema().identifierFieldNames()).containsExactly("id");
  }

  /** The placeholder as Debezium writes it into columns of each type. */
  private static List<String> forms(byte[] bytes) {
    String text = new String(bytes, UTF_8);
    Base64.Encoder base64 = Base64.getEncoder();
    Function<IntFunction<String>, String> perByte =
        element ->
            IntStream.range(0, bytes.length)
                .mapToObj(i -> element.apply(bytes[i]))
                .toList()
                .toString();
    IntFunction<String> unscaled =
        number -> "`" + base64.encodeToString(BigInteger.valueOf(number).toByteArray()) + "`";
    return List.of(
        "`" + text + "`",
        "[`" + text + "`]",
        "[`" + UUID.nameUUIDFromBytes(bytes) + "`]",
        "`{\\`" + text + "\\`:\\`" + text + "\\`}`",
        "{`" + text + "`:`" + text + "`}",
        "`" + base64.encodeToString(bytes) + "`",
        "`" + HexFormat.of().formatHex(bytes) + "`",
        "{`wkb`:`" + base64.encodeToString(bytes) + "`,`srid`:null}",
        perByte.apply(Integer::toString),
        perByte.apply(number -> number + ".0"),
        perByte.apply(number -> unscaled.apply(100 * number)),
        perByte.apply(number -> "{`scale`:0,`value`:" + unscaled.apply(number) + "}"));
  }

  @ParameterizedTest
  @CsvSource({", __debezium_unavailable_value", "TOASTED, TOASTED", "hex:4f4b, OK"})
  void noPlaceholderForALargeValueIsStored(String setting, String text) {
    String[] options =
        setting == null
            ? new String[0]
            : new String[] {"debezium.unavailable-value-placeholder", setting};
    try (DynamicJob job = DynamicJob.ofMessages(folder, options)) {
      job.event("{`id`:1}", event("t", "c", "{`id`:1,`v`:[1]}")).commit();
      for (String value : forms(text.getBytes(UTF_8))) {
        job.event("{`id`:1}", event("t", "u", "{`id`:1,`v`:" + value + "}"));
      }
      job.event("{`id`:2}", event("t", "u", "{`id`:2,`v`:`" + text + "`}")).commit();
    }
    Rows.assertSame(Rows.read(table("t")), List.of(Rows.row(1L, List.of(1L)), Rows.row(2L, null)));
  }

  @Test
  void aLoadKnowsThePlaceholderInEventsAndOnlyThere() {
    Loads loads = new Loads(folder);
    String events = loads.file("a", event("t", "u", "{`id`:1,`v`:`GONE`}").replace('`', '"'));
    assertThat(loads.refusal(events, "--key", "id", "--unavailable-value-placeholder", "GONE"))
        .contains("REPLICA IDENTITY");
    loads.load(loads.file("b", "{\"v\":\"__debezium_unavailable_value\"}"));
    assertThat(loads.rows()).hasSize(1);
  }

  @Test
  void twoDatabasesShareATableOnlyIfTheUserSaysSo() {
    String eu = event("orders", "c", "{`id`:1}").replace("shop", "eu");
    String us = event("orders", "c", "{`id`:2}").replace("shop", "us");
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.event("{`id`:1}", eu).commit();
      assertThatThrownBy(() -> job.event("{`id`:2}", us).prepare())
          .hasMessageContainingAll("'eu' and 'us'", "`debezium.table`");
    }
    try (DynamicJob restarted = DynamicJob.ofMessages(folder)) {
      assertThatThrownBy(() -> restarted.event("{`id`:2}", us).prepare())
          .hasMessageContaining("'eu' and 'us'");
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, "debezium.table", "{schema}.{table}")) {
      job.event("{`id`:2}", us).event("{`id`:1}", eu).commit();
    }
    assertThat(Rows.read(table("orders"))).hasSize(2);
  }

  @Test
  void anUpdateMayChangeTheKeyAndAColumnMayBeWidenedMeanwhile() {
    Schema schema =
        new Schema(
            List.of(
                Types.NestedField.required(1, "id", Types.IntegerType.get()),
                Types.NestedField.optional(2, "n", Types.IntegerType.get())),
            Set.of(1));
    Table table = Tables.create(folder.resolve("public/t"), schema, 2);
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.event("", event("t", "c", "{`id`:1,`n`:1}")).commit();
      table.refresh();
      table.updateSchema().updateColumn("n", Types.LongType.get()).commit();
      job.event("", event("t", "u", "{`id`:2,`n`:5000000000},`before`:{`id`:1,`n`:1}")).commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(2, 5_000_000_000L));
  }

  @Test
  void aSourcesNamesStayText() {
    try (DynamicJob job =
        DynamicJob.ofMessages(folder.resolve("lake"), "debezium.table", "{db}.raw_{table}")) {
      job.event("{`id`:1}", event("a.{db}", "c", "{`id`:1}")).commit();
      assertThatThrownBy(
              () -> job.event("{`id`:1}", event("/../../../out", "c", "{`id`:1}")).prepare())
          .isInstanceOf(FrazilException.InvalidArgument.class);
    }
    assertThat(Rows.read(Tables.load(folder.resolve("lake/shop/raw_a.{db}")))).hasSize(1);
    assertThat(folder.toFile().list()).containsExactly("lake");
  }
}
