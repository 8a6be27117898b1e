package dev.frazil.spark.write;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Maintainer;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.CommitMetadata;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.write.DeltaBatchWrite;
import org.apache.spark.sql.connector.write.DeltaWriterFactory;
import org.apache.spark.sql.connector.write.PhysicalWriteInfo;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.connector.write.streaming.StreamingDataWriterFactory;
import org.apache.spark.sql.connector.write.streaming.StreamingWrite;
import org.apache.spark.util.Utils;

/** The driver's side of a batch write or of a streaming query's epoch. */
public final class JobCommit implements DeltaBatchWrite, StreamingWrite, SummarizedWrite {
  /** Tells a committer which rows go as the new ones come. */
  interface Removal {
    Removal NONE = (committer, messages) -> {};

    void tell(Committer committer, List<TaskWriter.Message> messages);
  }

  /**
   * By table and branch. Spark plans a write anew for each epoch, and never says that a query
   * ended.
   */
  private static final Map<String, Maintainer> MAINTAINERS = new ConcurrentHashMap<>();

  private final TaskWriter.Factory writers;
  private final WritePlan plan;
  private final String queryId;
  private final Map<String, String> summary;
  private final Removal removal;
  private final Consumer<Committer.Result> listener;

  /** Spark aborts after a commit that threw, though the table may have the files by then. */
  private volatile boolean mayBeCommitted;

  JobCommit(
      WritePlan plan,
      TaskWriter.Factory writers,
      String queryId,
      Removal removal,
      Consumer<Committer.Result> listener) {
    this.plan = plan;
    this.writers = writers;
    this.queryId = queryId;
    this.removal = removal;
    this.listener = listener;
    summary = applicationSummary();
  }

  private static Map<String, String> applicationSummary() {
    SparkContext spark = SparkSession.active().sparkContext();
    return Map.of(
        "engine-name", "spark",
        "engine-version", spark.version(),
        "app-id", spark.applicationId(),
        "app-name", spark.appName(),
        "spark.app.id", spark.applicationId());
  }

  /** The summary entries that name the application, and the thread's {@link CommitMetadata}. */
  public static Map<String, String> callersSummary() {
    Map<String, String> entries = new HashMap<>(applicationSummary());
    entries.putAll(CommitMetadata.commitProperties());
    return entries;
  }

  @Override
  public DeltaWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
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
    commitWith(messages, Map.of());
  }

  @Override
  public void commitWith(WriterCommitMessage[] messages, Map<String, String> entries) {
    publish(messages, entries, committer -> committer.commitOnce(pending(messages)));
  }

  @Override
  public void commit(long epoch, WriterCommitMessage[] messages) {
    publish(
        messages,
        Map.of(),
        committer -> {
          committer.setWatermark(watermark());
          return committer.commitEpoch(queryId, epoch, pending(messages));
        });
  }

  /**
   * The watermark of the query's last finished batch, or null. Spark tells a sink of none, and a
   * batch runs in a session that does not list its query.
   */
  private Long watermark() {
    var query =
        SparkSession.active().sharedState().activeStreamingQueries().get(UUID.fromString(queryId));
    var progress = query == null ? null : query.lastProgress();
    String text = progress == null ? null : progress.eventTime().get("watermark");
    long millis = text == null ? 0 : Instant.parse(text).toEpochMilli();
    return millis > 0 ? Long.valueOf(millis) : null;
  }

  private void publish(
      WriterCommitMessage[] messages,
      Map<String, String> entries,
      Function<Committer, Committer.Result> commit) {
    Map<String, String> all = new HashMap<>(summary);
    all.putAll(entries);
    all.putAll(CommitMetadata.commitProperties());
    UuidSpellings.requireOne(sent(messages));
    Committer.Result result;
    try (Committer committer = new Committer(plan, all, spillDirectory())) {
      removal.tell(committer, sent(messages));
      mayBeCommitted = true;
      result = commit.apply(committer);
    } catch (FrazilException.CommitFailed | FrazilException.InvalidData e) {
      mayBeCommitted = false;
      throw e;
    }
    listener.accept(result);
    if (Maintainer.isEnabled(plan) && !plan.table().isStaged()) {
      MAINTAINERS
          .computeIfAbsent(plan.target(), target -> new Maintainer())
          .poke(plan, spillDirectory());
    }
  }

  @Override
  public void abort(WriterCommitMessage[] messages) {
    if (!mayBeCommitted) {
      try (Committer committer = new Committer(plan, summary, spillDirectory())) {
        committer.discard(pending(messages));
      }
    }
  }

  @Override
  public void abort(long epoch, WriterCommitMessage[] messages) {
    abort(messages);
  }

  private static String spillDirectory() {
    return Utils.getLocalDir(SparkEnv.get().conf());
  }

  /** The message of a task that failed is null. */
  private static List<TaskWriter.Message> sent(WriterCommitMessage[] messages) {
    return Arrays.stream(messages)
        .filter(Objects::nonNull)
        .map(TaskWriter.Message.class::cast)
        .toList();
  }

  private static List<Bytes> pending(WriterCommitMessage[] messages) {
    return sent(messages).stream()
        .map(TaskWriter.Message::pending)
        .filter(Objects::nonNull)
        .toList();
  }

  @Override
  public String toString() {
    return "Frazil " + plan.table();
  }
}
