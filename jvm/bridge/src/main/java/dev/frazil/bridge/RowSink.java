package dev.frazil.bridge;

/** Takes rows of one shape: append one value to every {@link #column}, and call {@link #endRow}. */
public interface RowSink {
  /** The batch that it fills. It stays the same for the sink's life, and so do its columns. */
  ArrowBatch batch();

  default Column column(int index) {
    return batch().column(index);
  }

  /** Ends a row of one of the kinds that {@link Writer} numbers. */
  void endRow(byte kind);
}
