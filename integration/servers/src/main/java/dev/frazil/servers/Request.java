package dev.frazil.servers;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * An HTTP request.
 *
 * @param target the path and the query, as they were sent
 * @param headers by their names in lower case
 * @param body one character for each byte
 */
public record Request(String method, String target, Map<String, String> headers, String body) {
  /** The JDK sets these itself. */
  static final Set<String> HOP_HEADERS =
      Set.of("connection", "content-length", "expect", "transfer-encoding", "upgrade");

  private static final HttpClient CLIENT =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  public Request(String method, String target) {
    this(method, target, Map.of(), "");
  }

  static Map<String, String> flatten(Map<String, List<String>> headers) {
    Map<String, String> flat = new HashMap<>();
    headers.forEach((name, all) -> flat.put(name.toLowerCase(Locale.ROOT), String.join(",", all)));
    return flat;
  }

  /** A header's value, or an empty string. */
  public String header(String name) {
    return headers.getOrDefault(name, "");
  }

  /** Whether it asks a REST catalog to change a table. */
  public boolean isCommit() {
    return method.equals("POST") && target.matches(".*/(tables/[^/]+|transactions/commit)");
  }

  /** Whether it asks a REST catalog for a table. */
  public boolean isLoad() {
    return method.equals("GET") && target.contains("/tables/");
  }

  public Request withTarget(String other) {
    return new Request(method, other, headers, body);
  }

  /** A null value removes the header. */
  public Request withHeader(String name, String value) {
    Map<String, String> changed = new HashMap<>(headers);
    changed.compute(name, (key, old) -> value);
    return new Request(method, target, changed, body);
  }

  public Request withBody(String text) {
    return new Request(method, target, headers, new String(text.getBytes(UTF_8), ISO_8859_1));
  }

  /** Passing {@code host} on, which signatures cover, needs a system property that Gradle sets. */
  public Reply sendTo(URI server) {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(server + target))
            .method(method, HttpRequest.BodyPublishers.ofString(body, ISO_8859_1));
    headers.forEach(
        (name, value) -> {
          if (!HOP_HEADERS.contains(name)) {
            request.header(name, value);
          }
        });
    try {
      HttpResponse<String> response =
          CLIENT.send(request.build(), HttpResponse.BodyHandlers.ofString(ISO_8859_1));
      return new Reply(response.statusCode(), flatten(response.headers().map()), response.body());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException(e);
    }
  }
}
