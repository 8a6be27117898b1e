package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.servers.Proxy;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Queries on the REST catalog and S3. */
public class RemoteTest {
  /** A user's own catalog, which only Java can run. */
  public static final class Custom extends RESTCatalog {
    public Custom() {}
  }

  private static final String FRAZIL = FrazilCatalog.class.getName();

  private final String db = Session.newName();

  public RemoteTest() {}

  /** Configures a catalog, and returns the full name of the namespace in it. */
  private String configure(String plugin, Map<String, String> properties) {
    return configure(Session.newName(), plugin, properties);
  }

  private String configure(String name, String plugin, Map<String, String> properties) {
    Official.addCatalog(name, plugin, properties);
    return name + "." + db;
  }

  @ParameterizedTest
  @ValueSource(classes = {RESTCatalog.class, Custom.class})
  void oneWordMovesACatalogBetweenTheConnectors(Class<?> catalog) {
    Map<String, String> properties = Rest.properties();
    properties.put("catalog-impl", catalog.getName());
    String ours = configure(FRAZIL, properties);
    String theirs =
        configure(Official.CATALOG, Session.HAS_OFFICIAL ? properties : Rest.properties());
    SPARK.sql("CREATE NAMESPACE " + ours);
    SPARK.sql("CREATE NAMESPACE " + ours + ".inner");
    SPARK.sql("CREATE TABLE " + ours + ".inner.t (id INT) PARTITIONED BY (bucket(2, id))");
    SPARK.sql("INSERT INTO " + ours + ".inner.t VALUES (1)");
    Official.sql("INSERT INTO " + theirs + ".inner.t VALUES (2)");
    for (Dataset<Row> rows :
        List.of(SPARK.table(ours + ".inner.t"), Official.table(theirs + ".inner.t"))) {
      assertThat(rows.collectAsList())
          .containsExactlyInAnyOrder(RowFactory.create(1), RowFactory.create(2));
    }
    SPARK.sql("DROP TABLE " + ours + ".inner.t PURGE");
    assertThat(Official.sql("SHOW TABLES IN " + theirs + ".inner").count()).isZero();
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void theFormatReadsTheOfficialCatalogsSettingsAndKeepsItsSecrets(@TempDir Path checkpoint)
      throws Exception {
    try (Proxy store = new Proxy(S3.ENDPOINT)) {
      String theirs = configure(Official.CATALOG, Rest.properties(Rest.ENDPOINT, store.uri()));
      SPARK.sql("CREATE NAMESPACE " + theirs);
      for (String table : List.of("a", "b")) {
        SPARK.sql(
            "CREATE TABLE %s.%s (id BIGINT) PARTITIONED BY (bucket(2, id))"
                .formatted(theirs, table));
      }
      SPARK.range(5).write().format("frazil").mode("append").save(theirs + ".a");
      StreamingQuery copy =
          SPARK
              .readStream()
              .format("frazil")
              .load(theirs + ".a")
              .writeStream()
              .format("frazil")
              .option("checkpointLocation", checkpoint.toString())
              .trigger(Trigger.AvailableNow())
              .start(theirs + ".b");
      copy.awaitTermination();
      Dataset<Row> read = SPARK.read().format("frazil").load(theirs + ".b");
      assertThat(read.collectAsList()).hasSize(5);
      assertThat(store.seen(request -> !request.header("user-agent").startsWith("frazil/")))
          .isEmpty();
      assertThat(SPARK.table(theirs + ".b").collectAsList())
          .containsExactlyInAnyOrderElementsOf(read.collectAsList());
      assertThat(read.queryExecution() + copy.lastProgress().json()).doesNotContain(S3.SECRET);
    }
    try (Stream<Path> files = Files.walk(checkpoint)) {
      assertThat(files.filter(Files::isRegularFile))
          .isNotEmpty()
          .allSatisfy(f -> assertThat(Files.readString(f, ISO_8859_1)).doesNotContain(S3.SECRET));
    }
  }

  @Test
  void aJdbcCatalogGoesByItsNameInSpark() {
    Map<String, String> properties = new HashMap<>(Rest.BACKEND);
    String ours = configure(properties.remove("catalog-name"), FRAZIL, properties);
    SPARK.sql("CREATE TABLE " + ours + ".t (id INT)");
    SPARK.sql("INSERT INTO " + ours + ".t VALUES (1)");
    assertThat(
            Official.table(configure(Official.CATALOG, Rest.properties()) + ".t").collectAsList())
        .containsExactly(RowFactory.create(1));
  }

  @Test
  void aPathTakesTheSessionsHadoopSettings() {
    Map<String, String> settings =
        Map.of(
            "fs.s3a.endpoint", S3.ENDPOINT.toString(),
            "fs.s3a.access.key", S3.KEY,
            "fs.s3a.secret.key", S3.SECRET);
    settings.forEach(SPARK.sparkContext().hadoopConfiguration()::set);
    // Should the settings above be lost, this keeps the requests on this machine.
    System.setProperty("aws.endpointUrlS3", "http://127.0.0.1:1");
    try {
      String warehouse = S3.newFolder("s3a");
      String ours = configure(FRAZIL, Map.of("type", "hadoop", "warehouse", warehouse));
      SPARK.sql("CREATE TABLE " + ours + ".t (id BIGINT)");
      SPARK.range(3).write().format("frazil").mode("append").save(warehouse + "/" + db + "/t");
      assertThat(SPARK.table(ours + ".t").count()).isEqualTo(3);
    } finally {
      settings.keySet().forEach(SPARK.sparkContext().hadoopConfiguration()::unset);
      System.clearProperty("aws.endpointUrlS3");
    }
  }
}
