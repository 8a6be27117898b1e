package dev.frazil.bridge;

import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/**
 * Publishes pending files, exactly once. Each commit is one catalog swap, made on the calling
 * thread and retried as {@code commit.retry.*} says. For one thread at a time.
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

  /**
   * Opens a committer. Each one has a new identity, under which it {@link #prepare seals} batches.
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

  /** The same for a process with no engine, which spills to {@code java.io.tmpdir}. */
  public Committer(WritePlan plan, Map<String, String> summary) {
    this(plan, summary, System.getProperty("java.io.tmpdir"));
  }

  /**
   * Flink: gives the files that arrived before a barrier an identity that nothing can repeat. Keep
   * the batch in that checkpoint's state until it is committed. This loads the table.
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
   * Flink: prepares the last files of a job that takes no checkpoints. A task of the same job that
   * runs again repeats the identity.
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

  /** Flink: what other tasks need for {@link #preparePart}. This loads the table. */
  public Bytes committerIdentity() {
    return new Bytes(Native.call(() -> Native.committerIdentity(handle)));
  }

  /**
   * Flink: prepares one task's part of a checkpoint's batch, for a committer that prepares nothing
   * itself. All the parts of a batch must be committed together.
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
   * Flink: checks the count of a whole job's records.
   *
   * @throws FrazilException.InvalidData if so many are dirty that it may commit nothing more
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
   * Flink: commits those of the batches that the table does not have. Any committer may commit any
   * batch, any number of times, but never before a batch that was prepared earlier.
   *
   * @param batches oldest first
   */
  public Result commitPrepared(List<Bytes> batches) {
    return commit(Json.object("op", "committable"), batches);
  }

  /** Spark: commits an epoch's pending files, unless the table has that epoch of that query. */
  public Result commitEpoch(String queryId, long epochId, List<Bytes> pending) {
    return commit(Json.object("op", "epoch", "query-id", queryId, "epoch-id", epochId), pending);
  }

  /** Commits the pending files of a batch job that is never replayed. */
  public Result commitOnce(List<Bytes> pending) {
    return commit(Json.object("op", "once"), pending);
  }

  /** Has the commit replace the partitions that it adds rows to. */
  public void removePartitions() {
    remove("partitions", List.of());
  }

  /** Has the commit remove the files that match. It fails if only some rows of one may. */
  public void removeMatching(Filter condition) {
    remove(Json.object("matching", condition.toJson()), List.of());
  }

  /** Has the commit remove the files of a read of whole files, unless it conflicts. */
  public void removeFiles(ScanPlan read, List<ScanPlan.Split> splits) {
    remove(
        "files",
        Stream.concat(Stream.of(read.bytes()), splits.stream().map(ScanPlan.Split::bytes))
            .toList());
  }

  /** Has the commit delete rows that a read found, unless it conflicts. */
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
