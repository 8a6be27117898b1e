package dev.frazil.spark;

import dev.frazil.bridge.TableHandle;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * A catalog's {@code cache-enabled}: queries read a table as it was first loaded, until the entry
 * expires or this process changes or refreshes any table. An entry expires from its load, and not
 * from its last use as officially, so that a table that is read often does not stay stale.
 */
final class TableCache {
  /** Counts the changes that this process has made to tables, through any catalog. */
  private static final AtomicLong CHANGES = new AtomicLong();

  /** A table as it was loaded. */
  record Entry(TableHandle.Loaded table, long changes, long loadNanos, long lifeNanos) {
    boolean isValid() {
      return changes == CHANGES.get() && System.nanoTime() - loadNanos < lifeNanos;
    }
  }

  private final Map<TableHandle, Entry> entries = new ConcurrentHashMap<>();
  private final long lifeNanos;

  TableCache(CaseInsensitiveStringMap options) {
    long millis = options.getLong("cache.expiration-interval-ms", 30_000);
    if (!options.getBoolean("cache-enabled", false)) {
      lifeNanos = 0;
    } else {
      lifeNanos = millis < 0 ? Long.MAX_VALUE : TimeUnit.MILLISECONDS.toNanos(millis);
    }
  }

  /** Makes every catalog load its tables again. */
  static void invalidateAll() {
    CHANGES.incrementAndGet();
  }

  boolean isEnabled() {
    return lifeNanos > 0;
  }

  Entry load(TableHandle table) {
    entries.values().removeIf(entry -> !entry.isValid());
    long changes = CHANGES.get();
    return entries.computeIfAbsent(
        table, it -> new Entry(it.loadWithState(), changes, System.nanoTime(), lifeNanos));
  }
}
