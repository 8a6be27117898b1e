package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.time.LocalTime;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.streaming.api.graph.StreamGraphHasherV2;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.CollectionUtil;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.Record;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The SQL catalog and connector, beside the official ones on one classpath. */
class SqlTest {
  private static final String DISTINCT = "SELECT DISTINCT id, n FROM source";

  @TempDir Path folder;
  private StreamExecutionEnvironment env;
  private StreamTableEnvironment sql;

  @BeforeEach
  void createCatalogs() {
    open(RuntimeExecutionMode.STREAMING);
  }

  private void open(RuntimeExecutionMode mode) {
    Configuration configuration =
        Cluster.configuration()
            .set(ExecutionOptions.RUNTIME_MODE, mode)
            .set(PipelineOptions.OBJECT_REUSE, true);
    env = new StreamExecutionEnvironment(configuration);
    sql = Cluster.tables(env, folder);
  }

  private void run(String statement) throws Exception {
    sql.executeSql(statement).await();
  }

  private List<Object> column(String query) {
    return CollectionUtil.iteratorToList(sql.executeSql(query).collect()).stream()
        .map(row -> row.getField(0))
        .toList();
  }

  /** Flink's times have milliseconds. */
  static List<Record> records(Schema schema) {
    List<Record> records = RandomRecords.generate(schema, 21, 200);
    for (Record record : records) {
      if (record.getField("c_time") instanceof LocalTime time) {
        record.setField("c_time", time.truncatedTo(ChronoUnit.MILLIS));
      }
    }
    return records;
  }

  /** Without a shuffle the sink gets generic rows, and after one it gets binary rows. */
  @ParameterizedTest
  @CsvSource({"2, STREAMING, none", "2, BATCH, hash", "3, BATCH, none", "3, STREAMING, hash"})
  void everyTypeAndTransformReadsBack(int version, RuntimeExecutionMode mode, String distribution)
      throws Exception {
    open(mode);
    Schema schema = AllTypes.schema(version);
    List<Record> records = records(schema);
    Tables.append(Tables.create(folder.resolve("db/source"), schema, version), records);
    PartitionSpec spec =
        PartitionSpec.builderFor(schema)
            .identity("c_boolean")
            .bucket("c_uuid", 16)
            .bucket("c_decimal38", 2)
            .truncate("c_string", 1)
            .year("c_date")
            .month("c_timestamp")
            .hour("c_timestamptz")
            .build();
    Table table =
        Tables.create(
            folder.resolve("db/t"),
            schema,
            spec,
            version,
            Map.of("write.distribution-mode", distribution));
    run("INSERT INTO frazil.db.t SELECT * FROM iceberg.db.source");
    Rows.assertSame(Rows.read(table), Rows.of(records));
    Partitions.assertRowsBelong(table);
  }

  @Test
  void pyIcebergReadsATableThatSqlCreatedAndFilled() throws Exception {
    Schema schema = AllTypes.schema(2, "c_uuid", "c_deep");
    List<Record> records = records(schema);
    Tables.append(Tables.create(folder.resolve("db/source"), schema, 2), records);
    run("CREATE TABLE frazil.db.t AS SELECT * FROM iceberg.db.source");
    Rows.assertSame(
        PythonReader.PYICEBERG.read(Tables.load(folder.resolve("db/t"))), Rows.of(records));
  }

  @Test
  void theCatalogCreatesListsAndDrops() throws Exception {
    run("USE CATALOG frazil");
    run("CREATE DATABASE db");
    run(
        """
        CREATE TABLE db.t (id BIGINT COMMENT 'the key', region STRING, small TINYINT, tags MULTISET<STRING>,
          PRIMARY KEY (id, region) NOT ENFORCED)
        COMMENT 'orders' PARTITIONED BY (region) WITH ('format-version'='3', 'team'='ice')
        """);
    run("CREATE TABLE plain (id INT)");
    assertThat(column("SHOW DATABASES")).containsExactly("db", "default");
    assertThat(column("SHOW TABLES FROM db")).containsExactly("t");
    assertThat(column("SHOW CREATE TABLE db.t").toString())
        .contains("PRIMARY KEY (`id`, `region`)", "PARTITIONED BY (`region`)", "the key", "orders");
    run("INSERT INTO db.t PARTITION (region='north') (id, small) VALUES (1, 2)");
    Table table = Tables.load(folder.resolve("db/t"));
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1L, "north", 2, null)));
    assertThat(table.schema().identifierFieldNames()).containsExactlyInAnyOrder("id", "region");
    assertThat(Tables.metadata(table).formatVersion()).isEqualTo(3);
    assertThatThrownBy(() -> run("CREATE TABLE db.t (id INT)"))
        .hasStackTraceContaining("already exists");
    assertThatThrownBy(() -> run("DROP DATABASE db")).hasStackTraceContaining("not empty");
    run("DROP TABLE db.t");
    run("DROP DATABASE db");
    assertThat(column("SHOW DATABASES")).containsExactly("default");
  }

  @Test
  void theConnectorCreatesItsTableAndTakesAnUpdatingQuery() throws Exception {
    run(
        """
        CREATE TABLE totals (k BYTES, total BIGINT, twice AS 2 * total, PRIMARY KEY (k) NOT ENFORCED)
        WITH ('connector'='frazil', 'catalog-name'='lake', 'catalog-type'='hadoop', 'warehouse'='%s',
          'catalog-database'='db', 'upsert-enabled'='true', 'write.parquet.compression-codec'='snappy',
          'snapshot-property.by'='test')
        """
            .formatted(folder));
    String insert =
        "INSERT INTO totals SELECT k, SUM(n) FROM (VALUES (X'01', %d), (X'02', 5), (X'01', 2)) AS v(k, n) GROUP BY k";
    run(insert.formatted(1));
    run(insert.formatted(10));
    Table table = Tables.load(folder.resolve("db/totals"));
    Rows.assertSame(
        Rows.read(table), List.of(Rows.row(new byte[] {1}, 12L), Rows.row(new byte[] {2}, 5L)));
    assertThat(table.properties())
        .containsEntry("write.parquet.compression-codec", "snappy")
        .doesNotContainKeys("warehouse", "snapshot-property.by");
  }

  @Test
  void aMisspeltOptionGetsASuggestion() throws Exception {
    run("CREATE TABLE frazil.`default`.t (id INT)");
    assertThatThrownBy(
            () ->
                run(
                    "INSERT INTO frazil.`default`.t /*+ OPTIONS('upsert-enabeld'='true') */ VALUES (1)"))
        .hasStackTraceContaining("did you mean `upsert-enabled`");
  }

  /** A job finds its state in a savepoint by these ids. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "(id INT, n INT)",
        "(id INT, n INT) WITH ('write-parallelism'='3')",
        "(id INT, n INT) WITH ('write.distribution-mode'='hash')",
        "(id INT, n INT) PARTITIONED BY (n)",
        "(id INT, n INT) PARTITIONED BY (n) WITH ('write.distribution-mode'='hash')",
        "(id INT, n INT) PARTITIONED BY (n) WITH ('write.distribution-mode'='range')",
        "(id INT, n INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('write.upsert.enabled'='true')",
      })
  void upstreamOperatorIdsAreThoseOfAnOfficialJob(String definition) throws Exception {
    run("CREATE TABLE frazil.`default`.t " + definition);
    for (String query : List.of("SELECT id, n + 1 FROM source", DISTINCT)) {
      assertThat(upstreamIds("frazil", query))
          .hasSizeGreaterThan(1)
          .isEqualTo(upstreamIds("iceberg", query));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "(id INT, n INT)",
        "(id INT, n INT) WITH ('rate-limit.rows-per-second'='10')",
        "(id INT, n INT) PARTITIONED BY (n) WITH ('write.distribution-mode'='range')",
        "(id INT, n INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('write.upsert.enabled'='true')",
      })
  void writersAfterAnAggregateHaveTheJobsParallelism(String definition) throws Exception {
    run("CREATE TABLE frazil.`default`.t " + definition);
    assertThat(graph("frazil", DISTINCT).getStreamNodes())
        .filteredOn(node -> node.getOperatorName().matches(".*: (Throttle|Range|Write)"))
        .extracting(StreamNode::getParallelism)
        .containsOnly(2);
  }

  private StreamGraph graph(String catalog, String query) throws Exception {
    open(RuntimeExecutionMode.STREAMING);
    sql.getConfig().set("table.exec.sink.require-on-conflict", "false");
    run("CREATE TABLE source (id INT, n INT) WITH ('connector'='datagen')");
    sql.createStatementSet()
        .addInsertSql("INSERT INTO " + catalog + ".`default`.t " + query)
        .attachAsDataStream();
    return env.getStreamGraph();
  }

  private Set<String> upstreamIds(String catalog, String query) throws Exception {
    Set<String> ids = new TreeSet<>();
    StreamGraph graph = graph(catalog, query);
    new StreamGraphHasherV2()
        .traverseStreamGraphAndGenerateHashes(graph)
        .forEach(
            (node, id) -> {
              if (graph
                  .getStreamNode(node)
                  .getOperatorName()
                  .matches("(Source|Calc|GroupAggregate|ConstraintEnforcer).*")) {
                ids.add(Arrays.toString(id));
              }
            });
    return ids;
  }
}
