package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** DataStream jobs in which one change of a key may overtake another before the sink. */
class RoundRobinTest {
  private static final long KEYS = 5;
  private static final long CHANGES = 2000;
  private static final String REFUSAL = "may overtake each other";

  @TempDir Path folder;
  private final StreamExecutionEnvironment env =
      new StreamExecutionEnvironment(Cluster.configuration()).setParallelism(2);
  private Table table;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder.resolve("db/t"), ChangeStream.SCHEMA, 2);
  }

  private DataStream<Long> log() {
    return env.fromSequence(0, CHANGES - 1).setParallelism(1);
  }

  private static SingleOutputStreamOperator<RowData> parse(DataStream<Long> log, RowKind kind) {
    return log.<RowData>map(
            n -> GenericRowData.ofKind(kind, n % KEYS, 0, null, n), InternalTypeInfo.of(Feed.TYPE))
        .name("Parse");
  }

  private DataStream<RowData> job(String shape) {
    DataStream<Long> keyed = log().keyBy(n -> n % KEYS, Types.LONG);
    RowKind kind = RowKind.INSERT;
    return switch (shape) {
      case "wider" -> parse(log(), kind);
      case "wider, then keyed" -> parse(log(), kind).keyBy(row -> row.getLong(0), Types.LONG);
      case "wider, then narrow" -> parse(log(), kind).filter(row -> true).setParallelism(1);
      case "wider, then keyed and filtered" -> job("wider, then keyed").filter(row -> true);
      case "rescaled" -> parse(log().rescale(), kind);
      case "rebalanced" -> parse(keyed.filter(n -> true).rebalance(), kind);
      case "united" -> parse(keyed, kind).union(parse(log().shuffle(), kind));
      case "narrow" -> parse(log(), kind).setParallelism(1);
      case "keyed" -> parse(keyed, kind);
      case "keyed, then narrow" -> parse(keyed, kind).filter(row -> true).setParallelism(1);
      case "rebalanced into the sink" -> parse(keyed, kind).rebalance();
      default -> throw new IllegalArgumentException(shape);
    };
  }

  private void run() throws Exception {
    env.executeAsync().getJobExecutionResult().get();
  }

  private FrazilSink.Builder sink(DataStream<RowData> rows) {
    return FrazilSink.forRowData(rows).table(table.location());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "wider",
        "wider, then keyed",
        "wider, then keyed and filtered",
        "wider, then narrow",
        "rescaled",
        "rebalanced",
        "united"
      })
  void anUpsertOfRecordsThatWereDealtOutIsRefused(String shape) {
    assertThatThrownBy(() -> sink(job(shape)).upsert(true).append())
        .hasMessageContainingAll("`Parse`", REFUSAL);
  }

  @ParameterizedTest
  @ValueSource(strings = {"narrow", "keyed", "keyed, then narrow", "rebalanced into the sink"})
  void anUpsertOfRecordsThatKeptTheirOrderLeavesTheLastOfEachKey(String shape) throws Exception {
    sink(job(shape)).upsert(true).append();
    run();
    List<List<Object>> last =
        LongStream.range(CHANGES - KEYS, CHANGES)
            .mapToObj(n -> Rows.row(n % KEYS, 0, null, n))
            .toList();
    Rows.assertSame(Rows.read(table), last);
  }

  @Test
  void aRebalanceIntoTheRateLimitIsRefused() {
    var limited = sink(job("rebalanced into the sink")).set("rate-limit.rows-per-second", "9");
    assertThatThrownBy(() -> limited.upsert(true).append()).hasMessageContaining(REFUSAL);
  }

  @Test
  void soIsAUnionWithANarrowerStream() {
    var limited = sink(job("keyed").union(job("narrow"))).set("rate-limit.rows-per-second", "9");
    assertThatThrownBy(() -> limited.upsert(true).append()).hasMessageContaining(REFUSAL);
  }

  @Test
  void batchModeSortsWhatAKeyedMapGets() {
    env.setRuntimeMode(RuntimeExecutionMode.BATCH);
    assertThatThrownBy(() -> sink(job("keyed")).upsert(true).append())
        .hasMessageContainingAll("`Parse`", REFUSAL);
  }

  /** The operators of a query have no parallelism of their own after a shuffle. */
  @Test
  void theChangesOfAQueryKeepTheirOrder() throws Exception {
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    sql.createTemporaryView("log", log());
    var latest = sql.sqlQuery("SELECT MOD(f0, 5), MAX(f0) FROM log GROUP BY MOD(f0, 5)");
    DataStream<Long> numbers =
        sql.toChangelogStream(latest)
            .filter(row -> row.getKind() != RowKind.UPDATE_BEFORE)
            .map(row -> row.<Long>getFieldAs(1), Types.LONG);
    sink(parse(numbers, RowKind.INSERT)).upsert(true).append();
    run();
    assertThat(Rows.read(table))
        .hasSize((int) KEYS)
        .allMatch(row -> (Long) row.get(3) >= CHANGES - KEYS);
  }

  @Test
  void insertsNeedNoOrder() throws Exception {
    sink(job("wider")).append();
    run();
    assertThat(Rows.read(table)).hasSize((int) CHANGES);
  }

  @Test
  void withUpsertOffTheFirstUpdateStopsTheJob() {
    sink(parse(log(), RowKind.UPDATE_AFTER)).append();
    assertThatThrownBy(this::run).hasStackTraceContaining(REFUSAL);
    assertThat(Tables.snapshots(table)).isEmpty();
  }

  @Test
  void soDoesTheFirstChangeEvent() {
    String event = "{\"source\":{\"db\":\"db\",\"table\":\"u\"},\"op\":\"c\",\"after\":{\"id\":1}}";
    FrazilDynamicSink.forDebeziumJson(log().map(n -> event, Types.STRING))
        .set("debezium.keys", "id")
        .catalog(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()))
        .append();
    assertThatThrownBy(this::run).hasStackTraceContaining(REFUSAL);
  }

  @Test
  void theJobMaySayThatTheOrderCannotMatter() throws Exception {
    env.configure(Configuration.fromMap(Map.of("table.exec.sink.upsert-materialize", "NONE")));
    sink(job("wider")).upsert(true).append();
    run();
    assertThat(Rows.read(table)).hasSize((int) KEYS);
  }
}
