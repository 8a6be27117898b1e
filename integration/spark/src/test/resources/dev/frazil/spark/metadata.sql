CREATE TABLE $db.t (id INT, part STRING, price DOUBLE) USING iceberg PARTITIONED BY (part)
  TBLPROPERTIES ('format-version'='$v', 'write.delete.mode'='merge-on-read');
SELECT count(*) FROM $db.t.files;
INSERT INTO $db.t SELECT id, nullif(chr(97 + id % 3), 'c'), IF(id = 0, double('NaN'), id) FROM range(0, 9, 1, 1);
INSERT INTO $db.t VALUES (20, 'a', NULL);
DELETE FROM $db.t WHERE id = 3;
SELECT snapshot_id, parent_id, operation, summary['total-records'], summary['added-position-deletes'] FROM $db.t.snapshots;
SELECT content, file_format, spec_id, partition, record_count FROM $db.t.files;
SELECT value_counts, null_value_counts, nan_value_counts, readable_metrics.id.lower_bound, readable_metrics.price.upper_bound,
  hex(lower_bounds[1]), sort_order_id FROM $db.t.data_files;
SELECT content, partition, record_count FROM $db.t.delete_files;
SELECT status, snapshot_id, sequence_number, data_file.record_count FROM $db.t.entries;
SELECT content, partition_spec_id, added_snapshot_id, added_data_files_count, added_delete_files_count, partition_summaries
  FROM $db.t.manifests;
SELECT partition, spec_id, record_count, file_count, position_delete_record_count, position_delete_file_count,
  last_updated_snapshot_id FROM $db.t.partitions;
SELECT sum(record_count) FROM $db.t.files VERSION AS OF $1;
CALL $catalog.system.rollback_to_snapshot('$name.t', $1);
SELECT snapshot_id, parent_id, is_current_ancestor FROM $db.t.history;
SELECT latest_snapshot_id, latest_schema_id, latest_sequence_number FROM $db.t.metadata_log_entries;
-- fails
DELETE FROM $db.t.files;
