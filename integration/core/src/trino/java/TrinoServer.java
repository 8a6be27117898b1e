import io.trino.plugin.iceberg.IcebergPlugin;
import io.trino.server.testing.TestingTrinoServer;
import java.util.Map;

/**
 * Trino on loopback, with the catalog {@code iceberg}. Usage: TrinoServer PORT METASTORE_FOLDER.
 */
public final class TrinoServer {
  private TrinoServer() {}

  public static void main(String[] arguments) throws InterruptedException {
    TestingTrinoServer server =
        TestingTrinoServer.builder().addProperty("http-server.http.port", arguments[0]).build();
    server.installPlugin(new IcebergPlugin());
    server.createCatalog(
        "iceberg",
        "iceberg",
        Map.of(
            "iceberg.catalog.type", "testing_file_metastore",
            "hive.metastore.catalog.dir", arguments[1],
            "iceberg.register-table-procedure.enabled", "true",
            // No other file system of Trino's takes a path without a scheme.
            "fs.hadoop.enabled", "true"));
    System.out.println("The catalog is ready.");
    Thread.currentThread().join();
  }
}
