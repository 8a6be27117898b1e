package dev.frazil.bench;

import static dev.frazil.bench.Connector.FLOOR;
import static dev.frazil.bench.Connector.FRAZIL;
import static dev.frazil.bench.Connector.OFFICIAL;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ReportTest {
  private static final int MIB = 1 << 20;

  private final List<String> lines = new ArrayList<>();
  private final Report report = new Report(Options.parse(), "A machine.", lines::add);

  @Test
  void printsMediansAndRatiosAsSoonAsAJobIsAdded() {
    add(Job.FLINK_APPEND, Map.of(FRAZIL, runs(90, 4, 3), OFFICIAL, runs(9, 11), FLOOR, runs(2)));
    assertThat(lines)
        .endsWith(
            "| flink-append | 4.0 / 10.0 / 2.0 | 2.50 | 2.0 / 5.0 / 1.0 | 2.50 | 400 / 1,000 / 200"
                + " | 2.50 | 4.0 / 10.0 | 2.500 | 4.00 | 4.00 |");
  }

  @Test
  void leavesOutWhatWasNotMeasured() {
    add(Job.SPARK_APPEND, Map.of(FRAZIL, runs(4)));
    assertThat(lines)
        .endsWith(
            "| spark-append | 4.0 / - / - | - | 2.0 / - / - | - | 400 / - / - | - | 4.0 / - | - | -"
                + " | - |");
  }

  @Test
  void givesNoWrittenSizeForAReadOrForPaimon() {
    add(Job.COMET_SELECT, Map.of(FRAZIL, runs(4), OFFICIAL, runs(8)));
    assertThat(lines).last().asString().endsWith("| 400 / - / 800 | - |");
    Run paimon = new Run(runs(8).get(0).cost(), Output.NONE);
    add(Job.PAIMON_UPSERT, Map.of(FRAZIL, runs(4), OFFICIAL, List.of(paimon)));
    assertThat(lines).last().asString().endsWith("| 4.0 / - | - | - | - |");
  }

  @Test
  void givesNoNetRatioForARunBelowTheFloor() {
    add(Job.FLINK_APPEND, Map.of(FRAZIL, runs(1), OFFICIAL, runs(9), FLOOR, runs(2)));
    assertThat(lines).last().asString().endsWith("| 9.000 | - | - |");
  }

  @Test
  void holdsTheWorstRunAgainstTheBudget() {
    add(Job.MANY_PARTITIONS, Map.of(FRAZIL, runs(3, 6, 4), FLOOR, runs(2)));
    assertThat(lines).endsWith("| 2,000 | 256mb | 60 | 400 | 200 | 4,000 | 1 | 6 |");
  }

  @Test
  void endsWithTheJobsThatFailed() {
    report.finish(List.of("flink-upsert"));
    assertThat(lines).endsWith("Failed: flink-upsert.");
  }

  private void add(Job job, Map<Connector, List<Run>> runs) {
    report.add(new Result(job, 1000, runs));
  }

  /** Runs whose figures are in proportion to their CPU seconds. */
  private static List<Run> runs(int... seconds) {
    return Arrays.stream(seconds)
        .mapToObj(
            s ->
                new Run(
                    new Measurement(s / 2.0, s, s * 100.0 * MIB, 0, 0, s * 10.0 * MIB),
                    new Output((long) s * MIB, 1000, 4000, 0, 1, 2000, s)))
        .toList();
  }
}
