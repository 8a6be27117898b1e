package dev.frazil.bench;

import java.util.Locale;

/** The jobs, in the order in which they run. */
enum Job {
  FLINK_APPEND(Engine.FLINK, Dataset.LINEITEM),
  FLINK_APPEND_GENERIC(Engine.FLINK, Dataset.LINEITEM),
  SPARK_APPEND(Engine.SPARK, Dataset.LINEITEM),
  FLINK_PARTITIONED(Engine.FLINK, Dataset.LINEITEM),
  SPARK_PARTITIONED(Engine.SPARK, Dataset.LINEITEM),
  SPARK_FANOUT(Engine.SPARK, Dataset.LINEITEM),
  FLINK_UPSERT(Engine.FLINK, Dataset.ORDERS),
  MANY_PARTITIONS(Engine.FLINK, Dataset.LINEITEM);

  private final Engine engine;
  private final Dataset dataset;

  Job(Engine engine, Dataset dataset) {
    this.engine = engine;
    this.dataset = dataset;
  }

  Engine engine() {
    return engine;
  }

  Dataset dataset() {
    return dataset;
  }

  String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** The job whose floor runs serve this one: with no table, partitioning changes nothing. */
  Job floor() {
    return switch (this) {
      case FLINK_PARTITIONED -> FLINK_APPEND;
      case SPARK_PARTITIONED, SPARK_FANOUT -> SPARK_APPEND;
      default -> this;
    };
  }

  /** Whether the job runs with this connector. One checks Frazil against its budget alone. */
  boolean takes(Connector connector) {
    return this != MANY_PARTITIONS || connector != Connector.OFFICIAL;
  }
}
