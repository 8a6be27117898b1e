package dev.frazil.spark.write;

import java.util.Map;
import org.apache.spark.sql.connector.write.WriterCommitMessage;

/** A write that stores Spark's counts of its rows. Spark 3 has none to give. */
interface SummarizedWrite {
  /** Commits, with more entries for the snapshot's summary. */
  void commitWith(WriterCommitMessage[] messages, Map<String, String> entries);
}
