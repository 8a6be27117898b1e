package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.oracle.Writes;
import dev.frazil.servers.Command;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** {@code frazil copy}. */
class CopyTest {
  @TempDir Path from;
  @TempDir Path to;

  private String[] words(String... flags) {
    return Stream.concat(Stream.of("copy", from.toString(), to.toString()), Stream.of(flags))
        .toArray(String[]::new);
  }

  /** Copies, compares, and returns the notes. */
  private String copy(String... flags) {
    Command.Result result = Command.run(words(flags));
    assertThat(result.lines()).hasSize(1);
    Rows.assertSame(Rows.read(Tables.load(to)), Rows.read(Tables.load(from)));
    return result.err();
  }

  private String last(String key) {
    return Tables.load(to).currentSnapshot().summary().get(key);
  }

  @ParameterizedTest
  @MethodSource("dev.frazil.core.Upserts#layouts")
  void aKeyedTableIsSyncedByItsChanges(int version, PartitionSpec spec) {
    Upserts source = new Upserts(from, spec, version).commit(5);
    copy();
    Table copy = Tables.load(to);
    assertThat(copy.schema().sameSchema(source.table.schema())).isTrue();
    assertThat(copy.spec().fields()).isEqualTo(source.table.spec().fields());
    assertThat(Tables.metadata(copy).formatVersion()).isEqualTo(version);
    for (String mode : new String[] {"equality", "index"}) {
      source.commit(2).deleteSome();
      Command.run("compact", from.toString(), "-o", "rewrite-all=true").lines();
      source.commit(1);
      assertThat(copy("--threads", "2", "-o", "upsert-mode=" + mode)).isEmpty();
      assertThat(last("deleted-data-files")).isNull();
    }
    assertThat(Command.run(words()).out()).contains("nothing new");
    Upkeep.assertSound(copy);
  }

  @Test
  void aTableWithNoKeyIsAppendedToUntilRowsGo() {
    Table source = Tables.create(from, AllTypes.schema(3), 3);
    copy();
    for (int seed = 1; seed <= 2; seed++) {
      Tables.append(source, RandomRecords.generate(source.schema(), seed, 100));
      copy();
      assertThat(last("added-records")).isEqualTo("100");
      source.updateSchema().addColumn("new" + seed, Types.LongType.get()).commit();
      Writes.compact(source);
    }
    Writes.deleteKeys(source, null, "id", Rows.read(source).get(0).get(0));
    assertThat(copy()).contains("copied again", "--key");
  }

  @Test
  void whatChangesCannotTellIsCopiedAgain() {
    Upserts source = new Upserts(from, Upserts.NONE, 2).commit(2);
    long early = Tables.snapshots(source.table).get(0).snapshotId();
    copy();
    source.table.manageSnapshots().rollbackTo(early).commit();
    assertThat(copy()).contains("not in the source's history");
    source.commit(2).table.refresh();
    source.table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
    assertThat(copy()).contains("not in the source's history");
    source.table.updateSchema().renameColumn("id", "key").deleteColumn("val").commit();
    source.table.updateSchema().addColumn("val", Types.LongType.get()).commit();
    assertThat(copy()).contains("renamed");
    assertThat(Tables.load(to).schema().identifierFieldNames()).containsExactly("key");
    assertThat(Command.run(words()).out()).contains("nothing new");
  }

  @Test
  void otherRowsAreReplacedOnlyOnRequest() {
    new Upserts(from, Upserts.NONE, 2).commit(2);
    Upserts other = new Upserts(to, Upserts.BY_KEY, 3).commit(1);
    assertThat(Command.run(words()).err()).contains("--full");
    other.check();
    copy("--full");
    assertThat(Command.run("copy", from.toString(), from + "/").err()).contains("onto itself");
  }

  @Test
  void aCopyThatFollowsSurvivesKills() {
    Upserts source = new Upserts(from, Upserts.BY_KEY, 2).commit(1);
    copy();
    for (int step = 1; step < 14; step += 2) {
      source.commit(1);
      try (Command command =
          new Command(Map.of("FRAZIL_KILL_AT", Integer.toString(step)), Map.of(), words())) {
        assertThat(command.finish().code()).isIn(0, 137);
      }
    }
    try (Command command = new Command(Map.of(), Map.of(), words("--follow", "--every", "20ms"))) {
      for (int round = 0; round < 3; round++) {
        source.commit(1);
        await()
            .atMost(Duration.ofMinutes(1))
            .untilAsserted(() -> Rows.assertSame(Rows.read(Tables.load(to)), source.expected()));
      }
      command.stop().lines();
    }
  }

  @Test
  void rowsThatShareAKeyAreAllCopied() {
    Table source = Tables.create(from, ChangeStream.SCHEMA, 2);
    Record record = GenericRecord.create(source.schema());
    for (long seq = 0; seq < 3; seq++) {
      Tables.append(source, List.of(record.copy("id", 1L, "part", 0, "seq", seq)));
      copy();
    }
  }

  @Test
  void aCopyThatAnotherWriterChangedIsNotTakenForRight() {
    Upserts source = new Upserts(from, Upserts.NONE, 2).commit(1);
    copy();
    Writes.compact(Tables.load(to));
    source.commit(1);
    copy();
    Writes.deleteKeys(Tables.load(to), null, "id", source.expected().get(0).get(0));
    assertThat(Command.run(words()).err()).contains("changed since the last copy", "--full");
    copy("--full");
  }
}
