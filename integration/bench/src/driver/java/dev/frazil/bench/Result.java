package dev.frazil.bench;

import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** All runs of a job. A figure is NaN for a connector that did not run. */
record Result(Job job, long rows, Map<Connector, List<Run>> runs) {
  double median(Connector connector, ToDoubleFunction<Run> figure) {
    double[] sorted = sorted(connector, figure);
    int count = sorted.length;
    return count == 0 ? Double.NaN : (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
  }

  double least(Connector connector, ToDoubleFunction<Run> figure) {
    double[] sorted = sorted(connector, figure);
    return sorted.length == 0 ? Double.NaN : sorted[0];
  }

  double most(Connector connector, ToDoubleFunction<Run> figure) {
    double[] sorted = sorted(connector, figure);
    return sorted.length == 0 ? Double.NaN : sorted[sorted.length - 1];
  }

  /** The official connector's median over Frazil's. */
  double ratio(ToDoubleFunction<Run> figure) {
    return median(Connector.OFFICIAL, figure) / median(Connector.FRAZIL, figure);
  }

  /** The same with the floor taken from both, or NaN unless both lie above the floor. */
  double netRatio(ToDoubleFunction<Run> figure) {
    double floor = median(Connector.FLOOR, figure);
    double official = median(Connector.OFFICIAL, figure) - floor;
    double frazil = median(Connector.FRAZIL, figure) - floor;
    return official > 0 && frazil > 0 ? official / frazil : Double.NaN;
  }

  private double[] sorted(Connector connector, ToDoubleFunction<Run> figure) {
    return runs.getOrDefault(connector, List.of()).stream().mapToDouble(figure).sorted().toArray();
  }
}
