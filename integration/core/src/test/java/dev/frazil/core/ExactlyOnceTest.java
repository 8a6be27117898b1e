package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.FrazilException;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** However often and however late a batch is offered, the table gets it once. */
class ExactlyOnceTest {
  @TempDir Path folder;
  private Table table;

  @BeforeEach
  void createTable() {
    Map<String, String> quick =
        Map.of("commit.retry.min-wait-ms", "1", "commit.status-check.min-wait-ms", "1");
    table = Tables.create(folder, CommitTest.IDS, PartitionSpec.unpartitioned(), 2, quick);
  }

  private void assertIds(long... ids) {
    Rows.assertSame(Rows.read(table), LongStream.of(ids).mapToObj(Rows::row).toList());
  }

  private Committer.Result restore(List<Bytes> state) {
    try (Job restarted = new Job(table)) {
      return restarted.committer.commitPrepared(state);
    }
  }

  private Committer.Result epoch(String query, long epoch, long id) {
    try (Job job = new Job(table)) {
      return job.committer.commitEpoch(query, epoch, job.insert(id).flush());
    }
  }

  /** Another writer commits, and every older snapshot expires. */
  private void expireHistory() {
    table.refresh();
    table.newAppend().commit();
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
    assertThat(Tables.snapshots(table)).hasSize(1);
  }

  @ParameterizedTest
  @EnumSource(names = {"BEFORE_SWAP", "AFTER_SWAP"})
  void aRestoreAfterAFailedCommitAddsTheRowsOnce(Point point) {
    FailPoints.arm(point, table.location(), 0, 1);
    try (Job job = new Job(table)) {
      List<Bytes> state = job.insert(1L).prepare();
      assertThatThrownBy(() -> job.committer.commitPrepared(state))
          .hasMessageContaining("injected");
      assertThat(restore(state).snapshots()).isEqualTo(point == Point.BEFORE_SWAP ? 1 : 0);
      assertThat(restore(state).snapshots()).isZero();
    }
    assertIds(1);
  }

  @Test
  void aLostReplyIsSettledByLooking() {
    table.updateProperties().set("commit.retry.num-retries", "0").commit();
    FailPoints.arm(Point.LOSE_REPLY, table.location(), 0, 9);
    try (Job job = new Job(table)) {
      assertThat(job.insert(1L).commit().dataRecords()).isEqualTo(1);
      job.committer.commitEpoch("query", 0, job.insert(2L).flush());
      job.committer.commitOnce(job.insert(3L).flush());
    }
    assertThat(FailPoints.fired(Point.LOSE_REPLY, table.location())).isEqualTo(3);
    assertIds(1, 2, 3);
  }

  @ParameterizedTest
  @EnumSource(names = {"LAND_BEFORE_LOAD", "LAND_BEFORE_SWAP"})
  void aCommitThatLandsLateIsNotRepeated(Point landing) {
    FailPoints.arm(Point.HOLD_SWAP, table.location(), 0, 1);
    FailPoints.arm(landing, table.location(), 0, 1);
    try (Job job = new Job(table)) {
      List<Bytes> state = job.insert(1L).prepare();
      assertThatThrownBy(() -> job.committer.commitPrepared(state))
          .isInstanceOf(FrazilException.CommitStateUnknown.class);
      assertIds();
      assertThat(restore(state).snapshots()).isZero();
    }
    assertThat(FailPoints.fired(landing, table.location())).isEqualTo(1);
    assertIds(1);
  }

  @Test
  void aRewindThatRepeatsJobAndCheckpointIdsLosesNothing() {
    for (long id = 1; id <= 2; id++) {
      try (Job job = new Job(table)) {
        job.insert(id).commit();
      }
    }
    assertIds(1, 2);
  }

  @Test
  void theLastBatchOfAJobKeepsItsIdentityWhenItsTaskRunsAgain() {
    try (Job job = new Job(table)) {
      List<Committer.Flushed> flushed =
          List.of(new Committer.Flushed(1, job.insert(1L).flush().get(0)));
      for (int attempt = 0; attempt < 2; attempt++) {
        try (Committer committer = new Committer(job.plan, Map.of())) {
          committer.commitPrepared(List.of(committer.prepareLast("job", "operator", flushed)));
        }
      }
    }
    assertIds(1);
  }

  @Test
  void proofsSurviveExpiry() {
    try (Job job = new Job(table)) {
      List<Bytes> state = new ArrayList<>(job.insert(1L).prepare());
      job.committer.commitPrepared(state);
      state.addAll(job.insert(2L).prepare());
      epoch("query", 5, 3);
      expireHistory();
      assertThat(restore(state).dataRecords()).isEqualTo(1);
    }
    assertThat(epoch("query", 5, 3).snapshots()).isZero();
    epoch("query", 6, 4);
    epoch("new query", 0, 5);
    assertIds(1, 2, 3, 4, 5);
  }

  @Test
  void aProofSurvivesAnExpiryThatClearsParentIds() throws IOException {
    epoch("query", 0, 1);
    expireHistory();
    Path head = Path.of(Tables.metadata(table).metadataFileLocation());
    Files.writeString(
        head, Files.readString(head).replaceAll("\"parent-snapshot-id\" ?: ?\\d+,", ""));
    assertThat(epoch("query", 0, 1).snapshots()).isZero();
  }

  @Test
  void aLateSwapDoesNotOverwriteATableThatWasCreatedAgain() {
    FailPoints.arm(Point.HOLD_SWAP, table.location(), 0, 1);
    FailPoints.arm(Point.LAND_BEFORE_LOAD, table.location(), 0, 1);
    assertThatThrownBy(() -> epoch("query", 0, 1)).hasMessageContaining("held back");
    Job.ref(table).drop();
    table = Tables.create(folder, CommitTest.IDS, 2);
    epoch("query", 0, 2);
    assertThat(FailPoints.fired(Point.LAND_BEFORE_LOAD, table.location())).isEqualTo(1);
    assertIds(2);
  }

  @Test
  void proofsAreBoundedAndWhatCannotBeDecidedFails() {
    List<Bytes> oldest;
    try (Job job = new Job(table)) {
      oldest = job.insert(0L).prepare();
    }
    restore(oldest);
    epoch("oldest", 0, 0);
    for (int i = 0; i < 66; i++) {
      epoch("query " + i, 0, 0);
      try (Job job = new Job(table)) {
        job.insert(0L).commit();
      }
    }
    assertThat(Tables.metadata(table).properties().keySet())
        .filteredOn(key -> key.startsWith("frazil.commit."))
        .hasSize(2 * 65 + 1);
    // The snapshots still tell.
    assertThat(restore(oldest).snapshots()).isZero();
    assertThat(epoch("oldest", 0, 0).snapshots()).isZero();
    expireHistory();
    assertThatThrownBy(() -> restore(oldest)).hasMessageContaining("cannot tell whether");
    assertThatThrownBy(() -> epoch("oldest", 0, 0)).hasMessageContaining("cannot tell whether");
    assertThat(epoch("a new query", 0, 0).snapshots()).isEqualTo(1);
    try (Job job = new Job(table)) {
      assertThat(job.insert(0L).commit().snapshots()).isEqualTo(1);
    }
  }

  @Test
  void aBatchThatWasRolledBackIsCommittedAgain() {
    epoch("query", 0, 1);
    table.refresh();
    long before = table.currentSnapshot().snapshotId();
    epoch("query", 1, 2);
    table.refresh();
    table.manageSnapshots().rollbackTo(before).commit();
    epoch("query", 0, 1);
    epoch("query", 1, 2);
    assertIds(1, 2);
  }

  @Test
  void theOfficialSparkKeysDecideWithoutOurs() {
    table
        .newAppend()
        .set("spark.sql.streaming.queryId", "query")
        .set("spark.sql.streaming.epochId", "3")
        .commit();
    epoch("query", 3, 1);
    epoch("query", 4, 2);
    assertIds(2);
  }

  @Test
  void restoredFilesThatAreGoneAreNamed() {
    try (Job job = new Job(table)) {
      List<Bytes> pending = job.insert(1L).flush();
      Bytes prepared =
          job.committer.prepare(
              "job", "operator", 1, List.of(new Committer.Flushed(1, pending.get(0))));
      job.committer.discard(pending);
      assertThatThrownBy(() -> restore(List.of(prepared)))
          .isInstanceOf(FrazilException.CommitFailed.class)
          .hasMessageContainingAll("no longer exist", table.location() + "/data/");
    }
    assertIds();
  }

  @Test
  void filesOfAReplacedTableAreRefused() {
    try (Job job = new Job(table)) {
      List<Bytes> state = job.insert(1L).prepare();
      Job.ref(table).drop();
      table = Tables.create(folder, CommitTest.IDS, 2);
      assertThatThrownBy(() -> restore(state)).hasMessageContaining("it was replaced");
    }
  }

  @Test
  void damagedOrNewerStateIsRefused() {
    try (Job job = new Job(table)) {
      byte[] state = job.insert(1L).prepare().get(0).array();
      state[state.length / 2] ^= 1;
      assertThatThrownBy(() -> restore(List.of(new Bytes(state))))
          .isInstanceOf(FrazilException.Corrupt.class);
      state[4] = 9;
      assertThatThrownBy(() -> restore(List.of(new Bytes(state))))
          .hasMessageContaining("format version 9");
      state[4] = 0;
      assertThatThrownBy(() -> restore(List.of(new Bytes(state))))
          .isInstanceOf(FrazilException.Corrupt.class);
    }
  }

  @Test
  void racingCommittersLoseNothingWhileOldMetadataIsDeleted() {
    table
        .updateProperties()
        .set("commit.retry.num-retries", "1000")
        .set("commit.retry.max-wait-ms", "5")
        .set("write.metadata.delete-after-commit.enabled", "true")
        .set("write.metadata.previous-versions-max", "1")
        .commit();
    List<CompletableFuture<Void>> writers = new ArrayList<>();
    for (int writer = 0; writer < 4; writer++) {
      long first = 15L * writer;
      Runnable commits =
          () -> {
            try (Job job = new Job(table)) {
              LongStream.range(first, first + 15).forEach(id -> job.insert(id).commit());
            }
          };
      writers.add(CompletableFuture.runAsync(commits, task -> new Thread(task).start()));
    }
    writers.forEach(CompletableFuture::join);
    table = Tables.load(folder);
    assertIds(LongStream.range(0, 60).toArray());
  }
}
