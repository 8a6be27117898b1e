package dev.frazil.flink;

import dev.frazil.bridge.SlotRows;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.binary.BinarySegmentUtils;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Rows of every form and size, mixed in one stream, keep their values together. */
class BinaryRowsTest {
  private static final List<String> TYPES =
      List.of("long", "string", "int", "boolean", "double", "float");

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"2, 256mb", "13, 16mb", "70, 256mb"})
  void eachRowIsWrittenWhole(int width, String budget) throws Exception {
    Schema schema =
        new Schema(
            IntStream.range(0, width)
                .mapToObj(
                    i ->
                        Types.NestedField.optional(
                            i + 1, "c" + i, Types.fromPrimitiveString(TYPES.get(i % TYPES.size()))))
                .toList());
    Table table = Tables.create(folder, schema, 2);
    RowType type = FlinkSchemaUtil.convert(schema);
    RowDataSerializer serializer = new RowDataSerializer(type);
    int count = 9000;
    DataStream<RowData> rows =
        new StreamExecutionEnvironment(
                Cluster.configuration().set(PipelineOptions.OBJECT_REUSE, true))
            .setParallelism(1)
            .fromSequence(0, count - 1)
            .map(id -> inSomeForm(id, values(id, width), serializer), InternalTypeInfo.of(type));
    FrazilSink.forRowData(rows).table(table.location()).set("memory-budget", budget).append();
    Cluster.FLINK.executeJobBlocking(rows.getExecutionEnvironment().getStreamGraph().getJobGraph());
    Rows.assertSame(
        Rows.read(table),
        LongStream.range(0, count).mapToObj(id -> Rows.row(values(id, width).toArray())).toList());
  }

  /** Stretches with no nulls take turns with others. */
  private static List<Object> values(long id, int width) {
    Random random = new Random(id * 7919);
    List<Object> values = new ArrayList<>();
    for (int i = 0; i < width; i++) {
      Object value =
          switch (TYPES.get(i % TYPES.size())) {
            case "long" -> random.nextLong();
            case "string" -> text(random, i == 1 && id % 700 == 3);
            case "int" -> random.nextInt();
            case "boolean" -> random.nextBoolean();
            case "double" -> random.nextDouble();
            default -> random.nextFloat();
          };
      values.add(id / 300 % 2 == 1 && random.nextInt(20) == 0 ? null : value);
    }
    return values;
  }

  private static String text(Random random, boolean isLong) {
    int size = isLong ? SlotRows.MAX_BYTES - 1500 + random.nextInt(2000) : random.nextInt(41);
    return new String(random.ints(size, '!', '~').toArray(), 0, size);
  }

  private static RowData inSomeForm(long id, List<Object> values, RowDataSerializer serializer) {
    GenericRowData generic =
        GenericRowData.of(
            values.stream()
                .map(value -> value instanceof String text ? StringData.fromString(text) : value)
                .toArray());
    if (id % 401 == 0) {
      return generic;
    }
    BinaryRowData binary = serializer.toBinaryRow(generic);
    if (id % 97 != 0) {
      return binary;
    }
    int size = binary.getSizeInBytes();
    MemorySegment offHeap = MemorySegmentFactory.allocateUnpooledOffHeapMemory(size + 8);
    offHeap.put(8, BinarySegmentUtils.copyToBytes(binary.getSegments(), 0, size));
    BinaryRowData moved = new BinaryRowData(values.size());
    moved.pointTo(offHeap, 8, size);
    return moved;
  }
}
