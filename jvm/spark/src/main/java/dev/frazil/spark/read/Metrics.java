package dev.frazil.spark.read;

import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.metric.CustomSumMetric;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;

/** What the SQL tab shows of a scan. Spark makes each metric again from its class. */
public final class Metrics {
  private Metrics() {}

  static CustomMetric[] all() {
    return new CustomMetric[] {new DataFiles(), new Splits(), new BytesRead()};
  }

  /** A metric's value in one task, or on the driver. */
  record Value(String name, long value) implements CustomTaskMetric {}

  /** A sum over the tasks. */
  public abstract static class Sum extends CustomSumMetric {
    private final String name;
    private final String description;

    protected Sum(String name, String description) {
      this.name = name;
      this.description = description;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public String description() {
      return description;
    }

    public CustomTaskMetric of(long value) {
      return new Value(name, value);
    }
  }

  /** The data files left after skipping. */
  public static final class DataFiles extends Sum {
    public DataFiles() {
      super("resultDataFiles", "number of result data files");
    }
  }

  /** The splits that were read. */
  public static final class Splits extends Sum {
    public Splits() {
      super("numSplits", "number of file splits read");
    }
  }

  /** The bytes read from storage, those of delete files too. */
  public static final class BytesRead extends Sum {
    public BytesRead() {
      super("bytesRead", "number of bytes read");
    }
  }
}
