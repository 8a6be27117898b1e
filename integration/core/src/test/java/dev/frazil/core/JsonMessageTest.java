package dev.frazil.core;

import static dev.frazil.core.DynamicJob.json;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Router;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages that are rows in JSON. A backtick stands for a double quote. */
class JsonMessageTest {
  private static final Schema KEYED =
      new Schema(
          List.of(
              Types.NestedField.required(1, "id", Types.LongType.get()),
              Types.NestedField.optional(2, "v", Types.StringType.get())),
          Set.of(1));

  @TempDir Path folder;

  private static String[] options(String... more) {
    return Stream.concat(
            Stream.of("message.format", "json", "message.table", "db.t"), Stream.of(more))
        .toArray(String[]::new);
  }

  private DynamicJob job(String... options) {
    return DynamicJob.ofMessages(folder, options(options));
  }

  private Table table(String name) {
    return Tables.load(folder.resolve("db").resolve(name));
  }

  private List<String> columns(String name) {
    return table(name).schema().columns().stream().map(c -> c.name() + " " + c.type()).toList();
  }

  @Test
  void aTableIsMadeFromItsFirstMessagesAndGrowsWithLaterOnes() {
    try (DynamicJob job =
        job(
            "message.type.at",
            "timestamptz",
            "message.partitioning",
            "day(at)",
            "message.time-unit",
            "s")) {
      job.event(null, "{`id`:1,`price`:2,`none`:null,`at`:1.5}");
      job.event("ignored", "\ufeff {\r\n `price` : 2.5, `ID`:`2`, `big`:18446744073709551615 }\r\n")
          .commit();
      assertThat(table("t").schemas()).hasSize(1);
      job.event(null, "\0\0\0\0\7{`id`:3.0,`at`:`2026-01-01 01:00:00+01:00`,`tags`:[`a`,7]}")
          .commit();
    }
    assertThat(columns("t"))
        .containsExactly(
            "id long", "price double", "at timestamptz", "big decimal(38, 0)", "tags list<string>");
    assertThat(table("t").spec().fields()).hasSize(1);
    Rows.assertSame(
        Rows.read(table("t")),
        List.of(
            Rows.row(1L, 2.0, OffsetDateTime.parse("1970-01-01T00:00:01.5Z"), null, null),
            Rows.row(2L, 2.5, null, new BigDecimal("18446744073709551615"), null),
            Rows.row(
                3L, null, OffsetDateTime.parse("2026-01-01T00:00Z"), null, List.of("a", "7"))));
  }

  @Test
  void aMissingMemberGetsItsDefaultAndAVariantKeepsItsDigits() {
    Schema schema =
        new Schema(
            Types.NestedField.optional("n")
                .withId(1)
                .ofType(Types.IntegerType.get())
                .withWriteDefault(Literal.of(7))
                .build(),
            Types.NestedField.optional(2, "v", Types.VariantType.get()));
    Table table = Tables.create(folder.resolve("db/t"), schema, 3);
    try (DynamicJob job = job()) {
      job.event(null, "{}").event(null, "{`n`:null,`v`:{`a`:[0.10,300]}}").commit();
    }
    var list =
        List.of(
            new Rows.Tagged("DECIMAL4", new BigDecimal("0.10")),
            new Rows.Tagged("INT16", (short) 300));
    var variant = new Rows.Tagged("OBJECT", Map.of("a", new Rows.Tagged("ARRAY", list)));
    Rows.assertSame(Rows.read(table), List.of(Rows.row(7, null), Rows.row(null, variant)));
  }

  @Test
  void topicsNameTablesAndOtherColumnsAreKept() {
    try (DynamicJob job =
        job("message.table", "db.raw_{topic}", "message.keep-columns", "offset, topic AS source")) {
      job.message("a.b", null, json("{`x`:1}")).message("{c}", null, json("{`y`:true}"));
      job.message("a.b", null, json("{`x`:2}")).commit();
      assertThatThrownBy(() -> job.message("a.b", null, json("{`offset`:2}")).prepare())
          .hasMessageContainingAll("offset 3", "field `offset`", "AS");
    }
    Rows.assertSame(
        Rows.read(table("raw_a.b")), List.of(Rows.row(1L, 0L, "a.b"), Rows.row(2L, 2L, "a.b")));
    assertThat(Rows.read(table("raw_{c}"))).containsExactly(Rows.row(true, 1L, "{c}"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void severalWritersLeaveTheLastRowOfEachKeyHoweverItIsSpelt(String mode) {
    Table table = Tables.create(folder.resolve("db/t"), KEYED, 2);
    String[] options = options("upsert-mode", mode);
    Random random = new Random(7);
    Map<Long, String> expected = new HashMap<>();
    try (Router router = new Router(DynamicJob.messagePlan(folder, options));
        DynamicJob one = DynamicJob.ofMessages(folder, options);
        DynamicJob other = DynamicJob.ofMessages(folder, options)) {
      int[] counts = new int[2];
      for (int round = 0; round < 4; round++) {
        List<String[]> messages = new ArrayList<>();
        for (int i = 0; i < 300; i++) {
          long id = random.nextInt(60);
          String v = "v" + round + "-" + i;
          String key =
              List.of("%d", "`%d`", "{ `ID` : %d.0 }").get(random.nextInt(3)).formatted(id);
          String[] message =
              switch (random.nextInt(4)) {
                case 0 -> new String[] {key, null};
                case 1 -> new String[] {key, "{`v`:`" + v + "`}"};
                case 2 -> new String[] {null, "{`v`:`" + v + "`,`id`:" + id + "}"};
                default -> new String[] {"another key " + i, "{`id`:`" + id + "`,`v`:`" + v + "`}"};
              };
          expected.compute(id, (unused, old) -> message[1] == null ? null : v);
          messages.add(message);
          DynamicJob.append(router, "t", json(message[0]), json(message[1]), i);
        }
        int[] routes = router.route();
        for (int i = 0; i < routes.length; i++) {
          counts[routes[i] & 1]++;
          ((routes[i] & 1) == 0 ? one : other).event(messages.get(i)[0], messages.get(i)[1]);
        }
        one.commit();
        other.commit();
        Rows.assertSame(
            Rows.read(table),
            expected.entrySet().stream().map(it -> Rows.row(it.getKey(), it.getValue())).toList());
      }
      assertThat(Arrays.stream(counts).min().orElseThrow()).isGreaterThan(200);
    }
  }

  @Test
  void onlyAKeyOfTheTableMakesMessagesUpsert() {
    try (DynamicJob job = job()) {
      job.event("{`id`:1}", "{`id`:1}").event("{`id`:1}", "{`id`:1}").commit();
      assertThatThrownBy(() -> job.event("{`id`:1}", null).prepare())
          .hasMessageContaining("`upsert-keys`");
    }
    assertThat(Rows.read(table("t"))).hasSize(2);
    try (DynamicJob job = job("message.table", "db.u", "upsert-enabled", "true")) {
      job.event("{`id`:0}", null).event("{`id`:1}", "{`v`:1}").event("{`id`:1}", "{`v`:2}");
      job.event("{`id`:2}", "{`v`:3}").event("{`id`:2}", null).commit();
    }
    assertThat(table("u").schema().identifierFieldNames()).containsExactly("id");
    assertThat(Rows.read(table("u"))).containsExactly(Rows.row(2L, 1L));
    try (DynamicJob job = job("message.table", "db.{topic}")) {
      assertThatThrownBy(() -> job.message("u", null, json("{`id`:1}")).prepare())
          .hasMessageContainingAll("db.u has a key", "`upsert-enabled`");
    }
    try (DynamicJob job = job("message.table", "db.u", "upsert-enabled", "false")) {
      job.event("{`id`:1}", null).event(null, "{`id`:1,`v`:4}").commit();
    }
    Rows.assertSame(Rows.read(table("u")), List.of(Rows.row(2L, 1L), Rows.row(4L, 1L)));
  }

  @Test
  void theWriterThatIsSecondToAddAColumnTakesTheTypeOfTheFirst() {
    try (DynamicJob one = job();
        DynamicJob other = job()) {
      one.event(null, "{`id`:1}").commit();
      other.event(null, "{`id`:2}").commit();
      one.event(null, "{`id`:3,`x`:0.5}").commit();
      other.event(null, "{`id`:4,`x`:1}").commit();
    }
    assertThat(Rows.read(table("t"))).contains(Rows.row(3L, 0.5), Rows.row(4L, 1.0));
  }

  @Test
  void badMessagesAreKeptWithTheirBytesAndChangeNothing() {
    Schema schema =
        new Schema(
            Types.NestedField.required(1, "id", Types.IntegerType.get()),
            Types.NestedField.optional(2, "price", Types.DecimalType.of(4, 2)),
            Types.NestedField.optional(3, "at", Types.TimestampType.withZone()));
    Table table = Tables.create(folder.resolve("db/t"), schema, 2);
    List<Map.Entry<String, byte[]>> bad =
        List.of(
            Map.entry("no JSON object", json("")),
            Map.entry("no JSON object", json("[{`id`:1}]")),
            Map.entry("expected the end", json("{`id`:1} {`id`:2}")),
            Map.entry("it ends", json("{`id`:1,`price`:")),
            Map.entry("not UTF-8", new byte[] {'{', '"', (byte) 0xe9, '"', ':', '1', '}'}),
            Map.entry("not UTF-8", "{\"id\":1}".getBytes(UTF_16)),
            Map.entry("32 bits", json("{`id`:3000000000}")),
            Map.entry("whole number", json("{`new`:1,`id`:1.5}")),
            Map.entry("twice", json("{`id`:1,`ID`:1}")),
            Map.entry("two fields", json("{`id`:1,`a.b`:1,`a`:{`b`:2}}")),
            Map.entry("range", json("{`id`:1,`x`:1e999}")),
            Map.entry("a double holds", json("{`id`:1,`x`:[0.5,9007199254740993]}")),
            Map.entry("has a null", json("{`price`:1}")),
            Map.entry("scale", json("{`id`:1,`price`:1.005}")),
            Map.entry("overflows", json("{`id`:1,`price`:100}")),
            Map.entry("`message.time-unit`", json("{`id`:1,`at`:5}")),
            Map.entry("ISO 8601", json("{`id`:1,`at`:`2026-01-01 00:00:00`}")),
            Map.entry(
                "levels deep", json("{`id`:1,`d`:" + "[".repeat(40) + "1" + "]".repeat(40) + "}")),
            Map.entry("levels deep", json("{`d`:" + "[".repeat(1_000_000))),
            Map.entry(
                "10000 columns",
                json(
                    IntStream.range(0, 10_001)
                        .mapToObj(i -> "`c" + i + "`:1")
                        .collect(Collectors.joining(",", "{", "}")))));
    try (DynamicJob job = job("dirty.policy", "table")) {
      bad.forEach(it -> job.message("t", new byte[] {0, -1}, it.getValue()));
      job.event(null, "{`id`:7}").commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(7, null, null));
    assertThat(table.schemas()).hasSize(1);
    assertThat(Rows.read(table("t_dirty")))
        .hasSameSizeAs(bad)
        .allSatisfy(
            row -> {
              var sent = bad.get(((Long) row.get(10)).intValue());
              assertThat((String) row.get(4)).contains(sent.getKey());
              assertThat(row.subList(6, 10))
                  .isEqualTo(Rows.row(new byte[] {0, -1}, sent.getValue(), "t", 0));
            });
  }

  @Test
  void aMessageThatNoTableCouldTakeDoesNotStopTheJob() {
    try (DynamicJob job =
        job("upsert-keys", "id", "dirty.policy", "skip", "message.type.hash", "binary")) {
      job.event(null, "{`id`:1.5}")
          .event(null, "{`id`:[1]}")
          .event(null, "{`id`:1,`a.b`:1,`c d`:2}");
      job.event(null, "{`id`:2,`a`:{`b`:1}}")
          .event(null, "{`id`:3,`hash`:`deadbeefdeadbeef`}")
          .commit();
      job.event(null, "{`id`:4,``:1}").commit();
    }
    assertThat(Rows.read(table("t")))
        .extracting(row -> row.get(0))
        .containsExactlyInAnyOrder(1L, 4L);
  }

  @Test
  void aMessagePastALimitIsRefused() {
    try (DynamicJob job = job()) {
      byte[] large = ("{\"s\":\"" + "x".repeat(64 << 20) + "\"}").getBytes(UTF_8);
      assertThatThrownBy(() -> job.message("t", null, large).prepare())
          .hasMessageContaining("64 MiB");
    }
    String wide =
        IntStream.range(0, 1000).mapToObj(i -> "`c" + i + "`:1").collect(Collectors.joining(","));
    try (DynamicJob job = job()) {
      String bomb = "{`all`:[{" + wide + "}" + ",{}".repeat(17_000) + "]}";
      assertThatThrownBy(() -> job.event(null, bomb).prepare())
          .hasMessageContaining("16000000 values");
    }
  }

  @Test
  void withoutSchemaSyncANewMemberIsDirtyAndAMissingTableAnError() {
    assertThatThrownBy(() -> job("schema-sync", "none"))
        .isInstanceOf(FrazilException.NoSuchTable.class);
    Table table = Tables.create(folder.resolve("db/t"), KEYED, 2);
    table
        .updateProperties()
        .set("frazil.schema-sync", "none")
        .set("frazil.dirty.policy", "table")
        .commit();
    try (DynamicJob job = job()) {
      job.event(null, "{`id`:1,`w`:1}").event(null, "{`id`:2,`w`:null}").commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(2L, null));
    assertThat((String) Rows.read(table("t_dirty")).get(0).get(4)).contains("no column `w`");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "message.format | xml | must be one of json",
        "message.format | avro | either `message.avro-schema` or",
        "message.tabel | db.t | did you mean `message.table`",
        "message.table | t | a namespace and a table",
        "message.table | db.{topik} | did you mean `topic`",
        "message.table | db.{value} | cannot take `value`",
        "message.keep-columns | headers | needs the column `headers`",
        "message.avro-schema | {} | does not apply",
        "debezium.keys | id | does not apply",
        "message.type.at | instant | none of the types",
        "distribution-mode | hash | must be none",
        "changelog-mode | upsert | does not apply",
        "flink-maintenance.rewrite.enabled | true | frazil maintain",
        "maintenance.enabled | true | frazil maintain"
      })
  void anOptionThatCannotBeHonouredIsRefused(String option, String value, String said) {
    assertThatThrownBy(() -> job(option, value)).hasMessageContaining(said);
  }
}
