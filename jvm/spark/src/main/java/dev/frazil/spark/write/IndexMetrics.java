package dev.frazil.spark.write;

import dev.frazil.bridge.Writer;
import dev.frazil.spark.read.Metrics;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;

/** What the SQL tab shows of the key indexes of a write's tasks. */
public final class IndexMetrics {
  private IndexMetrics() {}

  static CustomMetric[] all() {
    return new CustomMetric[] {new Keys(), new MemoryBytes(), new SpilledBytes(), new RowsLoaded()};
  }

  static CustomTaskMetric[] of(Writer.Index index) {
    return new CustomTaskMetric[] {
      new Keys().of(index.keys()),
      new MemoryBytes().of(index.memoryBytes()),
      new SpilledBytes().of(index.spilledBytes()),
      new RowsLoaded().of(index.rowsLoaded())
    };
  }

  /** With those of deleted rows that are yet to be dropped. */
  public static final class Keys extends Metrics.Sum {
    public Keys() {
      super("indexKeys", "number of keys in the index");
    }
  }

  /** The part in memory. */
  public static final class MemoryBytes extends Metrics.Sum {
    public MemoryBytes() {
      super("indexMemoryBytes", "index bytes in memory");
    }
  }

  /** The part on local disk. */
  public static final class SpilledBytes extends Metrics.Sum {
    public SpilledBytes() {
      super("indexSpilledBytes", "index bytes on disk");
    }
  }

  /** Zero while every task finds its index warm and nothing else writes. */
  public static final class RowsLoaded extends Metrics.Sum {
    public RowsLoaded() {
      super("indexRowsLoaded", "number of rows read into the index");
    }
  }
}
