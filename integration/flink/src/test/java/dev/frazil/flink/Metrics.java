package dev.frazil.flink;

import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** Keeps every metric that the cluster registers. */
public final class Metrics implements MetricReporterFactory, MetricReporter {
  private static final Map<Metric, String> ALL = new ConcurrentHashMap<>();

  /** The metrics of one name in a group of the official connector's, over all subtasks. */
  static List<Metric> named(String group, String table, String name) {
    return ending("", String.join(".", group, "table", table, name));
  }

  static long total(String group, String table, String counter) {
    return named(group, table, counter).stream()
        .mapToLong(metric -> ((Counter) metric).getCount())
        .sum();
  }

  static List<Metric> ending(String part, String ending) {
    return ALL.keySet().stream()
        .filter(metric -> ALL.get(metric).contains(part) && ALL.get(metric).endsWith(ending))
        .toList();
  }

  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    return this;
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    ALL.put(metric, String.join(".", group.getScopeComponents()) + "." + name);
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {}

  @Override
  public void open(MetricConfig config) {}

  @Override
  public void close() {}
}
