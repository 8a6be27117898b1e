package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FrazilException;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Certificates;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Messages that Avro's own library encodes, and a stand-in for a schema registry. A backtick stands
 * for a double quote.
 */
@Tag("remote")
class AvroMessageTest {
  @TempDir Path folder;

  /** The bodies that the registry serves, by their path and query. */
  private final Map<String, String> served = new ConcurrentHashMap<>();

  private Proxy registry = new Proxy(URI.create("http://127.0.0.1"));

  AvroMessageTest() {
    registry.follow((request, none) -> answer(request));
  }

  @AfterEach
  void stop() {
    registry.close();
  }

  private Reply answer(Request request) {
    String body = served.get(request.target());
    return body == null
        ? Reply.json(404, "{\"error_code\":40403,\"message\":\"Schema not found\"}")
        : Reply.json(200, body);
  }

  private void serve(String target, String schema, String more) {
    served.put(
        target,
        "{\"schema\":\"%s\"%s}".formatted(schema.replace("`", "\\\""), more.replace('`', '"')));
  }

  /** Registers a schema, and encodes a value that is given in Avro's JSON encoding. */
  private byte[] framed(int id, String schema, String value) {
    served.computeIfAbsent(
        "/schemas/ids/" + id, key -> "{\"schema\":\"" + schema.replace("`", "\\\"") + "\"}");
    byte[] bytes = avro(schema, value);
    return ByteBuffer.allocate(5 + bytes.length).put((byte) 0).putInt(id).put(bytes).array();
  }

  private static byte[] avro(String schemaText, String value) {
    Schema schema = new Schema.Parser().parse(schemaText.replace('`', '"'));
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      Object datum =
          new GenericDatumReader<>(schema)
              .read(null, DecoderFactory.get().jsonDecoder(schema, value.replace('`', '"')));
      // This encoder gives the blocks of arrays and maps a negative count and a size.
      Encoder encoder = EncoderFactory.get().blockingBinaryEncoder(bytes, null);
      new GenericDatumWriter<>(schema).write(datum, encoder);
      encoder.flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  private static String record(String name, String... namesAndTypes) {
    StringBuilder fields = new StringBuilder();
    for (int i = 0; i < namesAndTypes.length; i += 2) {
      fields
          .append(i == 0 ? "" : ",")
          .append("{`name`:`%s`,`type`:%s}".formatted(namesAndTypes[i], namesAndTypes[i + 1]));
    }
    return "{`type`:`record`,`name`:`%s`,`fields`:[%s]}".formatted(name, fields);
  }

  private static String logical(String type, String name) {
    return "{`type`:`%s`,`logicalType`:`%s`}".formatted(type, name);
  }

  private DynamicJob job(String... more) {
    Stream<String> usual =
        Stream.of("message.format", "avro", "message.table", "db.t", "format-version", "3");
    return DynamicJob.ofMessages(
        folder, Stream.concat(usual, Stream.of(more)).toArray(String[]::new));
  }

  private DynamicJob registered(String... more) {
    return job(
        Stream.concat(Stream.of("message.registry.url", registry.uri().toString()), Stream.of(more))
            .toArray(String[]::new));
  }

  private Table table(String name) {
    return Tables.load(folder.resolve("db").resolve(name));
  }

  private static Arguments type(String avro, String json, String iceberg, Object value) {
    return Arguments.of(avro, json, iceberg, Rows.normalise(value));
  }

  static Stream<Arguments> types() {
    String decimal = "`logicalType`:`decimal`,`precision`:9,`scale`:2}";
    return Stream.of(
        type("`float`", "0.1", "float", 0.1f),
        type("{`type`:`enum`,`name`:`e`,`symbols`:[`A`,`B`]}", "`B`", "string", "B"),
        type("{`type`:`fixed`,`name`:`f`,`size`:2}", "`a\\u00ff`", "fixed[2]", new byte[] {97, -1}),
        type("{`type`:`bytes`," + decimal, "`\\u00ffj`", "decimal(9, 2)", new BigDecimal("-1.50")),
        type(
            "{`type`:`fixed`,`name`:`f`,`size`:20," + decimal,
            "`" + "\\u00ff".repeat(19) + "j`",
            "decimal(9, 2)",
            new BigDecimal("-1.50")),
        type(logical("string", "uuid"), "`x`", "string", "x"),
        type(logical("string", "date"), "`not valid`", "string", "not valid"),
        type(logical("int", "date"), "-1", "date", LocalDate.parse("1969-12-31")),
        type(logical("int", "time-millis"), "1500", "time", LocalTime.parse("00:00:01.5")),
        type(logical("long", "time-micros"), "1", "time", LocalTime.ofNanoOfDay(1000)),
        type(
            logical("long", "timestamp-millis"),
            "-1",
            "timestamptz",
            OffsetDateTime.parse("1969-12-31T23:59:59.999Z")),
        type(
            logical("long", "timestamp-nanos"),
            "1",
            "timestamptz_ns",
            OffsetDateTime.parse("1970-01-01T00:00:00.000000001Z")),
        type(
            logical("long", "local-timestamp-micros"),
            "1",
            "timestamp",
            LocalDateTime.parse("1970-01-01T00:00:00.000001")),
        type("[`int`,`null`,`long`]", "{`int`:3}", "long", 3L),
        type("[`float`,`double`]", "{`float`:0.5}", "double", 0.5),
        type(
            "[`null`,`string`,`int`]",
            "{`int`:3}",
            "struct<2: member0: optional string, 3: member1: optional int>",
            Arrays.asList(null, 3)),
        type(
            "{`type`:`array`,`items`:[`null`,`int`]}",
            "[null,{`int`:1}]",
            "list<int>",
            Arrays.asList(null, 1)),
        type(
            "{`type`:`map`,`values`:`boolean`}",
            "{`é`:true}",
            "map<string, boolean>",
            Map.of("é", true)),
        type(
            record("a.Pair", "x", record("Point", "n", "`int`"), "y", "`a.Point`", "z", "`null`"),
            "{`x`:{`n`:1},`y`:{`n`:2},`z`:null}",
            "struct<2: x: required struct<4: n: required int>, 3: y: required struct<5: n: required int>>",
            List.of(List.of(1), List.of(2))));
  }

  @ParameterizedTest
  @MethodSource("types")
  void theSchemaGivesTheTypes(String avro, String json, String iceberg, Object value) {
    String schema = record("r", "v", avro);
    try (DynamicJob job = job("message.avro-schema", schema.replace('`', '"'))) {
      job.message("t", null, avro(schema, "{`v`:" + json + "}")).commit();
    }
    assertThat(table("t").schema().findType("v")).hasToString(iceberg);
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row(value));
  }

  @Test
  void versionsMayAlternateAndEachIsFetchedOnce() {
    String first = record("r", "id", "`int`", "old", "`string`");
    String second = record("r", "new", "`double`", "id", "`long`");
    try (DynamicJob job = registered()) {
      for (int i = 0; i < 1000; i++) {
        job.message("t", null, framed(1, first, "{`id`:1,`old`:`a`}"));
        job.message("t", null, framed(2, second, "{`new`:0.5,`id`:5000000000}"));
      }
      job.commit();
    }
    assertThat(Rows.read(table("t")))
        .hasSize(2000)
        .containsOnly(Rows.row(1L, "a", null), Rows.row(5_000_000_000L, null, 0.5));
    assertThat(table("t").schemas()).hasSize(2);
    assertThat(registry.seen(request -> true)).hasSize(2);
  }

  @Test
  void aSchemaMayReferToOthers() {
    String point = record("geo.Point", "x", "`int`");
    serve("/subjects/a%2Fb%20c/versions/3?deleted=true", point, "");
    serve(
        "/schemas/ids/1",
        record("r", "at", "`geo.Point`"),
        ",`references`:[{`name`:`geo.Point`,`subject`:`a/b c`,`version`:3}]");
    try (DynamicJob job = registered()) {
      job.message("t", null, framed(1, record("r", "at", point), "{`at`:{`x`:4}}")).commit();
    }
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row(List.of(4)));
  }

  @Test
  void keysAreAvroOrText() {
    String key = record("k", "day", logical("int", "date"), "n", "`int`");
    String value = record("r", "v", "`string`");
    try (DynamicJob job = registered("upsert-enabled", "true")) {
      for (int n : List.of(1, 2, 1)) {
        job.message("t", framed(1, key, "{`day`:0,`n`:" + n + "}"), framed(2, value, "{`v`:`a`}"));
      }
      job.commit();
      job.message("t", framed(1, key, "{`day`:0,`n`:2}"), null).commit();
    }
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row("a", LocalDate.EPOCH, 1));
    try (DynamicJob job = registered("message.table", "db.u", "upsert-keys", "v")) {
      Stream.of("a", "b", "c")
          .forEach(v -> job.message("t", null, framed(2, value, "{`v`:`" + v + "`}")));
      job.message("t", "a".getBytes(UTF_8), null)
          .message("t", framed(3, "`string`", "`b`"), null)
          .commit();
    }
    assertThat(Rows.read(table("u"))).containsExactly(Rows.row("c"));
    try (DynamicJob job =
        job("message.table", "db.u", "message.avro-schema", value.replace('`', '"'))) {
      assertThatThrownBy(() -> job.message("t", avro("`string`", "`c`"), null).prepare())
          .hasMessageContaining("`message.avro-key-schema`");
    }
  }

  @Test
  void aMessageThatIsDamagedOrHasNoUsableSchemaIsDirty() {
    String schema =
        record("r", "id", "`long`", "tags", "{`type`:`array`,`items`:[`null`,`string`]}");
    byte[] good = framed(1, schema, "{`id`:1,`tags`:[{`string`:`abc`},null]}");
    served.put("/schemas/ids/3", "{\"schema\":\"{}\",\"schemaType\":\"PROTOBUF\"}");
    serve("/schemas/ids/4", record("list", "next", "[`null`,`list`]"), "");
    String bomb = record("t0", "x", "`int`");
    for (int level = 1; level < 30; level++) {
      bomb = record("t" + level, "a", bomb, "b", "`t" + (level - 1) + "`");
    }
    serve("/schemas/ids/5", bomb, "");
    Map<String, byte[]> bad =
        Map.of(
            "zero byte",
            "{}".getBytes(UTF_8),
            "a schema's id",
            new byte[] {0, -1, 0, 0, 1, 0},
            "ends early",
            Arrays.copyOf(good, good.length - 1),
            "left over",
            Arrays.copyOf(good, good.length + 1),
            "does not have it",
            new byte[] {0, 0, 0, 0, 2, 0},
            "PROTOBUF",
            new byte[] {0, 0, 0, 0, 3, 0},
            "holds itself",
            new byte[] {0, 0, 0, 0, 4, 0},
            "10000 columns",
            new byte[] {0, 0, 0, 0, 5, 0},
            "type string for a column of the type long",
            framed(6, record("r", "id", "`string`"), "{`id`:`x`}"));
    try (DynamicJob job = registered("dirty.policy", "table")) {
      job.message("t", null, good);
      bad.forEach((reason, value) -> job.message(reason, null, value).message("t", null, good));
      job.commit();
    }
    assertThat(Rows.read(table("t")))
        .hasSize(1 + bad.size())
        .containsOnly(Rows.row(1L, Arrays.asList("abc", null)));
    assertThat(Rows.read(table("t_dirty")))
        .hasSameSizeAs(bad.keySet())
        .allSatisfy(row -> assertThat((String) row.get(4)).contains((String) row.get(8)));

    Random random = new Random(1);
    try (DynamicJob job = registered("message.table", "db.u", "dirty.policy", "table")) {
      for (int i = 0; i < 2000; i++) {
        byte[] damaged = good.clone();
        damaged[random.nextInt(5, good.length)] = (byte) random.nextInt();
        job.message("t", null, damaged);
      }
      job.commit();
    }
    assertThat(Rows.read(table("u")).size() + Rows.read(table("u_dirty")).size()).isEqualTo(2000);
  }

  @Test
  void aRegistryMayNeedTlsAndALoginAndItsFailureMakesNothingDirty() throws Exception {
    Certificates certificates = Certificates.create(folder);
    registry.close();
    registry = new Proxy(URI.create("http://127.0.0.1"), certificates.serverContext());
    String basic = "Basic " + Base64.getEncoder().encodeToString("me:thin:ice é".getBytes(UTF_8));
    AtomicInteger outages = new AtomicInteger(2);
    registry.follow(
        (request, none) -> {
          String login = request.header("authorization");
          if (!login.equals(basic) && !login.equals("Bearer hard-frost")) {
            return Reply.json(401, "{\"error_code\":401,\"message\":\"not " + login + "\"}");
          }
          return outages.getAndDecrement() > 0 ? Reply.json(503, "") : answer(request);
        });
    byte[] message = framed(1, record("r", "id", "`int`"), "{`id`:1}");
    String[] trust = {
      "dirty.policy", "skip", "message.registry.tls.ca-file", certificates.authority().toString()
    };
    try (DynamicJob job = registered("dirty.policy", "skip")) {
      assertThatThrownBy(() -> job.message("t", null, message).prepare())
          .hasMessageContaining("`message.registry.tls.ca-file`");
    }
    try (DynamicJob job =
        registered(
            trust[0], trust[1], trust[2], trust[3], "message.registry.token", "wrong-token")) {
      assertThatThrownBy(() -> job.message("t", null, message).prepare())
          .isInstanceOf(FrazilException.InvalidArgument.class)
          .hasMessageContaining("401")
          .hasMessageNotContaining("wrong-token");
    }
    for (List<String> login :
        List.of(
            List.of("message.registry.token", "hard-frost"),
            List.of("message.registry.user", "me", "message.registry.password", "thin:ice é"))) {
      try (DynamicJob job =
          registered(Stream.concat(Stream.of(trust), login.stream()).toArray(String[]::new))) {
        job.message("t", null, message).commit();
      }
    }
    assertThat(Rows.read(table("t"))).hasSize(2);
  }

  /** The schemas are shaped as Confluent's converter writes them for Kafka Connect's. */
  @Test
  void changeEventsHaveTheTypesThatTheyHaveInJson() {
    String row =
        record(
            "Value",
            "id",
            "`int`",
            "at",
            "[`null`,{`type`:`long`,`connect.name`:`io.debezium.time.MicroTimestamp`}]",
            "price",
            "{`type`:`bytes`,`scale`:2,`precision`:9,`logicalType`:`decimal`,`connect.name`:`org.apache.kafka.connect.data.Decimal`,`connect.parameters`:{`scale`:`2`,`connect.decimal.precision`:`9`}}",
            "counts",
            "{`type`:`array`,`items`:"
                + record("io.confluent.connect.avro.MapEntry", "key", "`int`", "value", "`int`")
                + "}",
            "note",
            "`string`");
    String source = record("Source", "db", "`string`", "table", "`string`");
    String envelope =
        record(
            "Envelope",
            "before",
            "[`null`," + row + "]",
            "after",
            "[`null`,`Value`]",
            "source",
            source,
            "op",
            "`string`");
    String values =
        "{`Value`:{`id`:%d,`at`:{`long`:1},`price`:`\\u00ffj`,`counts`:[{`key`:2,`value`:3}],`note`:`%s`}}";
    String event = "{`before`:%s,`after`:%s,`source`:{`db`:`db`,`table`:`%s`},`op`:`%s`}";
    try (DynamicJob job = registered("message.format", "debezium-avro")) {
      for (int id = 1; id <= 2; id++) {
        byte[] key = framed(1, record("Key", "id", "`int`"), "{`id`:" + id + "}");
        job.message(
            "t",
            key,
            framed(2, envelope, event.formatted(null, values.formatted(id, "a"), "t", "c")));
        String before = values.formatted(id, "a");
        String after = id == 1 ? values.formatted(id, "b") : null;
        job.message(
            "t",
            key,
            framed(2, envelope, event.formatted(before, after, "t", id == 1 ? "u" : "d")));
        if (id == 2) {
          job.message("t", key, null);
        }
      }
      job.commit();
    }
    assertThat(Rows.read(table("t")))
        .containsExactly(
            Rows.row(
                1,
                LocalDateTime.parse("1970-01-01T00:00:00.000001"),
                new BigDecimal("-1.50"),
                Map.of(2, 3),
                "b"));
  }

  @Test
  void anAvroEventsSchemaGivesTheDefaultOfAnAddedColumn() {
    String price =
        "[{`type`:`bytes`,`scale`:2,`precision`:9,`logicalType`:`decimal`,`connect.default`:`\\u00ffj`,`connect.name`:`org.apache.kafka.connect.data.Decimal`,`connect.parameters`:{`scale`:`2`,`connect.decimal.precision`:`9`}},`null`]";
    List<String> rows =
        List.of(record("Value", "id", "`int`"), record("Value", "id", "`int`", "price", price));
    String source = record("Source", "db", "`string`", "table", "`string`");
    String event = "{`after`:{`id`:%d%s},`source`:{`db`:`db`,`table`:`t`},`op`:`c`}";
    try (DynamicJob job = registered("message.format", "debezium-avro")) {
      for (int id = 0; id < 2; id++) {
        String envelope =
            record("Envelope", "after", rows.get(id), "source", source, "op", "`string`");
        job.message(
            "t",
            framed(1, record("Key", "id", "`int`"), "{`id`:" + id + "}"),
            framed(2 + id, envelope, event.formatted(id, id == 0 ? "" : ",`price`:null")));
      }
      job.commit();
    }
    Rows.assertSame(
        Rows.read(table("t")), List.of(Rows.row(0, new BigDecimal("-1.50")), Rows.row(1, null)));
  }
}
