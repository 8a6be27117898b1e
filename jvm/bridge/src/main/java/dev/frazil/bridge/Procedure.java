package dev.frazil.bridge;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * The procedures, with the arguments and result columns of Iceberg's Spark procedures. The first
 * argument of each is a table, and is not listed here.
 */
public enum Procedure {
  REWRITE_DATA_FILES(
      List.of(
          new Parameter("strategy", Form.STRING),
          new Parameter("sort_order", Form.STRING),
          new Parameter("options", Form.MAP),
          new Parameter("where", Form.STRING),
          new Parameter("branch", Form.STRING)),
      List.of(
          new Parameter("rewritten_data_files_count", Form.INT),
          new Parameter("added_data_files_count", Form.INT),
          new Parameter("rewritten_bytes_count", Form.LONG),
          new Parameter("failed_data_files_count", Form.INT),
          new Parameter("removed_delete_files_count", Form.INT))),
  REWRITE_POSITION_DELETE_FILES(
      List.of(new Parameter("options", Form.MAP), new Parameter("where", Form.STRING)),
      List.of(
          new Parameter("rewritten_delete_files_count", Form.INT),
          new Parameter("added_delete_files_count", Form.INT),
          new Parameter("rewritten_bytes_count", Form.LONG),
          new Parameter("added_bytes_count", Form.LONG))),
  CONVERT_EQUALITY_DELETES(
      List.of(
          new Parameter("options", Form.MAP),
          new Parameter("where", Form.STRING),
          new Parameter("branch", Form.STRING)),
      REWRITE_POSITION_DELETE_FILES.columns()),
  REWRITE_MANIFESTS(
      List.of(
          new Parameter("use_caching", Form.BOOLEAN),
          new Parameter("spec_id", Form.INT),
          new Parameter("sort_by", Form.STRINGS)),
      List.of(
          new Parameter("rewritten_manifests_count", Form.INT),
          new Parameter("added_manifests_count", Form.INT))),
  EXPIRE_SNAPSHOTS(
      List.of(
          new Parameter("older_than", Form.TIME),
          new Parameter("retain_last", Form.INT),
          new Parameter("max_concurrent_deletes", Form.INT),
          new Parameter("stream_results", Form.BOOLEAN),
          new Parameter("snapshot_ids", Form.LONGS),
          new Parameter("clean_expired_metadata", Form.BOOLEAN)),
      List.of(
          new Parameter("deleted_data_files_count", Form.LONG),
          new Parameter("deleted_position_delete_files_count", Form.LONG),
          new Parameter("deleted_equality_delete_files_count", Form.LONG),
          new Parameter("deleted_manifest_files_count", Form.LONG),
          new Parameter("deleted_manifest_lists_count", Form.LONG),
          new Parameter("deleted_statistics_files_count", Form.LONG))),
  REMOVE_ORPHAN_FILES(
      List.of(
          new Parameter("older_than", Form.TIME),
          new Parameter("location", Form.STRING),
          new Parameter("dry_run", Form.BOOLEAN),
          new Parameter("max_concurrent_deletes", Form.INT),
          new Parameter("file_list_view", Form.STRING),
          new Parameter("equal_schemes", Form.MAP),
          new Parameter("equal_authorities", Form.MAP),
          new Parameter("prefix_mismatch_mode", Form.STRING),
          new Parameter("prefix_listing", Form.BOOLEAN),
          new Parameter("stream_results", Form.BOOLEAN)),
      List.of(new Parameter("orphan_file_location", Form.STRING))),
  ROLLBACK_TO_SNAPSHOT(
      List.of(new Parameter("snapshot_id", Form.LONG)),
      List.of(
          new Parameter("previous_snapshot_id", Form.LONG),
          new Parameter("current_snapshot_id", Form.LONG))),
  ROLLBACK_TO_TIMESTAMP(
      List.of(new Parameter("timestamp", Form.TIME)), ROLLBACK_TO_SNAPSHOT.columns()),
  SET_CURRENT_SNAPSHOT(
      List.of(new Parameter("snapshot_id", Form.LONG), new Parameter("ref", Form.STRING)),
      ROLLBACK_TO_SNAPSHOT.columns()),
  FAST_FORWARD(
      List.of(new Parameter("branch", Form.STRING), new Parameter("to", Form.STRING)),
      List.of(
          new Parameter("branch_updated", Form.STRING),
          new Parameter("previous_ref", Form.LONG),
          new Parameter("updated_ref", Form.LONG))),
  ANCESTORS_OF(
      List.of(new Parameter("snapshot_id", Form.LONG)),
      List.of(new Parameter("snapshot_id", Form.LONG), new Parameter("timestamp", Form.LONG))),
  CHERRYPICK_SNAPSHOT(
      List.of(new Parameter("snapshot_id", Form.LONG)),
      List.of(
          new Parameter("source_snapshot_id", Form.LONG),
          new Parameter("current_snapshot_id", Form.LONG))),
  PUBLISH_CHANGES(List.of(new Parameter("wap_id", Form.STRING)), CHERRYPICK_SNAPSHOT.columns()),
  REGISTER_TABLE(
      List.of(new Parameter("metadata_file", Form.STRING)),
      List.of(
          new Parameter("current_snapshot_id", Form.LONG),
          new Parameter("total_records_count", Form.LONG),
          new Parameter("total_data_files_count", Form.LONG))),
  COMPUTE_TABLE_STATS(
      List.of(new Parameter("snapshot_id", Form.LONG), new Parameter("columns", Form.STRINGS)),
      List.of(new Parameter("statistics_file", Form.STRING))),
  COMPUTE_PARTITION_STATS(
      List.of(new Parameter("snapshot_id", Form.LONG)),
      List.of(new Parameter("partition_statistics_file", Form.STRING))),
  REWRITE_TABLE_PATH(
      List.of(
          new Parameter("source_prefix", Form.STRING),
          new Parameter("target_prefix", Form.STRING),
          new Parameter("start_version", Form.STRING),
          new Parameter("end_version", Form.STRING),
          new Parameter("staging_location", Form.STRING),
          new Parameter("create_file_list", Form.BOOLEAN)),
      List.of(
          new Parameter("latest_version", Form.STRING),
          new Parameter("file_list_location", Form.STRING),
          new Parameter("rewritten_manifest_file_paths_count", Form.INT),
          new Parameter("rewritten_delete_file_paths_count", Form.INT))),
  ADD_FILES(
      List.of(
          new Parameter("source_table", Form.STRING),
          new Parameter("partition_filter", Form.MAP),
          new Parameter("check_duplicate_files", Form.BOOLEAN),
          new Parameter("parallelism", Form.INT)),
      List.of(
          new Parameter("added_files_count", Form.LONG),
          new Parameter("changed_partition_count", Form.LONG))),
  SNAPSHOT(
      List.of(
          new Parameter("table", Form.STRING),
          new Parameter("location", Form.STRING),
          new Parameter("properties", Form.MAP),
          new Parameter("parallelism", Form.INT),
          new Parameter("ignore_missing_files", Form.BOOLEAN)),
      List.of(new Parameter("imported_files_count", Form.LONG))),
  MIGRATE(
      List.of(
          new Parameter("properties", Form.MAP),
          new Parameter("drop_backup", Form.BOOLEAN),
          new Parameter("backup_table_name", Form.STRING),
          new Parameter("parallelism", Form.INT),
          new Parameter("ignore_missing_files", Form.BOOLEAN)),
      List.of(new Parameter("migrated_files_count", Form.LONG))),
  CREATE_CHANGELOG_VIEW(
      List.of(
          new Parameter("changelog_view", Form.STRING),
          new Parameter("options", Form.MAP),
          new Parameter("compute_updates", Form.BOOLEAN),
          new Parameter("identifier_columns", Form.STRINGS),
          new Parameter("net_changes", Form.BOOLEAN)),
      List.of(new Parameter("changelog_view", Form.STRING)));

  /** The type of a value. A time is a {@link Long} of milliseconds, and a map holds strings. */
  public enum Form {
    BOOLEAN,
    INT,
    LONG,
    STRING,
    TIME,
    STRINGS,
    LONGS,
    MAP
  }

  /** An argument or a result column. The core says which arguments are required. */
  public record Parameter(String name, Form form) {}

  @SuppressWarnings("ImmutableEnumChecker")
  private final List<Parameter> parameters;

  @SuppressWarnings("ImmutableEnumChecker")
  private final List<Parameter> columns;

  Procedure(List<Parameter> parameters, List<Parameter> columns) {
    this.parameters = parameters;
    this.columns = columns;
  }

  /** Finds a procedure by its name, ignoring case. */
  public static Optional<Procedure> named(String name) {
    return Arrays.stream(values()).filter(known -> known.name().equalsIgnoreCase(name)).findAny();
  }

  /** Its name in SQL. */
  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** The name of its first argument. */
  public String firstParameter() {
    return this == SNAPSHOT ? "source_table" : "table";
  }

  /** Whether the core runs it as a maintenance operation, which may have tasks for workers. */
  boolean isMaintenance() {
    return compareTo(REMOVE_ORPHAN_FILES) <= 0 || this == COMPUTE_TABLE_STATS;
  }

  /** Whether Flink has it too. Those are the ones that maintain a table or move a branch. */
  public boolean isInFlink() {
    return compareTo(FAST_FORWARD) <= 0;
  }

  /** Whether a result column may be null, which it is if the branch had no snapshot before. */
  public boolean isNullable(Parameter column) {
    return this == REGISTER_TABLE
        || (this == FAST_FORWARD && column.name().equals("previous_ref"))
        || (this == SET_CURRENT_SNAPSHOT && column.name().equals("previous_snapshot_id"));
  }

  /** The arguments that come after the table. */
  public List<Parameter> parameters() {
    return parameters;
  }

  public List<Parameter> columns() {
    return columns;
  }
}
