package dev.frazil.bench;

import java.util.Properties;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** A metric reporter that keeps the peak-memory gauges of Frazil's writers past their job's end. */
public final class NativePeaks implements MetricReporterFactory, MetricReporter {
  private static final String GAUGE = "peakNativeMemoryBytes";
  private static final Queue<Gauge<?>> GAUGES = new ConcurrentLinkedQueue<>();
  private static final Queue<Gauge<?>> INDEXES = new ConcurrentLinkedQueue<>();

  /** Forgets the writers so far. */
  static void reset() {
    GAUGES.clear();
    INDEXES.clear();
  }

  /** What the writers' indexes hold now, in memory and on disk. */
  static long indexBytes() {
    return INDEXES.stream().mapToLong(g -> ((Number) g.getValue()).longValue()).sum();
  }

  /** The most native bytes that one writer has held, or 0 if there was no writer. */
  static long greatest() {
    return GAUGES.stream().mapToLong(g -> ((Number) g.getValue()).longValue()).max().orElse(0);
  }

  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    return this;
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    if (name.equals(GAUGE) && metric instanceof Gauge<?> gauge) {
      GAUGES.add(gauge);
    } else if (name.matches("index.*Bytes") && metric instanceof Gauge<?> gauge) {
      INDEXES.add(gauge);
    }
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {}

  @Override
  public void open(MetricConfig config) {}

  @Override
  public void close() {}
}
