package dev.frazil.bench;

import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Draws the soak's figures as SVG, one panel under another. */
final class Plot {
  private static final int LEFT = 60;
  private static final int WIDTH = 680;
  private static final int HEIGHT = 90;
  private static final int GAP = 40;

  private final StringBuilder svg = new StringBuilder();

  private Plot() {}

  /** Each sample is a number of commits, and then a value for each title. */
  static String of(
      List<String> titles, int commits, List<double[]> maintained, List<double[]> alone) {
    Plot plot = new Plot();
    int bottom = titles.size() * (HEIGHT + GAP);
    plot.add(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12'>",
        LEFT + WIDTH + 25, bottom + GAP + 5);
    plot.add("<rect width='100%%' height='100%%' fill='white'/>");
    plot.add(
        "<text x='%d' y='20' text-anchor='end'><tspan fill='#06c'>with frazil maintain</tspan> <tspan fill='#c40' dx='12'>without</tspan></text>",
        LEFT + WIDTH);
    for (int panel = 0; panel < titles.size(); panel++) {
      int figure = panel + 1;
      int top = GAP + panel * (HEIGHT + GAP);
      double most =
          Math.ceil(
              3
                  * maintained.stream()
                      .mapToDouble(sample -> sample[figure])
                      .average()
                      .orElseThrow());
      plot.add(
          "<text x='%d' y='%d' font-weight='bold'>%s</text>", LEFT, top - 6, titles.get(panel));
      plot.add(
          "<g text-anchor='end'><text x='%d' y='%d'>%.0f</text><text x='%1$d' y='%d'>0</text></g>",
          LEFT - 6, top + 10, most, top + HEIGHT);
      plot.add(
          "<svg x='%d' y='%d' width='%d' height='%d'><rect width='100%%' height='100%%' fill='#f4f4f4'/>",
          LEFT, top, WIDTH, HEIGHT);
      plot.line(alone, figure, commits, most, "#c40");
      plot.line(maintained, figure, commits, most, "#06c");
      plot.add("</svg>");
    }
    for (int quarter = 0; quarter <= 4; quarter++) {
      plot.add(
          "<text x='%d' y='%d' text-anchor='middle'>%,d</text>",
          LEFT + WIDTH * quarter / 4, bottom + 16, commits * quarter / 4);
    }
    plot.add(
        "<text x='%d' y='%d' text-anchor='middle'>Commits</text></svg>",
        LEFT + WIDTH / 2, bottom + 36);
    return plot.svg.toString();
  }

  @SuppressWarnings("AnnotateFormatMethod")
  private void add(String format, Object... values) {
    svg.append(String.format(Locale.ROOT, format, values)).append('\n');
  }

  private void line(List<double[]> samples, int figure, int commits, double most, String colour) {
    Stream<String> points =
        samples.stream()
            .map(
                sample ->
                    Math.round(WIDTH * sample[0] / commits)
                        + ","
                        + Math.round(HEIGHT * (1 - sample[figure] / most)));
    add(
        "<polyline fill='none' stroke='%s' points='%s'/>",
        colour, points.collect(Collectors.joining(" ")));
  }
}
