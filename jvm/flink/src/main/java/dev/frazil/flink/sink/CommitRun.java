package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.RecordCounts;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A coordinator's state between two resets, and the thread that commits for it. A run has one
 * committer identity, and its committables are numbered by their checkpoints.
 *
 * <p>A commit that is still under way when the run is closed does no harm. It and the next run's
 * commit both require the same version of the table, so only one of them can succeed.
 */
final class CommitRun {
  private static final Logger LOG = LoggerFactory.getLogger(CommitRun.class);

  private record Part(int subtask, CommitState.Committable prepared) {}

  private final OperatorCoordinator.Context context;
  private final int parallelism;
  private final ExecutorService worker;

  // Only the worker uses these.
  private Publisher publisher;
  private RecordCounts recordCounts = RecordCounts.ZERO;

  private final NavigableMap<Long, List<Part>> parts = new TreeMap<>();

  /**
   * The subtasks that have sent their restored state. Until all have, a committable may lack parts,
   * so nothing is committed.
   */
  private final Set<Integer> restored = new HashSet<>();

  /** For each subtask, its watermark from each checkpoint on. */
  private final Map<Integer, NavigableMap<Long, Long>> watermarks = new HashMap<>();

  private long complete = -1;
  private long scheduled = -1;
  private volatile long committed = -1;
  private volatile Bytes committerIdentity = new Bytes(new byte[0]);
  private volatile boolean isOver;
  private volatile Thread thread;

  CommitRun(Supplier<Publisher> open, OperatorCoordinator.Context context) {
    this.context = context;
    parallelism = context.currentParallelism();
    worker =
        Executors.newSingleThreadExecutor(
            work -> {
              Thread created = new Thread(work, "frazil-commit " + context.getOperatorId());
              created.setContextClassLoader(context.getUserCodeClassloader());
              created.setDaemon(true);
              thread = created;
              return created;
            });
    submit(
        () -> {
          publisher = open.get();
          committerIdentity = publisher.committer.committerIdentity();
        });
  }

  private void submit(Runnable work) {
    worker.execute(
        () -> {
          try {
            if (!isOver) {
              work.run();
            }
          } catch (Throwable e) {
            if (!isOver) {
              isOver = true;
              context.failJob(e);
            }
          }
        });
  }

  Messages.Status status(String session) {
    return new Messages.Status(session, committed, committerIdentity);
  }

  /**
   * Takes a subtask's restored state. If the subtask restarts within this run, its state is
   * ignored, since the run has seen all of it.
   */
  synchronized void restore(int subtask, long checkpoint, CommitState.Committable state) {
    if (restored.add(subtask)) {
      report(subtask, checkpoint, state);
      complete(checkpoint);
    }
  }

  synchronized void report(int subtask, long checkpoint, CommitState.Committable prepared) {
    parts.computeIfAbsent(checkpoint, key -> new ArrayList<>()).add(new Part(subtask, prepared));
  }

  synchronized void mark(int subtask, long checkpoint, Long millis) {
    watermarks.computeIfAbsent(subtask, key -> new TreeMap<>()).put(checkpoint, millis);
  }

  /** The least of all subtasks' watermarks at a checkpoint, or null if one has none. */
  private Long watermarkAt(long checkpoint) {
    long least = Long.MAX_VALUE;
    boolean isKnown = watermarks.size() == parallelism;
    for (NavigableMap<Long, Long> marks : watermarks.values()) {
      Map.Entry<Long, Long> mark = marks.floorEntry(checkpoint);
      if (mark == null || mark.getValue() == null) {
        isKnown = false;
      } else {
        least = Math.min(least, mark.getValue());
        marks.headMap(mark.getKey()).clear();
      }
    }
    return isKnown && least != Long.MAX_VALUE ? Long.valueOf(least) : null;
  }

  /**
   * Drops a restarted subtask's parts after the checkpoint, since it writes those rows again. The
   * other subtasks' parts must still be committed.
   */
  synchronized void rewind(int subtask, long checkpoint) {
    watermarks.remove(subtask);
    parts
        .tailMap(Math.max(checkpoint, complete), false)
        .values()
        .forEach(list -> list.removeIf(part -> part.subtask() == subtask));
    complete(checkpoint);
  }

  synchronized void complete(long checkpoint) {
    complete = Math.max(complete, checkpoint);
    if (restored.size() == parallelism && complete > scheduled) {
      scheduled = complete;
      submit(this::commit);
    }
  }

  /** Commits all complete checkpoints at once, so a slow catalog gets fewer and larger commits. */
  private void commit() {
    long checkpoint;
    CommitState.Committable owed;
    Long watermark;
    synchronized (this) {
      checkpoint = scheduled;
      Collection<List<Part>> due = parts.headMap(checkpoint, true).values();
      owed = CommitState.join(due.stream().flatMap(List::stream).map(Part::prepared).toList());
      due.clear();
      watermark = watermarkAt(checkpoint);
    }
    if (checkpoint == committed) {
      return;
    }
    recordCounts = recordCounts.plus(owed.recordCounts());
    publisher.commit(new CommitState.Committable(owed.batches(), recordCounts), watermark);
    committed = checkpoint;
    try {
      committerIdentity = publisher.committer.committerIdentity();
    } catch (FrazilException.Storage e) {
      LOG.warn("Cannot load the table now", e);
    }
  }

  void close() {
    isOver = true;
    thread.interrupt();
    worker.execute(
        () -> {
          if (publisher != null) {
            publisher.close();
          }
        });
    worker.shutdown();
  }
}
