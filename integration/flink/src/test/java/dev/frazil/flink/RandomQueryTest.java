package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.ChangeStream.Kind;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.CollectionUtil;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded queries over two change streams leave upsert tables equal to their results in batch mode.
 *
 * <p>Every query has the columns {@code k}, {@code g}, {@code n} and {@code s}, of which {@code k}
 * is unique. Each step keeps that true, so steps follow each other in any order.
 */
class RandomQueryTest {
  private static final int KEYS = 40;
  private static final List<String> MODES = List.of("equality", "index");
  private static final List<String> INPUTS = List.of("orders", "items");

  private enum Step {
    FILTER,
    JOIN,
    AGGREGATE,
    DEDUPLICATE,
    CHANGE_KEY
  }

  @TempDir Path folder;

  private static String pick(Random random, String... choices) {
    return choices[random.nextInt(choices.length)];
  }

  private static String input(int number) {
    return "SELECT id AS k, CAST(part AS BIGINT) AS g, seq AS n, val AS s FROM "
        + INPUTS.get(number % INPUTS.size());
  }

  private static String apply(Step step, String query, Random random) {
    int groups = 5 + random.nextInt(15);
    return switch (step) {
      case FILTER ->
          "SELECT * FROM (%s) WHERE %s"
              .formatted(
                  query, pick(random, "MOD(n, 3) > 0", "MOD(g, 4) < 3", "s > 'v3' OR s IS NULL"));
      case JOIN ->
          "SELECT l.k, COALESCE(r.g, l.g) AS g, l.n + COALESCE(r.n, 0) AS n, r.s FROM (%s) l %s JOIN (%s) r ON %s = r.k"
              .formatted(
                  query,
                  pick(random, "INNER", "LEFT"),
                  input(random.nextInt(INPUTS.size())),
                  pick(random, "l.k", "l.g", "MOD(l.n, " + KEYS + ")"));
      case AGGREGATE ->
          "SELECT MOD(%s, %d) AS k, COUNT(*) AS g, SUM(n) AS n, MAX(s) AS s FROM (%s) GROUP BY MOD(%1$s, %2$d) HAVING %4$s"
              .formatted(
                  pick(random, "k", "n"),
                  groups,
                  query,
                  pick(random, "COUNT(*) < 3", "MOD(SUM(n), 3) > 0"));
      case DEDUPLICATE ->
          "SELECT %s AS k, g, n, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY p ORDER BY n %s, k) AS place FROM (SELECT *, MOD(k + g, %d) AS p FROM (%s))) WHERE place = 1"
              .formatted(pick(random, "p", "k"), pick(random, "ASC", "DESC"), groups, query);
      case CHANGE_KEY ->
          "SELECT k * 3 + MOD(%s, 3) AS k, g, n, s FROM (%s)"
              .formatted(pick(random, "g", "n"), query);
    };
  }

  /** One query that ends with each kind of step, after up to two others. */
  private static List<String> queries(Random random) {
    List<String> queries = new ArrayList<>();
    for (Step last : Step.values()) {
      String query = input(queries.size());
      for (int left = random.nextInt(3); left > 0; left--) {
        query = apply(Step.values()[random.nextInt(Step.values().length)], query, random);
      }
      queries.add(apply(last, query, random));
    }
    return queries;
  }

  @Test
  void upsertTablesEqualTheBatchResults() throws Exception {
    check(0);
  }

  static IntStream seeds() {
    return IntStream.rangeClosed(1, 12);
  }

  @Tag("slow")
  @ParameterizedTest
  @MethodSource("seeds")
  void moreSeedsAgreeToo(int seed) throws Exception {
    check(seed);
  }

  private void check(int seed) throws Exception {
    Random random = new Random(seed);
    List<String> queries = queries(random);
    List<ChangeStream> streams =
        List.of(
            new ChangeStream(random.nextLong(), KEYS), new ChangeStream(random.nextLong(), KEYS));
    stream(queries, streams, random, seed);

    var batch =
        Cluster.tables(
            new StreamExecutionEnvironment(
                Cluster.configuration()
                    .set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.BATCH)
                    .set(CoreOptions.DEFAULT_PARALLELISM, 1)),
            folder);
    for (int input = 0; input < INPUTS.size(); input++) {
      Table table =
          Tables.create(folder.resolve("inputs/" + INPUTS.get(input)), ChangeStream.SCHEMA, 2);
      Tables.append(
          table, streams.get(input).expected().stream().map(RandomQueryTest::toRecord).toList());
    }
    batch.executeSql("USE iceberg.inputs");
    int rows = 0;
    for (int query = 0; query < queries.size(); query++) {
      String typed = "SELECT CAST(k AS BIGINT), g, n, s FROM (" + queries.get(query) + ")";
      List<List<Object>> expected =
          CollectionUtil.iteratorToList(batch.executeSql(typed).collect()).stream()
              .map(
                  row ->
                      Rows.row(row.getField(0), row.getField(1), row.getField(2), row.getField(3)))
              .toList();
      rows += expected.size();
      for (String mode : MODES) {
        assertThat(Rows.read(Tables.load(folder.resolve("default/" + mode + query))))
            .as("seed %d, %s mode: %s", seed, mode, queries.get(query))
            .containsExactlyInAnyOrderElementsOf(expected);
      }
    }
    assertThat(rows).isPositive();
  }

  private static Record toRecord(List<Object> row) {
    Record record = GenericRecord.create(ChangeStream.SCHEMA);
    IntStream.range(0, row.size()).forEach(at -> record.set(at, row.get(at)));
    return record;
  }

  /** A change stream numbers its retractions anew, and Flink needs them to equal the old row. */
  private static List<Change> withOldValues(List<Change> changes) {
    Map<Long, Long> live = new HashMap<>();
    List<Change> exact = new ArrayList<>();
    for (Change change : changes) {
      if (change.kind() == Kind.INSERT || change.kind() == Kind.UPDATE_AFTER) {
        live.put(change.id(), change.seq());
      }
      exact.add(
          new Change(
              change.kind(), change.id(), change.part(), change.val(), live.get(change.id())));
    }
    return exact;
  }

  /** Runs all queries in one job. Checkpoints fall anywhere, also inside an update. */
  private void stream(List<String> queries, List<ChangeStream> streams, Random random, int seed) {
    var env = new StreamExecutionEnvironment(Running.configuration());
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    sql.useCatalog("frazil");
    // Flink 2.3 otherwise wants an ON CONFLICT clause, which earlier lines cannot parse.
    sql.getConfig().set("table.exec.sink.require-on-conflict", "false");
    List<Feed> feeds = List.of(new Feed(), new Feed());
    for (int input = 0; input < INPUTS.size(); input++) {
      sql.createTemporaryView(INPUTS.get(input), feeds.get(input).table(sql, env));
    }
    var inserts = sql.createStatementSet();
    for (int query = 0; query < queries.size(); query++) {
      for (String mode : MODES) {
        // Only in index mode may a row move between partitions.
        String partitioning =
            "bucket(3, %s)".formatted(mode.equals("index") ? pick(random, "k", "g") : "k");
        sql.executeSql(
            """
            CREATE TABLE %s (k BIGINT PRIMARY KEY NOT ENFORCED, g BIGINT, n BIGINT, s STRING) WITH (
              'write.upsert.enabled'='true', 'frazil.upsert-mode'='%s', 'format-version'='%s',
              'frazil.changelog-mode'='%s'%s)"""
                .formatted(
                    mode + query,
                    mode,
                    pick(random, "2", "3"),
                    (query + MODES.indexOf(mode) + seed) % 2 == 0
                            || queries.get(query).contains("LEFT JOIN")
                        ? "all"
                        : "upsert",
                    pick(random, "", ", 'partitioning'='" + partitioning + "'")));
        inserts.addInsertSql("INSERT INTO " + mode + query + " " + queries.get(query));
      }
    }
    inserts.attachAsDataStream();
    List<List<Change>> changes =
        streams.stream().map(stream -> withOldValues(stream.next(200))).toList();
    int[] emitted = new int[feeds.size()];
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      int failsAfter = random.nextInt(4);
      for (int round = 0; round < 5; round++) {
        for (int input = 0; input < feeds.size(); input++) {
          int size = changes.get(input).size();
          int end = round == 4 ? size : (round + 1) * size / 5 + random.nextInt(10);
          feeds.get(input).emit(changes.get(input).subList(emitted[input], end));
          emitted[input] = end;
        }
        if (round == failsAfter) {
          feeds.get(0).failOnce();
        }
        job.checkpoint();
      }
      feeds.forEach(Feed::end);
      assertThat(job.failure()).isEmpty();
    }
  }
}
