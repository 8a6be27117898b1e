package dev.frazil.chaos;

import dev.frazil.servers.Proxy;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;

/** Waits that end in a failure. */
final class Patience {
  private static final Duration LIMIT = Duration.ofMinutes(4);

  private Patience() {}

  static void await(String what, Callable<Boolean> isDone) throws Exception {
    Instant deadline = Instant.now().plus(LIMIT);
    while (!isDone.call()) {
      if (Instant.now().isAfter(deadline)) {
        throw new AssertionError("Waited " + LIMIT.toMinutes() + " minutes for " + what);
      }
      Proxy.delay(Duration.ofMillis(250));
    }
  }

  /** The same while the cluster is kept running. */
  static void await(String what, Cluster cluster, Callable<Boolean> isDone) throws Exception {
    await(
        what,
        () -> {
          boolean done = isDone.call();
          if (!done) {
            cluster.revive();
          }
          return done;
        });
  }
}
