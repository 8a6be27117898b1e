package dev.frazil.servers;

import static dev.frazil.servers.Program.HOST;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** SeaweedFS, which checks signatures. It starts on first use. */
public final class S3 {
  public static final String KEY = "frazil-key";
  public static final String SECRET = "ice-cold/secret+1";

  /** How many other keys there are: {@link #KEY} and a number, with {@link #SECRET} and that. */
  public static final int NUMBERED_KEYS = 300;

  /** Beside {@code lake}, a bucket that asks for no signature. */
  public static final String OPEN_BUCKET = "open";

  /** The table bucket of SeaweedFS's own Iceberg REST catalog. */
  private static final String TABLE_BUCKET = "warehouse";

  private static final int CATALOG_PORT = Program.freePort();

  public static final URI ENDPOINT = start();

  private S3() {}

  /** Iceberg's properties for this server behind {@code endpoint}, without credentials. */
  public static Map<String, String> address(URI endpoint) {
    return new HashMap<>(
        Map.of(
            "s3.endpoint", endpoint.toString(),
            "s3.path-style-access", "true",
            "client.region", "us-east-1"));
  }

  public static Map<String, String> properties(URI endpoint) {
    Map<String, String> properties = address(endpoint);
    properties.put("s3.access-key-id", KEY);
    properties.put("s3.secret-access-key", SECRET);
    return properties;
  }

  /** A client's properties for SeaweedFS's own REST catalog, which shares no code with Java's. */
  public static Map<String, String> catalog() {
    String body = "{\"name\": \"" + TABLE_BUCKET + "\"}";
    Map<String, String> type = Map.of("content-type", "application/x-amz-json-1.1");
    Map<String, String> headers = SigV4.sign("s3tables", "PUT", ENDPOINT.resolve("/buckets"), type);
    Reply reply = new Request("PUT", "/buckets", headers, body).sendTo(ENDPOINT);
    if (reply.status() != 200 && reply.status() != 409) {
      throw new IllegalStateException("SeaweedFS makes no table bucket: " + reply);
    }
    Map<String, String> properties =
        Rest.properties(URI.create("http://" + HOST + ":" + CATALOG_PORT), ENDPOINT);
    properties.putAll(
        Map.of(
            "rest.auth.type", "sigv4",
            "rest.signing-name", "s3tables",
            "rest.signing-region", "us-east-1",
            "rest.access-key-id", KEY,
            "rest.secret-access-key", SECRET));
    return properties;
  }

  /** A folder that nothing else uses. */
  public static String newFolder(String scheme) {
    return scheme + "://lake/" + UUID.randomUUID();
  }

  private static String identity(String ending) {
    return """
        {"name": "user%s", "actions": ["Admin", "Read", "Write", "List", "Tagging"],
         "credentials": [{"accessKey": "%s%1$s", "secretKey": "%s%1$s"}]}"""
        .formatted(ending, KEY, SECRET);
  }

  private static URI start() {
    List<String> identities = new ArrayList<>(List.of(identity("")));
    identities.add(
        """
        {"name": "anonymous", "actions": ["Read:%s", "Write:%1$s", "List:%1$s"]}"""
            .formatted(OPEN_BUCKET));
    for (int i = 0; i < NUMBERED_KEYS; i++) {
      identities.add(identity(Integer.toString(i)));
    }
    Path folder = Program.folder();
    Path config = folder.resolve("s3.json");
    try {
      Files.writeString(config, "{\"identities\": [" + String.join(",", identities) + "]}");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    List<String> command =
        new ArrayList<>(
            List.of(
                Program.installed("seaweedfs", "weed"),
                "server",
                "-ip=" + HOST,
                "-ip.bind=" + HOST,
                "-dir=" + folder,
                "-master.telemetry=false",
                "-master.peers=none",
                "-master.volumeSizeLimitMB=512",
                "-volume.max=64",
                "-s3",
                "-s3.config=" + config,
                "-s3.port.iceberg=" + CATALOG_PORT));
    Map<String, URI> parts = new HashMap<>();
    for (String part : List.of("master", "volume", "filer", "s3")) {
      int port = Program.freePort();
      parts.put(part, URI.create("http://" + HOST + ":" + port));
      command.add("-" + part + ".port=" + port);
      command.add("-" + part + ".port.grpc=" + Program.freePort());
    }
    Program weed = new Program(command);
    for (String bucket : List.of("lake", OPEN_BUCKET)) {
      Request folderOfBucket = new Request("POST", "/buckets/" + bucket + "/");
      weed.await(() -> folderOfBucket.sendTo(parts.get("filer")).status() == 201);
    }
    Request put = new Request("PUT", "/" + OPEN_BUCKET + "/ready").withBody("yes");
    weed.await(() -> put.sendTo(parts.get("s3")).status() == 200);
    return parts.get("s3");
  }
}
