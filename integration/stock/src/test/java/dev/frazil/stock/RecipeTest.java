package dev.frazil.stock;

import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Postgres;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Follows the recipes for Flink with their own commands, settings and statements. */
class RecipeTest {
  @TempDir Path folder;

  @Test
  void aTopicBecomesATableAndTheJobResumes() throws IOException {
    try (Recipe recipe = new Recipe(Recipe.KAFKA, folder)) {
      List<String> commands = recipe.examples("sh");
      List<String> sql = recipe.examples("sql flink");
      Path messages = recipe.kafka.resolve("visits.json");
      Files.writeString(messages, recipe.examples("json").get(0));
      recipe.run(recipe.kafka, commands.get(1));

      List<String> job = sql.subList(0, 3);
      String id = find("Job ID: (\\w+)", recipe.sql(job));
      awaitFirstColumn("web/visits", 1L, 2L, 3L);
      assertThat(recipe.sql(sql.subList(3, sql.size())))
          .containsPattern("3 \\| +/home \\| +newsletter")
          .containsPattern("3 \\| +visited_at \\|.*yesterday");
      Program maintenance = recipe.start(folder, commands.get(2));

      String stopped = recipe.run(recipe.flink, commands.get(3).replace("<job id>", id));
      Files.writeString(messages, "{\"id\": 5, \"visited_at\": \"2026-01-07T00:00:00Z\"}\n");
      recipe.run(recipe.kafka, commands.get(1).lines().toList().get(1));
      String resume =
          "SET 'execution.state-recovery.path' = '%s';".formatted(find("Path: (\\S+)", stopped));
      recipe.sql(Stream.concat(Stream.of(resume), job.stream()).toList());
      awaitFirstColumn("web/visits", 1L, 2L, 3L, 5L);
      assertThat(rows("web/visits_dirty")).hasSize(1);
      assertThat(maintenance.isAlive()).as(maintenance.output()).isTrue();
    }
  }

  @Test
  void aDatabaseIsMirrored() throws Exception {
    int port = Postgres.start("debezium", "my-password", "-cwal_level=logical");
    try (Connection server = connect(Postgres.uri(port));
        Statement statement = server.createStatement()) {
      statement.execute("CREATE DATABASE shop");
    }
    try (Recipe recipe = new Recipe("docs/recipes/mirror.md", folder);
        Connection shop = connect(Postgres.uri(port).replaceFirst("postgres$", "shop"));
        Statement database = shop.createStatement()) {
      database.execute(recipe.examples("sql").get(0));
      Files.writeString(
          recipe.kafka.resolve("shop.properties"),
          recipe.examples("properties").get(0).replace("5432", Integer.toString(port)));
      Files.write(
          Files.createDirectories(recipe.kafka.resolve("config"))
              .resolve("connect-standalone.properties"),
          List.of(
              "bootstrap.servers=" + recipe.broker.address(),
              "listeners=http://" + Program.HOST + ":" + Program.freePort(),
              "key.converter=org.apache.kafka.connect.json.JsonConverter",
              "value.converter=org.apache.kafka.connect.json.JsonConverter",
              "offset.storage.file.filename=offsets",
              "plugin.discovery=service_load"));
      Program debezium = recipe.start(recipe.kafka, recipe.examples("sh").get(0));
      debezium.await(() -> !recipe.broker.ends("shop.public.orders").isEmpty());

      recipe.sql(recipe.examples("sql flink").subList(0, 1));
      awaitFirstColumn("shop/orders", 10L, 11L);
      database.execute(recipe.examples("sql").get(1));
      awaitFirstColumn("shop/orders", 10L);
      List<List<Object>> customers = List.of(row(1, "Ada", "gold"), row(2, "Grace", "basic"));
      debezium.await(() -> rows("shop/customers").containsAll(customers));

      Program maintenance = recipe.start(folder, recipe.examples("sh").get(1));
      assertThat(recipe.sql(recipe.examples("sql flink").subList(1, 2)))
          .containsPattern("10 \\| +1 \\| +24.90")
          .containsPattern("Grace \\| +basic");
      assertThat(rows("shop/customers")).containsExactlyInAnyOrderElementsOf(customers);
      assertThat(maintenance.isAlive()).as(maintenance.output()).isTrue();
    }
  }

  private static Connection connect(String uri) throws SQLException {
    return DriverManager.getConnection(uri, "debezium", "my-password");
  }

  private static String find(String pattern, String output) {
    return Pattern.compile(pattern)
        .matcher(output)
        .results()
        .findFirst()
        .orElseThrow(() -> new AssertionError(output))
        .group(1);
  }

  private List<List<Object>> rows(String table) {
    return Rows.read(Tables.load(folder.resolve("lake").resolve(table)));
  }

  private void awaitFirstColumn(String table, Object... values) {
    await()
        .atMost(Duration.ofMinutes(2))
        .pollInterval(Duration.ofSeconds(1))
        .ignoreExceptions()
        .untilAsserted(
            () -> assertThat(rows(table)).map(it -> it.get(0)).containsExactlyInAnyOrder(values));
  }
}
