package dev.frazil.bench;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Parses counts on a command line, where {@code k} means thousands and {@code m} millions. */
public final class Counts {
  private static final Pattern COUNT = Pattern.compile("(\\d{1,12})([km]?)");

  private Counts() {}

  /** Parses the value of {@code --rows}. */
  public static long rows(String text) {
    return parse("--rows", text, 1000, 1_000_000_000);
  }

  static long parse(String option, String text, long least, long most) {
    Matcher matcher = COUNT.matcher(text.toLowerCase(Locale.ROOT));
    if (matcher.matches()) {
      long unit =
          switch (matcher.group(2)) {
            case "k" -> 1000;
            case "m" -> 1_000_000;
            default -> 1;
          };
      long count = Long.parseLong(matcher.group(1)) * unit;
      if (count >= least && count <= most) {
        return count;
      }
    }
    throw new IllegalArgumentException(
        option + " takes a whole number from " + least + " to " + most + ", not '" + text + "'");
  }
}
