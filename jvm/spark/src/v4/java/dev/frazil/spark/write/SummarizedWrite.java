package dev.frazil.spark.write;

import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.MergeSummary;
import org.apache.spark.sql.connector.write.WriteSummary;
import org.apache.spark.sql.connector.write.WriterCommitMessage;

/** A write that stores Spark's counts of a {@code MERGE}'s rows, under the official keys. */
interface SummarizedWrite extends BatchWrite {
  /** Commits, with more entries for the snapshot's summary. */
  void commitWith(WriterCommitMessage[] messages, Map<String, String> entries);

  @Override
  default void commit(WriterCommitMessage[] messages, WriteSummary summary) {
    Map<String, String> entries = new HashMap<>();
    if (summary instanceof MergeSummary merge) {
      Map<String, Long> counts =
          Map.of(
              "copied", merge.numTargetRowsCopied(),
              "deleted", merge.numTargetRowsDeleted(),
              "updated", merge.numTargetRowsUpdated(),
              "inserted", merge.numTargetRowsInserted(),
              "matched-updated", merge.numTargetRowsMatchedUpdated(),
              "matched-deleted", merge.numTargetRowsMatchedDeleted(),
              "not-matched-by-source-updated", merge.numTargetRowsNotMatchedBySourceUpdated(),
              "not-matched-by-source-deleted", merge.numTargetRowsNotMatchedBySourceDeleted());
      // A count that Spark does not know is negative.
      counts.forEach(
          (kind, count) ->
              entries.compute(
                  "spark.merge-into.num-target-rows-" + kind,
                  (key, none) -> count < 0 ? null : count.toString()));
    }
    commitWith(messages, entries);
  }
}
