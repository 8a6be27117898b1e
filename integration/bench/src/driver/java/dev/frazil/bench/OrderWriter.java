package dev.frazil.bench;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Upserts TPC-H orders under keys of the caller's choice, with Frazil's writer and no engine. */
final class OrderWriter implements AutoCloseable {
  /** More distinct values than a page or a dictionary can hold. */
  private static final int POOL_ROWS = 1_200_000;

  private static final List<List<Object>> POOL =
      new Tpch(Dataset.ORDERS, POOL_ROWS)
          .part(0)
          .filter(change -> change.kind() == Change.Kind.INSERT)
          .map(Change::values)
          .toList();

  private final Writer writer;
  private final Committer committer;
  private int next;

  OrderWriter(Path location, Map<String, String> options) {
    TableHandle table = TableHandle.atPath(location.toString(), Map.of());
    Map<String, String> all = new HashMap<>(options);
    all.put("upsert-enabled", "true");
    WritePlan plan =
        WritePlan.create(table, WritePlan.Engine.FLINK, table.load().columns(), all, List.of());
    writer = new Writer(plan, 0, 0, null);
    committer = new Committer(plan, Map.of());
  }

  /** Creates the table. */
  static OrderWriter create(Path location, Map<String, String> properties, String mode) {
    JobTables.create(Job.FLINK_UPSERT, location, properties);
    return new OrderWriter(location, Map.of("upsert-mode", mode));
  }

  /** Flushes, and drops the files. */
  Writer.Index flush() {
    committer.discard(List.of(writer.flush().pending()));
    return writer.index();
  }

  void upsert(long key) {
    append(writer, key, POOL.get(next++ % POOL.size()));
  }

  /** Adds a TPC-H row, with a key in place of its first value. */
  static void append(Writer writer, long key, List<Object> values) {
    ((dev.frazil.bridge.Column.Longs) writer.column(0)).append(key);
    for (int at = 1; at < values.size(); at++) {
      if (values.get(at) instanceof Long number) {
        ((dev.frazil.bridge.Column.Longs) writer.column(at)).append(number);
      } else if (values.get(at) instanceof Integer number) {
        ((dev.frazil.bridge.Column.Ints) writer.column(at)).append(number);
      } else {
        ((dev.frazil.bridge.Column.Binaries) writer.column(at)).append((String) values.get(at));
      }
    }
    writer.endRow(Writer.INSERT);
  }

  /** Returns the seconds that the commit took, without the flush before it. */
  double commit() {
    List<Bytes> pending = List.of(writer.flush().pending());
    long start = System.nanoTime();
    committer.commitOnce(pending);
    return (System.nanoTime() - start) / 1e9;
  }

  @Override
  public void close() {
    writer.close();
    committer.close();
  }
}
