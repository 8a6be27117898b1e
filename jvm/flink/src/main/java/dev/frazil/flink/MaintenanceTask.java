package dev.frazil.flink;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/**
 * What the tasks of a {@link TableMaintenance} have in common. Each method sets the {@code
 * flink-maintenance.*} option of its name. Those of triggers by count, batch sizes and parallelism
 * are logged and passed over, since a task decides for itself whether there is work.
 *
 * @param <T> the builder of the task
 */
public abstract class MaintenanceTask<T extends MaintenanceTask<T>> {
  private final Map<String, String> options = new HashMap<>();
  private final String prefix;
  private Duration interval;

  MaintenanceTask(String name) {
    prefix = "flink-maintenance." + name + ".";
    options.put(prefix + "enabled", "true");
  }

  /** Sets an option of the task, given without its prefix. */
  @SuppressWarnings("unchecked")
  public T set(String option, Object value) {
    options.put(prefix + option, value.toString());
    return (T) this;
  }

  /** The time between runs. */
  public T scheduleOnInterval(Duration time) {
    interval = time;
    return set("schedule.interval-second", time.toSeconds());
  }

  public T scheduleOnCommitCount(int commits) {
    return set("schedule.commit-count", commits);
  }

  public T scheduleOnDataFileCount(int files) {
    return set("schedule.data-file-count", files);
  }

  public T scheduleOnDataFileSize(long bytes) {
    return set("schedule.data-file-size", bytes);
  }

  public T parallelism(int parallelism) {
    return set("parallelism", parallelism);
  }

  /** The task's options. {@code rateLimit} is the least time between its runs, or null. */
  Map<String, String> options(Duration rateLimit) {
    Map<String, String> all = new HashMap<>(options);
    if (rateLimit != null && (interval == null || interval.compareTo(rateLimit) < 0)) {
      all.put(prefix + "schedule.interval-second", Long.toString(rateLimit.toSeconds()));
    }
    return all;
  }
}
