package dev.frazil.servers.profile;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import dev.frazil.servers.SigV4;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * A proxy in front of {@link Rest} that answers as another server does. Each profile follows that
 * server's source or documentation, and says which. Iceberg Java sees the same tables at {@link
 * Rest}.
 */
public abstract class Profile {
  static final ObjectMapper JSON = new ObjectMapper();

  private final String prefix;
  private final Set<Gap> gaps;
  private Proxy proxy;

  Profile(String prefix, Gap... gaps) {
    this.prefix = prefix;
    this.gaps = Set.of(gaps);
  }

  public Set<Gap> gaps() {
    return gaps;
  }

  /** Whether its clients have no keys, and get credentials or signatures from it. */
  public boolean delegatesAccess() {
    return false;
  }

  /** A client's properties. The proxy starts at the first call. */
  public Map<String, String> properties() {
    Map<String, String> properties = Rest.properties(proxy().uri(), S3.ENDPOINT);
    if (delegatesAccess()) {
      properties.keySet().removeAll(List.of("s3.access-key-id", "s3.secret-access-key"));
      // A client that misses the catalog's credentials must not go looking for others.
      properties.put(
          "client.credentials-provider",
          "software.amazon.awssdk.auth.credentials.AnonymousCredentialsProvider");
    }
    return properties;
  }

  public synchronized Proxy proxy() {
    if (proxy == null) {
      proxy = new Proxy(Rest.ENDPOINT);
      proxy.follow(this::answer);
    }
    return proxy;
  }

  /** Adds to the reply to {@code /v1/config}, which has the prefix and no endpoints so far. */
  void configure(ObjectNode config) {}

  /** The server's own answer, or null to pass the call on. */
  abstract Reply intercept(Call call);

  /** Changes a reply that has a table's metadata. */
  void amend(Call call, ObjectNode reply) {}

  private Reply answer(Request request, Function<Request, Reply> server) {
    String[] target = (request.target() + "?").split("\\?", -1);
    if (target[0].equals("/v1/config")) {
      ObjectNode config = JSON.createObjectNode();
      config.putObject("defaults");
      config.putObject("overrides").put("prefix", prefix);
      configure(config);
      return reply(config);
    }
    String root = ("/v1/" + prefix + "/").replace("//", "/");
    if (!target[0].startsWith(root)) {
      return error(404, "NotFoundException", "The path lacks the prefix");
    }
    Call call =
        new Call(request, target[0].substring(root.length()), target[1], parse(request.body()));
    Reply own = intercept(call);
    if (own != null) {
      return own;
    }
    Request passed =
        new Request(
            request.method(),
            "/v1/" + request.target().substring(root.length()),
            Map.of("content-type", "application/json"),
            "");
    Reply reply =
        server.apply(request.body().isEmpty() ? passed : passed.withBody(call.body().toString()));
    if (reply.status() != 200 || !call.path().matches(".*/(tables(/[^/]+)?|register)")) {
      return reply;
    }
    ObjectNode table = parse(reply.body());
    if (table.has("metadata")) {
      table.putObject("config");
      amend(call, table);
    }
    return reply(table);
  }

  /** The metadata that the server behind the proxy has of a call's table. */
  static JsonNode stored(Call call) {
    String path = call.path().replaceFirst("/credentials$", "");
    return parse(new Request("GET", "/v1/" + path).sendTo(Rest.ENDPOINT).body()).path("metadata");
  }

  static ObjectNode parse(String body) {
    try {
      return body.isEmpty()
          ? JSON.createObjectNode()
          : (ObjectNode) JSON.readTree(body.getBytes(ISO_8859_1));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static Reply reply(JsonNode json) {
    return Reply.json(200, new String(json.toString().getBytes(UTF_8), ISO_8859_1));
  }

  static Reply error(int status, String type, String message) {
    ObjectNode json = JSON.createObjectNode();
    json.putObject("error").put("code", status).put("type", type).put("message", message);
    return Reply.json(status, json.toString());
  }

  static ObjectNode object(JsonNode parent, String name) {
    return (ObjectNode) parent.get(name);
  }

  /** Lists endpoints, each as its methods and its path under the prefix. */
  static void endpoints(ObjectNode config, String... all) {
    var list = config.putArray("endpoints");
    for (String entry : all) {
      String[] parts = entry.replace("$n", "namespaces/{namespace}").split(" ", -1);
      for (String method : parts[0].split(",", -1)) {
        list.add(method + " /v1/{prefix}/" + parts[1]);
      }
    }
  }

  /** Puts keys for an hour into a table's settings. */
  static ObjectNode vend(ObjectNode settings) {
    return settings
        .put("s3.access-key-id", S3.KEY + 1)
        .put("s3.secret-access-key", S3.SECRET + 1)
        .put(
            "s3.session-token-expires-at-ms",
            Long.toString(System.currentTimeMillis() + 3_600_000));
  }

  /**
   * Answers a request to sign, for an object under {@code location}. Null if it is for any other.
   */
  static Reply sign(Call call, String location) {
    URI uri = URI.create(call.body().path("uri").asText());
    if (!("s3:/" + uri.getPath()).startsWith(location + "/")) {
      return null;
    }
    Map<String, String> headers = new HashMap<>();
    JsonNode given = call.body().path("headers");
    given.fieldNames().forEachRemaining(name -> headers.put(name, given.get(name).get(0).asText()));
    ObjectNode signed = JSON.createObjectNode().put("uri", uri.toString());
    ObjectNode all = signed.putObject("headers");
    SigV4.sign("s3", call.body().path("method").asText(), uri, headers)
        .forEach((name, value) -> all.putArray(name).add(value));
    all.putArray("Cache-Control").add("no-cache");
    return reply(signed);
  }

  @Override
  public String toString() {
    return getClass().getSimpleName();
  }
}
