package dev.frazil.bridge;

import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/**
 * Commits pending files, exactly once. Each commit is one atomic update of the catalog, made on the
 * calling thread and retried as {@code commit.retry.*} says. For one thread at a time.
 *
 * <p>Only {@link FrazilException.CommitFailed} and {@link FrazilException.InvalidData} prove that a
 * commit was not applied. After any other exception from a commit, delete nothing.
 */
public final class Committer implements AutoCloseable {
  /** Pending files, and the checkpoint at whose barrier their writer flushed them. */
  public record Flushed(long checkpointId, Bytes pending) {}

  /** What a commit added. All zero if there was nothing to add, or it had been added before. */
  public record Result(
      long snapshots,
      long dataFiles,
      long dataRecords,
      long dataBytes,
      long deleteFiles,
      long deleteRecords,
      long deleteBytes,
      long reResolvedKeys) {}

  private final long handle;
  private Long watermark;

  /**
   * Opens a committer. Each one has a new identity, which marks the committables that it {@link
   * #prepare prepares}.
   *
   * @param summary more entries for the summary of each snapshot, such as {@code engine-name}
   * @param spillDirectory where keys wait when memory is short
   */
  public Committer(WritePlan plan, Map<String, String> summary, String spillDirectory) {
    byte[] settings =
        Json.encode(
            Json.object(
                "table", plan.table().toJson(),
                "summary", summary,
                "spill-directory", spillDirectory));
    handle = Native.call(() -> Native.committerOpen(plan.bytes(), settings));
  }

  /** Opens a committer outside an engine. It spills to {@code java.io.tmpdir}. */
  public Committer(WritePlan plan, Map<String, String> summary) {
    this(plan, summary, System.getProperty("java.io.tmpdir"));
  }

  /**
   * Flink: turns the files that arrived before a barrier into a committable with a unique identity.
   * Keep it in that checkpoint's state until it is committed. This loads the table.
   *
   * @param flushed not empty, in order of arrival. It may span checkpoints.
   */
  public Bytes prepare(String jobId, String operatorId, long checkpointId, List<Flushed> flushed) {
    return prepare(
        jobId,
        operatorId,
        checkpointId,
        false,
        flushed,
        (request, pending) -> Native.committerPrepare(handle, request, pending));
  }

  /**
   * Flink: prepares the last files of a job that takes no checkpoints. If the task runs again in
   * the same job, its committable gets the same identity, so only one of them is committed.
   */
  public Bytes prepareLast(String jobId, String operatorId, List<Flushed> flushed) {
    return prepare(
        jobId,
        operatorId,
        Long.MAX_VALUE,
        true,
        flushed,
        (request, pending) -> Native.committerPrepare(handle, request, pending));
  }

  /**
   * Flink: returns this committer's identity, which other tasks pass to {@link #preparePart}. This
   * loads the table.
   */
  public Bytes committerIdentity() {
    return new Bytes(Native.call(() -> Native.committerIdentity(handle)));
  }

  /**
   * Flink: prepares one task's part of a checkpoint's committable, under the identity of a
   * committer that prepares nothing itself. All the parts must be committed together.
   */
  public static Bytes preparePart(
      Bytes committerIdentity,
      String jobId,
      String operatorId,
      long checkpointId,
      List<Flushed> flushed) {
    return prepare(
        jobId,
        operatorId,
        checkpointId,
        false,
        flushed,
        (request, pending) -> Native.preparePart(committerIdentity.array(), request, pending));
  }

  /**
   * Flink: checks the whole job's record counts against the limits on dirty records.
   *
   * @throws FrazilException.InvalidData if a limit is exceeded, so that the job must stop
   *     committing
   */
  public void checkErrorLimits(RecordCounts recordCounts) {
    Native.run(
        () -> Native.committerCheckErrorLimits(handle, recordCounts.rows(), recordCounts.dirty()));
  }

  private static Bytes prepare(
      String jobId,
      String operatorId,
      long checkpointId,
      boolean last,
      List<Flushed> flushed,
      BiFunction<byte[], byte[][], byte[]> entryPoint) {
    byte[] request =
        Json.encode(
            Json.object(
                "checkpoint",
                    Json.object(
                        "job-id", jobId, "operator-id", operatorId, "checkpoint-id", checkpointId),
                "last", last,
                "flushed-at", flushed.stream().map(Flushed::checkpointId).toList()));
    byte[][] pending = Bytes.arrays(flushed.stream().map(Flushed::pending).toList());
    return new Bytes(Native.call(() -> entryPoint.apply(request, pending)));
  }

  /**
   * Says that the next commit of a stream completes its rows up to this event time.
   *
   * @param millis null if that is not known
   */
  public void setWatermark(Long millis) {
    watermark = millis;
  }

  /**
   * Flink: commits the committables that are not in the table yet. Any committer may commit any of
   * them, any number of times, but never before one that was prepared earlier.
   *
   * @param batches the committables, oldest first
   */
  public Result commitPrepared(List<Bytes> batches) {
    return commit(Json.object("op", "committable", "watermark", watermark), batches);
  }

  /** Spark: commits an epoch's pending files, unless the table has that epoch of that query. */
  public Result commitEpoch(String queryId, long epochId, List<Bytes> pending) {
    return commit(
        Json.object(
            "op", "epoch", "query-id", queryId, "epoch-id", epochId, "watermark", watermark),
        pending);
  }

  /** Commits the pending files of a batch job that is never replayed. */
  public Result commitOnce(List<Bytes> pending) {
    return commit(Json.object("op", "once"), pending);
  }

  /** Makes the commit a dynamic overwrite: it replaces the partitions that it adds rows to. */
  public void removePartitions() {
    remove("partitions", List.of());
  }

  /**
   * Makes the commit remove the data files whose rows all match. The commit fails if a file may
   * hold both matching and other rows.
   */
  public void removeMatching(Filter condition) {
    remove(Json.object("matching", condition.toJson()), List.of());
  }

  /**
   * Makes the commit remove the data files of these splits, as copy-on-write does. The read must be
   * one of whole files. The commit fails if a concurrent change conflicts with it.
   */
  public void removeFiles(ScanPlan read, List<ScanPlan.Split> splits) {
    remove(
        "files",
        Stream.concat(Stream.of(read.bytes()), splits.stream().map(ScanPlan.Split::bytes))
            .toList());
  }

  /**
   * Makes the commit delete rows that a read found, as merge-on-read does. The commit fails if a
   * concurrent change conflicts with it.
   */
  public void removeRows(ScanPlan read, List<Bytes> deletions) {
    remove("rows", Stream.concat(Stream.of(read.bytes()), deletions.stream()).toList());
  }

  private void remove(Object what, List<Bytes> parts) {
    Native.run(() -> Native.committerRemove(handle, Json.encode(what), Bytes.arrays(parts)));
  }

  /** Deletes pending files that are known not to be committed and never will be. */
  public void discard(List<Bytes> pending) {
    Native.run(() -> Native.committerDiscard(handle, Bytes.arrays(pending)));
  }

  /** Idempotent. */
  @Override
  public void close() {
    Native.run(() -> Native.close(handle));
  }

  private Result commit(Object request, List<Bytes> parts) {
    Json json =
        Native.request(
            bytes -> Native.committerCommit(handle, bytes, Bytes.arrays(parts)), request);
    return new Result(
        json.get("snapshots").number(),
        json.get("data-files").number(),
        json.get("data-records").number(),
        json.get("data-bytes").number(),
        json.get("delete-files").number(),
        json.get("delete-records").number(),
        json.get("delete-bytes").number(),
        json.get("re-resolved-keys").number());
  }
}
