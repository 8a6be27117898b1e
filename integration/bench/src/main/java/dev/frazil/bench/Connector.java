package dev.frazil.bench;

import java.util.Locale;

/** What takes a job's rows. */
enum Connector {
  FRAZIL,
  OFFICIAL,
  /** A sink that discards them, which leaves the cost of the engine and the source. */
  FLOOR;

  String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
