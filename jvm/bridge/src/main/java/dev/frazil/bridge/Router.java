package dev.frazil.bridge;

/**
 * Hashes the messages of a keyed plan, so that all those for one key can go to one writer. Append a
 * batch of messages, and then call {@link #route}. For one thread at a time.
 */
public final class Router implements RowSink, AutoCloseable {
  /** The route of a message that every writer must get, in its place among the others. */
  public static final int EVERY_WRITER = Integer.MIN_VALUE;

  private final ArrowBatch batch;
  private final long handle;
  private boolean isFull;

  public Router(WritePlan plan) {
    byte[] table = Json.encode(plan.table().toJson());
    handle = Native.call(() -> Native.routerOpen(plan.bytes(), table));
    batch = new ArrowBatch(plan.input());
  }

  @Override
  public ArrowBatch batch() {
    return batch;
  }

  @Override
  public void endRow(byte kind) {
    isFull = batch.endRow(kind);
  }

  /** Whether the batch should be routed before the next message. */
  public boolean isFull() {
    return isFull;
  }

  /** Returns a hash or {@link #EVERY_WRITER} for each message since the last call. */
  public int[] route() {
    int[][] routes = {new int[0]};
    if (batch.rows() > 0) {
      batch.export((array, schema) -> routes[0] = Native.routerRoute(handle, array, schema));
    }
    isFull = false;
    return routes[0];
  }

  /** Idempotent. */
  @Override
  public void close() {
    batch.close();
    Native.run(() -> Native.close(handle));
  }
}
