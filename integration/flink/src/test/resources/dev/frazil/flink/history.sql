CREATE DATABASE $db;
CREATE TABLE $db.t (id INT, part STRING) PARTITIONED BY (part) WITH ('write.distribution-mode'='hash');
INSERT INTO $db.t VALUES (1, 'a'), (2, 'a'), (3, 'b');
INSERT OVERWRITE $db.t VALUES (4, 'b'), (5, 'b'), (6, 'b');
SELECT DISTINCT `partition`, record_count FROM $db.`t$all_data_files`;
SELECT reference_snapshot_id, SUM(added_data_files_count + existing_data_files_count) FROM $db.`t$all_manifests`
  GROUP BY reference_snapshot_id;
