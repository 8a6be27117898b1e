package dev.frazil.servers;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import java.util.function.Predicate;
import javax.net.ssl.SSLContext;

/** Stands on loopback in front of a server, and lets a test decide what each request gets. */
public final class Proxy implements AutoCloseable {
  /** Answers a request, with the help of the server or without. */
  public interface Rule {
    Reply answer(Request request, Function<Request, Reply> server);
  }

  public static final Rule FORWARD = (request, server) -> server.apply(request);

  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Queue<Request> seen = new ConcurrentLinkedQueue<>();
  private final HttpServer listener;
  private final URI target;
  private volatile Rule rule = FORWARD;

  public Proxy(URI target) {
    this(target, null);
  }

  /** With a context it speaks TLS. */
  public Proxy(URI target, SSLContext tls) {
    this.target = target;
    InetSocketAddress address =
        new InetSocketAddress(InetAddress.getLoopbackAddress(), Program.freePort());
    try {
      listener = tls == null ? HttpServer.create(address, 256) : HttpsServer.create(address, 256);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (listener instanceof HttpsServer secure) {
      secure.setHttpsConfigurator(new HttpsConfigurator(tls));
    }
    listener.setExecutor(threads);
    listener.createContext("/", this::handle);
    listener.start();
  }

  public URI uri() {
    String scheme = listener instanceof HttpsServer ? "https" : "http";
    return URI.create(scheme + "://" + Program.HOST + ":" + listener.getAddress().getPort());
  }

  public void follow(Rule next) {
    rule = next;
  }

  /** The requests so far that match, in order. Long bodies are left out. */
  public List<Request> seen(Predicate<Request> matches) {
    return seen.stream().filter(matches).toList();
  }

  /** Holds a request up, as a slow network would. */
  public static void delay(Duration time) {
    try {
      Thread.sleep(time.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void handle(HttpExchange exchange) throws IOException {
    Request request =
        new Request(
            exchange.getRequestMethod(),
            exchange.getRequestURI().toString(),
            Request.flatten(exchange.getRequestHeaders()),
            new String(exchange.getRequestBody().readAllBytes(), ISO_8859_1));
    seen.add(request.body().length() > 10_000 ? request.withBody("") : request);
    Reply reply = rule.answer(request, passed -> passed.sendTo(target));
    if (reply.equals(Reply.LOST)) {
      throw new IOException("This makes the JDK's server close the connection");
    }
    boolean isHead = request.method().equals("HEAD");
    reply
        .headers()
        .forEach(
            (name, value) -> {
              if (isHead || !Request.HOP_HEADERS.contains(name)) {
                exchange.getResponseHeaders().set(name, value);
              }
            });
    byte[] body = isHead ? new byte[0] : reply.body().getBytes(ISO_8859_1);
    try (exchange) {
      exchange.sendResponseHeaders(reply.status(), body.length == 0 ? -1 : body.length);
      if (reply.headers().containsKey(Reply.CUT_OFF)) {
        exchange.getResponseBody().write(body, 0, body.length / 2);
        exchange.getResponseBody().flush();
        throw new IOException("This makes the JDK's server close the connection");
      } else if (body.length > 0) {
        exchange.getResponseBody().write(body);
      }
    }
  }

  @Override
  public void close() {
    listener.stop(0);
    threads.shutdownNow();
  }
}
