package dev.frazil.bench;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Ranks the stages and the frames of a profile. */
final class TopFrames {
  private static final int SELF_FRAMES = 60;
  private static final int TOTAL_FRAMES = 150;

  private TopFrames() {}

  /** Takes collapsed stacks: on each line, frames between semicolons and a count of samples. */
  static String summarize(String stacks) {
    Map<String, Long> stages = new HashMap<>();
    Map<String, Long> self = new HashMap<>();
    Map<String, Long> total = new HashMap<>();
    long all = 0;
    for (String line : stacks.lines().toList()) {
      int space = line.lastIndexOf(' ');
      long samples = Long.parseLong(line.substring(space + 1));
      List<String> frames = List.of(line.substring(0, space).split(";", -1));
      stages.merge(Stage.of(line).label(), samples, Long::sum);
      self.merge(frames.get(frames.size() - 1), samples, Long::sum);
      new HashSet<>(frames).forEach(frame -> total.merge(frame, samples, Long::sum));
      all += samples;
    }
    return all
        + " samples\n\nBy stage:\n"
        + rank(stages, all, stages.size())
        + "\nIn the frame itself:\n"
        + rank(self, all, SELF_FRAMES)
        + "\nIn the frame and all that it calls:\n"
        + rank(total, all, TOTAL_FRAMES);
  }

  private static String rank(Map<String, Long> samples, long all, int limit) {
    StringBuilder text = new StringBuilder();
    samples.entrySet().stream()
        .sorted(
            Map.Entry.<String, Long>comparingByValue()
                .reversed()
                .thenComparing(Map.Entry.comparingByKey()))
        .limit(limit)
        .map(
            e ->
                String.format(Locale.ROOT, "%5.1f%%  %s\n", 100.0 * e.getValue() / all, e.getKey()))
        .forEach(text::append);
    return text.toString();
  }
}
