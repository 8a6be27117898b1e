package dev.frazil.bridge;

/** Takes rows of one shape: append one value to every {@link #column}, and call {@link #endRow}. */
public interface RowSink {
  /** The builder of a column. It stays the same for the sink's life. */
  Column column(int index);

  /** Ends a row of one of the kinds that {@link Writer} numbers. */
  void endRow(byte kind);
}
