package dev.frazil.oracle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;
import org.apache.iceberg.util.UUIDUtil;

/**
 * Reads local tables in a Python process, into the values that {@link Rows} gives. The system
 * property {@code frazil.test.python} names the interpreter; {@code read_table.py} defines the
 * format between the two.
 */
public enum PythonReader {
  /** It reads neither equality deletes nor variants, and turns a null list of structs empty. */
  PYICEBERG,
  DUCKDB;

  /**
   * A read of a table's main branch.
   *
   * @param condition nothing, or a column, a comparison such as {@code <=} and a constant as text
   */
  public record Query(Table table, List<String> condition) {
    public Query(Table table) {
      this(table, List.of());
    }

    private String argument() {
      return Stream.concat(
              Stream.of(Tables.metadata(table).metadataFileLocation()), condition.stream())
          .map(part -> URLEncoder.encode(part, UTF_8))
          .collect(Collectors.joining("&"));
    }
  }

  /** The rows of the main branch. */
  public List<List<Object>> read(Table table) {
    return readAll(List.of(table)).get(0);
  }

  /** The rows of each table. One process reads them all, since it takes seconds to start. */
  public List<List<List<Object>>> readAll(List<Table> tables) {
    return query(tables.stream().map(Query::new).toList());
  }

  /** The rows of each query, from one process. */
  public List<List<List<Object>>> query(List<Query> queries) {
    return attempt(name(), queries).stream().map(Supplier::get).toList();
  }

  /**
   * For each query, what gives its rows or throws its failure.
   *
   * @param reader any reader of the script, also ClickHouse, which {@code make test} does not
   *     install
   */
  public static List<Supplier<List<List<Object>>>> attempt(String reader, List<Query> queries) {
    Iterator<String> outputs = run(reader, queries).iterator();
    List<Supplier<List<List<Object>>>> all = new ArrayList<>();
    for (Query query : queries) {
      String output = outputs.next();
      Types.StructType type = query.table().schema().asStruct();
      all.add(() -> rows(type, tokens(reader, output).iterator()));
    }
    return all;
  }

  private static Stream<String> tokens(String reader, String output) {
    if (output.startsWith("The query")) {
      throw new AssertionError(reader + " failed. " + output);
    }
    return output.lines();
  }

  private static List<List<Object>> rows(Types.StructType type, Iterator<String> tokens) {
    List<List<Object>> rows = new ArrayList<>();
    for (int left = Integer.parseInt(tokens.next()); left > 0; left--) {
      rows.add(struct(type, tokens.next(), tokens));
    }
    return rows;
  }

  /** The number of rows, and then each column's count and sum, as the script defines that. */
  public List<Long> totals(Table table) {
    return tokens(name(), run(name(), List.of(new Query(table)), "--totals").get(0))
        .map(Long::valueOf)
        .toList();
  }

  /** The output for each query. */
  private static List<String> run(String reader, List<Query> queries, String... flags) {
    try (InputStream script = PythonReader.class.getResourceAsStream("read_table.py")) {
      List<String> command = new ArrayList<>();
      command.add(System.getProperty("frazil.test.python", "python3"));
      command.addAll(List.of("-c", new String(script.readAllBytes(), UTF_8)));
      command.add(reader.toLowerCase(Locale.ROOT));
      command.addAll(List.of(flags));
      queries.forEach(query -> command.add(query.argument()));
      Path output = Files.createTempFile("frazil-python", ".out");
      Path errors = Files.createTempFile("frazil-python", ".err");
      Process process =
          new ProcessBuilder(command)
              .redirectOutput(output.toFile())
              .redirectError(errors.toFile())
              .start();
      try {
        if (process.waitFor() != 0) {
          throw new AssertionError(reader + " failed:\n" + Files.readString(errors));
        }
        return List.of(Files.readString(output).split("(?<=\n)\\.\n", -1));
      } finally {
        process.destroyForcibly();
        Files.delete(output);
        Files.delete(errors);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new AssertionError("Interrupted while waiting for " + reader, e);
    }
  }

  private static Object value(Type type, Iterator<String> tokens) {
    String token = tokens.next();
    if (token.equals("null")) {
      return null;
    }
    return switch (type.typeId()) {
      case BOOLEAN -> token.equals("True");
      case INTEGER -> Integer.valueOf(token);
      case LONG -> Long.valueOf(token);
      case FLOAT -> (float) Double.longBitsToDouble(Long.parseLong(token));
      case DOUBLE -> Double.longBitsToDouble(Long.parseLong(token));
      case DECIMAL -> new BigDecimal(token);
      case DATE -> LocalDate.ofEpochDay(Long.parseLong(token));
      case TIME -> DateTimeUtil.timeFromMicros(Long.parseLong(token));
      case TIMESTAMP ->
          ((Types.TimestampType) type).shouldAdjustToUTC()
              ? DateTimeUtil.timestamptzFromMicros(Long.parseLong(token))
              : DateTimeUtil.timestampFromMicros(Long.parseLong(token));
      case TIMESTAMP_NANO ->
          ((Types.TimestampNanoType) type).shouldAdjustToUTC()
              ? DateTimeUtil.timestamptzFromNanos(Long.parseLong(token))
              : DateTimeUtil.timestampFromNanos(Long.parseLong(token));
      case STRING -> new String(HexFormat.of().parseHex(token), UTF_8);
      case UUID -> uuid(HexFormat.of().parseHex(token));
      case FIXED, BINARY -> new Rows.Hex(token);
      case STRUCT -> struct(type.asStructType(), token, tokens);
      case LIST -> {
        List<Object> list = new ArrayList<>();
        for (int left = Integer.parseInt(token); left > 0; left--) {
          list.add(value(type.asListType().elementType(), tokens));
        }
        yield list;
      }
      case MAP -> {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (int left = Integer.parseInt(token); left > 0; left--) {
          List<Object> entry =
              struct(Types.StructType.of(type.asMapType().fields()), tokens.next(), tokens);
          map.put(entry.get(0), entry.get(1));
        }
        yield map;
      }
      default -> throw new IllegalArgumentException("Python readers return no " + type);
    };
  }

  private static List<Object> struct(Types.StructType type, String size, Iterator<String> tokens) {
    if (Integer.parseInt(size) != type.fields().size()) {
      throw new AssertionError("Python read " + size + " fields for " + type);
    }
    List<Object> values = new ArrayList<>();
    type.fields().forEach(field -> values.add(value(field.type(), tokens)));
    return values;
  }

  /** DuckDB returns a UUID as text. */
  private static UUID uuid(byte[] bytes) {
    return bytes.length == 16 ? UUIDUtil.convert(bytes) : UUID.fromString(new String(bytes, UTF_8));
  }
}
