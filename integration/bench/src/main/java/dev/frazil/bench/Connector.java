package dev.frazil.bench;

import java.util.Locale;

/** What takes a job's rows. */
enum Connector {
  FRAZIL,
  /**
   * Frazil in a job that is otherwise the rival's: with the engine's own decoding, or with Comet.
   */
  ONE_WORD,
  /** The official connector, or in a job that is named after another project, that project. */
  OFFICIAL,
  /** A sink that discards them, which leaves the cost of the engine and the source. */
  FLOOR;

  String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
