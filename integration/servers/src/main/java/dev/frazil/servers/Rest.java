package dev.frazil.servers;

import static dev.frazil.servers.Program.HOST;

import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Iceberg Java's REST catalog, over SQLite and {@link S3}. It starts on first use. */
public final class Rest {
  /** The properties of the JDBC catalog behind it. */
  public static final Map<String, String> BACKEND = backend();

  public static final URI ENDPOINT = start(BACKEND);

  private Rest() {}

  private static Map<String, String> backend() {
    Map<String, String> properties = S3.properties(S3.ENDPOINT);
    properties.put("type", "jdbc");
    properties.put("catalog-name", "backend");
    properties.put("uri", "jdbc:sqlite:" + Program.folder().resolve("db") + "?busy_timeout=20000");
    properties.put("jdbc.schema-version", "V1");
    properties.put("warehouse", S3.newFolder("s3"));
    properties.put("io-impl", "org.apache.iceberg.aws.s3.S3FileIO");
    return Map.copyOf(properties);
  }

  /** Starts a server over a catalog. */
  public static URI start(Map<String, String> backend) {
    int port = Program.freePort();
    List<String> command =
        new ArrayList<>(
            List.of(
                Program.inJdk("java"),
                "-Xmx512m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-Djava.io.tmpdir=" + Program.folder(),
                "-cp",
                Program.location("rest.classpath"),
                "dev.frazil.servers.RestServer",
                Integer.toString(port),
                backend.get("catalog-name")));
    backend.forEach((key, value) -> command.add(key + "=" + value));
    new Program(command).awaitPort(port);
    return URI.create("http://" + HOST + ":" + port);
  }

  /** A client's properties, with the catalog and the store behind these addresses. */
  public static Map<String, String> properties(URI catalog, URI store) {
    Map<String, String> properties = new HashMap<>(S3.properties(store));
    properties.put("catalog-impl", "org.apache.iceberg.rest.RESTCatalog");
    properties.put("uri", catalog.toString());
    properties.put("io-impl", "org.apache.iceberg.aws.s3.S3FileIO");
    return properties;
  }

  public static Map<String, String> properties() {
    return properties(ENDPOINT, S3.ENDPOINT);
  }
}
