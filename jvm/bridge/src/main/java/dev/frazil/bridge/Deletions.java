package dev.frazil.bridge;

import java.util.ArrayList;
import java.util.List;

/** The rows that one task deletes, kept as native bitmaps. For one thread at a time. */
public final class Deletions implements AutoCloseable {
  private final long handle = Native.call(Native::deletionsOpen);
  private final List<String> files = new ArrayList<>();
  private final long[] rows = new long[2 * ArrowBatch.MAX_ROWS];
  private int length;

  /** Returns the number of a data file that has none yet. */
  public int addFile(String path) {
    files.add(path);
    return files.size() - 1;
  }

  public void add(int file, long position) {
    rows[length++] = file;
    rows[length++] = position;
    if (length == rows.length) {
      drain();
    }
  }

  private void drain() {
    Native.run(() -> Native.deletionsAdd(handle, rows, length));
    length = 0;
  }

  /** What {@link Committer#removeRows} takes. */
  public Bytes finish() {
    drain();
    return new Bytes(Native.call(() -> Native.deletionsFinish(handle, Json.encode(files))));
  }

  /** Idempotent. */
  @Override
  public void close() {
    Native.run(() -> Native.close(handle));
  }
}
