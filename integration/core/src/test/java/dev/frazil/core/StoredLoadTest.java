package dev.frazil.core;

import static dev.frazil.oracle.StoredRows.CHANGES;
import static dev.frazil.oracle.StoredRows.INSERTS;
import static java.nio.file.StandardOpenOption.APPEND;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Stored;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.List;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Runs loads and job files again, on the tables that earlier builds of the command made from them.
 * The fixtures are never regenerated; see {@link Stored}.
 */
class StoredLoadTest {
  private static final String ENGINE = "command";

  private static final String LOAD_JOB =
      """
      version = 1
      engine = "local"
      parallelism = 2
      local-limit = "1gb"
      spill-directory = "."

      [catalog]
      warehouse = "lake"

      [source]
      files = ["exports/*.csv"]
      delimiter = ";"
      date-order = "day"
      null = "none"
      type = { zip = "string" }

      [sink]
      table = "shop.customers"
      key = ["id"]
      partition-by = "bucket(2, id)"
      mode = "append"
      properties = { comment = "Customers" }

      [options]
      dirty.policy = "table"
      upsert-mode = "index"

      [flink]
      home = "flink"
      arguments = ["-Dpipeline.name=customers"]

      [spark]
      home = "spark"
      jar = "frazil.jar"
      arguments = ["--master", "local"]
      """;

  private static final String COPY_JOB =
      """
      [source]
      table = "db.source"
      branch = "main"
      memory-budget = "64mb"

      [source.catalog]
      warehouse = "lake"

      [sink]
      table = "db.copy"

      [sink.catalog]
      warehouse = "mirror"
      """;

  /** Once the loads' snapshots have expired, only a table property has their record. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void loadingAgainAddsOnlyWhatIsNew(boolean expired) throws Exception {
    Stored.check(
        ENGINE,
        expired ? "load-expired" : "load",
        folder -> {
          Files.writeString(folder.resolve("a.csv"), INSERTS.csv(0, 10));
          Files.writeString(folder.resolve("b.csv"), INSERTS.csv(10, 20));
          load(folder, "a.csv", "b.csv");
          if (expired) {
            String table = folder.resolve("t").toString();
            Command.run("compact", table, "-o", "rewrite-all=true").lines();
            Command.run("expire-snapshots", table, "--older-than", "0s").lines();
          }
        },
        folder -> {
          Table table = Tables.load(folder.resolve("t"));
          assertThat(Tables.snapshots(table))
              .extracting(snapshot -> snapshot.operation())
              .isEqualTo(expired ? List.of("replace") : List.of("append", "append"));
          load(folder, "a.csv", "b.csv");
          assertLoaded(table, 20);
          Files.writeString(folder.resolve("b.csv"), INSERTS.lines(20, 25), APPEND);
          Files.writeString(folder.resolve("c.csv"), INSERTS.csv(25, 30));
          load(folder, "a.csv", "b.csv", "c.csv");
          assertLoaded(table, 30);
        });
  }

  @Test
  void theJobFileOfALoadMeansWhatItDid() throws Exception {
    List<Object> first = Rows.row(1L, "12345", LocalDate.of(2026, 2, 1));
    Stored.check(
        ENGINE,
        "job-load",
        folder -> {
          Files.writeString(folder.resolve("job.toml"), LOAD_JOB);
          Files.writeString(
              Files.createDirectory(folder.resolve("exports")).resolve("a.csv"),
              "ID;Zip;Since\n1;12345;01/02/2026\n2;23456;03/04/2026\n");
          runJob(folder);
        },
        folder -> {
          Table table = Tables.load(folder.resolve("lake/shop/customers"));
          runJob(folder);
          assertThat(Tables.snapshots(table)).hasSize(1);
          Files.writeString(
              folder.resolve("exports/a.csv"),
              "2;none;05/06/2026\n3;34567;07/08/2026\n4;45678;never\n",
              APPEND);
          runJob(folder);
          Rows.assertSame(
              Rows.read(table),
              List.of(
                  first,
                  Rows.row(2L, null, LocalDate.of(2026, 6, 5)),
                  Rows.row(3L, "34567", LocalDate.of(2026, 8, 7))));
          assertThat(table.currentSnapshot().summary())
              .containsEntry("added-records", "2")
              .containsEntry("total-equality-deletes", "0");
          assertThat(Rows.read(Tables.load(folder.resolve("lake/shop/customers_dirty"))))
              .hasSize(1);
        });
  }

  @Test
  void theJobFileOfACopyAppliesOnlyWhatHasChanged() throws Exception {
    Stored.check(
        ENGINE,
        "job-copy",
        folder -> {
          Files.writeString(folder.resolve("job.toml"), COPY_JOB);
          CHANGES.load(Tables.create(folder.resolve("lake/db/source"), CHANGES.schema(), 2), 0, 50);
          runJob(folder);
        },
        folder -> {
          CHANGES.load(Tables.load(folder.resolve("lake/db/source")), 50, 70);
          runJob(folder);
          Table copy = Tables.load(folder.resolve("mirror/db/copy"));
          Rows.assertSame(Rows.read(copy), CHANGES.after(70));
          assertThat(Tables.snapshots(copy)).hasSize(2);
          assertThat(copy.currentSnapshot().summary()).doesNotContainKey("deleted-data-files");
        });
  }

  /** Each file gets a load of its own. */
  private static void load(Path folder, String... files) {
    for (String file : files) {
      Command.run("load", folder.resolve("t").toString(), folder.resolve(file).toString()).lines();
    }
  }

  /** The command makes every column of whole numbers a {@code long}. */
  private static void assertLoaded(Table table, int steps) {
    Rows.assertSame(
        Rows.read(table),
        INSERTS.between(0, steps).stream()
            .map(row -> Rows.row(row.id(), (long) row.part(), row.val()))
            .toList());
  }

  private static void runJob(Path folder) {
    Command.run("run", folder.resolve("job.toml").toString()).lines();
  }
}
