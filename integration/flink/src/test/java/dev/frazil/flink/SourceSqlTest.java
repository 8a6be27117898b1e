package dev.frazil.flink;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Changelog;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.CollectionUtil;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Batch reads in SQL, against Iceberg Java and the official source. */
class SourceSqlTest {
  @TempDir Path folder;
  private StreamExecutionEnvironment env;
  private StreamTableEnvironment sql;

  @BeforeEach
  void open() {
    env = new StreamExecutionEnvironment(Cluster.configuration());
    sql = Cluster.tables(env, folder);
    sql.getConfig().setLocalTimeZone(ZoneId.of("Asia/Kathmandu"));
  }

  private List<List<Object>> query(String query) {
    return CollectionUtil.iteratorToList(sql.executeSql(query).collect()).stream()
        .map(row -> Rows.row(IntStream.range(0, row.getArity()).mapToObj(row::getField).toArray()))
        .toList();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void everyTypeIsCopiedExactly(int version) throws Exception {
    Schema schema = AllTypes.schema(version);
    List<Record> records = SqlTest.records(schema);
    Tables.append(Tables.create(folder.resolve("db/source"), schema, version), records);
    Table copy = Tables.create(folder.resolve("db/copy"), schema, 3);
    // With one writer more than there are readers, the rows are serialised on the way.
    sql.executeSql(
            "INSERT INTO frazil.db.copy /*+ OPTIONS('write-parallelism'='%d') */ SELECT * FROM frazil.db.source"
                .formatted(version))
        .await();
    Rows.assertSame(Rows.read(copy), Rows.of(records));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void officialUpsertsReadAtEverySnapshotAndAsAChangelog(int version) throws Exception {
    PartitionSpec spec = PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", 3).build();
    Table table =
        Tables.create(folder.resolve("db/t"), ChangeStream.SCHEMA, spec, version, Map.of());
    ChangeStream stream = new ChangeStream(version, 200);
    for (int commit = 0; commit < 3; commit++) {
      StreamExecutionEnvironment job = new StreamExecutionEnvironment(Cluster.configuration());
      DataStream<RowData> rows =
          job.fromData(
                  stream.next(300).stream().map(Feed::row).toList(), InternalTypeInfo.of(Feed.TYPE))
              .setParallelism(1);
      FlinkSink.forRowData(rows)
          .tableLoader(TableLoader.fromHadoopTable(table.location()))
          .upsert(true)
          .append();
      Cluster.FLINK.executeJobBlocking(job.getStreamGraph().getJobGraph());
    }
    Random random = new Random(version);
    List<List<Object>> before = null;
    for (Snapshot snapshot : Tables.snapshots(table)) {
      List<List<Object>> expected = Rows.read(table, snapshot.snapshotId());
      String select =
          "SELECT * FROM frazil.db.t /*+ OPTIONS('snapshot-id'='" + snapshot.snapshotId() + "') */";
      Rows.assertSame(query(select), expected);
      long bound = random.nextInt(200);
      Rows.assertSame(
          query(select + " WHERE id > " + bound + " OR id = 7"),
          expected.stream()
              .filter(row -> (Long) row.get(0) > bound || row.get(0).equals(7L))
              .toList());
      if (before != null) {
        String range =
            "SELECT * FROM frazil.db.t /*+ OPTIONS('Changelog'='true ', 'start-snapshot-id'='%d', 'end-snapshot-id'='%d') */";
        Map<Boolean, List<List<Object>>> changes =
            CollectionUtil.iteratorToList(
                    sql.executeSql(range.formatted(snapshot.parentId(), snapshot.snapshotId()))
                        .collect())
                .stream()
                .collect(
                    Collectors.partitioningBy(
                        row ->
                            row.getKind() == RowKind.INSERT
                                || row.getKind() == RowKind.UPDATE_AFTER,
                        Collectors.mapping(
                            row ->
                                Rows.row(
                                    row.getField(0),
                                    row.getField(1),
                                    row.getField(2),
                                    row.getField(3)),
                            Collectors.toList())));
        Changelog.assertIsDifference(changes.get(false), changes.get(true), before, expected);
      }
      before = expected;
    }
  }

  @Test
  void evolvedSchemasAndSpecsRead() {
    Schema schema =
        new Schema(
            required(1, "id", Types.IntegerType.get()), optional(2, "a", Types.StringType.get()));
    Table table = Tables.create(folder.resolve("db/t"), schema, 3);
    Tables.append(table, RandomRecords.generate(schema, 1, 20));
    table.updateSchema().updateColumn("id", Types.LongType.get()).renameColumn("a", "b").commit();
    table.updateSchema().addColumn("a", Types.IntegerType.get(), Literal.of(4)).commit();
    table.updateSpec().addField("a").commit();
    Writes.partitioned(table, RandomRecords.generate(table.schema(), 2, 20))
        .forEach(file -> table.newAppend().appendFile(file).commit());
    Rows.assertSame(query("SELECT * FROM frazil.db.t"), Rows.read(table));
    assertThat(query("SELECT a FROM frazil.db.t LIMIT 3")).hasSize(3);
    assertThat(query("SELECT COUNT(*) FROM frazil.db.t")).endsWith(Rows.row(40L));
  }

  /** One statement a filter would take too long, so all go into one union. */
  @Test
  void noFilterChangesAnAnswer() {
    Schema schema =
        TypeUtil.assignIncreasingFreshIds(
            AllTypes.schema(2)
                .select(
                    "id",
                    "c_int",
                    "c_double",
                    "c_decimal18",
                    "c_date",
                    "c_timestamp",
                    "c_timestamptz",
                    "c_string"));
    Table table =
        Tables.create(folder.resolve("db/t"), schema, PartitionSpec.unpartitioned(), 2, Map.of());
    List<Record> records = RandomRecords.generate(schema, 5, 60);
    records.forEach(record -> Tables.append(table, List.of(record)));
    Random random = new Random(5);
    List<String> tests =
        List.of(
            "c_int %s -1",
            "0 %s c_int",
            "c_double %s 0e0",
            "c_decimal18 %s 0.000128",
            "c_date %s DATE '1970-01-01'",
            "c_timestamp %s TIMESTAMP '1970-01-01 00:00:00.000001'",
            "c_timestamptz %s CAST(TIMESTAMP '1970-01-01 05:30:00' AS TIMESTAMP_LTZ(6))",
            "c_string %s 'longer than sixteen chars'",
            "c_string LIKE 'lo%%'",
            "c_int IS NULL");
    List<String> ops = List.of("=", "<>", "<", "<=", ">", ">=");
    List<String> filters = new ArrayList<>();
    for (int round = 0; round < 30; round++) {
      String filter =
          tests.get(round % tests.size()).formatted(ops.get(random.nextInt(ops.size())));
      filters.add(
          round < 20 ? filter : "NOT (" + filter + " AND " + filters.get(random.nextInt(20)) + ")");
    }
    // Flink pushes no filter past a limit.
    Function<String, String> union =
        from ->
            IntStream.range(0, filters.size())
                .mapToObj(n -> "SELECT " + n + ", id FROM " + from + " WHERE " + filters.get(n))
                .collect(Collectors.joining(" UNION ALL "));
    long before = Metrics.total("IcebergSourceReader", "frazil.db.t", "assignedBytes");
    List<List<Object>> pushed = query(union.apply("frazil.db.t"));
    long bytes = Metrics.total("IcebergSourceReader", "frazil.db.t", "assignedBytes") - before;
    Rows.assertSame(pushed, query(union.apply("(SELECT * FROM frazil.db.t LIMIT 1000)")));
    assertThat(bytes)
        .isBetween(
            1L, 24 * Tables.dataFiles(table).stream().mapToLong(DataFile::fileSizeInBytes).sum());
  }

  @ParameterizedTest
  @CsvSource({"1, 100, 6", "1, 4, 4", "100000000, 100, 1"})
  void parallelismFollowsThePlansSize(String splitSize, String max, int expected) {
    Table table = Tables.create(folder.resolve("db/t"), ChangeStream.SCHEMA, 2);
    IntStream.range(0, 6)
        .forEach(seed -> Tables.append(table, RandomRecords.generate(table.schema(), seed, 1)));
    Configuration configuration = Cluster.configuration();
    configuration.setString("table.exec.iceberg.infer-source-parallelism.max", max);
    assertThat(
            FrazilSource.forRowData()
                .table(table.location())
                .set("split-size", splitSize)
                .buildStream(new StreamExecutionEnvironment(configuration))
                .getParallelism())
        .isEqualTo(expected);
  }
}
