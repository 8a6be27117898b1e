package dev.frazil.flink.procedure;

import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import java.time.Instant;
import java.util.function.Function;
import org.apache.flink.table.annotation.ArgumentHint;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.ProcedureHint;
import org.apache.flink.table.procedure.ProcedureContext;
import org.apache.flink.types.Row;

/** The signature of each {@link Procedure}, which Flink reads only from a class of its own. */
public final class Signatures {
  private static final String REWRITTEN_DELETES =
      "ROW<rewritten_delete_files_count INT,"
          + " added_delete_files_count INT,"
          + " rewritten_bytes_count BIGINT,"
          + " added_bytes_count BIGINT>";

  private Signatures() {}

  /** A procedure that finds the table of its first argument with {@code tables}. */
  public static TableProcedure of(Procedure procedure, Function<String, TableHandle> tables) {
    return switch (procedure) {
      case REWRITE_DATA_FILES -> new RewriteDataFiles(procedure, tables);
      case REWRITE_POSITION_DELETE_FILES -> new RewritePositionDeleteFiles(procedure, tables);
      case CONVERT_EQUALITY_DELETES -> new ConvertEqualityDeletes(procedure, tables);
      case REWRITE_MANIFESTS -> new RewriteManifests(procedure, tables);
      case EXPIRE_SNAPSHOTS -> new ExpireSnapshots(procedure, tables);
      case REMOVE_ORPHAN_FILES -> new RemoveOrphanFiles(procedure, tables);
      case ROLLBACK_TO_SNAPSHOT -> new BranchSignatures.RollbackToSnapshot(procedure, tables);
      case ROLLBACK_TO_TIMESTAMP -> new BranchSignatures.RollbackToTimestamp(procedure, tables);
      case SET_CURRENT_SNAPSHOT -> new BranchSignatures.SetCurrentSnapshot(procedure, tables);
      case FAST_FORWARD -> new BranchSignatures.FastForward(procedure, tables);
      default -> throw new IllegalArgumentException("Only Spark has " + procedure.label());
    };
  }

  /** {@code rewrite_data_files}. */
  public static final class RewriteDataFiles extends TableProcedure {
    RewriteDataFiles(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(
        output =
            @DataTypeHint(
                "ROW<rewritten_data_files_count INT,"
                    + " added_data_files_count INT,"
                    + " rewritten_bytes_count BIGINT,"
                    + " failed_data_files_count INT,"
                    + " removed_delete_files_count INT>"))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "strategy", isOptional = true) String strategy,
        @ArgumentHint(name = "sort_order", isOptional = true) String sortOrder,
        @ArgumentHint(name = "options", isOptional = true) String options,
        @ArgumentHint(name = "where", isOptional = true) String where,
        @ArgumentHint(name = "branch", isOptional = true) String branch) {
      return run(context, table, strategy, sortOrder, options, where, branch);
    }
  }

  /** {@code rewrite_position_delete_files}. */
  public static final class RewritePositionDeleteFiles extends TableProcedure {
    RewritePositionDeleteFiles(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(output = @DataTypeHint(REWRITTEN_DELETES))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "options", isOptional = true) String options,
        @ArgumentHint(name = "where", isOptional = true) String where) {
      return run(context, table, options, where);
    }
  }

  /** {@code convert_equality_deletes}. */
  public static final class ConvertEqualityDeletes extends TableProcedure {
    ConvertEqualityDeletes(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(output = @DataTypeHint(REWRITTEN_DELETES))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "options", isOptional = true) String options,
        @ArgumentHint(name = "where", isOptional = true) String where,
        @ArgumentHint(name = "branch", isOptional = true) String branch) {
      return run(context, table, options, where, branch);
    }
  }

  /** {@code rewrite_manifests}. */
  public static final class RewriteManifests extends TableProcedure {
    RewriteManifests(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(
        output =
            @DataTypeHint("ROW<rewritten_manifests_count INT," + " added_manifests_count INT>"))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "use_caching", isOptional = true) Boolean useCaching,
        @ArgumentHint(name = "spec_id", isOptional = true) Integer specId,
        @ArgumentHint(name = "sort_by", isOptional = true) String sortBy) {
      return run(context, table, useCaching, specId, sortBy);
    }
  }

  /** {@code expire_snapshots}. */
  public static final class ExpireSnapshots extends TableProcedure {
    ExpireSnapshots(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(
        output =
            @DataTypeHint(
                "ROW<deleted_data_files_count BIGINT,"
                    + " deleted_position_delete_files_count BIGINT,"
                    + " deleted_equality_delete_files_count BIGINT,"
                    + " deleted_manifest_files_count BIGINT,"
                    + " deleted_manifest_lists_count BIGINT,"
                    + " deleted_statistics_files_count BIGINT>"))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(
                name = "older_than",
                isOptional = true,
                type = @DataTypeHint("TIMESTAMP_LTZ(3)"))
            Instant olderThan,
        @ArgumentHint(name = "retain_last", isOptional = true) Integer retainLast,
        @ArgumentHint(name = "max_concurrent_deletes", isOptional = true)
            Integer maxConcurrentDeletes,
        @ArgumentHint(name = "stream_results", isOptional = true) Boolean streamResults,
        @ArgumentHint(name = "snapshot_ids", isOptional = true) String snapshotIds,
        @ArgumentHint(name = "clean_expired_metadata", isOptional = true)
            Boolean cleanExpiredMetadata) {
      return run(
          context,
          table,
          olderThan,
          retainLast,
          maxConcurrentDeletes,
          streamResults,
          snapshotIds,
          cleanExpiredMetadata);
    }
  }

  /** {@code remove_orphan_files}. */
  public static final class RemoveOrphanFiles extends TableProcedure {
    RemoveOrphanFiles(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(output = @DataTypeHint("ROW<orphan_file_location STRING>"))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(
                name = "older_than",
                isOptional = true,
                type = @DataTypeHint("TIMESTAMP_LTZ(3)"))
            Instant olderThan,
        @ArgumentHint(name = "location", isOptional = true) String location,
        @ArgumentHint(name = "dry_run", isOptional = true) Boolean dryRun,
        @ArgumentHint(name = "max_concurrent_deletes", isOptional = true)
            Integer maxConcurrentDeletes,
        @ArgumentHint(name = "file_list_view", isOptional = true) String fileListView,
        @ArgumentHint(name = "equal_schemes", isOptional = true) String equalSchemes,
        @ArgumentHint(name = "equal_authorities", isOptional = true) String equalAuthorities,
        @ArgumentHint(name = "prefix_mismatch_mode", isOptional = true) String prefixMismatchMode,
        @ArgumentHint(name = "prefix_listing", isOptional = true) Boolean prefixListing,
        @ArgumentHint(name = "stream_results", isOptional = true) Boolean streamResults) {
      return run(
          context,
          table,
          olderThan,
          location,
          dryRun,
          maxConcurrentDeletes,
          fileListView,
          equalSchemes,
          equalAuthorities,
          prefixMismatchMode,
          prefixListing,
          streamResults);
    }
  }
}
