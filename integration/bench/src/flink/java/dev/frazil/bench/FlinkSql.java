package dev.frazil.bench;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * The Flink jobs that are written in SQL. Each inserts the table {@code input} into {@code output}.
 */
final class FlinkSql {
  private static final String MESSAGES = "`key` BYTES, `value` BYTES";

  private final StreamTableEnvironment sql;

  private FlinkSql(StreamExecutionEnvironment env) {
    this(StreamTableEnvironment.create(env));
  }

  FlinkSql(StreamTableEnvironment sql) {
    this.sql = sql;
  }

  /** Adds a pipeline to a job, with Flink's default of no object reuse, and with RocksDB. */
  static void addPipeline(StreamExecutionEnvironment env, Worker.Pipeline pipeline) {
    env.configure(
        new Configuration()
            .set(PipelineOptions.OBJECT_REUSE, false)
            .set(StateBackendOptions.STATE_BACKEND, "rocksdb")
            .set(
                CheckpointingOptions.CHECKPOINTS_DIRECTORY,
                pipeline.table().resolveSibling("checkpoints").toUri().toString()));
    Topic topic = pipeline.job().topic();
    Connector connector = pipeline.connector();
    Map<String, String> input = new HashMap<>();
    input.putAll(
        Map.of("topic", pipeline.topic(), "properties.bootstrap.servers", pipeline.broker()));
    input.putAll(Map.of("connector", "kafka", "scan.bounded.mode", "latest-offset"));
    input.put("scan.startup.mode", "earliest-offset");
    Map<String, String> output = output(connector, pipeline.table());
    String columns = columns(topic.dataset());
    if (connector == Connector.FRAZIL || connector == Connector.FLOOR) {
      columns = MESSAGES;
      input.putAll(Map.of("key.format", "raw", "key.fields", "key"));
      input.putAll(Map.of("value.format", "raw", "value.fields-include", "EXCEPT_KEY"));
    } else if (topic == Topic.KEYED) {
      input.putAll(
          Map.of("connector", "upsert-kafka", "key.format", "json", "value.format", "json"));
      input.remove("scan.startup.mode");
    } else {
      input.put("format", topic.format());
    }
    if (connector == Connector.FRAZIL) {
      output.put("message.format", topic.format());
      output.putAll(
          topic == Topic.AVRO ? Map.of("message.avro-schema", topic.avroSchema()) : Map.of());
    } else if (connector != Connector.FLOOR && topic.dataset().key().isPresent()) {
      output.put("upsert-enabled", "true");
    }
    if (connector == Connector.ONE_WORD && topic == Topic.KEYED) {
      output.put("changelog-mode", "upsert");
    }
    new FlinkSql(env).insert(columns, input, output);
  }

  /** Adds an upsert of replayed rows to a job. */
  static void addUpsert(StreamExecutionEnvironment env, Worker.Write write) {
    ReplayTable.replay(write);
    Map<String, String> output = output(write.connector(), write.table());
    output.putAll(
        write.connector() == Connector.FLOOR ? Map.of() : Map.of("upsert-enabled", "true"));
    if (write.job() == Job.PAIMON_UPSERT && write.connector() == Connector.OFFICIAL) {
      output = paimon(write.table());
    }
    new FlinkSql(env)
        .insert(columns(write.job().dataset()), Map.of("connector", ReplayTable.NAME), output);
  }

  static Map<String, String> paimon(Path table) {
    return Map.of(
        "connector", "paimon",
        "path", table.toUri().toString(),
        "auto-create", "true",
        "bucket", Integer.toString(Dataset.PARTS),
        "deletion-vectors.enabled", "true");
  }

  /** Declares the table that Paimon wrote, and returns its name. */
  static String paimonTable(StreamTableEnvironment sql, Scan scan) {
    new FlinkSql(sql).create("written", columns(scan.job().dataset()), paimon(scan.table()));
    return "written";
  }

  private static String columns(Dataset dataset) {
    return dataset.columnsInSql()
        + dataset.key().map(key -> ", PRIMARY KEY (" + key + ") NOT ENFORCED").orElse("");
  }

  static Map<String, String> output(Connector connector, Path table) {
    if (connector == Connector.FLOOR) {
      return new HashMap<>(Map.of("connector", "blackhole"));
    }
    return new HashMap<>(
        Map.of(
            "connector",
            connector == Connector.OFFICIAL ? "iceberg" : "frazil",
            "catalog-name",
            "lake",
            "catalog-type",
            "hadoop",
            "warehouse",
            table.getParent().getParent().toString(),
            "catalog-database",
            table.getParent().getFileName().toString(),
            "catalog-table",
            table.getFileName().toString()));
  }

  private void insert(String columns, Map<String, String> input, Map<String, String> output) {
    create("input", columns, input);
    create("output", columns, output);
    sql.createStatementSet()
        .addInsertSql("INSERT INTO `output` SELECT * FROM `input`")
        .attachAsDataStream();
  }

  void create(String name, String columns, Map<String, String> options) {
    String with =
        options.entrySet().stream()
            .map(it -> "'%s'='%s'".formatted(it.getKey(), it.getValue().replace("'", "''")))
            .collect(Collectors.joining(", "));
    sql.executeSql("CREATE TEMPORARY TABLE `%s` (%s) WITH (%s)".formatted(name, columns, with));
  }
}
