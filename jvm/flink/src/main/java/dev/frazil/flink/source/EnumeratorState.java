package dev.frazil.flink.source;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * What the enumerator checkpoints.
 *
 * @param offset how far a stream has been planned; {@link #PLANNED} or empty in a batch read
 * @param readers the parallelism under which key ranges were last assigned, or 0 if they are moving
 * @param buckets how many key ranges were last planned
 * @param rowsLeft of each split that is not finished, assigned or not
 */
public record EnumeratorState(
    String offset,
    List<TableSplit> pending,
    int readers,
    int buckets,
    long splitsTotal,
    long rowsTotal,
    Map<Long, Long> rowsLeft) {
  static final String PLANNED = "planned";
  static final StateSerializer<EnumeratorState> SERIALIZER =
      new StateSerializer<>(EnumeratorState::write, EnumeratorState::read);

  private void write(StateSerializer.Output out) throws IOException {
    out.writeUTF(offset);
    out.writeInt(pending.size());
    for (TableSplit split : pending) {
      split.write(out);
    }
    out.writeInt(rowsLeft.size());
    for (Map.Entry<Long, Long> split : rowsLeft.entrySet()) {
      out.writeLong(split.getKey());
      out.writeLong(split.getValue());
    }
    out.writeInt(readers);
    out.writeInt(buckets);
    out.writeLong(splitsTotal);
    out.writeLong(rowsTotal);
  }

  private static EnumeratorState read(StateSerializer.Input in) throws IOException {
    String offset = in.readUTF();
    List<TableSplit> pending = new ArrayList<>();
    for (int left = in.readInt(); left > 0; left--) {
      pending.add(TableSplit.read(in));
    }
    Map<Long, Long> rowsLeft = new HashMap<>();
    for (int left = in.readInt(); left > 0; left--) {
      rowsLeft.put(in.readLong(), in.readLong());
    }
    return new EnumeratorState(
        offset, pending, in.readInt(), in.readInt(), in.readLong(), in.readLong(), rowsLeft);
  }
}
