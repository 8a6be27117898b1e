package dev.frazil.bench;

/** One measured job in one JVM, with its main figures in the report's units. */
record Run(Measurement cost, Output output) {
  private static final double MIB = 1 << 20;

  double cpu() {
    return cost.cpuSeconds();
  }

  double wall() {
    return cost.wallSeconds();
  }

  double peakMib() {
    return cost.peakBytes() / MIB;
  }

  double nativePeakMib() {
    return cost.nativePeakBytes() / MIB;
  }

  /** NaN for a run that left no Iceberg table, as Paimon's does. */
  double writtenMib() {
    return output.equals(Output.NONE) ? Double.NaN : output.bytes() / MIB;
  }
}
