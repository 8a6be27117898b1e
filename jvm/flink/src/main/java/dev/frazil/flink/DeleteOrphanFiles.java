package dev.frazil.flink;

import java.time.Duration;

/** The task of a {@link TableMaintenance} that deletes files which the table does not refer to. */
public final class DeleteOrphanFiles extends MaintenanceTask<DeleteOrphanFiles> {
  private DeleteOrphanFiles() {
    super("delete-orphan-files");
  }

  public static DeleteOrphanFiles builder() {
    return new DeleteOrphanFiles();
  }

  /** Younger files stay, since a running job may be about to commit them. */
  public DeleteOrphanFiles minAge(Duration age) {
    return set("min-age-seconds", age.toSeconds());
  }

  /** The folder to search, if not the table's. */
  public DeleteOrphanFiles location(String folder) {
    return set("location", folder);
  }

  public DeleteOrphanFiles deleteBatchSize(int files) {
    return set("delete-batch-size", files);
  }
}
