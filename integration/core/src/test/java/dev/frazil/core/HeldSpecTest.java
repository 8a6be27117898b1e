package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.SerializableTable;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A rewrite leaves rows in the partition spec in which another writer makes equality deletes. */
class HeldSpecTest {
  @TempDir Path folder;
  private Table table;

  /** The table as a sink sees it that started before the spec changed. */
  private Table stale;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder, ChangeStream.SCHEMA, Upserts.BY_PART, 2, Map.of());
    Samples.append(Job.ref(table), LongStream.range(0, 4).mapToObj(Samples::row).toList());
    stale = SerializableTable.copyOf(table);
    table.refresh();
    table.updateSpec().addField(Expressions.bucket("id", 2)).commit();
  }

  private void deleteInOldSpec(long id) {
    PartitionKey partition = new PartitionKey(stale.spec(), stale.schema());
    partition.set(0, 0);
    DeleteFile deletes = Writes.keys(stale, partition, "id", id);
    table.refresh();
    table.newRowDelta().addDeletes(deletes).set("flink.operator-id", "sink").commit();
  }

  @Test
  void theSinksLaterDeletesStillReachTheirRows() {
    deleteInOldSpec(0);
    Call.compact(table).run();
    deleteInOldSpec(1);
    Rows.assertSame(Rows.read(table), List.of(Samples.row(2), Samples.row(3)));
    assertThatThrownBy(() -> Call.compact(table).option("output-spec-id", 1).run())
        .hasMessageContaining("cannot leave partition spec 0");
  }

  @Test
  void aSinkThatHasOnlyInsertedSinceKeepsItsSpec() {
    deleteInOldSpec(0);
    PartitionKey partition = new PartitionKey(stale.spec(), stale.schema());
    partition.set(0, 0);
    Record row =
        GenericRecord.create(stale.schema())
            .copy(Map.of("id", 9L, "part", 0, "val", "row", "seq", 0L));
    DataFile file = Writes.data(stale, partition, List.of(row));
    table.newAppend().appendFile(file).set("flink.operator-id", "sink").commit();
    Call.compact(table).run();
    assertThat(Tables.dataFiles(table)).map(DataFile::specId).containsOnly(0);
  }

  @Test
  void anIdleSinkHoldsNoSpecThatIsEmpty() {
    Call.compact(table).run();
    table.refresh();
    table.newAppend().set("flink.operator-id", "sink").commit();
    Call.compact(table).option("output-spec-id", 1).run();
    assertThat(Tables.dataFiles(table)).map(DataFile::specId).containsOnly(1);
  }

  @Test
  void aSinkThatFirstDeletesDuringTheRewriteFailsIt() {
    assertThatThrownBy(() -> Call.compact(table).meanwhile(() -> deleteInOldSpec(0)).run())
        .hasMessageContaining("cannot leave partition spec 0");
    Upkeep.assertTidy(table);
  }

  @Test
  void rowsMoveOnceTheSinkHasStartedAgain() {
    deleteInOldSpec(0);
    PartitionKey partition = new PartitionKey(table.spec(), table.schema());
    partition.set(0, 0);
    partition.set(1, 0);
    DeleteFile deletes = Writes.keys(table, partition, "id", 99L);
    table.newRowDelta().addDeletes(deletes).set("flink.operator-id", "sink").commit();
    Call.compact(table).run();
    assertThat(Tables.dataFiles(table)).map(DataFile::specId).containsOnly(1);
  }
}
