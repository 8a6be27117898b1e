package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Rest;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.flink.formats.avro.typeutils.GenericRecordAvroTypeInfo;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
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
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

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

  @Test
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
