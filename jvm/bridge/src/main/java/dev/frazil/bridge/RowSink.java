package dev.frazil.bridge;

/** Takes rows of one shape: append one value to every {@link #column}, and call {@link #endRow}. */
public interface RowSink {
  /**
   * The batch being filled. The batch and its columns stay the same objects for the sink's life.
   */
  ArrowBatch batch();

  default Column column(int index) {
    return batch().column(index);
  }

  /** Ends a row. The kind is one of the row kind constants of {@link Writer}. */
  void endRow(byte kind);
}
