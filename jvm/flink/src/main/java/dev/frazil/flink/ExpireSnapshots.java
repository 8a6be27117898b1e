package dev.frazil.flink;

import java.time.Duration;

/** The task of a {@link TableMaintenance} that removes old snapshots and their files. */
public final class ExpireSnapshots extends MaintenanceTask<ExpireSnapshots> {
  private ExpireSnapshots() {
    super("expire-snapshots");
  }

  public static ExpireSnapshots builder() {
    return new ExpireSnapshots();
  }

  public ExpireSnapshots maxSnapshotAge(Duration age) {
    return set("max-snapshot-age-seconds", age.toSeconds());
  }

  public ExpireSnapshots retainLast(int snapshots) {
    return set("retain-last", snapshots);
  }

  /** Whether schemas and partition specs that no snapshot uses are removed too. */
  public ExpireSnapshots cleanExpiredMetadata(boolean cleans) {
    return set("clean-expired-metadata", cleans);
  }

  public ExpireSnapshots deleteBatchSize(int files) {
    return set("delete-batch-size", files);
  }
}
