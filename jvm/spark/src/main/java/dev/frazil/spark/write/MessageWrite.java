package dev.frazil.spark.write;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.row.SparkTypes;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.execution.streaming.Sink;
import org.apache.spark.sql.sources.InsertableRelation;

/**
 * A write of {@code message.format}. It runs a job of its own, through Spark's older sink
 * interfaces, since the newer ones can shuffle a stream only by its columns and a message's key
 * columns lie inside its bytes.
 */
public final class MessageWrite implements Sink, InsertableRelation {
  private static final String QUERY_ID = "sql.streaming.queryId";
  private static final String OUT_OF_ORDER =
      "the messages were shuffled, which loses the order of their partitions. Pass them to the sink"
          + " straight from their source";

  private final TableHandle table;
  private final Map<String, String> options;
  private final Consumer<Committer.Result> listener;

  /** {@code table} is as {@link WritePlan#messages} takes it. */
  public MessageWrite(
      TableHandle table, Map<String, String> options, Consumer<Committer.Result> listener) {
    this.table = table;
    this.options = options;
    this.listener = listener;
  }

  @Override
  public void addBatch(long epoch, Dataset<Row> messages) {
    String query = messages.sparkSession().sparkContext().getLocalProperty(QUERY_ID);
    write(messages, query, (commit, results) -> commit.commit(epoch, results));
  }

  @Override
  public void insert(Dataset<Row> messages, boolean overwrite) {
    write(messages, UUID.randomUUID().toString(), JobCommit::commit);
  }

  private void write(
      Dataset<Row> messages, String query, BiConsumer<JobCommit, WriterCommitMessage[]> publish) {
    WritePlan plan =
        WritePlan.messages(
            table, WritePlan.Engine.SPARK, SparkTypes.fields(messages.schema()), options);
    JavaRDD<InternalRow> rows = messages.queryExecution().toRdd().toJavaRDD();
    if (plan.distribution() == WritePlan.Distribution.KEYS) {
      plan = plan.outOfOrder(isShuffled(rows.rdd()) ? OUT_OF_ORDER : null);
      rows = MessageShuffle.byKey(plan, messages.schema(), rows);
    }
    Throttle.Job rate = Throttle.job(plan.rateLimit(), query);
    var writers = new TaskWriter.Factory(plan, messages.schema(), 0, false, rate, null, List.of());
    WriterCommitMessage[] results =
        rows.mapPartitions(all -> List.of(writeTask(writers, all)).iterator())
            .collect()
            .toArray(WriterCommitMessage[]::new);
    JobCommit commit = new JobCommit(plan, writers, query, JobCommit.Removal.NONE, listener);
    try {
      publish.accept(commit, results);
    } catch (RuntimeException e) {
      try {
        commit.abort(results);
      } catch (RuntimeException other) {
        e.addSuppressed(other);
      }
      throw e;
    }
  }

  private static WriterCommitMessage writeTask(
      TaskWriter.Factory writers, Iterator<InternalRow> rows) throws IOException {
    TaskContext task = TaskContext.get();
    try (DataWriter<InternalRow> writer =
        writers.createWriter(task.partitionId(), task.taskAttemptId())) {
      while (rows.hasNext()) {
        writer.write(rows.next());
      }
      return writer.commit();
    }
  }

  private static boolean isShuffled(RDD<?> rows) {
    for (var all = rows.dependencies().iterator(); all.hasNext(); ) {
      var dependency = all.next();
      if (dependency instanceof ShuffleDependency || isShuffled(dependency.rdd())) {
        return true;
      }
    }
    return false;
  }

  @Override
  public String toString() {
    return "Frazil " + table;
  }
}
