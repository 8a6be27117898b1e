package dev.frazil.core;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.frazil.oracle.PythonReader.Query;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Program;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * A Trino server, which reads local tables into the values that {@link Rows} gives. It is asked
 * over its HTTP protocol, in which every value is exact.
 */
final class Trino implements AutoCloseable {
  private static final ObjectMapper JSON = new ObjectMapper();

  private final int port = Program.freePort();
  private final URI server = URI.create("http://" + Program.HOST + ":" + port);
  private final Program program;

  /** The names of the registered tables, by their metadata files. */
  private final Map<Path, String> names = new HashMap<>();

  Trino() {
    program =
        new Program(
            List.of(
                Program.installed("trino", "java"),
                "-Xmx2g",
                "-XX:TieredStopAtLevel=1",
                "-Djava.io.tmpdir=" + Program.folder(),
                "--add-modules=jdk.incubator.vector",
                "@" + System.getProperty("frazil.test.trino"),
                Integer.toString(port),
                Program.folder().toString()));
    program.await(() -> program.output().contains("The catalog is ready."));
    run("CREATE SCHEMA db");
  }

  List<List<Object>> read(Query query) {
    Table table = query.table();
    String sql = "SELECT * FROM " + register(table);
    List<String> condition = query.condition();
    if (!condition.isEmpty()) {
      String constant = literal(table.schema().findType(condition.get(0)), condition.get(2));
      sql += " WHERE %s %s %s".formatted(condition.get(0), condition.get(1), constant);
    }
    return run(sql).stream().map(row -> struct(table.schema().asStruct(), row)).toList();
  }

  private String register(Table table) {
    return names.computeIfAbsent(
        Path.of(Tables.metadata(table).metadataFileLocation()),
        file -> {
          String name = "t" + UUID.randomUUID().toString().replace("-", "");
          run(
              "CALL system.register_table('db', '%s', '%s', '%s')"
                  .formatted(name, table.location(), file.getFileName()));
          return name;
        });
  }

  private List<JsonNode> run(String sql) {
    List<JsonNode> rows = new ArrayList<>();
    Request request =
        new Request("POST", "/v1/statement")
            .withBody(sql)
            .withHeader("x-trino-user", "test")
            .withHeader("x-trino-catalog", "iceberg")
            .withHeader("x-trino-schema", "db")
            .withHeader("x-trino-time-zone", "UTC")
            // Without this, times are rounded to milliseconds.
            .withHeader("x-trino-client-capabilities", "PARAMETRIC_DATETIME");
    while (true) {
      Reply reply = request.sendTo(server);
      if (reply.status() != 200) {
        throw new IllegalStateException(sql + " failed: " + reply);
      }
      JsonNode page = parse(reply.body().getBytes(ISO_8859_1));
      if (page.has("error")) {
        throw new IllegalStateException(
            sql + " failed: " + Set.copyOf(page.get("error").findValuesAsText("message")));
      }
      page.path("data").forEach(rows::add);
      if (!page.has("nextUri")) {
        return rows;
      }
      request = new Request("GET", URI.create(page.get("nextUri").asText()).getRawPath());
    }
  }

  private static JsonNode parse(byte[] json) {
    try {
      return JSON.readTree(json);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String literal(Type type, String text) {
    return switch (type.typeId()) {
      case FLOAT -> "REAL '" + text + "'";
      case LONG -> "BIGINT '" + text + "'";
      case DECIMAL -> "CAST('%s' AS %s)".formatted(text, type);
      case TIMESTAMP, TIMESTAMP_NANO -> "TIMESTAMP '" + text.replace('T', ' ') + "'";
      case STRING -> "'" + text.replace("'", "''") + "'";
      case FIXED, BINARY -> "X'" + text + "'";
      default -> type.typeId() + " '" + text + "'";
    };
  }

  private static Object value(Type type, JsonNode node) {
    if (node.isNull()) {
      return null;
    }
    String text = node.asText();
    return switch (type.typeId()) {
      case BOOLEAN -> Boolean.valueOf(text);
      case INTEGER -> Integer.valueOf(text);
      case LONG -> Long.valueOf(text);
      case FLOAT -> Float.valueOf(text);
      case DOUBLE -> Double.valueOf(text);
      case DECIMAL -> new BigDecimal(text);
      case DATE -> LocalDate.parse(text);
      case TIME -> LocalTime.parse(text);
      case TIMESTAMP, TIMESTAMP_NANO -> {
        LocalDateTime time = LocalDateTime.parse(text.replace(" UTC", "").replace(' ', 'T'));
        yield text.endsWith(" UTC") ? time.atOffset(ZoneOffset.UTC) : time;
      }
      case STRING -> text;
      case UUID -> UUID.fromString(text);
      case FIXED, BINARY -> Rows.normalise(Base64.getDecoder().decode(text));
      case VARIANT -> variant(parse(text.getBytes(UTF_8)));
      case STRUCT -> struct(type.asStructType(), node);
      case LIST -> node.valueStream().map(e -> value(type.asListType().elementType(), e)).toList();
      case MAP -> {
        Types.MapType map = type.asMapType();
        Map<Object, Object> entries = new HashMap<>();
        node.forEachEntry(
            (key, entry) ->
                entries.put(
                    value(map.keyType(), JSON.valueToTree(key)), value(map.valueType(), entry)));
        yield entries;
      }
      default -> throw new IllegalArgumentException("Trino returns no " + type);
    };
  }

  private static List<Object> struct(Types.StructType type, JsonNode node) {
    if (node.size() != type.fields().size()) {
      throw new AssertionError("Trino read " + node + " for " + type);
    }
    return IntStream.range(0, node.size())
        .mapToObj(i -> value(type.fields().get(i).type(), node.get(i)))
        .toList();
  }

  /** A variant comes as JSON. The tests' variants hold only longs and doubles as numbers. */
  private static Rows.Tagged variant(JsonNode node) {
    return switch (node.getNodeType()) {
      case NULL -> new Rows.Tagged("NULL", null);
      case BOOLEAN ->
          new Rows.Tagged(node.asBoolean() ? "BOOLEAN_TRUE" : "BOOLEAN_FALSE", node.asBoolean());
      case NUMBER ->
          node.isIntegralNumber()
              ? new Rows.Tagged("INT64", node.asLong())
              : new Rows.Tagged("DOUBLE", node.asDouble());
      case ARRAY -> new Rows.Tagged("ARRAY", node.valueStream().map(Trino::variant).toList());
      case OBJECT -> {
        Map<String, Rows.Tagged> fields = new HashMap<>();
        node.forEachEntry((name, field) -> fields.put(name, variant(field)));
        yield new Rows.Tagged("OBJECT", fields);
      }
      default -> new Rows.Tagged("STRING", node.asText());
    };
  }

  @Override
  public void close() {
    program.kill();
  }
}
