package dev.frazil.chaos;

import dev.frazil.servers.Proxy;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;

/** What lies between a campaign's clients, and the catalog and the store. */
final class Network implements AutoCloseable {
  final Proxy catalog = new Proxy(Rest.ENDPOINT);
  final Proxy store = new Proxy(S3.ENDPOINT);
  private final AtomicInteger struck = new AtomicInteger();

  /** Maintenance leaves no proof. */
  static boolean isJobsCommit(Request request) {
    return request.isCommit() && request.body().contains("frazil.commit.");
  }

  Map<String, String> properties() {
    return Rest.properties(catalog.uri(), store.uri());
  }

  /** Gives the requests that match to the rule, until {@link #mend}. */
  void strike(Proxy proxy, Predicate<Request> matches, Proxy.Rule rule) {
    proxy.follow(
        (request, server) -> {
          if (!matches.test(request)) {
            return server.apply(request);
          }
          struck.incrementAndGet();
          return rule.answer(request, server);
        });
  }

  /** How many requests have met a fault. */
  int struck() {
    return struck.get();
  }

  void mend() {
    catalog.follow(Proxy.FORWARD);
    store.follow(Proxy.FORWARD);
  }

  @Override
  public void close() {
    catalog.close();
    store.close();
  }
}
