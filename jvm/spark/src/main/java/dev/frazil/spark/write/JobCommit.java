package dev.frazil.spark.write;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Maintainer;
import dev.frazil.bridge.WritePlan;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.PhysicalWriteInfo;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.connector.write.streaming.StreamingDataWriterFactory;
import org.apache.spark.sql.connector.write.streaming.StreamingWrite;
import org.apache.spark.util.Utils;

/** The driver's side of a batch write or of a streaming query's epoch. */
final class JobCommit implements BatchWrite, StreamingWrite {
  /**
   * By table and branch. Spark plans a write anew for each epoch, and never says that a query
   * ended.
   */
  private static final Map<String, Maintainer> MAINTAINERS = new ConcurrentHashMap<>();

  private final TaskWriter.Factory writers;
  private final WritePlan plan;
  private final String queryId;
  private final Map<String, String> summary;

  /** Spark aborts after a commit that threw, though the table may have the files by then. */
  private volatile boolean mayBeCommitted;

  JobCommit(TaskWriter.Factory writers, String queryId, Map<String, String> summary) {
    this.writers = writers;
    this.plan = writers.plan();
    this.queryId = queryId;
    this.summary = summary;
  }

  @Override
  public DataWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
    return writers;
  }

  @Override
  public StreamingDataWriterFactory createStreamingWriterFactory(PhysicalWriteInfo info) {
    return writers;
  }

  /** Attempts never share a file, and the driver takes one message for each task. */
  @Override
  public boolean useCommitCoordinator() {
    return false;
  }

  @Override
  public void commit(WriterCommitMessage[] messages) {
    publish(committer -> committer.commitOnce(pending(messages)));
  }

  @Override
  public void commit(long epoch, WriterCommitMessage[] messages) {
    publish(committer -> committer.commitEpoch(queryId, epoch, pending(messages)));
  }

  private void publish(Consumer<Committer> commit) {
    try (Committer committer = new Committer(plan, summary)) {
      mayBeCommitted = true;
      commit.accept(committer);
    } catch (FrazilException.CommitFailed | FrazilException.InvalidData e) {
      mayBeCommitted = false;
      throw e;
    }
    if (Maintainer.isEnabled(plan)) {
      MAINTAINERS
          .computeIfAbsent(plan.target(), target -> new Maintainer())
          .poke(plan, Utils.getLocalDir(SparkEnv.get().conf()));
    }
  }

  @Override
  public void abort(WriterCommitMessage[] messages) {
    if (!mayBeCommitted) {
      try (Committer committer = new Committer(plan, summary)) {
        committer.discard(pending(messages));
      }
    }
  }

  @Override
  public void abort(long epoch, WriterCommitMessage[] messages) {
    abort(messages);
  }

  /** The message of a task that failed is null. */
  private static List<Bytes> pending(WriterCommitMessage[] messages) {
    return Arrays.stream(messages)
        .filter(Objects::nonNull)
        .map(message -> ((TaskWriter.Message) message).pending())
        .filter(Objects::nonNull)
        .toList();
  }

  @Override
  public String toString() {
    return "Frazil " + plan.table();
  }
}
