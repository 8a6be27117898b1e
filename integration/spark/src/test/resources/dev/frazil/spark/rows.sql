CREATE TABLE $db.t (id INT NOT NULL, part STRING, point STRUCT<x: INT, y: STRING>) USING iceberg PARTITIONED BY (part)
  TBLPROPERTIES ('format-version'='$v', 'write.delete.mode'='$mode', 'write.update.mode'='$mode', 'write.merge.mode'='$mode');
DELETE FROM $db.t WHERE id = 1;
MERGE INTO $db.t t USING (SELECT CAST(id AS INT) AS id FROM range(0, 24, 1, 1)) s ON t.id = s.id
  WHEN MATCHED THEN DELETE
  WHEN NOT MATCHED THEN INSERT (id, part, point) VALUES (s.id, nullif(chr(97 + s.id % 4), 'd'), named_struct('x', s.id, 'y', 'old'));
DELETE FROM $db.t WHERE id = 4;
DELETE FROM $db.t WHERE id IN (SELECT id * 8 FROM range(2));
DELETE FROM $db.t WHERE part <> 'a' AND id > 21;
DELETE FROM $db.t WHERE part = 'c';
DELETE FROM $db.t WHERE false;
UPDATE $db.t SET point.y = 'new' WHERE id < 6;
UPDATE $db.t SET part = 'moved', id = -id WHERE part IS NULL AND id > 10;
UPDATE $db.t SET point = NULL WHERE id IN (SELECT max(id) FROM $db.t GROUP BY part);
-- fails
UPDATE $db.t SET id = NULL WHERE id = 1;
ALTER TABLE $db.t ADD PARTITION FIELD bucket(2, id);
MERGE INTO $db.t t USING (SELECT * FROM VALUES (1, 'x'), (3, 'y'), (5, 'gone'), (50, 'z') v(id, y)) s ON t.id = s.id
  WHEN MATCHED AND s.y = 'gone' THEN DELETE
  WHEN MATCHED THEN UPDATE SET point.y = s.y
  WHEN NOT MATCHED THEN INSERT (id, part, point) VALUES (s.id, 'b', NULL);
-- fails
MERGE INTO $db.t t USING (SELECT * FROM VALUES (1, 'x'), (1, 'y') v(id, y)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET part = s.y;
MERGE INTO $db.t t USING (SELECT * FROM VALUES (1), (3), (9), (12) v(id)) s ON t.id = s.id
  WHEN NOT MATCHED BY SOURCE AND t.id < 0 THEN DELETE
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET point = named_struct('x', 0, 'y', 'stale');
MERGE INTO $db.t t USING (SELECT * FROM VALUES (60) v(id)) s ON false
  WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id, part, point) VALUES (s.id, 'a', NULL);
SELECT * FROM $db.t;
DELETE FROM $db.t;
