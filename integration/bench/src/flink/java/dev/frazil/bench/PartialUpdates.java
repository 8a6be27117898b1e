package dev.frazil.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;

/**
 * Fills a table of 20 columns in the working directory, and then updates three of them in random
 * rows. It leaves the updates' {@link Measurement}, and the table's aggregates as its answer.
 *
 * <p>It takes the connector, of which the official one stands for Paimon, and the numbers of keys,
 * updates and commits.
 */
final class PartialUpdates {
  private static final int COLUMNS = 20;
  private static final List<Integer> ALL = IntStream.range(0, COLUMNS).boxed().toList();
  private static final List<Integer> UPDATED = List.of(0, 1, 11, 14);
  private static final int WORDS = 1000;
  private static final int FILL_COMMITS = 4;
  private static final AtomicReference<Row> ANSWER = new AtomicReference<>();

  private final LocalFlink flink = new LocalFlink(Duration.ofDays(1));
  private final Connector connector;

  private PartialUpdates(Connector connector) throws Exception {
    this.connector = connector;
  }

  public static void main(String[] args) {
    Worker.exitAfter(
        () ->
            new PartialUpdates(Connector.valueOf(args[0]))
                .run(Long.parseLong(args[1]), Long.parseLong(args[2]), Integer.parseInt(args[3])));
  }

  private Void run(long keys, long updates, int commits) throws Exception {
    insert(new Source(ALL, keys, keys, FILL_COMMITS));
    System.gc();
    Meter.settle();
    Meter meter = new Meter();
    insert(new Source(UPDATED, keys, updates, commits));
    Files.writeString(Path.of(Worker.MEASUREMENT), meter.stop(0).format());

    StreamExecutionEnvironment env = flink.newJob().setRuntimeMode(RuntimeExecutionMode.BATCH);
    StreamTableEnvironment sql = withTable(env, "replace");
    sql.toDataStream(
            sql.sqlQuery(
                "SELECT COUNT(*), SUM(c1), SUM(c2), SUM(CHAR_LENGTH(c14)), COUNT(c19) FROM t"))
        .filter(row -> ANSWER.getAndSet(row) == null)
        .sinkTo(new DiscardingSink<>());
    flink.run(env);
    Row row = ANSWER.get();
    Files.write(
        Path.of(Worker.ANSWER),
        IntStream.range(0, row.getArity())
            .mapToObj(at -> String.valueOf(row.getField(at)))
            .toList());
    return null;
  }

  /** The key and ten more numbers, three doubles, and six texts. */
  private static DataType type(int column) {
    return column <= 10
        ? DataTypes.BIGINT()
        : column <= 13 ? DataTypes.DOUBLE() : DataTypes.STRING();
  }

  private StreamTableEnvironment withTable(StreamExecutionEnvironment env, String merge) {
    Path table = Path.of("db", Worker.TABLE).toAbsolutePath();
    Map<String, String> options = new HashMap<>(FlinkSql.paimon(table));
    options.put("merge-engine", "partial-update");
    if (connector == Connector.FRAZIL) {
      options = FlinkSql.output(connector, table);
      options.putAll(
          Map.of("format-version", "3", "upsert-enabled", "true", "upsert-merge", merge));
    }
    StreamTableEnvironment sql = StreamTableEnvironment.create(env);
    String columns =
        ALL.stream().map(at -> "c" + at + " " + type(at)).collect(Collectors.joining(", "));
    new FlinkSql(sql).create("t", columns + ", PRIMARY KEY (c0) NOT ENFORCED", options);
    return sql;
  }

  @SuppressWarnings("deprecation")
  private void insert(Source source) throws Exception {
    StreamExecutionEnvironment env = flink.newJob();
    StreamTableEnvironment sql = withTable(env, source.fills() ? "replace" : "partial");
    var fields = source.columns.stream().map(at -> DataTypes.FIELD("c" + at, type(at)));
    RowType type = (RowType) DataTypes.ROW(fields.toList()).notNull().getLogicalType();
    sql.createTemporaryView("changes", env.addSource(source, InternalTypeInfo.of(type)));
    sql.createStatementSet()
        .addInsertSql(
            "INSERT INTO t (%s) SELECT * FROM changes"
                .formatted(String.join(", ", type.getFieldNames())))
        .attachAsDataStream();
    Turns.run(flink, env, source.commits).get().toJobExecutionResult(getClass().getClassLoader());
  }

  /** Each task has keys of its own, so that every run ends with the same rows. */
  @SuppressWarnings({"deprecation", "serial"})
  private static final class Source extends RichParallelSourceFunction<RowData> {
    private static final long serialVersionUID = 1L;

    final List<Integer> columns;
    final int commits;
    private final long keys;
    private final long rows;

    Source(List<Integer> columns, long keys, long rows, int commits) {
      this.columns = columns;
      this.keys = keys / Dataset.PARTS;
      this.rows = rows / Dataset.PARTS;
      this.commits = commits;
    }

    boolean fills() {
      return columns.size() == COLUMNS;
    }

    @Override
    public void run(SourceContext<RowData> context) {
      int part = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
      SplittableRandom random = new SplittableRandom(part * 100L + columns.size());
      List<StringData> words =
          IntStream.range(0, WORDS)
              .mapToObj(
                  at ->
                      StringData.fromString(Long.toString(random.nextLong() >>> (1 + at % 32), 26)))
              .toList();
      for (long count = 1; count <= rows; count++) {
        GenericRowData row = new GenericRowData(columns.size());
        row.setField(0, (fills() ? count - 1 : random.nextLong(keys)) * Dataset.PARTS + part);
        for (int at = 1; at < columns.size(); at++) {
          int column = columns.get(at);
          // The numbers have from 4 to 22 bits.
          row.setField(
              at,
              column <= 10
                  ? (Object) random.nextLong(4L << (2 * column))
                  : column <= 13
                      ? (Object) (random.nextInt(100_000) / 100.0)
                      : words.get(random.nextInt(WORDS)));
        }
        synchronized (context.getCheckpointLock()) {
          context.collect(row);
        }
        Turns.afterRow(count, rows, commits);
      }
    }

    @Override
    public void cancel() {}
  }
}
