package dev.frazil.bench;

import java.util.List;

/**
 * A generated row.
 *
 * @param survives whether the table must hold this row once every change is written
 */
public record Change(Kind kind, List<Object> values, boolean survives) {
  /** What the row does to its key. */
  public enum Kind {
    INSERT,
    UPDATE,
    DELETE
  }
}
