package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.RecordCounts;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.StateInitializationContext;

/**
 * The files that a subtask of the sink's last stage has been sent, until they are committed.
 *
 * <p>It is stored as one element of a list, so that rescaling keeps its committables together.
 */
final class CommitState {
  /** The prepared files of one or more checkpoints, and the record counts that go with them. */
  record Committable(List<Bytes> batches, RecordCounts recordCounts) implements Serializable {}

  /**
   * Savepoints store this name, so it must not change. Each committable carries its own version.
   */
  private static final String NAME = "frazil-commit-state";

  /** "FZCS" in ASCII. */
  private static final int MAGIC = 0x465a4353;

  private static final byte VERSION = 1;

  private final WritePlan plan;
  private final ListState<byte[]> state;
  private final List<Committer.Flushed> arrived = new ArrayList<>();

  /**
   * The committables by checkpoint id. All restored ones are under the restored checkpoint's id.
   */
  final NavigableMap<Long, Committable> prepared = new TreeMap<>();

  private RecordCounts committed = RecordCounts.ZERO;

  CommitState(WritePlan plan, StateInitializationContext context) throws Exception {
    this.plan = plan;
    state =
        context
            .getOperatorStateStore()
            .getListState(new ListStateDescriptor<>(NAME, BytePrimitiveArraySerializer.INSTANCE));
    List<Committable> restored = new ArrayList<>();
    state.get().forEach(element -> restored.add(decode(element)));
    if (!restored.isEmpty()) {
      prepared.put(context.getRestoredCheckpointId().orElse(0), join(restored));
    }
  }

  static Committable join(Collection<Committable> all) {
    return new Committable(
        all.stream().flatMap(part -> part.batches().stream()).distinct().toList(),
        all.stream().map(Committable::recordCounts).reduce(RecordCounts.ZERO, RecordCounts::plus));
  }

  void add(Tuple2<Long, byte[]> flush) {
    arrived.add(new Committer.Flushed(flush.f0, new Bytes(flush.f1)));
  }

  boolean hasWork() {
    return !arrived.isEmpty() || !prepared.isEmpty();
  }

  /** Prepares the files that have arrived for a checkpoint. Returns false if there are none. */
  boolean prepare(long checkpoint, Function<List<Committer.Flushed>, Bytes> preparer) {
    if (arrived.isEmpty()) {
      return false;
    }
    RecordCounts recordCounts =
        arrived.stream()
            .filter(flush -> plan.setsAside())
            .map(flush -> Writer.Flush.of(flush.pending()).recordCounts())
            .reduce(RecordCounts.ZERO, RecordCounts::plus);
    prepared.put(checkpoint, new Committable(List.of(preparer.apply(arrived)), recordCounts));
    arrived.clear();
    return true;
  }

  /** What is uncommitted up to a checkpoint. The record counts also include what is committed. */
  Committable through(long checkpoint) {
    Committable owed = join(prepared.headMap(checkpoint, true).values());
    return new Committable(owed.batches(), committed.plus(owed.recordCounts()));
  }

  void committed(long checkpoint) {
    committed = through(checkpoint).recordCounts();
    prepared.headMap(checkpoint, true).clear();
  }

  void snapshot() throws Exception {
    Committable all = through(Long.MAX_VALUE);
    boolean isEmpty = all.batches().isEmpty() && all.recordCounts().equals(RecordCounts.ZERO);
    state.update(isEmpty ? List.of() : List.of(encode(all)));
  }

  static byte[] encode(Committable all) {
    int size = all.batches().stream().mapToInt(batch -> Integer.BYTES + batch.array().length).sum();
    ByteBuffer bytes = ByteBuffer.allocate(Integer.BYTES + 1 + 2 * Long.BYTES + size);
    bytes
        .putInt(MAGIC)
        .put(VERSION)
        .putLong(all.recordCounts().rows())
        .putLong(all.recordCounts().dirty());
    all.batches().forEach(batch -> bytes.putInt(batch.array().length).put(batch.array()));
    return bytes.array();
  }

  static Committable decode(byte[] element) {
    ByteBuffer bytes = ByteBuffer.wrap(element);
    if (bytes.getInt() != MAGIC || bytes.get() != VERSION) {
      throw new FrazilException.Unsupported(
          "cannot read the sink's state: a newer Frazil wrote it. Upgrade this one");
    }
    RecordCounts recordCounts = new RecordCounts(bytes.getLong(), bytes.getLong());
    List<Bytes> batches = new ArrayList<>();
    while (bytes.hasRemaining()) {
      byte[] batch = new byte[bytes.getInt()];
      bytes.get(batch);
      batches.add(new Bytes(batch));
    }
    return new Committable(batches, recordCounts);
  }
}
