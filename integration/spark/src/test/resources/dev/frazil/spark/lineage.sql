CREATE TABLE $db.t (id INT, name STRING) USING iceberg
  TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='$mode', 'write.update.mode'='$mode', 'write.merge.mode'='$mode');
INSERT INTO $db.t SELECT id, 'old' FROM range(0, 6, 1, 1);
UPDATE $db.t SET name = 'updated' WHERE id = 1;
SELECT *, _row_id, _last_updated_sequence_number FROM $db.t;
DELETE FROM $db.t WHERE id = 2;
SELECT *, _row_id, _last_updated_sequence_number FROM $db.t;
MERGE INTO $db.t t USING (SELECT * FROM VALUES (1), (3), (9) v(id)) s ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET name = 'merged' WHEN NOT MATCHED THEN INSERT (id, name) VALUES (s.id, 'new');
SELECT *, IF(id = 9, _row_id > 5, _row_id = id), _last_updated_sequence_number FROM $db.t;
