package dev.frazil.bridge;

import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A sink's {@code maintenance.enabled}: routine maintenance on a thread of its own. A pass that
 * fails is logged, and never fails the sink.
 */
public final class Maintainer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Maintainer.class);
  private static final Duration CLOSE_WAIT = Duration.ofSeconds(10);

  /** The thread of the last pass, or null if none has run. */
  private Thread pass;

  private long startNanos;

  public Maintainer() {}

  /** Whether a write asks for maintenance. */
  public static boolean isEnabled(WritePlan plan) {
    return intervalNanos(plan) >= 0;
  }

  private static long intervalNanos(WritePlan plan) {
    return plan.isDynamic() ? -1 : Native.call(() -> Native.maintenanceInterval(plan.bytes()));
  }

  /** Starts a pass if maintenance is enabled, no pass is running, and the interval has passed. */
  public synchronized void poke(WritePlan plan, String spillDirectory) {
    long interval = intervalNanos(plan);
    if (interval < 0
        || (pass != null && (pass.isAlive() || System.nanoTime() - startNanos < interval))) {
      return;
    }
    startNanos = System.nanoTime();
    pass = new Thread(() -> run(plan, spillDirectory), "frazil-maintenance " + plan.table());
    pass.setDaemon(true);
    pass.start();
  }

  private static void run(WritePlan plan, String spillDirectory) {
    try {
      byte[] worker = Maintenance.worker(plan.table(), spillDirectory);
      Native.run(() -> Native.maintenancePass(plan.bytes(), worker));
    } catch (FrazilException.Interrupted e) {
      LOG.info("The maintenance of {} was stopped", plan.table());
    } catch (RuntimeException e) {
      LOG.warn("The maintenance of {} failed", plan.table(), e);
    }
  }

  /** Stops a pass that is running, and gives it a moment to delete its unfinished files. */
  @Override
  public synchronized void close() {
    if (pass != null) {
      pass.interrupt();
      try {
        pass.join(CLOSE_WAIT.toMillis());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
