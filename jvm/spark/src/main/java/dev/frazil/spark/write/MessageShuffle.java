package dev.frazil.spark.write;

import dev.frazil.bridge.Router;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.row.RowWriter;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.Partitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * Brings all messages for one key to one task, in the order of their source. They travel in packs,
 * so that Spark sorts and serializes a few large records.
 *
 * <p>A pack is rows, each after its size. Its sort key is the task that it goes to, the task that
 * it comes from, and its number there.
 */
final class MessageShuffle {
  private static final int TASK_BITS = 19;
  private static final int NUMBER_BITS = 25;

  private MessageShuffle() {}

  static JavaRDD<InternalRow> byKey(WritePlan plan, StructType schema, JavaRDD<InternalRow> rows) {
    int tasks = rows.getNumPartitions();
    if (tasks <= 1) {
      return rows;
    }
    if (tasks >> TASK_BITS != 0) {
      throw new IllegalArgumentException("Messages that upsert come in too many tasks: " + tasks);
    }
    return rows.mapPartitionsToPair(all -> new Packer(plan, schema, tasks, all))
        .repartitionAndSortWithinPartitions(new ByTask(tasks))
        .flatMap(pack -> unpack(pack._2(), schema.size()));
  }

  private static final class ByTask extends Partitioner {
    private static final long serialVersionUID = 1L;
    private final int tasks;

    ByTask(int tasks) {
      this.tasks = tasks;
    }

    @Override
    public int numPartitions() {
      return tasks;
    }

    @Override
    public int getPartition(Object key) {
      return (int) ((Long) key >>> (TASK_BITS + NUMBER_BITS));
    }
  }

  private static final class Packer implements Iterator<Tuple2<Long, byte[]>> {
    private final int tasks;
    private final Iterator<InternalRow> rows;
    private final Router router;
    private final RowWriter writer;
    private final UnsafeProjection binary;
    private final Deque<Tuple2<Long, byte[]>> ready = new ArrayDeque<>();
    private long position = (long) TaskContext.getPartitionId() << NUMBER_BITS;

    Packer(WritePlan plan, StructType schema, int tasks, Iterator<InternalRow> rows) {
      this.tasks = tasks;
      this.rows = rows;
      Router opened = new Router(plan);
      TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> opened.close());
      router = opened;
      writer = new RowWriter(schema, router);
      binary = UnsafeProjection.create(schema);
    }

    @Override
    public boolean hasNext() {
      return !ready.isEmpty() || rows.hasNext();
    }

    @Override
    public Tuple2<Long, byte[]> next() {
      if (ready.isEmpty()) {
        packBatch();
      }
      return ready.remove();
    }

    private void packBatch() {
      List<byte[]> batch = new ArrayList<>();
      while (!router.isFull() && rows.hasNext()) {
        InternalRow next = rows.next();
        UnsafeRow row = next instanceof UnsafeRow unsafe ? unsafe : binary.apply(next);
        writer.write(row);
        batch.add(row.copy().getBytes());
      }
      int[] routes = router.route();
      int[] sizes = new int[tasks];
      deal(routes, (message, task) -> sizes[task] += Long.BYTES + batch.get(message).length);
      ByteBuffer[] packs = new ByteBuffer[tasks];
      deal(
          routes,
          (message, task) -> {
            if (packs[task] == null) {
              packs[task] = ByteBuffer.allocate(sizes[task]);
              ready.add(
                  new Tuple2<>(
                      (long) task << (TASK_BITS + NUMBER_BITS) | position, packs[task].array()));
            }
            // A size takes a whole word, which keeps the rows aligned.
            packs[task].putLong(batch.get(message).length).put(batch.get(message));
          });
      position++;
    }

    private interface Delivery {
      void to(int message, int task);
    }

    private void deal(int[] routes, Delivery delivery) {
      for (int message = 0; message < routes.length; message++) {
        if (routes[message] != Router.EVERY_WRITER) {
          delivery.to(message, Math.floorMod(routes[message], tasks));
          continue;
        }
        for (int task = 0; task < tasks; task++) {
          delivery.to(message, task);
        }
      }
    }
  }

  private static Iterator<InternalRow> unpack(byte[] pack, int columns) {
    ByteBuffer rest = ByteBuffer.wrap(pack);
    UnsafeRow row = new UnsafeRow(columns);
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return rest.hasRemaining();
      }

      @Override
      public InternalRow next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        int size = (int) rest.getLong();
        row.pointTo(pack, (long) Platform.BYTE_ARRAY_OFFSET + rest.position(), size);
        rest.position(rest.position() + size);
        return row;
      }
    };
  }
}
