package dev.frazil.bridge;

import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The numbered buffers of an {@link ArrowBatch}. The native library allocates them, since Flink
 * leaves a task no direct memory of the JVM's by default.
 *
 * <p>A write through a view of freed memory would corrupt the process. So the memory is freed at
 * once only where no other thread can be filling it, and otherwise when its views are unreachable.
 */
final class BatchMemory {
  private final long handle = Native.call(Native::memoryOpen);
  private final List<ByteBuffer> views = new ArrayList<>();
  private final List<Long> addresses = new ArrayList<>();
  private Thread filler;
  private boolean hadOtherFiller;
  private boolean isClosed;

  /** Returns the number of a new, empty buffer. */
  synchronized int add() {
    views.add(null);
    addresses.add(0L);
    return views.size() - 1;
  }

  /** Notes that this thread writes to the buffers. It is cheap enough for each row. */
  void noteFiller() {
    if (filler != Thread.currentThread()) {
      synchronized (this) {
        requireOpen();
        hadOtherFiller |= filler != null;
        filler = Thread.currentThread();
      }
    }
  }

  private void requireOpen() {
    if (isClosed) {
      throw new FrazilException.InvalidArgument("the native batch is closed");
    }
  }

  /** Grows a buffer, keeping its content. If this returns, its old view must not be used again. */
  synchronized ByteBuffer grow(int buffer, int bytes) {
    requireOpen();
    noteFiller();
    ByteBuffer view = Native.memoryGrow(handle, buffer, bytes).order(ByteOrder.LITTLE_ENDIAN);
    views.set(buffer, view);
    addresses.set(buffer, Native.address(view));
    return view;
  }

  /** The buffer's address, or 0 if it has not been allocated yet. */
  synchronized long address(int buffer) {
    return addresses.get(buffer);
  }

  /**
   * Lends the buffers to this many exported arrays, and returns the {@code private_data} for them.
   * Each array must be released exactly once.
   */
  synchronized long lend(int arrays) {
    requireOpen();
    noteFiller();
    return Native.memoryLend(handle, arrays);
  }

  /** Whether a consumer still has an array, so that the buffers must not change. */
  synchronized boolean isLent() {
    return isClosed || Native.memoryIsLent(handle);
  }

  /** Lets go of all buffers. The caller has dropped its views. */
  synchronized void reset() {
    if (!isClosed) {
      views.replaceAll(view -> null);
      addresses.replaceAll(address -> 0L);
      Native.memoryReset(handle);
    }
  }

  /**
   * Frees the memory. Any thread may call this, and more than once.
   *
   * @param dropViews runs just before the memory is freed, unless freeing has to be deferred
   */
  synchronized void close(Runnable dropViews) {
    if (isClosed) {
      return;
    }
    isClosed = true;
    List<ByteBuffer> live = views.stream().filter(Objects::nonNull).toList();
    views.clear();
    if (live.isEmpty() || (filler == Thread.currentThread() && !hadOtherFiller)) {
      dropViews.run();
      Native.close(handle);
    } else {
      closeAfter(live, handle);
    }
    // This makes noteFiller() fail for the next row, whichever thread writes it.
    filler = null;
  }

  /**
   * Frees the memory once all views are unreachable. The cleaner's thread ends with its last task,
   * so it keeps no class loader alive.
   */
  private static void closeAfter(List<ByteBuffer> views, long handle) {
    AtomicInteger left = new AtomicInteger(views.size());
    Runnable oneLess =
        () -> {
          if (left.decrementAndGet() == 0) {
            Native.close(handle);
          }
        };
    Cleaner cleaner = Cleaner.create();
    views.forEach(view -> cleaner.register(view, oneLess));
  }
}
