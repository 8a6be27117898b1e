package dev.frazil.oracle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;

/**
 * SQL that runs through both connectors, each in a namespace of its own. After each statement, its
 * result and every table there must be alike.
 *
 * <p>A statement ends with a semicolon and a line break. In it, {@code $db} is the namespace,
 * {@code $catalog} and {@code $name} are its parts, {@code $folder} is its folder, {@code $v} is
 * the format version, and {@code $1} is the first snapshot of the table {@code t}. One that starts
 * with the line {@code -- fails} must fail.
 *
 * <p>After the line {@code -- any result} only the tables are compared. That is for results with
 * the paths or sizes of files.
 */
public final class Script {
  /** Runs a statement, and returns its rows as text. */
  public interface Engine {
    List<String> run(String statement) throws Exception;
  }

  /** One connector, and the folder of its namespace. */
  public record Side(String catalog, Path folder, Engine engine) {}

  private static final Pattern SNAPSHOT = Pattern.compile("\\$(\\d+)");

  private Script() {}

  /** The statements of a resource beside a class. */
  public static List<String> read(Class<?> owner, String name) {
    try (InputStream in = owner.getResourceAsStream(name + ".sql")) {
      return Stream.of(new String(in.readAllBytes(), UTF_8).split(";\n", -1))
          .map(String::strip)
          .filter(s -> !s.isEmpty())
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static void compare(List<String> statements, int version, Side ours, Side theirs) {
    compare(statements, version, ours, theirs, line -> true);
  }

  /** Compares only some lines of the results and of the tables' descriptions. */
  public static void compare(
      List<String> statements, int version, Side ours, Side theirs, Predicate<String> counts) {
    for (String statement : statements) {
      List<String> expected =
          run(theirs, statement.replace("$v", "" + version)).stream().filter(counts).toList();
      List<String> actual =
          run(ours, statement.replace("$v", "" + version)).stream().filter(counts).toList();
      if (!actual.equals(expected)) {
        throw new AssertionError(
            "After %s%nonly Frazil has %s%nand only the official connector has %s"
                .formatted(statement, less(actual, expected), less(expected, actual)));
      }
    }
  }

  private static List<String> less(List<String> all, List<String> some) {
    List<String> rest = new ArrayList<>(all);
    some.forEach(rest::remove);
    return rest;
  }

  private static List<String> run(Side side, String statement) {
    String name = side.folder().getFileName().toString();
    String sql =
        SNAPSHOT
            .matcher(statement)
            .replaceAll(
                n ->
                    ""
                        + snapshots(Tables.load(side.folder().resolve("t")))
                            .get(Integer.parseInt(n.group(1)) - 1)
                            .snapshotId())
            .replace("$db", "$catalog.$name")
            .replace("$catalog", side.catalog())
            .replace("$folder", side.folder().toString())
            .replace("$name", name);
    List<String> lines = new ArrayList<>();
    Exception failure = null;
    try {
      List<String> result = side.engine().run(sql);
      lines.addAll(statement.startsWith("-- any result") ? List.of() : result);
    } catch (Exception e) {
      failure = e;
    }
    if ((failure != null) != statement.startsWith("-- fails")) {
      throw new AssertionError(
          side.catalog() + (failure == null ? " took " : " failed at ") + sql, failure);
    }
    for (Path folder : tables(side.folder())) {
      Table table = Tables.load(folder);
      describe(table).forEach(line -> lines.add(folder.getFileName() + " " + line));
      List<Snapshot> snapshots = snapshots(table);
      for (Snapshot snapshot : snapshots) {
        lines.replaceAll(
            line ->
                line.replace("" + snapshot.snapshotId(), "#" + (snapshots.indexOf(snapshot) + 1))
                    .replace("" + snapshot.timestampMillis(), "its time"));
      }
    }
    return lines.stream().map(line -> line.replace(name, "db")).sorted().toList();
  }

  private static List<Path> tables(Path namespace) {
    if (!Files.exists(namespace)) {
      return List.of();
    }
    try (Stream<Path> folders = Files.list(namespace)) {
      return folders
          .filter(folder -> Files.exists(folder.resolve("metadata/version-hint.text")))
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Less those that changed nothing, which only the official connectors make. */
  private static List<Snapshot> snapshots(Table table) {
    return Tables.snapshots(table).stream()
        .filter(
            snapshot ->
                snapshot.summary().keySet().stream()
                    .anyMatch(key -> key.matches("(added|deleted)-.*")))
        .sorted(Comparator.comparing(Snapshot::sequenceNumber))
        .toList();
  }

  private static List<String> describe(Table table) {
    Map<String, String> properties = new TreeMap<>(table.properties());
    properties.keySet().removeIf(key -> key.startsWith("frazil.commit."));
    properties.computeIfPresent(
        "schema.name-mapping.default", (key, json) -> json.replaceAll("\\s", ""));
    List<String> lines = new ArrayList<>();
    lines.add("version " + Tables.metadata(table).formatVersion());
    lines.add(
        "schema "
            + table.schema().asStruct()
            + " keys "
            + table.schema().identifierFieldIds().stream().sorted().toList());
    lines.add("spec " + table.spec().fields());
    lines.add("order " + table.sortOrder().fields());
    lines.add("properties " + properties);
    lines.add("operations " + snapshots(table).stream().map(Snapshot::operation).toList());
    Rows.read(table).forEach(row -> lines.add("row " + row));
    table
        .refs()
        .forEach(
            (name, ref) -> {
              if (!name.equals("main")) {
                lines.add("ref " + name + " " + ref);
                Rows.read(table, name).forEach(row -> lines.add(name + " row " + row));
              }
            });
    if (table.currentSnapshot() != null) {
      Upkeep.assertSound(table);
      Tables.dataFiles(table).stream()
          .map(
              file ->
                  "partition " + table.specs().get(file.specId()).partitionToPath(file.partition()))
          .distinct()
          .forEach(lines::add);
    }
    return lines;
  }
}
