package dev.frazil.bench;

import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;

/**
 * What one job cost its process.
 *
 * @param peakBytes the peak resident memory
 * @param jitSeconds the time for which the JIT compilers ran. Much of it means a short warm-up.
 * @param nativePeakBytes the most that one of Frazil's writers held, by its own count; 0 if unknown
 */
record Measurement(
    double wallSeconds,
    double cpuSeconds,
    double peakBytes,
    double gcSeconds,
    double jitSeconds,
    double nativePeakBytes) {
  String format() {
    return DoubleStream.of(
            wallSeconds, cpuSeconds, peakBytes, gcSeconds, jitSeconds, nativePeakBytes)
        .mapToObj(Double::toString)
        .collect(Collectors.joining(" "));
  }

  static Measurement parse(String text) {
    double[] fields = Arrays.stream(text.split(" ", -1)).mapToDouble(Double::parseDouble).toArray();
    return new Measurement(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]);
  }
}
