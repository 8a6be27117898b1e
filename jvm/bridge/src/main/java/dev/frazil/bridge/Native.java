package dev.frazil.bridge;

import java.nio.ByteBuffer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The native library's entry points. Requests and replies are JSON in UTF-8.
 *
 * <p>A handle is a number that is never reused, so a stale one gets an exception.
 */
final class Native {
  private static final Logger LOG = LoggerFactory.getLogger("dev.frazil.core");

  private Native() {}

  /** Runs an entry point with the library loaded, then passes on what the core logged. */
  static <T> T call(Supplier<T> entryPoint) {
    NativeLibrary.load();
    try {
      return entryPoint.get();
    } finally {
      forwardLogs();
    }
  }

  static void run(Runnable entryPoint) {
    call(
        () -> {
          entryPoint.run();
          return null;
        });
  }

  static Json request(UnaryOperator<byte[]> entryPoint, Object request) {
    return Json.decode(call(() -> entryPoint.apply(Json.encode(request))));
  }

  private static void forwardLogs() {
    byte[] records = drainLogs();
    if (records == null) {
      return;
    }
    for (Json record : Json.decode(records).list(json -> json)) {
      String message = record.get("message").string();
      switch (record.get("level").string()) {
        case "ERROR" -> LOG.error("{}", message);
        case "WARN" -> LOG.warn("{}", message);
        case "INFO" -> LOG.info("{}", message);
        default -> LOG.debug("{}", message);
      }
    }
  }

  /** Starts the library, and returns its version. */
  static native byte[] start();

  /** Returns null when nothing was logged. */
  private static native byte[] drainLogs();

  /** Frees what a handle of any kind names. Idempotent. */
  static native void close(long handle);

  static native byte[] catalog(byte[] request);

  static native byte[] table(byte[] request);

  static native byte[] parse(byte[] request);

  static native byte[] planCreate(byte[] request);

  static native byte[] planDynamic(byte[] request);

  static native byte[] planDescribe(byte[] plan);

  static native byte[] pendingDescribe(byte[] pending);

  static native byte[] scanCreate(byte[] request);

  static native byte[] scanDescribe(byte[] plan);

  /** Returns a reply, and then the splits that it describes. */
  static native byte[][] scanPlan(byte[] plan, byte[] request);

  static native byte[] splitFiles(byte[] plan, byte[] split);

  static native long readerOpen(byte[] table, byte[] plan, byte[] split, int file, long row);

  static native long[] readerNext(long reader);

  static native void readerCopy(long reader, byte[][] bytes, int[][] ints, long[][] longs);

  static native void releaseCaches();

  static native long batchOpen(byte[] fields);

  static native ByteBuffer batchGrow(long batch, int array, int slot, int bytes);

  static native void batchReset(long batch);

  static native boolean batchExport(long batch, int[] counts, long array, long schema);

  static native long writerOpen(byte[] plan, byte[] settings);

  static native long writerBatchBytes(long writer);

  static native int writerAddInput(long writer, byte[] target);

  static native boolean writerWriteBatch(
      long writer, int input, long batch, int[] counts, byte[] faults);

  static native int[] routeEvents(byte[][] keysAndValues);

  static native void writerWrite(long writer, long array, long schema);

  static native byte[] writerFlush(long writer);

  static native long writerMemory(long writer, boolean peak);

  /**
   * A handle on the figures of a writer's index, which no running call holds up. 0 if it has none.
   */
  static native long writerIndex(long writer);

  static native byte[] indexDescribe(long index);

  static native long maintenanceOpen(byte[] request);

  /** Returns how many tasks may run at a time, and then the tasks. */
  static native byte[][] maintenanceNext(long maintenance);

  static native byte[] maintenanceTask(byte[] task, byte[] worker);

  static native void maintenanceCommit(long maintenance, byte[][] results);

  static native byte[] maintenanceFinish(long maintenance);

  /** In nanoseconds. It is negative unless the write asks for maintenance. */
  static native long maintenanceInterval(byte[] plan);

  static native void maintenancePass(byte[] plan, byte[] worker);

  static native long committerOpen(byte[] plan, byte[] settings);

  static native byte[] committerSeal(long committer, byte[] request, byte[][] pending);

  static native byte[] committerTicket(long committer);

  static native byte[] sealPart(byte[] ticket, byte[] request, byte[][] pending);

  static native void committerRemove(long committer, byte[] request, byte[][] parts);

  static native long deletionsOpen();

  static native void deletionsAdd(long deletions, long[] rows, int length);

  static native byte[] deletionsFinish(long deletions, byte[] paths);

  static native void committerAdmit(long committer, long rows, long dirty);

  static native byte[] committerCommit(long committer, byte[] request, byte[][] parts);

  static native void committerDiscard(long committer, byte[][] pending);
}
