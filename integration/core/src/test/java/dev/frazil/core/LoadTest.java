package dev.frazil.core;

import static dev.frazil.core.Loads.named;
import static dev.frazil.core.Loads.namedRows;
import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What {@code frazil load} does to a table. */
class LoadTest {
  private static final String HEADER = "id,name\n";

  @TempDir Path folder;
  private Loads loads;

  @BeforeEach
  void open() {
    loads = new Loads(folder);
  }

  private void expireAllButTheLast() {
    loads.table().expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void aKeyKeepsItsLastRowInWhateverPartition(String mode) {
    String[] flags = {
      "",
      "--key",
      "ID",
      "--partition-by",
      "day(Seen At)",
      "-o",
      "upsert-mode=" + mode,
      "--threads",
      "3"
    };
    flags[0] =
        loads.file(
            "a.csv",
            "ID,Seen At,N\n"
                + Loads.lines(0, 90_000, i -> i % 1000 + ",2026-01-0" + (1 + i % 7) + "," + i));
    loads.load(flags);
    List<List<Object>> last =
        IntStream.range(89_000, 90_000)
            .mapToObj(i -> row(i % 1000L, LocalDate.of(2026, 1, 1 + i % 7), (long) i))
            .toList();
    loads.assertRows(last);
    Rows.assertSame(PythonReader.PYICEBERG.read(loads.table()), last);
    assertThat(loads.table().spec().fields())
        .map(field -> field.transform().toString())
        .containsExactly("day");

    loads.load(loads.file("b.csv", "id,seen_at,n\n5,2027-01-01,-1\n"), "-o", "upsert-mode=" + mode);
    assertThat(loads.rows()).hasSize(1000).contains(row(5L, LocalDate.of(2027, 1, 1), -1L));
    Upkeep.assertTidy(loads.table());
  }

  @Test
  void rowGroupsAreSmallUnlessTheTableSizesThem() {
    String file =
        loads.file("a.csv", HEADER + Loads.lines(0, 400, i -> i + "," + i + "x".repeat(100_000)));
    loads.load(
        file, "--threads", "1", "--property", "write.parquet.compression-codec=uncompressed");
    assertThat(Tables.dataFiles(loads.table()).get(0).splitOffsets()).hasSize(2);
    loads.table().updateProperties().set("write.parquet.row-group-size-bytes", "60000000").commit();
    loads.load(file, "--threads", "1", "--overwrite", "--force");
    assertThat(Tables.dataFiles(loads.table()).get(0).splitOffsets()).hasSize(1);
  }

  @Test
  void columnsMayOrderAndDeleteRows() {
    String file =
        loads.file(
            "a.csv", "id,lsn,op,v\n1,3,u,new\n1,1,c,old\n2,9,d,\n2,2,c,gone\n3,1,c,a\n3,1,u,b\n");
    loads.load(file, "--key", "id", "-o", "upsert-order-by=lsn", "-o", "change-type-column=op");
    loads.assertRows(List.of(row(1L, 3L, "new"), row(3L, 1L, "b")));
  }

  @Test
  void overwritesReplaceTheTableOrItsPartitions() {
    String first = loads.file("a.csv", "p,v\n1,a\n2,b\n");
    loads.load(first, "--partition-by", "p");
    String second = loads.file("b.csv", "p,v\n2,c\n");
    loads.load(second, "--overwrite-partitions");
    loads.assertRows(List.of(row(1L, "a"), row(2L, "c")));
    loads.load(second, "--overwrite");
    loads.assertRows(List.of(row(2L, "c")));
    loads.load(first, second);
    loads.assertRows(List.of(row(1L, "a"), row(2L, "b"), row(2L, "c")));
    assertThat(loads.refusal(first, "--force", "--partition-by", "v"))
        .contains("partitioned otherwise");
    loads.load(loads.file("c.csv", "p,v\n"), "--overwrite");
    loads.assertRows(List.of());
  }

  @Test
  void filesAreLoadedOnce() throws IOException {
    String glob = folder + "/in/*.csv";
    Path first = Path.of(loads.file("in/a.csv", HEADER + named(0, 5)));
    loads.file("in/.hidden.csv", "no");
    loads.load(glob);
    Files.setLastModifiedTime(first, FileTime.fromMillis(1));
    assertThat(loads.load(glob, first.toString())).contains("loaded before", "--force");
    assertThat(Tables.snapshots(loads.table())).hasSize(1);

    Files.move(first, folder.resolve("in/renamed.csv"));
    loads.append("in/renamed.csv", named(5, 7));
    loads.file("in/a.csv", HEADER + named(7, 9));
    loads.load(glob);
    loads.assertRows(namedRows(0, 9));
    loads.load(loads.file("other.csv", HEADER + named(9, 10)));
    expireAllButTheLast();
    assertThat(loads.load(glob)).contains("2 of the 2 files");

    assertThat(loads.load(loads.file("in/a.csv", HEADER + named(10, 12)))).contains("has changed");
    loads.assertRows(namedRows(0, 12));
    loads.load(first.toString(), "--force");
    assertThat(loads.rows()).hasSize(14);
  }

  @Test
  void anOverwriteThatIsRolledBackLeavesDoubt() {
    String first = loads.file("a.csv", HEADER + named(0, 2));
    loads.load(first);
    loads.load(loads.file("b.csv", HEADER + named(2, 4)));
    expireAllButTheLast();
    long before = loads.table().currentSnapshot().snapshotId();
    loads.load(loads.file("c.csv", HEADER + named(4, 6)), "--overwrite");
    loads.table().manageSnapshots().rollbackTo(before).commit();
    assertThat(loads.refusal(first)).contains("--force");
  }

  @Test
  void loadsOfABranchAreNotForgottenOnceItIsPublished() {
    String file = loads.file("a.csv", HEADER + named(0, 2));
    loads.load(file, "-o", "branch=audit");
    Table table = loads.table();
    table
        .manageSnapshots()
        .setCurrentSnapshot(table.snapshot("audit").snapshotId())
        .removeBranch("audit")
        .commit();
    assertThat(loads.load(file)).contains("loaded before");
    table.newAppend().commit();
    expireAllButTheLast();
    assertThat(loads.refusal(file)).contains("another branch");
  }

  @Test
  void recordsThatOtherFlagsFindBadAreStored() {
    loads.load(loads.file("first.csv", "id,v\n0,a\n"));
    long before = loads.table().currentSnapshot().snapshotId();
    String file = loads.file("a.csv", "id,v\n1,b\n?,c\nx,d\n");
    loads.load(file, "--null", "?", "-o", "dirty.policy=table");
    loads.table().manageSnapshots().rollbackTo(before).commit();
    loads.load(loads.file("other.csv", "id,v\n2,e\n"));
    loads.load(file, "--null", "?", "-o", "dirty.policy=table");
    assertThat(loads.into("t_dirty").rows()).hasSize(1);
    loads.table().manageSnapshots().rollbackTo(before).commit();
    loads.load(file, "-o", "dirty.policy=table");
    assertThat(loads.into("t_dirty").rows()).map(r -> r.get(5)).contains("?,c");
  }

  @Test
  void aRollbackTakesItsFilesBack() {
    String file = loads.file("a.csv", HEADER + named(0, 5));
    loads.load(file);
    long first = loads.table().currentSnapshot().snapshotId();
    String other = loads.file("b.csv", HEADER + named(7, 9));
    loads.load(loads.append("a.csv", named(5, 7)), other);
    loads.table().manageSnapshots().rollbackTo(first).commit();
    loads.load(file, other);
    loads.assertRows(namedRows(0, 9));
  }

  @Test
  void aBranchKnowsWhatItHas() {
    String first = loads.file("a.csv", HEADER + named(0, 5));
    String second = loads.file("b.csv", HEADER + named(5, 7));
    loads.load(first);
    loads.load(first, second, "-o", "branch=audit");
    Rows.assertSame(Rows.read(loads.table(), "audit"), namedRows(0, 7));
    loads.assertRows(namedRows(0, 5));
    loads.table().manageSnapshots().fastForwardBranch("main", "audit").commit();
    assertThat(loads.load(first, second)).contains("2 of the 2 files");
  }

  @Test
  void ofTwoLoadsOfOneFileTheLaterFails() {
    loads.load(loads.file("a.csv", HEADER + named(0, 1)));
    String file = loads.file("b.csv", HEADER + "1,n1\n2,NA\n" + named(3, 9));
    try (Command slow = loads.start(Map.of(), file, "-o", "rate-limit.rows-per-second=2")) {
      await().until(() -> slow.err().contains("read as null"));
      loads.load(file);
      assertThat(slow.finish().code()).isEqualTo(4);
    }
    assertThat(loads.rows()).hasSize(9);
    Upkeep.assertTidy(loads.table());
  }

  @Test
  void aLoadThatIsKilledAtAnyStepIsWholeOrNothing() {
    String file = loads.file("a.csv", HEADER + named(0, 50) + "bad,x\n");
    for (int step = 1, code = 137; code == 137; step++) {
      Loads own = loads.into("t" + step);
      String[] flags = {
        file, "--type", "id=long", "--partition-by", "bucket(2, id)", "-o", "dirty.policy=table"
      };
      try (Command command = own.start(Map.of("FRAZIL_KILL_AT", Integer.toString(step)), flags)) {
        code = command.finish().code();
      }
      assertThat(code).isIn(0, 137);
      assertThat(own.rows()).hasSize(own.exists() ? 50 : 0);
      own.load(flags);
      own.assertRows(namedRows(0, 50));
      assertThat(loads.into("t" + step + "_dirty").rows()).hasSize(1);
    }
  }

  @Test
  void aTerminalShowsABarAndTheRateIsKept() {
    String file = loads.file("a.csv", HEADER + named(0, 3000));
    long start = System.nanoTime();
    Program terminal =
        new Program(
            List.of(
                "env",
                "TERM=xterm",
                System.getProperty("frazil.test.python"),
                "-c",
                "import pty, sys; pty.spawn(sys.argv[1:])",
                System.getProperty("frazil.test.command"),
                "load",
                loads.location().toString(),
                file,
                "--threads=2",
                "--option=rate-limit.rows-per-second=2000"));
    terminal.finish();
    assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofMillis(1500));
    assertThat(terminal.output()).containsPattern("KiB +\\d+%").contains("3,000 rows");
  }
}
