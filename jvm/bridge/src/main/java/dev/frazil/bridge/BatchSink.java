package dev.frazil.bridge;

/** Takes inserts a batch at a time, as well as row by row. */
public interface BatchSink extends RowSink {
  /** Takes a batch uncopied, and keeps nothing of it. */
  void write(Columns columns);

  /**
   * Ends several inserts, whose values were appended column by column. They may be at most {@link
   * ArrowBatch#room}.
   */
  default void endRows(int count) {
    for (int i = 1; i < count; i++) {
      batch().endRow(Writer.INSERT);
    }
    endRow(Writer.INSERT);
  }
}
