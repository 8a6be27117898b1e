package dev.frazil.bench;

import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.NoSuchElementException;

/** Measures this process from its construction until {@link #stop}. It needs Linux. */
final class Meter {
  /** Written to {@code clear_refs}, this lowers the peak resident size to the current one. */
  private static final String RESET_PEAK = "5";

  private static final Duration SETTLE_STEP = Duration.ofMillis(200);
  private static final int MOST_SETTLE_STEPS = 25;

  private final long startNanos;
  private final Duration startCpu;
  private final long startGcMillis;
  private final long startJitMillis;

  Meter() throws IOException {
    Files.writeString(Path.of("/proc/self/clear_refs"), RESET_PEAK);
    startGcMillis = gcMillis();
    startJitMillis = jitMillis();
    startCpu = cpu();
    startNanos = System.nanoTime();
  }

  /** Waits a few seconds at most for the process to fall idle: compiling outlasts a warm-up. */
  static void settle() throws InterruptedException {
    for (int step = 0; step < MOST_SETTLE_STEPS; step++) {
      Duration before = cpu();
      Thread.sleep(SETTLE_STEP.toMillis());
      if (cpu().minus(before).compareTo(SETTLE_STEP.dividedBy(10)) <= 0) {
        return;
      }
    }
  }

  Measurement stop(long nativePeakBytes) throws IOException {
    return new Measurement(
        (System.nanoTime() - startNanos) / 1e9,
        cpu().minus(startCpu).toNanos() / 1e9,
        peakKibibytes("self") * 1024.0,
        (gcMillis() - startGcMillis) / 1e3,
        (jitMillis() - startJitMillis) / 1e3,
        (double) nativePeakBytes);
  }

  private static Duration cpu() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }

  private static long gcMillis() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionTime)
        .sum();
  }

  private static long jitMillis() {
    return ManagementFactory.getCompilationMXBean().getTotalCompilationTime();
  }

  /** Zero once the process has ended. */
  static long peakKibibytesIfRunning(long process) {
    try {
      return peakKibibytes(Long.toString(process));
    } catch (IOException | NoSuchElementException e) {
      return 0;
    }
  }

  static long peakKibibytes(String process) throws IOException {
    return Files.readAllLines(Path.of("/proc", process, "status")).stream()
        .filter(line -> line.startsWith("VmHWM:"))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
        .findFirst()
        .orElseThrow();
  }
}
