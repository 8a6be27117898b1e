package dev.frazil.examples;

import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.util.ParameterTool;

/**
 * Appends the JSON messages of the topic {@code clicks} to an Iceberg table. The JobManager
 * commits, and a click with no visitor goes to the table {@code clicks_dirty}.
 *
 * <p>Arguments: {@code --brokers}, {@code --warehouse}, and any of Flink's settings.
 */
public final class KafkaToIceberg {
  private KafkaToIceberg() {}

  public static void main(String[] args) throws Exception {
    ParameterTool arguments = ParameterTool.fromArgs(args);
    String brokers = arguments.getRequired("brokers").replace("'", "''");
    String warehouse = arguments.getRequired("warehouse").replace("'", "''");
    TableEnvironment sql = TableEnvironment.create(arguments.getConfiguration());

    sql.executeSql(
        "CREATE CATALOG lake WITH ('type'='frazil', 'catalog-type'='hadoop', 'warehouse'='%s')"
            .formatted(warehouse));
    sql.executeSql("CREATE DATABASE IF NOT EXISTS lake.web");
    sql.executeSql(
        "CREATE TABLE IF NOT EXISTS lake.web.clicks (id BIGINT, visitor STRING NOT NULL, page STRING)");
    sql.executeSql(
        """
        CREATE TEMPORARY TABLE messages (id BIGINT, visitor STRING, page STRING) WITH (
          'connector'='kafka', 'topic'='clicks', 'properties.bootstrap.servers'='%s',
          'scan.startup.mode'='earliest-offset', 'format'='json')"""
            .formatted(brokers));
    // Flink itself fails on a null for a NOT NULL column, so this view of the table declares none.
    sql.executeSql(
        """
        CREATE TEMPORARY TABLE clicks (id BIGINT, visitor STRING, page STRING) WITH (
          'connector'='frazil', 'catalog-name'='lake', 'catalog-type'='hadoop', 'warehouse'='%s',
          'catalog-database'='web', 'commit-on'='coordinator',
          'dirty.policy'='table', 'dirty.max-ratio'='0.05')"""
            .formatted(warehouse));
    sql.executeSql("INSERT INTO clicks SELECT * FROM messages").await();
  }
}
