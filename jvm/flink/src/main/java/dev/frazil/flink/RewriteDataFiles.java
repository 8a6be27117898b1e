package dev.frazil.flink;

/** The task of a {@link TableMaintenance} that compacts data files. */
public final class RewriteDataFiles extends MaintenanceTask<RewriteDataFiles> {
  private RewriteDataFiles() {
    super("rewrite");
  }

  public static RewriteDataFiles builder() {
    return new RewriteDataFiles();
  }

  public RewriteDataFiles targetFileSizeBytes(long bytes) {
    return set("target-file-size-bytes", bytes);
  }

  public RewriteDataFiles minFileSizeBytes(long bytes) {
    return set("min-file-size-bytes", bytes);
  }

  public RewriteDataFiles maxFileSizeBytes(long bytes) {
    return set("max-file-size-bytes", bytes);
  }

  public RewriteDataFiles minInputFiles(int files) {
    return set("min-input-files", files);
  }

  public RewriteDataFiles deleteFileThreshold(int files) {
    return set("delete-file-threshold", files);
  }

  public RewriteDataFiles rewriteAll(boolean all) {
    return set("rewrite-all", all);
  }

  public RewriteDataFiles maxFileGroupSizeBytes(long bytes) {
    return set("max-file-group-size-bytes", bytes);
  }

  public RewriteDataFiles maxFilesToRewrite(int files) {
    return set("max-files-to-rewrite", files);
  }

  public RewriteDataFiles partialProgressEnabled(boolean enabled) {
    return set("partial-progress.enabled", enabled);
  }

  public RewriteDataFiles partialProgressMaxCommits(int commits) {
    return set("partial-progress.max-commits", commits);
  }

  public RewriteDataFiles maxRewriteBytes(long bytes) {
    return set("max-bytes", bytes);
  }

  /** Rewrites only files that may hold rows which match this SQL condition. */
  public RewriteDataFiles filter(String condition) {
    return set("filter", condition);
  }
}
