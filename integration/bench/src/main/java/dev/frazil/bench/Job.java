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
  FLINK_WIDE(Engine.FLINK, Dataset.WIDE),
  SPARK_WIDE(Engine.SPARK, Dataset.WIDE),
  FLINK_EVENTS(Engine.FLINK, Dataset.EVENTS),
  SPARK_EVENTS(Engine.SPARK, Dataset.EVENTS),
  MANY_PARTITIONS(Engine.FLINK, Dataset.LINEITEM),
  SPARK_SCAN(Engine.SPARK, Dataset.LINEITEM),
  FLINK_SCAN(Engine.FLINK, Dataset.LINEITEM),
  SPARK_SCAN_WIDE(Engine.SPARK, Dataset.WIDE),
  FLINK_SCAN_WIDE(Engine.FLINK, Dataset.WIDE),
  SPARK_SCAN_EVENTS(Engine.SPARK, Dataset.EVENTS),
  FLINK_SCAN_EVENTS(Engine.FLINK, Dataset.EVENTS),
  SPARK_SCAN_UPSERTS(Engine.SPARK, Dataset.ORDERS),
  FLINK_SCAN_UPSERTS(Engine.FLINK, Dataset.ORDERS),
  SPARK_SCAN_UPSERTS_TWICE(Engine.SPARK, Dataset.ORDERS),
  SPARK_CHANGELOG(Engine.SPARK, Dataset.ORDERS),
  SPARK_COMPACT(Engine.SPARK, Dataset.ORDERS),
  /** It uses no engine. */
  COMPACT_SCALE(Engine.FLINK, Dataset.ORDERS),
  UPSERT_INDEX(Engine.FLINK, Dataset.ORDERS),
  /** It uses no engine. */
  LOAD(Engine.FLINK, Dataset.LINEITEM),
  /** It uses no engine. */
  COMMITS(Engine.FLINK, Dataset.LINEITEM);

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

  boolean reads() {
    return compareTo(SPARK_SCAN) >= 0;
  }

  boolean writes() {
    return !reads() || this == SPARK_COMPACT;
  }

  /** The job that writes the table that this one reads. */
  Job writer() {
    return switch (dataset) {
      case LINEITEM -> FLINK_APPEND;
      case ORDERS -> FLINK_UPSERT;
      case WIDE -> FLINK_WIDE;
      case EVENTS -> FLINK_EVENTS;
    };
  }

  /** Whether the job runs with this connector. Some look at Frazil alone. */
  boolean takes(Connector connector) {
    boolean alone =
        this == MANY_PARTITIONS || this == SPARK_SCAN_UPSERTS_TWICE || this == SPARK_CHANGELOG;
    return switch (connector) {
      case FRAZIL -> true;
      case OFFICIAL -> !alone;
      case FLOOR -> !reads();
    };
  }
}
