package dev.frazil.spark.columnar;

import dev.frazil.bridge.Packer;
import dev.frazil.bridge.WritePlan;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.codegen.UnsafeRowWriter;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.hash.Murmur3_x86_32;
import org.apache.spark.util.TaskCompletionListener;

/**
 * One task's input as rows for Spark's shuffle, each of which is a route and a {@link Packer.Pack}.
 */
final class Packs<T> implements Iterator<InternalRow> {
  private static final int SHUFFLE_SEED = 42;

  /**
   * Bytes under a type of their own. A plug-in's shuffle that gathers thousands of rows at a time,
   * which packs are too large for, leaves such a type to Spark's.
   */
  public static final class PackType extends UserDefinedType<byte[]> {
    private static final long serialVersionUID = 1L;

    @Override
    public DataType sqlType() {
      return DataTypes.BinaryType;
    }

    @Override
    public Object serialize(byte[] pack) {
      return pack;
    }

    @Override
    public byte[] deserialize(Object pack) {
      return (byte[]) pack;
    }

    @Override
    public Class<byte[]> userClass() {
      return byte[].class;
    }
  }

  private final Iterator<T> input;
  private final Packer packer;
  private final Consumer<T> add;
  private final int[] keys;
  private final UnsafeRowWriter row = new UnsafeRowWriter(2);
  private Packer.Pack next;

  /** {@code adder} makes what adds one element of the input to the packer. */
  Packs(WritePlan plan, int tasks, Iterator<T> input, Function<Packer, Consumer<T>> adder) {
    Packer opened = new Packer(plan, tasks);
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> opened.close());
    this.input = input;
    packer = opened;
    add = adder.apply(packer);
    keys = keys(tasks);
  }

  static List<Attribute> columns() {
    return List.of(column("route", DataTypes.IntegerType), column("pack", new PackType()));
  }

  private static Attribute column(String name, DataType type) {
    return DataTypeUtils.toAttribute(new StructField(name, type, false, Metadata.empty()));
  }

  /** For each task, a number that Spark's hash sends there, so that no two routes share a task. */
  private static int[] keys(int tasks) {
    int[] keys = new int[tasks];
    for (int key = 1, found = 0; found < tasks; key++) {
      int task = Math.floorMod(Murmur3_x86_32.hashInt(key, SHUFFLE_SEED), tasks);
      if (keys[task] == 0) {
        keys[task] = key;
        found++;
      }
    }
    return keys;
  }

  /** Undoes the packing, after the shuffle. */
  static BatchRow unpack(InternalRow row) {
    Packer.Pack pack = new Packer.Pack(row.getBinary(1));
    return new BatchRow(pack.rows(), writer -> writer.writePack(pack));
  }

  @Override
  public boolean hasNext() {
    next = next == null ? packer.next() : next;
    while (next == null && input.hasNext()) {
      while (!packer.isFull() && input.hasNext()) {
        add.accept(input.next());
      }
      next = packer.next();
    }
    return next != null;
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    row.reset();
    row.write(0, keys[next.route()]);
    row.write(1, next.bytes());
    next = null;
    return row.getRow();
  }
}
