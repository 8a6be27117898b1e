package dev.frazil.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.spark.sql.SparkSession;

/**
 * Runs each request's body as SQL, on Spark with the official connector. It takes a port and a
 * warehouse.
 */
public final class SparkServer {
  private SparkServer() {}

  public static void main(String[] args) throws IOException {
    SparkSession spark =
        SparkSession.builder()
            .master("local[1]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.sql.shuffle.partitions", 2)
            .config("spark.sql.warehouse.dir", args[1] + "/spark")
            .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
            .config("spark.sql.catalog.lake.type", "hadoop")
            .config("spark.sql.catalog.lake.cache-enabled", false)
            .config("spark.sql.catalog.lake.warehouse", args[1])
            .getOrCreate();
    HttpServer server =
        HttpServer.create(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0])), 0);
    server.createContext(
        "/",
        exchange -> {
          try (exchange) {
            try {
              spark.sql(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
              exchange.sendResponseHeaders(200, -1);
            } catch (Exception e) {
              exchange.sendResponseHeaders(500, 0);
              exchange.getResponseBody().write(e.toString().getBytes(UTF_8));
            }
          }
        });
    server.start();
  }
}
