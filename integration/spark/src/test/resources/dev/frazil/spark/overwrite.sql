CREATE TABLE $db.t (id INT, part STRING, at DATE) USING iceberg PARTITIONED BY (part, months(at))
  TBLPROPERTIES ('format-version'='$v', 'write.delete.mode'='merge-on-read');
INSERT INTO $db.t SELECT id, element_at(array('a', 'b', NULL), CAST(id % 3 AS INT) + 1), date_add(DATE '2026-01-01', CAST(id * 4 AS INT))
  FROM range(0, 18, 1, 1);
DELETE FROM $db.t WHERE id % 9 = 1;
INSERT OVERWRITE $db.t PARTITION (part = 'a') VALUES (20, DATE '2026-01-05');
INSERT OVERWRITE $db.t PARTITION (part = NULL) VALUES (21, DATE '2026-01-05');
SET spark.sql.sources.partitionOverwriteMode=dynamic;
INSERT OVERWRITE $db.t VALUES (22, 'b', DATE '2026-01-09'), (23, 'c', NULL);
INSERT OVERWRITE $db.t SELECT * FROM $db.t WHERE id < 0;
SET spark.sql.sources.partitionOverwriteMode=static;
INSERT INTO $db.t REPLACE WHERE at >= DATE '2026-02-01' AND at < DATE '2026-03-01' VALUES (24, 'b', DATE '2026-02-02');
INSERT INTO $db.t VALUES (25, 'd', DATE '2026-05-01'), (26, 'd', DATE '2026-05-02');
-- fails
INSERT INTO $db.t REPLACE WHERE id = 25 VALUES (25, 'd', DATE '2026-05-03');
INSERT OVERWRITE $db.t PARTITION (part = 'd') SELECT id, at FROM $db.t WHERE id < 0;
INSERT OVERWRITE $db.t SELECT id + 100, part, at FROM $db.t;
TRUNCATE TABLE $db.t;
CREATE TABLE $db.flat USING iceberg AS SELECT id FROM range(4);
SET spark.sql.sources.partitionOverwriteMode=dynamic;
INSERT OVERWRITE $db.flat VALUES (7);
