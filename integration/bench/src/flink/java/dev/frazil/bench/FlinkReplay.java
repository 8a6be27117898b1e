package dev.frazil.bench;

import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;

/**
 * Replays a {@link RowCache}. Flink's sequence source counts the blocks, with one split for each
 * part, and this function emits their rows through one reused object.
 */
public final class FlinkReplay extends RichFlatMapFunction<Long, RowData> {
  private static final long serialVersionUID = 1L;

  /** The class of the rows. */
  public enum Rows {
    /** What Flink's own operators and shuffles emit. */
    BINARY,
    /** What most sources emit: an object for each value. */
    GENERIC
  }

  private final RowCache cache;
  private final int blocks;
  private final Rows rows;

  private transient Block block;
  private transient MemorySegment[] segments;
  private transient BinaryRowData binary;
  private transient GenericRowData generic;
  private transient RowData.FieldGetter[] getters;

  private FlinkReplay(RowCache cache, int blocks, Rows rows) {
    this.cache = cache;
    this.blocks = blocks;
    this.rows = rows;
  }

  /** The rows of the first {@code blocks} blocks of each part. */
  public static DataStream<RowData> stream(
      StreamExecutionEnvironment env, RowCache cache, int blocks, Rows rows) {
    return env.fromSequence(0, (long) blocks * Dataset.PARTS - 1)
        .setParallelism(Dataset.PARTS)
        .flatMap(
            new FlinkReplay(cache, blocks, rows),
            InternalTypeInfo.of(FlinkRows.type(cache.dataset())))
        .setParallelism(Dataset.PARTS)
        .name("Replay");
  }

  @Override
  public void open(OpenContext context) {
    RowType type = FlinkRows.type(cache.dataset());
    block = new Block(cache);
    segments = new MemorySegment[] {MemorySegmentFactory.wrap(block.bytes())};
    binary = new BinaryRowData(type.getFieldCount());
    generic = new GenericRowData(type.getFieldCount());
    getters = new RowData.FieldGetter[type.getFieldCount()];
    for (int i = 0; i < getters.length; i++) {
      getters[i] = RowData.createFieldGetter(type.getTypeAt(i), i);
    }
  }

  @Override
  public void flatMap(Long number, Collector<RowData> out) throws IOException {
    block.load((int) (number / blocks), (int) (number % blocks));
    while (block.next()) {
      binary.pointTo(segments, block.offset(), block.length());
      out.collect(rows == Rows.BINARY ? binary : toGeneric());
    }
  }

  private RowData toGeneric() {
    generic.setRowKind(binary.getRowKind());
    for (int i = 0; i < getters.length; i++) {
      generic.setField(i, getters[i].getFieldOrNull(binary));
    }
    return generic;
  }

  @Override
  public void close() throws IOException {
    if (block != null) {
      block.close();
    }
  }
}
