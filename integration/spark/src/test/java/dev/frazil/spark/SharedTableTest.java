package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.iceberg.ExpireSnapshots.CleanupLevel;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Frazil and the official connector insert into one table of the path catalog at once. */
class SharedTableTest {
  private static final int ROUND = 100;

  @Test
  void neitherLosesACommit() throws Exception {
    race(20);
  }

  @Test
  @Tag("slow")
  @Timeout(value = 30, unit = TimeUnit.MINUTES)
  void neitherLosesOneOfTwoThousandCommits() throws Exception {
    race(2000);
  }

  /** Each commit adds the next number, so that both sides are busy to the end. */
  private static void race(int commits) throws Exception {
    String name = Session.newName();
    Table table =
        Tables.create(
            Session.location(name),
            new Schema(optional(1, "id", Types.IntegerType.get())),
            PartitionSpec.unpartitioned(),
            2,
            Map.of(
                "commit.retry.num-retries", "1000",
                "commit.retry.min-wait-ms", "1",
                "commit.retry.max-wait-ms", "20",
                "commit.manifest.min-count-to-merge", "20",
                "write.metadata.previous-versions-max", "5"));
    Function<String, Dataset<Row>> official = Official.newSession();
    SparkSession ours = SPARK.newSession();
    int byFrazil = 0;
    for (int start = 0; start < commits; start += ROUND) {
      AtomicInteger next = new AtomicInteger(start);
      int end = Math.min(commits, start + ROUND);
      FutureTask<Integer> theirs =
          new FutureTask<>(() -> insert(official, "default_iceberg.db." + name, next, end));
      new Thread(theirs, "official").start();
      int count = insert(ours::sql, "frazil.db." + name, next, end);
      assertThat(count + theirs.get()).isEqualTo(end - start);
      byFrazil += count;
      // A short history keeps each commit cheap.
      table.refresh();
      table
          .expireSnapshots()
          .expireOlderThan(Long.MAX_VALUE)
          .cleanupLevel(CleanupLevel.NONE)
          .commit();
    }
    System.out.println("Frazil made " + byFrazil + " of " + commits + " commits");
    assertThat(byFrazil).isStrictlyBetween(0, commits);
    Rows.assertSame(Rows.read(table), IntStream.range(0, commits).mapToObj(Rows::row).toList());
  }

  /** Returns how many commits it made. */
  private static int insert(
      Function<String, Dataset<Row>> session, String name, AtomicInteger next, int end) {
    int count = 0;
    for (int id = next.getAndIncrement(); id < end; id = next.getAndIncrement()) {
      session.apply("INSERT INTO " + name + " VALUES (" + id + ")").collectAsList();
      count++;
    }
    return count;
  }
}
