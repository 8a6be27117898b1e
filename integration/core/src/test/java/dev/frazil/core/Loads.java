package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.apache.iceberg.Table;

/** Files in a folder, and {@code frazil load} of them into a table there. */
record Loads(Path folder, Path location) {
  Loads(Path folder) {
    this(folder, folder.resolve("t"));
  }

  Loads into(String name) {
    return new Loads(folder, folder.resolve(name));
  }

  /** Creates or replaces a file, and returns its path. */
  String file(String name, byte[] content) {
    return write(name, content, StandardOpenOption.TRUNCATE_EXISTING);
  }

  String file(String name, String content) {
    return file(name, content.getBytes(UTF_8));
  }

  String append(String name, String content) {
    return write(name, content.getBytes(UTF_8), StandardOpenOption.APPEND);
  }

  private String write(String name, byte[] content, StandardOpenOption mode) {
    try {
      Files.createDirectories(folder.resolve(name).getParent());
      return Files.write(folder.resolve(name), content, StandardOpenOption.CREATE, mode).toString();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static byte[] gzip(String text) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream packed = new GZIPOutputStream(bytes)) {
      packed.write(text.getBytes(UTF_8));
    }
    return bytes.toByteArray();
  }

  static String lines(int from, int to, IntFunction<String> line) {
    return IntStream.range(from, to)
        .mapToObj(i -> line.apply(i) + "\n")
        .collect(Collectors.joining());
  }

  /** Lines for the header {@code id,name}. */
  static String named(int from, int to) {
    return lines(from, to, i -> i + ",n" + i);
  }

  static List<List<Object>> namedRows(int from, int to) {
    return IntStream.range(from, to).mapToObj(i -> Rows.row((long) i, "n" + i)).toList();
  }

  Command start(Map<String, String> environment, String... arguments) {
    return new Command(
        environment,
        Map.of(),
        Stream.concat(Stream.of("load", location.toString()), Stream.of(arguments))
            .toArray(String[]::new));
  }

  Command.Result run(String... arguments) {
    try (Command command = start(Map.of(), arguments)) {
      return command.finish();
    }
  }

  Command.Result pipe(byte[] input, String... arguments) throws IOException {
    try (Command command = start(Map.of(), arguments)) {
      try (OutputStream in = command.in()) {
        in.write(input);
      }
      return command.finish();
    }
  }

  /** Loads, and returns the notes. */
  String load(String... arguments) {
    Command.Result result = run(arguments);
    assertThat(result.lines()).isNotEmpty();
    return result.err();
  }

  /** Fails to load, changes no row, and returns the message. */
  String refusal(String... arguments) {
    boolean existed = exists();
    List<List<Object>> before = rows();
    Command.Result result = run(arguments);
    assertThat(result.code()).as(result.out() + result.err()).isIn(1, 2);
    assertThat(exists()).isEqualTo(existed);
    Rows.assertSame(rows(), before);
    return result.err();
  }

  boolean exists() {
    return Files.exists(location.resolve("metadata/v1.metadata.json"));
  }

  Table table() {
    return Tables.load(location);
  }

  /** Each column as its name and its type. */
  List<String> columns() {
    return table().schema().columns().stream().map(c -> c.name() + " " + c.type()).toList();
  }

  /** As Iceberg Java reads them. A missing table has none. */
  List<List<Object>> rows() {
    return exists() ? Rows.read(table()) : List.of();
  }

  void assertRows(List<List<Object>> expected) {
    Rows.assertSame(rows(), expected);
  }
}
