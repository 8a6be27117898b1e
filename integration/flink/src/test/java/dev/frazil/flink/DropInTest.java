package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Rest;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.LogicalTypes;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.flink.formats.avro.typeutils.GenericRecordAvroTypeInfo;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.lineage.LineageVertexProvider;
import org.apache.flink.streaming.api.transformations.SinkTransformation;
import org.apache.flink.streaming.api.transformations.SourceTransformation;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.types.Row;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.catalog.ViewCatalog;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Views, and records other than {@code RowData}. */
class DropInTest {
  private static final org.apache.iceberg.Schema SCHEMA =
      new org.apache.iceberg.Schema(
          Types.NestedField.optional(1, "id", Types.LongType.get()),
          Types.NestedField.optional(2, "name", Types.StringType.get()));

  private final StreamExecutionEnvironment env =
      new StreamExecutionEnvironment(Cluster.configuration());
  @TempDir Path folder;

  @Test
  void rowsAreWrittenAndRead() throws Exception {
    Table table = Tables.create(folder, SCHEMA, 2);
    FrazilSink.forRow(
            env.fromData(Row.of("ice", 1L)),
            ResolvedSchema.of(
                Column.physical("name", DataTypes.STRING()),
                Column.physical("id", DataTypes.BIGINT())))
        .table(table.location())
        .append();
    env.executeAsync().getJobExecutionResult().get();
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, "ice"));
    assertThat(
            FrazilSource.forRowData()
                .table(table.location())
                .buildRowStream(env)
                .executeAndCollect(9))
        .extracting(Row::toString)
        .containsExactly("+I[1, ice]");
  }

  @Test
  void avroRecordsAreWrittenAndRead() throws Exception {
    Table table = Tables.create(folder, SCHEMA, 2);
    Schema schema =
        SchemaBuilder.record("r").fields().optionalString("name").requiredLong("id").endRecord();
    GenericRecord record = new GenericRecordBuilder(schema).set("name", "é").set("id", 1L).build();
    FrazilAvro.sink(env.fromData(List.of(record), new GenericRecordAvroTypeInfo(schema)), schema)
        .table(table.location())
        .append();
    env.executeAsync().getJobExecutionResult().get();
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, "é"));
    assertThat(
            FrazilAvro.read(FrazilSource.forRowData().table(table.location()), env, schema)
                .executeAndCollect(9))
        .containsExactly(record);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anAvroTimestampFitsAColumnWithOrWithoutAZone(boolean hasZone) throws Exception {
    var type = hasZone ? Types.TimestampType.withZone() : Types.TimestampType.withoutZone();
    Table table =
        Tables.create(
            folder, new org.apache.iceberg.Schema(Types.NestedField.optional(1, "at", type)), 2);
    Schema millis = LogicalTypes.timestampMillis().addToSchema(Schema.create(Schema.Type.LONG));
    Schema schema =
        SchemaBuilder.record("r").fields().name("at").type(millis).noDefault().endRecord();
    GenericRecord record = new GenericRecordBuilder(schema).set("at", 1500L).build();
    FrazilAvro.sink(env.fromData(List.of(record), new GenericRecordAvroTypeInfo(schema)), schema)
        .table(table.location())
        .append();
    env.executeAsync().getJobExecutionResult().get();
    assertThat(
            Conversions.<Long>fromByteBuffer(
                type, Tables.dataFiles(table).get(0).lowerBounds().get(1)))
        .isEqualTo(1_500_000L);
    assertThat(
            FrazilAvro.read(FrazilSource.forRowData().table(table.location()), env, schema)
                .executeAndCollect(9))
        .containsExactly(record);
  }

  @Test
  void lineageNamesTheTablesOfSourcesAndSinks() {
    String from = Tables.create(folder.resolve("from"), SCHEMA, 2).location();
    String to = Tables.create(folder.resolve("to"), SCHEMA, 2).location();
    var rows = FrazilSource.forRowData().table(from).buildStream(env);
    var sink = FrazilSink.forRowData(rows).table(to).append();
    assertThat(
            List.of(
                ((SourceTransformation<?, ?, ?>) rows.getTransformation()).getSource(),
                ((SinkTransformation<?, ?>) sink.getTransformation()).getSink()))
        .map(it -> ((LineageVertexProvider) it).getLineageVertex().datasets().get(0).name())
        .containsExactly(from, to);
  }

  @Test
  void sinkParallelismSetsTheNumberOfWriters() throws Exception {
    TableEnvironment sql = Cluster.tables(env, folder);
    sql.executeSql("CREATE DATABASE frazil.db");
    sql.executeSql("CREATE TABLE frazil.db.t (id BIGINT)");
    sql.executeSql(
        "CREATE TEMPORARY TABLE given (id BIGINT) WITH ('connector'='datagen', 'number-of-rows'='60')");
    sql.executeSql(
            "INSERT INTO frazil.db.t /*+ OPTIONS('sink.parallelism'='3') */ SELECT * FROM given")
        .await();
    assertThat(Tables.dataFiles(Tables.load(folder.resolve("db/t")))).hasSize(3);
  }

  @Test
  @Tag("slow")
  void viewsAreSharedWithIcebergJava() throws Exception {
    String db = "d" + UUID.randomUUID().toString().replace("-", "");
    ViewCatalog official =
        (ViewCatalog) CatalogUtil.buildIcebergCatalog("o", Rest.properties(), null);
    Map<String, String> properties = Rest.properties();
    properties.put("catalog-type", properties.put("type", "frazil"));
    TableEnvironment sql = Cluster.tables(env, folder);
    sql.executeSql("CREATE CATALOG lake WITH (" + Cluster.options(properties) + ")");
    sql.executeSql("CREATE DATABASE lake." + db);
    sql.executeSql("USE lake." + db);
    sql.executeSql("CREATE TABLE t (id BIGINT, name STRING)");
    sql.executeSql("INSERT INTO t VALUES (1, 'a'), (2, 'b')").await();
    sql.executeSql("CREATE VIEW ours AS SELECT name FROM t WHERE id > 1");
    assertThat(official.loadView(TableIdentifier.of(db, "ours")).sqlFor("flink").sql())
        .contains("`name`");
    official
        .buildView(TableIdentifier.of(db, "theirs"))
        .withSchema(SCHEMA)
        .withDefaultNamespace(Namespace.of(db))
        .withQuery("flink", "SELECT id, name FROM t WHERE id = 1")
        .create();
    assertThat(Cluster.run(sql, "SELECT * FROM ours")).containsExactly("+I[b]");
    assertThat(Cluster.run(sql, "SELECT * FROM theirs")).containsExactly("+I[1, a]");
    sql.executeSql("ALTER VIEW ours RENAME TO renamed");
    sql.executeSql("DROP VIEW theirs");
    assertThat(sql.listViews()).containsExactly("renamed");
  }
}
