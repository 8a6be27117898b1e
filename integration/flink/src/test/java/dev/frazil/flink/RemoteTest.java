package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Faults;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CollectionUtil;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.rest.RESTCatalog;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Jobs on the REST catalog and S3. */
public class RemoteTest {
  /** A user's own catalog, which only Java can run. */
  public static final class Custom extends RESTCatalog {
    public Custom() {}
  }

  private final Catalog official = CatalogUtil.buildIcebergCatalog("o", Rest.properties(), null);
  private final String db = "d" + UUID.randomUUID().toString().replace("-", "");

  public RemoteTest() {}

  @Test
  void anUpsertJobEndsWithTheRightRowsAfterEveryFault() throws Exception {
    Table table = official.createTable(TableIdentifier.of(db, "t"), ChangeStream.SCHEMA);
    ChangeStream changes = new ChangeStream(5, 200);
    Feed feed = new Feed();
    try (Faults faults = new Faults()) {
      StreamExecutionEnvironment env =
          new StreamExecutionEnvironment(
              Cluster.restarting()
                  .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(100)));
      FrazilSink.forRowData(feed.stream(env))
          .table(faults.properties(), db + ".t")
          .upsert(true)
          .append();
      JobID job = Cluster.FLINK.submitJob(env.getStreamGraph().getJobGraph()).get().getJobID();
      await()
          .atMost(Duration.ofMinutes(3))
          .until(
              () -> {
                feed.emit(changes.next(20));
                return faults.areOver();
              });
      feed.end();
      assertThat(Cluster.FLINK.requestJobResult(job).join().getSerializedThrowable()).isEmpty();
    }
    assertThat(feed.starts).hasValueGreaterThan(1);
    Rows.assertSame(Rows.read(table), changes.expected());
    // Upserts would hide a commit that was applied twice, but its files would be there twice.
    assertThat(Tables.dataFiles(table)).extracting(DataFile::location).doesNotHaveDuplicates();
  }

  private static TableEnvironment sql(Configuration configuration) {
    return TableEnvironment.create(
        EnvironmentSettings.newInstance().withConfiguration(configuration).inBatchMode().build());
  }

  private static List<Row> rows(TableEnvironment sql, String query) {
    return CollectionUtil.iteratorToList(sql.executeSql(query).collect());
  }

  @ParameterizedTest
  @ValueSource(classes = {RESTCatalog.class, Custom.class})
  void oneWordMovesACatalogBetweenTheConnectors(Class<?> catalog) throws Exception {
    Map<String, String> properties = Rest.properties();
    properties.put("catalog-impl", catalog.getName());
    TableEnvironment sql = sql(Cluster.configuration());
    for (String type : List.of("frazil", "iceberg")) {
      sql.executeSql(
          "CREATE CATALOG %s WITH ('type'='%1$s', %s)"
              .formatted(type, Cluster.options(properties)));
    }
    sql.executeSql("CREATE DATABASE frazil.%s COMMENT 'cold'".formatted(db));
    sql.executeSql("CREATE TABLE frazil.%s.t (id INT, name STRING)".formatted(db));
    sql.executeSql("INSERT INTO frazil.%s.t VALUES (1, 'ours')".formatted(db)).await();
    sql.executeSql("INSERT INTO iceberg.%s.t VALUES (2, 'theirs')".formatted(db)).await();
    for (String type : List.of("frazil", "iceberg")) {
      assertThat(rows(sql, "SELECT * FROM %s.%s.t".formatted(type, db)))
          .containsExactlyInAnyOrder(Row.of(1, "ours"), Row.of(2, "theirs"));
      assertThat(sql.getCatalog(type).orElseThrow().getDatabase(db).getComment()).isEqualTo("cold");
    }
  }

  @Test
  void aJdbcCatalogGoesByItsNameInFlink() throws Exception {
    Table table = official.createTable(TableIdentifier.of(db, "t"), ChangeStream.SCHEMA);
    Map<String, String> properties = new HashMap<>(Rest.BACKEND);
    properties.put("catalog-type", properties.put("type", "frazil"));
    String name = properties.remove("catalog-name");
    TableEnvironment sql = sql(Cluster.configuration());
    sql.executeSql("CREATE CATALOG %s WITH (%s)".formatted(name, Cluster.options(properties)));
    sql.executeSql("INSERT INTO %s.%s.t VALUES (1, 2, 'ice', 3)".formatted(name, db)).await();
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, 2, "ice", 3L));
  }

  @Test
  void hadoopSettingsComeFromFlinksConfiguration() throws Exception {
    Configuration configuration = Cluster.configuration();
    configuration.setString("flink.hadoop.fs.s3a.endpoint", S3.ENDPOINT.toString());
    configuration.setString("flink.hadoop.fs.s3a.access.key", S3.KEY);
    configuration.setString("flink.hadoop.fs.s3a.secret.key", S3.SECRET);
    // Should the settings above be lost, these keep the requests on this machine.
    System.setProperty("aws.endpointUrlS3", "http://127.0.0.1:1");
    try {
      TableEnvironment sql = sql(configuration);
      sql.executeSql(
          "CREATE CATALOG c WITH ('type'='frazil', 'catalog-type'='hadoop', 'warehouse'='%s')"
              .formatted(S3.newFolder("s3a")));
      sql.executeSql("CREATE TABLE c.`default`.t (id INT)");
      sql.executeSql("INSERT INTO c.`default`.t VALUES (1)").await();
      assertThat(rows(sql, "SELECT * FROM c.`default`.t")).containsExactly(Row.of(1));
    } finally {
      System.clearProperty("aws.endpointUrlS3");
    }
  }
}
