CREATE TABLE $db.t (id INT, name STRING) USING parquet TBLPROPERTIES ('format-version'='$v');
INSERT INTO $db.t SELECT id, 'old' FROM range(0, 4, 1, 1);
SHOW TBLPROPERTIES $db.t;
SELECT id, _pos, _spec_id FROM $db.t.changes;
SELECT nan_value_counts, null_value_counts FROM $db.t.files;
MERGE INTO $db.t t USING (SELECT id FROM range(2, 6, 1, 1)) s ON t.id = s.id
  WHEN MATCHED AND s.id = 2 THEN DELETE WHEN MATCHED THEN UPDATE SET name = 'new' WHEN NOT MATCHED THEN INSERT (id, name) VALUES (s.id, 'new');
SELECT key, value FROM (SELECT explode(summary) FROM $db.t.snapshots) WHERE key LIKE 'spark.merge-into.%';
