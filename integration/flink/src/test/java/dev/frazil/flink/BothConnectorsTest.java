package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.formats.avro.typeutils.GenericRecordAvroTypeInfo;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.Row;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Programs that differ only in their connector, and must have one result. */
class BothConnectorsTest {
  private static final Schema SCHEMA =
      new Schema(
          Types.NestedField.optional(1, "id", Types.LongType.get()),
          Types.NestedField.optional(2, "name", Types.StringType.get()));

  // An official compaction that is cancelled in its commit takes its TaskManager down with it.
  @AutoClose private final MiniCluster cluster = Cluster.start(new Configuration());
  private final StreamExecutionEnvironment env =
      new StreamExecutionEnvironment(
          Cluster.configuration()
              .set(RestOptions.PORT, cluster.getRestAddress().join().getPort())
              .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(200)));
  @TempDir Path folder;

  private static TableLoader loader(Table table) {
    return TableLoader.fromHadoopTable(table.location());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void rowsAreWritten(boolean isOurs) throws Exception {
    Table table = Tables.create(folder, SCHEMA, 2);
    ResolvedSchema columns =
        ResolvedSchema.of(
            Column.physical("id", DataTypes.BIGINT()), Column.physical("name", DataTypes.STRING()));
    var rows = env.fromData(Row.of(1L, "ice"), Row.of(2L, "é"));
    if (isOurs) {
      FrazilSink.forRow(rows, columns).table(table.location()).append();
    } else {
      FlinkSink.forRow(rows, columns).tableLoader(loader(table)).append();
    }
    env.executeAsync().getJobExecutionResult().get();
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1L, "ice"), Rows.row(2L, "é")));
  }

  /** The official mapper takes its jar's own copy of Avro, so Flink's converter stands in. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void avroRecordsAreWritten(boolean isOurs) throws Exception {
    Table table = Tables.create(folder, SCHEMA, 2);
    var schema =
        org.apache.avro.SchemaBuilder.record("r")
            .fields()
            .optionalLong("id")
            .optionalString("name")
            .endRecord();
    GenericRecord record = new GenericRecordBuilder(schema).set("id", 1L).build();
    var records = env.fromData(List.of(record), new GenericRecordAvroTypeInfo(schema));
    if (isOurs) {
      FrazilAvro.sink(records, schema).table(table.location()).append();
    } else {
      var type = FlinkSchemaUtil.convert(SCHEMA);
      var converter =
          org.apache.flink.formats.avro.AvroToRowDataConverters.createRowConverter(type);
      FlinkSink.builderFor(
              records,
              it -> (org.apache.flink.table.data.RowData) converter.convert(it),
              InternalTypeInfo.of(type))
          .tableLoader(loader(table))
          .append();
    }
    env.executeAsync().getJobExecutionResult().get();
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1L, null)));
  }

  /** A table of six small files, and the rows in them. */
  private Table sixFiles() {
    Table table = Tables.create(folder.resolve("db/t"), SCHEMA, 2);
    for (long id = 0; id < 6; id++) {
      var row = org.apache.iceberg.data.GenericRecord.create(SCHEMA).copy("id", id);
      Tables.append(table, List.of(row));
    }
    return table;
  }

  private void until(JobID job, Callable<Boolean> isDone) {
    try {
      await().atMost(Duration.ofMinutes(2)).until(isDone);
    } finally {
      cluster.cancelJob(job).join();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aJobOfItsOwnMaintainsATable(boolean isOurs) throws Exception {
    Table table = sixFiles();
    List<List<Object>> rows = Rows.read(table);
    Path orphan = Files.writeString(folder.resolve("db/t/data/orphan"), "x");
    Files.setLastModifiedTime(orphan, FileTime.fromMillis(0));
    Duration second = Duration.ofSeconds(1);
    if (isOurs) {
      TableMaintenance.forTable(env, table.location())
          .uidSuffix("upkeep")
          .rateLimit(second)
          .lockCheckDelay(second)
          .parallelism(1)
          .add(RewriteDataFiles.builder().scheduleOnInterval(second).minInputFiles(2))
          .add(
              ExpireSnapshots.builder()
                  .scheduleOnInterval(second)
                  .maxSnapshotAge(second)
                  .retainLast(2))
          .add(DeleteOrphanFiles.builder().scheduleOnInterval(second).minAge(Duration.ofDays(5)))
          .append();
    } else {
      org.apache.iceberg.flink.maintenance.api.TableMaintenance.forTable(env, loader(table))
          .uidSuffix("upkeep")
          .rateLimit(second)
          .lockCheckDelay(second)
          .parallelism(1)
          .add(
              org.apache.iceberg.flink.maintenance.api.RewriteDataFiles.builder()
                  .scheduleOnInterval(second)
                  .minInputFiles(2))
          .add(
              org.apache.iceberg.flink.maintenance.api.ExpireSnapshots.builder()
                  .scheduleOnInterval(second)
                  .maxSnapshotAge(second)
                  .retainLast(2))
          .add(
              org.apache.iceberg.flink.maintenance.api.DeleteOrphanFiles.builder()
                  .scheduleOnInterval(second)
                  .minAge(Duration.ofDays(5)))
          .append();
    }
    until(
        env.executeAsync().getJobID(),
        () ->
            Tables.snapshots(table).size() == 2
                && Tables.dataFiles(table).size() == 1
                && Files.notExists(orphan));
    Rows.assertSame(Rows.read(table), rows);
  }

  @ParameterizedTest
  @ValueSource(strings = {"iceberg", "frazil"})
  void aSinkInSqlCompactsItsTable(String catalog) {
    Table table = sixFiles();
    TableEnvironment sql = Cluster.tables(env, folder);
    sql.getConfig().set("table.exec.iceberg.use-v2-sink", "true");
    sql.executeSql(
        "CREATE TEMPORARY TABLE given (id BIGINT, name STRING) WITH ('connector'='datagen', 'rows-per-second'='2', 'fields.id.min'='9')");
    Map<String, String> options = new HashMap<>();
    options.put("flink-maintenance.rewrite.enabled", "true");
    options.put("flink-maintenance.rewrite.schedule.interval-second", "1");
    options.put("flink-maintenance.rate-limit-seconds", "1");
    options.put("flink-maintenance.lock-check-delay-seconds", "1");
    TableResult insert =
        sql.executeSql(
            "INSERT INTO %s.db.t /*+ OPTIONS(%s) */ SELECT * FROM given"
                .formatted(catalog, Cluster.options(options)));
    until(
        insert.getJobClient().orElseThrow().getJobID(),
        () -> Tables.snapshots(table).stream().anyMatch(it -> it.operation().equals("replace")));
    assertThat(Rows.read(table).stream().filter(row -> (Long) row.get(0) < 9)).hasSize(6);
  }

  @Test
  void aMisspeltOptionOfMaintenanceIsRefused() {
    Table table = sixFiles();
    assertThatThrownBy(
            TableMaintenance.forTable(env, table.location())
                    .add(ExpireSnapshots.builder().set("retain-lst", 5))
                ::append)
        .hasMessageContaining("did you mean `flink-maintenance.expire-snapshots.retain-last`");
  }
}
