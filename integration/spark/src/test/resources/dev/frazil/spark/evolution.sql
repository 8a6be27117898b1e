CREATE TABLE $db.t (id INT, part STRING, day DATE, at TIMESTAMP) USING iceberg PARTITIONED BY (part, day)
  TBLPROPERTIES ('format-version'='$v');
INSERT INTO $db.t VALUES (1, 'a', DATE '2026-01-01', TIMESTAMP '2026-01-01 12:00:00');
ALTER TABLE $db.t DROP PARTITION FIELD part;
INSERT INTO $db.t VALUES (2, 'b', DATE '2026-01-02', TIMESTAMP '2026-01-02 12:00:00');
ALTER TABLE $db.t ADD PARTITION FIELD part;
ALTER TABLE $db.t REPLACE PARTITION FIELD day WITH days(at);
INSERT INTO $db.t VALUES (3, 'c', DATE '2026-01-03', TIMESTAMP '2026-01-03 12:00:00');
SELECT id, _spec_id, to_json(_partition) FROM $db.t;
DELETE FROM $db.t WHERE part = 'a';
CREATE TABLE $db.other USING iceberg PARTITIONED BY (part, day) TBLPROPERTIES ('format-version'='$v') AS SELECT * FROM $db.t;
REPLACE TABLE $db.other USING iceberg PARTITIONED BY (id, day) AS SELECT * FROM $db.t;
ALTER TABLE $db.t SET TBLPROPERTIES ('format-version'='2');
INSERT INTO $db.t VALUES (4, 'c', NULL, NULL);
SELECT spec_id, to_json(partition), record_count FROM $db.t.files;
CREATE TABLE $db.again USING iceberg PARTITIONED BY (part) AS SELECT 1 AS id, 'a' AS part WHERE false;
ALTER TABLE $db.again DROP PARTITION FIELD part;
ALTER TABLE $db.again DROP COLUMN part;
ALTER TABLE $db.again ADD COLUMN part INT;
INSERT INTO $db.again VALUES (2, 7);
-- fails
ALTER TABLE $db.t SET TBLPROPERTIES ('format-version'='1');
