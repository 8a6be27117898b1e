package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What each kind of row does to its key, in both modes of upserts. */
class RowKindsTest {
  @TempDir Path folder;

  private Table table() {
    return Tables.create(folder, ChangeStream.SCHEMA, 2);
  }

  private static Job job(Table table, boolean upsert, String mode) {
    return new Job(table, Map.of("upsert-enabled", "" + upsert, "upsert-mode", mode));
  }

  private static Object[] version(long id, long seq) {
    return new Object[] {id, 0, "v" + seq, seq};
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void aRetractionThatNothingReplacesDeletesItsKey(String mode) {
    Table table = table();
    try (Job job = job(table, true, mode)) {
      job.insert(version(1, 1)).insert(version(2, 1)).commit();
      job.write(Writer.UPDATE_BEFORE, version(1, 1));
      job.write(Writer.UPDATE_BEFORE, version(2, 1)).write(Writer.UPDATE_AFTER, version(2, 2));
      job.commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(version(2, 2)));
    String deletes = mode.equals("index") ? "added-position-deletes" : "added-equality-deletes";
    assertThat(table.currentSnapshot().summary()).containsEntry(deletes, "2");
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void withUpsertOffAnInsertOnlyAddsItsRow(String mode) {
    Table table = table();
    try (Job job = job(table, false, mode)) {
      job.insert(version(1, 1)).insert(version(1, 2)).commit();
      job.insert(version(1, 3)).commit();
    }
    assertThat(Rows.read(table)).hasSize(3);
    assertThat(Tables.snapshots(table)).map(Snapshot::operation).containsOnly("append");
    assertThat(Tables.deleteFiles(table)).isEmpty();
  }

  /** The kinds come in any order, which no database would send. */
  @ParameterizedTest
  @CsvSource({"true, equality", "true, index", "false, equality", "false, index"})
  void theResultDoesNotDependOnWhereCheckpointsFall(boolean upsert, String mode) {
    Table table = table();
    Random random = new Random(7);
    List<List<Object>> expected = new ArrayList<>();
    try (Job job = job(table, upsert, mode)) {
      for (long seq = 0; seq < 600; seq++) {
        Long id = (long) random.nextInt(25);
        byte kind = (byte) Math.max(0, random.nextInt(7) - 3);
        job.write(kind, version(id, seq));
        if (upsert || kind != Writer.INSERT) {
          expected.removeIf(old -> old.get(0).equals(id));
        }
        if (kind == Writer.INSERT || kind == Writer.UPDATE_AFTER) {
          expected.add(Rows.row(version(id, seq)));
        }
        if (random.nextInt(60) == 0) {
          job.commit();
          Rows.assertSame(Scans.read(table), expected);
        }
      }
      job.commit();
    }
    Rows.assertSame(Rows.read(table), expected);
  }

  @Test
  void aWriterFollowsAColumnThatIsDroppedAndAddedAgain() {
    Table table = table();
    WritePlan plan =
        Job.plan(
            table,
            WritePlan.Engine.FLINK,
            Job.ref(table).load().columns(),
            Map.of("table-refresh-interval", "1ms"));
    try (Job job = new Job(plan, 1)) {
      table.updateSchema().deleteColumn("val").commit();
      table.updateSchema().addColumn("val", Types.StringType.get()).commit();
      job.insert(version(1, 1)).commit();
      job.insert(version(2, 2)).commit();
    }
    assertThat(Rows.read(table)).contains(Rows.row(2L, 0, 2L, "v2"));
  }
}
