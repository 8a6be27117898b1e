package dev.frazil.bridge;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.BiConsumer;

/**
 * One batch of Arrow arrays that the native library holds, so that it can be passed on uncopied.
 */
public final class Columns implements AutoCloseable {
  final long handle;

  Columns(long handle) {
    this.handle = handle;
  }

  /** Takes batches from a producer of the Arrow C data interface that exports each column apart. */
  public static final class Importer {
    private static final int BYTES = ArrowStruct.ARRAY_BYTES + ArrowStruct.SCHEMA_BYTES;

    /** Each import leaves the structs marked as released, ready for the next. */
    private final ByteBuffer structs;

    private final int count;

    public Importer(int count) {
      this.count = count;
      structs = ByteBuffer.allocateDirect(count * BYTES);
    }

    /** {@code producer} gets the addresses of an array and of a schema for each column. */
    public Columns take(int rows, BiConsumer<long[], long[]> producer) {
      long start = Native.call(() -> Native.address(structs));
      long[] arrays = new long[count];
      long[] schemas = new long[count];
      Arrays.setAll(arrays, at -> start + (long) at * BYTES);
      Arrays.setAll(schemas, at -> arrays[at] + ArrowStruct.ARRAY_BYTES);
      try {
        producer.accept(arrays, schemas);
      } catch (RuntimeException e) {
        Arrays.stream(arrays).forEach(Native::releaseArray);
        throw e;
      }
      return new Columns(Native.columnsImport(arrays, schemas, rows));
    }
  }

  /** Fills a consumer's structs, a pair for each column. They stay valid after this is closed. */
  public void export(long[] arrayAddresses, long[] schemaAddresses) {
    Native.columnsExport(handle, arrayAddresses, schemaAddresses);
  }

  /** Idempotent. */
  @Override
  public void close() {
    Native.close(handle);
  }
}
