package dev.frazil.bridge;

import java.util.ArrayList;
import java.util.List;

/** The rows that one task deletes, kept as native bitmaps. For one thread at a time. */
public final class Deletions implements AutoCloseable {
  private static final Field NUMBER = new Field("", Type.of(Type.Kind.LONG), false);

  private final long handle = Native.call(Native::deletionsOpen);
  private final List<String> files = new ArrayList<>();
  private final ArrowBatch rows = new ArrowBatch(List.of(NUMBER, NUMBER));
  private final Column.Longs fileNumbers = (Column.Longs) rows.column(0);
  private final Column.Longs positions = (Column.Longs) rows.column(1);

  /** Registers a data file, and returns the number to pass with its rows. Call it once per file. */
  public int addFile(String path) {
    files.add(path);
    return files.size() - 1;
  }

  public void add(int file, long position) {
    fileNumbers.append(file);
    positions.append(position);
    if (rows.endRow(Writer.DELETE)) {
      drain();
    }
  }

  private void drain() {
    rows.export((array, schema) -> Native.deletionsAdd(handle, array, schema));
  }

  /** Returns the deleted positions, serialized for {@link Committer#removeRows}. */
  public Bytes finish() {
    drain();
    return new Bytes(Native.call(() -> Native.deletionsFinish(handle, Json.encode(files))));
  }

  /** Idempotent. */
  @Override
  public void close() {
    rows.close();
    Native.close(handle);
  }
}
