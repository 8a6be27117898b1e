package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The native library's entry points. Batches are the structs of the Arrow C data interface, and
 * requests and replies are JSON in UTF-8. Both sides check the keys, so a misspelt one fails.
 *
 * <p>A handle is a number that is never reused, so a stale one gets an exception.
 */
final class Native {
  private static final Logger LOG = LoggerFactory.getLogger("dev.frazil.core");

  private Native() {}

  /** Runs an entry point with the library loaded. */
  static <T> T call(Supplier<T> entryPoint) {
    NativeLibrary.load();
    return entryPoint.get();
  }

  static void run(Runnable entryPoint) {
    NativeLibrary.load();
    entryPoint.run();
  }

  static Json request(UnaryOperator<byte[]> entryPoint, Object request) {
    return Json.decode(call(() -> entryPoint.apply(Json.encode(request))));
  }

  /** Called by the native library. The line is a log level, a space and the message. */
  static void log(byte[] line) {
    String[] parts = new String(line, UTF_8).split(" ", 2);
    switch (parts[0]) {
      case "ERROR" -> LOG.error("{}", parts[1]);
      case "WARN" -> LOG.warn("{}", parts[1]);
      case "INFO" -> LOG.info("{}", parts[1]);
      default -> LOG.debug("{}", parts[1]);
    }
  }

  /** Starts the library, and returns its version. */
  static native byte[] start();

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

  static native long readerOpen(byte[] settings, byte[] plan, byte[] split, int file, long row);

  static native long[] readerNext(long reader, boolean exports);

  static native long readerColumns(long reader, int[] positions, boolean standard);

  static native long columnsImport(long[] arrays, long[] schemas, int rows);

  static native void columnsExport(long columns, long[] arrays, long[] schemas);

  static native void streamExport(Object source, long stream);

  static native void streamRelease(long stream);

  static native void releaseCaches();

  static native long memoryOpen();

  static native ByteBuffer memoryGrow(long memory, int buffer, int bytes);

  static native void memoryReset(long memory);

  static native long memoryLend(long memory, int arrays);

  static native boolean memoryIsLent(long memory);

  /** The address of the function that releases a batch's schema, or one of its arrays. */
  static native long releaseCallback(boolean ofSchema);

  static native void releaseArray(long array);

  static native long address(ByteBuffer buffer);

  static native ByteBuffer view(long address, int bytes);

  static native long writerOpen(byte[] plan, byte[] settings);

  static native long writerBatchBytes(long writer);

  static native int writerAddInput(long writer, byte[] target);

  static native void writerWrite(long writer, int input, long array, long schema, byte[] rejected);

  static native void writerWriteColumns(long writer, long columns);

  static native void writerWritePack(long writer, byte[] pack);

  static native long packerOpen(byte[] plan, int routes);

  static native boolean packerAdd(long packer, long array, long schema);

  static native boolean packerAddColumns(long packer, long columns);

  static native byte[] packerNext(long packer);

  static native long routerOpen(byte[] plan, byte[] table);

  static native int[] routerRoute(long router, long array, long schema);

  static native byte[] writerFlush(long writer);

  static native long writerMemory(long writer, boolean peak);

  /**
   * Returns a handle for reading the statistics of a writer's key index, or 0 if it has no index.
   * Reading them never waits for a running call of the writer.
   */
  static native long writerIndex(long writer);

  static native byte[] indexDescribe(long index);

  static native long maintenanceOpen(byte[] request);

  /** Returns how many tasks may run at a time, and then the tasks. */
  static native byte[][] maintenanceNext(long maintenance);

  static native byte[] maintenanceTask(byte[] task, byte[] worker);

  static native void maintenanceCommit(long maintenance, byte[][] results);

  static native byte[] maintenanceFinish(long maintenance);

  /** The time between maintenance passes in nanoseconds. Negative if maintenance is not enabled. */
  static native long maintenanceInterval(byte[] plan);

  static native void maintenancePass(byte[] plan, byte[] worker);

  static native long committerOpen(byte[] plan, byte[] settings);

  static native byte[] committerPrepare(long committer, byte[] request, byte[][] pending);

  static native byte[] committerIdentity(long committer);

  static native byte[] preparePart(byte[] committerIdentity, byte[] request, byte[][] pending);

  static native void committerRemove(long committer, byte[] request, byte[][] parts);

  static native long deletionsOpen();

  static native void deletionsAdd(long deletions, long array, long schema);

  static native byte[] deletionsFinish(long deletions, byte[] paths);

  static native void committerCheckErrorLimits(long committer, long rows, long dirty);

  static native byte[] committerCommit(long committer, byte[] request, byte[][] parts);

  static native void committerDiscard(long committer, byte[][] pending);
}
