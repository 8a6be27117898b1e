package dev.frazil.flink.sink;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.flink.DynamicRecord;
import dev.frazil.flink.DynamicTable;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.RowHash;
import dev.frazil.flink.row.RowWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.streaming.api.operators.AbstractUdfStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.binary.BinarySegmentUtils;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;
import org.apache.flink.util.InstantiationUtil;

/**
 * Runs the user's generator, and assigns each record a slot. A routed record holds the slot, a hash
 * of the table's description, that description (the first time in each slot, and again after some
 * checkpoints), and the row in binary form.
 */
final class RecordRouter<T>
    extends AbstractUdfStreamOperator<
        Tuple4<Integer, Long, byte[], byte[]>, FlatMapFunction<T, DynamicRecord>>
    implements OneInputStreamOperator<T, Tuple4<Integer, Long, byte[], byte[]>> {
  private static final long serialVersionUID = 1L;
  private static final byte[] KNOWN = new byte[0];

  /** This many consecutive rows with no key share a slot, so that a quiet table gets few files. */
  private static final int RUN_ROWS = 4096;

  /**
   * After this many checkpoints a description is sent again, and an unused route is dropped. A
   * writer waits longer before it forgets a table, so it never lacks a description.
   */
  private static final int CHECKPOINTS = Writer.IDLE_FLUSHES / 2;

  private final WritePlan plan;
  private transient int checkpoints;
  private transient Map<DynamicTable, Route> routes;
  private transient IdentityHashMap<DynamicTable, Route> recent;
  private transient Collector<DynamicRecord> collector;

  RecordRouter(WritePlan plan, FlatMapFunction<T, DynamicRecord> generator) {
    super(generator);
    this.plan = plan;
  }

  @Override
  public void open() throws Exception {
    super.open();
    routes = new HashMap<>();
    recent = new IdentityHashMap<>();
    collector =
        new Collector<>() {
          @Override
          public void collect(DynamicRecord record) {
            route(record.table()).send(record.row());
          }

          @Override
          public void close() {}
        };
  }

  @Override
  public void processElement(StreamRecord<T> record) throws Exception {
    userFunction.flatMap(record.getValue(), collector);
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    if (++checkpoints % CHECKPOINTS == 0) {
      recent.clear();
      routes.values().removeIf(route -> route.told.isEmpty());
      routes.values().forEach(route -> route.told.clear());
    }
  }

  /** Hashing a schema is slow, so this first looks the table up by object identity. */
  private Route route(DynamicTable table) {
    Route route = recent.get(table);
    if (route == null) {
      if (recent.size() > 2 * routes.size()) {
        recent.clear();
      }
      route = routes.computeIfAbsent(table, Route::new);
      recent.put(table, route);
    }
    return route;
  }

  private final class Route {
    private final byte[] description;
    private final long id;
    private final int firstSlot;
    private final RowHash key;
    private final RowDataSerializer serializer;
    private final BitSet told = new BitSet();
    private long rows;

    Route(DynamicTable given) {
      TableHandle stored = plan.table().sibling(given.name());
      List<String> keys =
          given.keys().isEmpty() && stored.exists() ? stored.load().keys() : given.keys();
      try {
        description =
            InstantiationUtil.serializeObject(given.withKeys(keys.toArray(String[]::new)));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      id = UUID.nameUUIDFromBytes(description).getMostSignificantBits();
      // Sorted by name, so that a key hashes the same whatever order its columns are given in.
      Stream<String> sorted = keys.stream().sorted(String.CASE_INSENSITIVE_ORDER);
      List<List<String>> paths = sorted.map(name -> path(given, given.schema(), name)).toList();
      key = keys.isEmpty() ? null : RowHash.ofKeysOfAnyPrecision(given.schema(), paths);
      int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
      firstSlot = given.name().hashCode() + (key == null ? 61 * subtask : 0);
      serializer = new RowDataSerializer(given.schema());
    }

    void send(RowData row) {
      BinaryRowData binary = serializer.toBinaryRow(row);
      long offset = key == null ? rows++ / RUN_ROWS : key.getKey(binary);
      int slot = Math.floorMod(firstSlot + offset, OperatorSink.SLOTS);
      byte[] bytes =
          BinarySegmentUtils.copyToBytes(
              binary.getSegments(), binary.getOffset(), binary.getSizeInBytes());
      output.collect(
          new StreamRecord<>(Tuple4.of(slot, id, told.get(slot) ? KNOWN : description, bytes)));
      told.set(slot);
    }
  }

  /** The names that lead to a key column, as the schema spells them. */
  private static List<String> path(DynamicTable table, RowType type, String key) {
    if (type.getFieldIndex(key) >= 0) {
      return List.of(key);
    }
    for (RowType.RowField field : type.getFields()) {
      String prefix = field.getName() + ".";
      if (field.getName().equalsIgnoreCase(key)) {
        return List.of(field.getName());
      } else if (field.getType() instanceof RowType inner
          && key.regionMatches(true, 0, prefix, 0, prefix.length())) {
        List<String> rest = path(table, inner, key.substring(prefix.length()));
        return Stream.concat(Stream.of(field.getName()), rest.stream()).toList();
      }
    }
    throw new FrazilException.InvalidArgument(
        "a record of %s lacks the key column `%s`".formatted(table.name(), key));
  }

  /** Decodes routed records in a writer's task, and passes their rows to the writer. */
  static final class Receiver implements Consumer<Tuple4<Integer, Long, byte[], byte[]>> {
    private record Shape(Writer.Input input, RowWriter rows, BinaryRowData row) {}

    private final Writer writer;
    private final Map<Long, Shape> byId = new HashMap<>();
    private final Map<DynamicTable, Shape> byTable = new HashMap<>();

    Receiver(Writer writer) {
      this.writer = writer;
    }

    @Override
    public void accept(Tuple4<Integer, Long, byte[], byte[]> record) {
      Shape shape = byId.get(record.f1);
      if (shape == null || shape.input().isClosed()) {
        byId.values().removeIf(known -> known.input().isClosed());
        byTable.values().removeIf(known -> known.input().isClosed());
        try {
          DynamicTable table =
              InstantiationUtil.deserializeObject(record.f2, getClass().getClassLoader());
          shape = byTable.computeIfAbsent(table, this::open);
        } catch (IOException | ClassNotFoundException e) {
          throw new IllegalStateException("Cannot read the table of a record", e);
        }
        byId.put(record.f1, shape);
      }
      shape.row().pointTo(MemorySegmentFactory.wrap(record.f3), 0, record.f3.length);
      shape.input().begin();
      shape.rows().write(shape.row());
    }

    private Shape open(DynamicTable table) {
      RowType type = table.schema();
      Writer.Input input =
          writer.addInput(
              table.name(),
              table.branch(),
              FlinkTypes.fields(type),
              table.keys(),
              table.partitioning());
      return new Shape(input, new RowWriter(type, input), new BinaryRowData(type.getFieldCount()));
    }
  }
}
