package dev.frazil.bridge;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Collects a task's inserts into packs for a shuffle by partition. Add rows until it {@link
 * #isFull}, and then take all its packs. For one thread at a time.
 */
public final class Packer implements BatchSink, AutoCloseable {
  /** Rows for {@link Writer#writePack}. All rows of a partition have the same route. */
  public static final class Pack {
    private final ByteBuffer bytes;

    public Pack(byte[] bytes) {
      this.bytes = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    public int route() {
      return bytes.getInt(0);
    }

    public int rows() {
      return bytes.getInt(Integer.BYTES);
    }

    public byte[] bytes() {
      return bytes.array();
    }
  }

  private final ArrowBatch batch;
  private final long handle;
  private boolean isFull;

  /** The packs' routes count from 0 to below {@code routes}. */
  public Packer(WritePlan plan, int routes) {
    handle = Native.call(() -> Native.packerOpen(plan.bytes(), routes));
    batch = new ArrowBatch(plan.input());
  }

  @Override
  public ArrowBatch batch() {
    return batch;
  }

  @Override
  public void endRow(byte kind) {
    if (batch.endRow(kind)) {
      drain();
    }
  }

  @Override
  public void write(Columns columns) {
    drain();
    isFull = Native.packerAddColumns(handle, columns.handle);
  }

  private void drain() {
    if (batch.rows() > 0) {
      batch.export((array, schema) -> isFull = Native.packerAdd(handle, array, schema));
    }
  }

  public boolean isFull() {
    return isFull;
  }

  /** Takes out the next pack, or returns null once it is empty. */
  public Pack next() {
    drain();
    isFull = false;
    byte[] bytes = Native.packerNext(handle);
    return bytes.length == 0 ? null : new Pack(bytes);
  }

  /** Idempotent. */
  @Override
  public void close() {
    batch.close();
    Native.run(() -> Native.close(handle));
  }
}
