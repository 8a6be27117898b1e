package dev.frazil.oracle;

import static dev.frazil.oracle.Rows.row;
import static java.util.stream.Collectors.joining;

import dev.frazil.servers.Command;
import dev.frazil.servers.Installation;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Job files that must give one table on the local engine and on another. */
public abstract class JobCases {
  @TempDir Path folder;
  private Installation installation;
  private String engine;

  /** Makes the other engine ready. It may use the folder. */
  protected abstract Installation install(Path home) throws IOException;

  @BeforeEach
  void prepare() throws IOException {
    installation = install(Files.createDirectory(folder.resolve("home")));
    engine = installation.engine();
  }

  private Command.Result run(String job, String warehouse, String... flags) throws IOException {
    try (Command command = start(job, warehouse, flags)) {
      return command.finish();
    }
  }

  private Command start(String job, String warehouse, String... flags) throws IOException {
    Path file = Files.writeString(folder.resolve("job.toml"), job + installation.section());
    List<String> words =
        new ArrayList<>(
            List.of("--warehouse", folder.resolve(warehouse).toString(), "run", file.toString()));
    words.addAll(List.of(flags));
    return new Command(installation.environment(), Map.of(), words.toArray(String[]::new));
  }

  private Table table(String warehouse, String name) {
    return Tables.load(folder.resolve(warehouse).resolve("db").resolve(name));
  }

  private static void expect(Object actual, String... parts) {
    for (String part : parts) {
      if (!actual.toString().contains(part)) {
        throw new AssertionError("No '" + part + "' in: " + actual);
      }
    }
  }

  /** The other engine is the one that {@code auto} chooses. */
  private void runBoth(String job, List<List<Object>> expected) throws IOException {
    String large = "local-limit = '0'\nparallelism = 2\n" + job;
    expect(run(large, "local", "--engine", "local").lines(), "engine local");
    expect(run(large, "other").lines(), "engine " + engine, "wrote");
    Table local = table("local", "t");
    Table other = table("other", "t");
    expect(other.schema(), local.schema().toString());
    expect(other.spec(), local.spec().toString());
    expect(other.currentSnapshot().summary(), "engine-name=" + engine);
    Rows.assertSame(Rows.read(local), expected);
    Rows.assertSame(Rows.read(other), expected);
    if (!job.contains("overwrite")) {
      expect(run(large, "other", "--engine", "local").lines(), "nothing new");
    }
  }

  /** A German spreadsheet's export, with a key that comes twice and a row that is bad. */
  @Test
  void messyCsv() throws IOException {
    String csv =
        """
        Bestellungen;;;;
        ;;;;
        Order ID;Name;ZIP;Price;Day
        1;alt;01234;1,00;30.01.2026
        2;"Renée; zwei
        Zeilen";90210;NA;03.02.2026

        3;kaputt;00501;teuer;NA
        1;Zoë €;01234;1.234,50;31.01.2026
        """;
    Files.writeString(
        folder.resolve("a.csv"), csv.replace("\n", "\r\n"), Charset.forName("windows-1252"));
    runBoth(
        """
        [source]
        files = '*.csv'
        encoding = 'windows-1252'
        type = { price = 'decimal(9,2)' }
        [sink]
        table = 'db.t'
        key = 'Order ID'
        partition-by = 'month(day)'
        [options]
        dirty.policy = 'table'
        """,
        List.of(
            row(1L, "Zoë €", "01234", new BigDecimal("1234.50"), LocalDate.of(2026, 1, 31)),
            row(2L, "Renée; zwei\r\nZeilen", "90210", null, LocalDate.of(2026, 2, 3))));
    List<List<List<Object>>> dirty = new ArrayList<>();
    for (String warehouse : List.of("local", "other")) {
      dirty.add(
          Rows.read(table(warehouse, "t_dirty")).stream()
              .map(r -> r.subList(1, r.size()))
              .toList());
    }
    expect(dirty.get(0), "line 8", "3;kaputt;00501;teuer;NA");
    Rows.assertSame(dirty.get(1), dirty.get(0));
  }

  @Test
  void debezium() throws IOException {
    upsert("equality");
  }

  @Test
  @Tag("slow")
  void debeziumInEitherMode() throws IOException {
    upsert("index", "equality", "index");
  }

  /** One load for each upsert mode, of several files each. */
  private void upsert(String... modes) throws IOException {
    ChangeStream changes = new ChangeStream(1, 200);
    Path log = Files.createDirectories(folder.resolve("log"));
    int files = 8;
    for (String mode : modes) {
      for (int i = 0; i < 3; i++) {
        Files.writeString(log.resolve("part-" + files++), ChangeStream.events(changes.next(500)));
      }
      runBoth(
          """
          [source]
          files = 'log'
          type.part = 'int'
          [sink]
          table = 'db.t'
          key = 'id'
          partition-by = 'part'
          [options]
          upsert-mode = '%s'
          """
              .formatted(mode),
          changes.expected());
    }
  }

  /** In full, and then by its changes. */
  @Test
  @Tag("slow")
  void icebergSource() throws IOException {
    ChangeStream changes = new ChangeStream(2, 200);
    Path source = folder.resolve("source");
    Tables.create(source, ChangeStream.SCHEMA, 2);
    for (int round = 0; round < 2; round++) {
      for (int commit = 0; commit < 3; commit++) {
        Path file =
            Files.writeString(folder.resolve("events"), ChangeStream.events(changes.next(100)));
        Command.run("load", source.toString(), file.toString()).lines();
      }
      runBoth("[source]\ntable = './source'\n[sink]\ntable = 'db.t'\n", changes.expected());
    }
  }

  /** Parquet of every type that the engines keep, and then an overwrite with no rows. */
  @Test
  @Tag("slow")
  void parquet() throws IOException {
    Table source = Tables.create(folder.resolve("source"), AllTypes.schema(2, "c_time"), 2);
    Tables.append(source, RandomRecords.generate(source.schema(), 1, 300));
    runBoth("[source]\nfiles = 'source/data'\n[sink]\ntable = 'db.t'\n", Rows.read(source));
    Files.writeString(folder.resolve("empty.csv"), "id,c_int\n");
    runBoth(
        "[source]\nfiles = 'empty.csv'\n[sink]\ntable = 'db.t'\nmode = 'overwrite'\n", List.of());
  }

  /** A file that two tasks share. A bad line in the second one's half keeps its number. */
  @Test
  @Tag("slow")
  void dividedCsv() throws IOException {
    List<List<Object>> expected = new ArrayList<>();
    StringBuilder csv = new StringBuilder("id,text\n");
    for (long id = 0; id < 20_000; id++) {
      expected.add(row(id, "x".repeat(900) + id));
      csv.append(id).append(',').append("x".repeat(900)).append(id).append('\n');
    }
    Files.writeString(folder.resolve("a.csv"), csv + "late,x\n");
    String job = "[source]\nfiles = 'a.csv'\n[sink]\ntable = 'db.t'\n";
    Command.Result failed = run("parallelism = 2\n" + job, "other", "--engine", engine);
    expect(failed.code() + failed.err(), "1", "line 20002", "the job failed on " + engine);
    Rows.assertSame(Rows.read(table("other", "t")), List.of());
    runBoth(job + "[options]\ndirty.policy = 'skip'\n", expected);
  }

  @Test
  void aSignalStopsTheEngine() throws Exception {
    expect(endEarly(Command::stop).code(), "143");
  }

  @Test
  @Tag("slow")
  void aKillStopsTheEngine() throws Exception {
    expect(endEarly(Command::kill).code(), "137");
  }

  /**
   * Ends a job of ten minutes once it writes files, and sees the engine's program end by itself.
   */
  private Command.Result endEarly(Function<Command, Command.Result> end) throws Exception {
    Files.writeString(
        folder.resolve("a.csv"),
        LongStream.range(0, 3_000_000).mapToObj(id -> id + "\n").collect(joining("", "id\n", "")));
    String job =
        """
        parallelism = 1
        [source]
        files = 'a.csv'
        [sink]
        table = 'db.t'
        [options]
        rate-limit.rows-per-second = 5000
        target-file-size-bytes = 1000
        memory-budget = '16mb'
        """;
    List<ProcessHandle> programs = List.of();
    try (Command command = start(job, "other", "--engine", engine)) {
      while (!Files.exists(folder.resolve("other/db/t/data")) && command.isAlive()) {
        Thread.sleep(100);
      }
      programs = command.descendants();
      if (programs.isEmpty()) {
        throw new AssertionError("The job ended by itself: " + command.err());
      }
      CompletableFuture<Command.Result> result =
          CompletableFuture.supplyAsync(() -> end.apply(command));
      // The command itself would kill a program that took longer.
      for (ProcessHandle program : programs) {
        program.onExit().get(14, TimeUnit.SECONDS);
      }
      Rows.assertSame(Rows.read(table("other", "t")), List.of());
      return result.join();
    } finally {
      programs.forEach(ProcessHandle::destroyForcibly);
    }
  }
}
