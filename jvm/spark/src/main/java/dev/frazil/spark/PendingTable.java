package dev.frazil.spark;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.TableHandle;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;

/** A table that is being created or replaced. The commit of its rows does that in the same swap. */
final class PendingTable extends FrazilTable implements StagedTable {
  private final TableHandle published;
  private volatile boolean isPublished;

  PendingTable(Target target, TableHandle staged) {
    super(target.staged(staged), true);
    published = target.table();
  }

  @Override
  void committed(Committer.Result result) {
    isPublished |= result.snapshots() > 0;
  }

  @Override
  public void commitStagedChanges() {
    if (!isPublished) {
      target().table().publish();
    }
    Caches.refresh(() -> published);
  }

  /** The write deletes its own files. */
  @Override
  public void abortStagedChanges() {
    target().table().abandon();
  }

  /** In Spark 4.3, two of its interfaces have a default for this. */
  @SuppressWarnings("MissingOverride")
  public CustomTaskMetric[] reportDriverMetrics() {
    return new CustomTaskMetric[0];
  }
}
