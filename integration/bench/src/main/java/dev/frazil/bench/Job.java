package dev.frazil.bench;

import java.util.Locale;

/** The jobs, in the order in which they run. */
enum Job {
  FLINK_KAFKA_JSON(Engine.FLINK, Topic.JSON),
  SPARK_KAFKA_JSON(Engine.SPARK, Topic.JSON),
  FLINK_KAFKA_AVRO(Engine.FLINK, Topic.AVRO),
  SPARK_KAFKA_AVRO(Engine.SPARK, Topic.AVRO),
  FLINK_KAFKA_DEBEZIUM(Engine.FLINK, Topic.DEBEZIUM),
  FLINK_KAFKA_KEYED(Engine.FLINK, Topic.KEYED),
  /** The command, against the official job of {@link #FLINK_KAFKA_JSON}. */
  COMMAND_KAFKA_JSON(Engine.FLINK, Topic.JSON),
  FLINK_APPEND(Engine.FLINK, Dataset.LINEITEM),
  FLINK_APPEND_GENERIC(Engine.FLINK, Dataset.LINEITEM),
  SPARK_APPEND(Engine.SPARK, Dataset.LINEITEM),
  FLINK_PARTITIONED(Engine.FLINK, Dataset.LINEITEM),
  SPARK_PARTITIONED(Engine.SPARK, Dataset.LINEITEM),
  SPARK_FANOUT(Engine.SPARK, Dataset.LINEITEM),
  FLINK_UPSERT(Engine.FLINK, Dataset.ORDERS),
  FLINK_UPSERT_TEXT(Engine.FLINK, Dataset.TEXT_ORDERS),
  FLINK_UPSERT_SQL(Engine.FLINK, Dataset.ORDERS),
  FLINK_UPSERT_TEXT_SQL(Engine.FLINK, Dataset.TEXT_ORDERS),
  /** Index mode against Paimon, both with deletion vectors. */
  PAIMON_UPSERT(Engine.FLINK, Dataset.ORDERS),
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
  COMET_SELECT(Engine.SPARK, Dataset.LINEITEM),
  COMET_AGGREGATE(Engine.SPARK, Dataset.LINEITEM),
  COMET_FROM_PARQUET(Engine.SPARK, Dataset.LINEITEM),
  COMET_PARTITIONED_COPY(Engine.SPARK, Dataset.LINEITEM),
  /** It uses no engine. */
  COMPACT_SCALE(Engine.FLINK, Dataset.ORDERS),
  UPSERT_INDEX(Engine.FLINK, Dataset.ORDERS),
  /** It has columns of its own. */
  PAIMON_PARTIAL(Engine.FLINK, Dataset.ORDERS),
  /** It uses no engine. */
  LOAD(Engine.FLINK, Dataset.LINEITEM),
  /** It uses no engine. */
  COMMITS(Engine.FLINK, Dataset.LINEITEM),
  /** It uses no engine. */
  AGED(Engine.FLINK, Dataset.LINEITEM);

  private final Engine engine;
  private final Dataset dataset;

  /** Null unless the job is a pipeline from Kafka. */
  private final Topic topic;

  Job(Engine engine, Dataset dataset) {
    this.engine = engine;
    this.dataset = dataset;
    this.topic = null;
  }

  Job(Engine engine, Topic topic) {
    this.engine = engine;
    this.dataset = topic.dataset();
    this.topic = topic;
  }

  Topic topic() {
    return topic;
  }

  boolean isPipeline() {
    return topic != null;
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
    return !reads()
        || this == SPARK_COMPACT
        || this == COMET_FROM_PARQUET
        || this == COMET_PARTITIONED_COPY;
  }

  /** Whether the rival is the official connector with Comet. */
  boolean isAgainstComet() {
    return name().startsWith("COMET");
  }

  /** The job that writes the table that this one reads. */
  Job writer() {
    return switch (dataset) {
      case LINEITEM -> FLINK_APPEND;
      case ORDERS -> FLINK_UPSERT;
      case TEXT_ORDERS -> FLINK_UPSERT_TEXT;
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
      case ONE_WORD -> (isPipeline() && this != COMMAND_KAFKA_JSON) || isAgainstComet();
      case FLOOR -> !reads() && this != COMMAND_KAFKA_JSON && this != PAIMON_UPSERT;
    };
  }
}
