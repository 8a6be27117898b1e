package dev.frazil.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Runs each request's body as SQL, on Spark with the official connector. It takes a port and a
 * warehouse. The header {@code session} names a session. With the header {@code result}, the rows
 * go to that folder as Parquet, and the reply has the columns' names, one to a line.
 */
public final class SparkServer {
  private SparkServer() {}

  public static void main(String[] args) throws IOException {
    SparkSession spark =
        SparkSession.builder()
            // As in the tests' own Spark: the number of tasks decides which rows share a file.
            .master("local[2]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.sql.shuffle.partitions", 2)
            .config("spark.sql.warehouse.dir", args[1] + "/spark")
            .config(
                "spark.sql.extensions",
                "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
            .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
            .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
            .config("spark.sql.catalog.lake.type", "hadoop")
            .config("spark.sql.catalog.lake.cache-enabled", false)
            .config("spark.sql.catalog.lake.warehouse", args[1])
            .getOrCreate();
    Map<String, SparkSession> sessions = new HashMap<>();
    HttpServer server =
        HttpServer.create(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0])), 0);
    server.createContext(
        "/",
        exchange -> {
          try (exchange) {
            int status = 200;
            String reply;
            try {
              Headers headers = exchange.getRequestHeaders();
              Dataset<Row> rows =
                  sessions
                      .computeIfAbsent(headers.getFirst("session"), name -> spark.newSession())
                      .sql(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
              reply = String.join("\n", rows.columns());
              if (headers.containsKey("result") && !reply.isEmpty()) {
                save(rows, headers.getFirst("result"));
              }
            } catch (Exception e) {
              status = 500;
              reply = e.toString();
            }
            exchange.sendResponseHeaders(status, 0);
            exchange.getResponseBody().write(reply.getBytes(UTF_8));
          }
        });
    server.start();
  }

  /** The columns are numbered, because Parquet takes no name twice. */
  private static void save(Dataset<Row> rows, String folder) {
    rows.toDF(
            IntStream.range(0, rows.columns().length).mapToObj(i -> "c" + i).toArray(String[]::new))
        .coalesce(1)
        .write()
        .parquet(folder);
  }
}
