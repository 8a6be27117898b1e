package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Router;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Debezium's truncates, and the source's positions by which they are ordered. */
class TruncateTest {
  private static final String UNCHANGED = "__debezium_unavailable_value";

  @TempDir Path folder;

  private Table table() {
    return Tables.load(folder.resolve("public/t"));
  }

  private static String event(long lsn, String op, String row) {
    return "{`%s`:%s,`source`:{`db`:`shop`,`schema`:`public`,`table`:`t`,`ts_ms`:%d,`lsn`:%d},`op`:`%s`}"
        .formatted(op.equals("d") ? "before" : "after", row, 1000 + lsn / 4, lsn, op);
  }

  private static String truncate(long lsn) {
    return event(lsn, "t", null);
  }

  private static DynamicJob insert(DynamicJob job, long lsn) {
    return job.event("{`id`:" + lsn + "}", event(lsn, "c", "{`id`:" + lsn + "}"));
  }

  private List<Object> ids() {
    return Rows.read(table()).stream().map(row -> row.get(0)).sorted().toList();
  }

  /** Writers behind a router, with the first one's committer. */
  private static final class Cluster implements AutoCloseable {
    final List<DynamicJob> tasks = new ArrayList<>();
    final List<Committer.Flushed> arrived = new ArrayList<>();
    private final Router router;

    Cluster(WritePlan plan, int writers) {
      router = new Router(plan);
      while (tasks.size() < writers) {
        tasks.add(new DynamicJob(plan, tasks.size()));
      }
    }

    void send(String key, String value) {
      DynamicJob.append(router, "t", DynamicJob.json(key), DynamicJob.json(value), 0);
      int route = router.route()[0];
      (route == Router.EVERY_WRITER
              ? tasks
              : List.of(tasks.get(Math.floorMod(route, tasks.size()))))
          .forEach(task -> task.event(key, value));
    }

    void flush(int task, long checkpoint) {
      Bytes pending = tasks.get(task).writer.flush().pending();
      if (pending != null) {
        arrived.add(new Committer.Flushed(checkpoint, pending));
      }
    }

    Bytes prepare(long checkpoint) {
      for (int task = 0; task < tasks.size(); task++) {
        flush(task, checkpoint);
      }
      Bytes prepared = tasks.get(0).committer.prepare("job", "operator", checkpoint, arrived);
      arrived.clear();
      return prepared;
    }

    @Override
    public void close() {
      router.close();
      tasks.forEach(DynamicJob::close);
    }
  }

  /**
   * Among aborted checkpoints, late and repeated commits, restarts, rescaling and merged updates.
   */
  @ParameterizedTest
  @CsvSource({"equality, 2", "index, 3"})
  @SlowRows({"equality, 3", "index, 2"})
  void everyCheckpointsSnapshotHasTheSourcesRows(String mode, String version) {
    WritePlan plan = DynamicJob.messagePlan(folder, "upsert-mode", mode, "format-version", version);
    Random random = new Random(mode.length() * 10L + Integer.parseInt(version));
    Map<Integer, List<Object>> model = new HashMap<>();
    Map<String, List<List<Object>>> atPosition = new HashMap<>();
    List<Bytes> state = new ArrayList<>();
    long lsn = 0;
    for (int writers : List.of(2, 3, 1)) {
      try (Cluster job = new Cluster(plan, writers)) {
        Committer committer = job.tasks.get(0).committer;
        committer.commitPrepared(state);
        for (int step = 1; step <= 120; step++) {
          int id = random.nextInt(10);
          if (++lsn > 1 && random.nextInt(18) == 0) {
            job.send(null, truncate(lsn));
            model.clear();
          } else {
            String op = !model.containsKey(id) ? "c" : random.nextInt(6) == 0 ? "d" : "u";
            String body = op.equals("u") && random.nextInt(5) == 0 ? UNCHANGED : "body " + lsn;
            job.send(
                "{`id`:" + id + "}", event(lsn, op, "{`id`:%d,`body`:`%s`}".formatted(id, body)));
            model.compute(
                id,
                (key, old) ->
                    op.equals("d")
                        ? null
                        : body.equals(UNCHANGED) ? old : Rows.row((long) id, body));
          }
          if (step % 12 != 0) {
            if (random.nextInt(12) == 0) {
              job.flush(random.nextInt(writers), lsn);
            }
            continue;
          }
          state.add(job.prepare(lsn));
          atPosition.put("lsn=" + lsn, List.copyOf(model.values()));
          if (step < 120 && random.nextBoolean()) {
            committer.commitPrepared(state);
            state.subList(0, state.size() - 1).clear();
          }
        }
        if (writers == 1) {
          committer.commitPrepared(state);
        }
      }
    }
    Table table = table();
    Rows.assertSame(Rows.read(table), model.values());
    List<Snapshot> complete =
        Tables.snapshots(table).stream()
            .filter(it -> it.summary().containsKey("frazil.batch"))
            .toList();
    assertThat(complete).hasSizeGreaterThan(12);
    for (Snapshot snapshot : complete) {
      Rows.assertSame(
          Rows.read(table, snapshot.snapshotId()),
          atPosition.get(snapshot.summary().get("frazil.source.position")));
      long records =
          Tables.dataFiles(table, snapshot).stream().mapToLong(it -> it.recordCount()).sum();
      assertThat(snapshot.summary()).containsEntry("total-records", Long.toString(records));
    }
    assertThat(table.currentSnapshot().summary())
        .containsEntry("frazil.source.time-ms", Long.toString(1000 + lsn / 4));
  }

  @Test
  void lateEventsAndARepeatedTruncateChangeNothing() {
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      insert(job, 1).commit();
      insert(job, 2).event(null, truncate(10)).commit();
      assertThat(table().currentSnapshot().operation()).isEqualTo("delete");
      insert(insert(job, 11), 3).event(null, truncate(10)).commit();
    }
    try (DynamicJob restarted = DynamicJob.ofMessages(folder)) {
      insert(insert(restarted, 2).event(null, truncate(10)), 12).commit();
    }
    assertThat(ids()).containsExactly(11L, 12L);
  }

  @Test
  void aReplayedChangeStaysGoneThoughItsTimeIsLaterThanTheTruncates() {
    WritePlan plan = DynamicJob.messagePlan(folder);
    // The truncate waited for the transaction of these inserts.
    for (int run = 0; run < 2; run++) {
      try (Cluster job = new Cluster(plan, 4)) {
        for (int replay = 0; replay < 2; replay++) {
          for (int id = 1; id <= 3; id++) {
            job.send(
                "{`id`:" + id + "}",
                event(id, "c", "{`id`:" + id + "}").replace("1000", "300" + id));
          }
          job.send(null, truncate(10));
          job.send("{`id`:11}", event(11, "c", "{`id`:11}"));
          job.tasks.get(0).committer.commitPrepared(List.of(job.prepare(run * 2 + replay + 1)));
          assertThat(ids()).containsExactly(11L);
        }
      }
    }
  }

  @Test
  void aTruncateThatWasRolledBackIsAppliedAgain() {
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      insert(job, 1).commit();
      job.event(null, truncate(10)).commit();
    }
    table().manageSnapshots().rollbackTo(table().currentSnapshot().parentId()).commit();
    try (DynamicJob restarted = DynamicJob.ofMessages(folder)) {
      insert(restarted.event(null, truncate(10)), 11).commit();
    }
    assertThat(ids()).containsExactly(11L);
  }

  @Test
  void aTruncateThatWouldRemoveLaterChangesStopsTheJob() {
    try (DynamicJob job = DynamicJob.ofMessages(folder, "dirty.policy", "skip")) {
      insert(job, 1).commit();
      assertThatThrownBy(() -> insert(job, 11).event(null, truncate(10)).prepare())
          .hasMessageContainingAll("shop.public.t", "one partition", "`debezium.truncate`");
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, "debezium.truncate", "ignore")) {
      insert(job, 11).event(null, truncate(10)).commit();
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      assertThatThrownBy(() -> job.event(null, truncate(10)).prepare())
          .hasMessageContaining("after later changes");
    }
    assertThat(ids()).containsExactly(1L, 11L);
  }

  @ParameterizedTest
  @CsvSource({"debezium.table, public.{table}", "message.table, public.t"})
  void aTableThatSourcesShareIsNotEmptiedForOneOfThem(String option, String names) {
    try (DynamicJob job = DynamicJob.ofMessages(folder, option, names)) {
      insert(insert(job, 1).event(null, truncate(2)), 3).commit();
      job.event("{`id`:4}", event(4, "c", "{`id`:4}").replace("shop", "other")).commit();
    }
    try (DynamicJob job = DynamicJob.ofMessages(folder, option, names)) {
      assertThatThrownBy(() -> job.event(null, truncate(5)).prepare())
          .hasMessageContainingAll("shop.public.t was truncated", "'other.public.t'");
    }
    assertThat(ids()).containsExactly(3L, 4L);
  }

  @Test
  void aTruncateThatCannotBeAppliedIsSetAsideOnce() {
    WritePlan plan =
        DynamicJob.messagePlan(
            folder,
            "debezium.keyless",
            "append",
            "dirty.policy",
            "table",
            "dirty.table",
            "public.dirty");
    try (Cluster job = new Cluster(plan, 3)) {
      job.send(null, event(1, "c", "{`id`:1}"));
      job.tasks.get(0).committer.commitPrepared(List.of(job.prepare(1)));
      job.send(null, truncate(2));
      job.send("{`id`:1}", truncate(3));
      job.send(null, "{`op`:`t`}");
      job.tasks.get(0).committer.commitPrepared(List.of(job.prepare(2)));
    }
    assertThat(ids()).containsExactly(1L);
    assertThat(Rows.read(Tables.load(folder.resolve("public/dirty")))).hasSize(3);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "`file`:`log.000003`,`pos`:154,`row`:0 | file=log.000003 pos=154 row=0",
        "`change_lsn`:`27:58:03`,`commit_lsn`:`27:58:05`,`event_serial_no`:1 | commit_lsn=27:58:05 change_lsn=27:58:03 event_serial_no=1",
        "`scn`:`2122185`,`commit_scn`:null | scn=2122185",
        "`ord`:31 | ord=31",
        "`lsn`:null,`sequence`:`[\\`5\\`,\\`77\\`]` | lsn=77",
        "`lsn`:null,`sequence`:`[\\`5\\`,null]` | ",
        "`lsn`:null | "
      })
  void theSummaryHasEachDatabasesPosition(String members, String position) {
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.event("{`id`:1}", event(8, "c", "{`id`:1}").replace("`lsn`:8", members));
      insert(job, 1).commit();
      insert(job, 2).commit();
    }
    assertThat(Tables.snapshots(table()))
        .hasSize(2)
        .allSatisfy(
            snapshot -> {
              assertThat(snapshot.summary()).containsEntry("frazil.source.time-ms", "1002");
              assertThat(snapshot.summary().get("frazil.source.position")).isEqualTo(position);
            });
  }
}
