package dev.frazil.spark.write;

import static java.util.stream.Collectors.toMap;

import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.spark.read.Metrics;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.execution.metric.SQLMetric;

/** What the SQL tab shows of a write's tasks. */
public final class WriteMetrics {
  private WriteMetrics() {}

  static CustomMetric[] all(WritePlan plan) {
    List<CustomMetric> all = new ArrayList<>();
    if (plan.indexed()) {
      all.addAll(List.of(new Keys(), new MemoryBytes(), new SpilledBytes(), new RowsLoaded()));
    }
    if (plan.setsAside()) {
      all.add(new DirtyRecords());
    }
    return all.toArray(CustomMetric[]::new);
  }

  /** Spark passes over those that {@link #all} lacks. */
  static CustomTaskMetric[] of(Writer.Index index, long dirty) {
    return new CustomTaskMetric[] {
      new Keys().of(index.keys()),
      new MemoryBytes().of(index.memoryBytes()),
      new SpilledBytes().of(index.spilledBytes()),
      new RowsLoaded().of(index.rowsLoaded()),
      new DirtyRecords().of(dirty)
    };
  }

  /**
   * Sets the running task's metrics after Spark has asked for the last time, which Spark 3 does
   * before the files are finished. The task has an accumulator for each, named by its description.
   */
  static void setLate(WritePlan plan, CustomTaskMetric[] values) {
    Map<String, Long> byName =
        Stream.of(values).collect(toMap(CustomTaskMetric::name, CustomTaskMetric::value));
    Map<String, Long> byDescription =
        Stream.of(all(plan)).collect(toMap(CustomMetric::description, m -> byName.get(m.name())));
    var accumulators = TaskContext.get().taskMetrics().accumulators().iterator();
    while (accumulators.hasNext()) {
      if (accumulators.next() instanceof SQLMetric metric && metric.name().isDefined()) {
        Long value = byDescription.get(metric.name().get());
        if (value != null) {
          metric.set(value.longValue());
        }
      }
    }
  }

  /** Those that {@code dirty.policy} set aside. */
  public static final class DirtyRecords extends Metrics.Sum {
    public DirtyRecords() {
      super("dirtyRecords", "number of dirty records");
    }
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
