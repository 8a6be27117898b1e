CREATE TABLE $db.t (id INT, part STRING) USING iceberg PARTITIONED BY (part)
  TBLPROPERTIES ('format-version'='$v', 'write.delete.mode'='merge-on-read');
SELECT count(*) FROM $db.t.all_files;
INSERT INTO $db.t SELECT id, chr(97 + id % 2) FROM range(0, 6, 1, 1);
INSERT INTO $db.t VALUES (20, 'c');
DELETE FROM $db.t WHERE id = 3;
SELECT id, _deleted FROM $db.t;
SELECT id FROM $db.t WHERE _deleted;
SELECT pos, partition, spec_id, file_path IN (SELECT file_path FROM $db.t.data_files) FROM $db.t.position_deletes;
DELETE FROM $db.t WHERE part = 'c';
SELECT DISTINCT content, partition, record_count FROM $db.t.all_files;
SELECT DISTINCT partition, record_count FROM $db.t.all_data_files;
SELECT DISTINCT partition, record_count FROM $db.t.all_delete_files;
SELECT DISTINCT snapshot_id, data_file.partition, data_file.content FROM $db.t.all_entries WHERE status = 1;
SELECT reference_snapshot_id, sum(added_data_files_count + existing_data_files_count) FROM $db.t.all_manifests GROUP BY 1;
SHOW TBLPROPERTIES $db.t ('format');
SHOW TBLPROPERTIES $db.t ('format-version');
SHOW TBLPROPERTIES $db.t ('current-snapshot-id');
