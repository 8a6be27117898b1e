package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.OptionalLong;

/**
 * Shows batches to a native consumer as an {@code ArrowArrayStream} of the Arrow C data interface.
 * They must have a column. Close it once the consumer is done.
 */
public final class ColumnStream implements AutoCloseable {
  private static final int STRUCT_BYTES = 40;

  private final ByteBuffer struct = ByteBuffer.allocateDirect(STRUCT_BYTES);
  private final Iterator<Columns> batches;
  private Columns last;
  private Throwable failure;

  /** It closes each batch after it has passed that on. */
  public ColumnStream(Iterator<Columns> batches) {
    this.batches = batches;
  }

  /** Reads the first batch. Returns the address of the struct, or nothing if there is no batch. */
  public OptionalLong export() {
    if (!batches.hasNext()) {
      return OptionalLong.empty();
    }
    Native.run(() -> Native.streamExport(this, Native.address(struct)));
    return OptionalLong.of(Native.address(struct));
  }

  /** The native library calls this. It returns the next batch's handle, 0 at the end, or -1. */
  long next() {
    try {
      release();
      last = batches.hasNext() ? batches.next() : null;
      return last == null ? 0 : last.handle;
    } catch (Throwable e) {
      failure = e;
      return -1;
    }
  }

  /** The native library calls this after a failure. */
  byte[] failure() {
    return failure.toString().getBytes(UTF_8);
  }

  private void release() {
    if (last != null) {
      last.close();
      last = null;
    }
  }

  /** Idempotent. */
  @Override
  public void close() {
    release();
    Native.run(() -> Native.streamRelease(Native.address(struct)));
  }
}
