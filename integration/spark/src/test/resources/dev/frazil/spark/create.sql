CREATE NAMESPACE $db;
CREATE TABLE $db.t USING iceberg PARTITIONED BY (part) TBLPROPERTIES ('format-version'='$v', 'a'='1')
  AS SELECT id, CAST(id % 2 AS INT) AS part, named_struct('x', id, 'y', array('a')) AS nested FROM range(6);
-- fails
CREATE TABLE $db.t USING iceberg AS SELECT 1 AS id;
CREATE TABLE IF NOT EXISTS $db.t USING iceberg AS SELECT 1 AS id;
ALTER TABLE $db.t CREATE TAG before;
REPLACE TABLE $db.t USING iceberg PARTITIONED BY (bucket(2, id)) TBLPROPERTIES ('b'='2')
  AS SELECT id + 10 AS id, 'new' AS name FROM $db.t WHERE part = 1;
SELECT * FROM $db.t VERSION AS OF 'before';
-- fails
REPLACE TABLE $db.t USING iceberg AS SELECT IF(id = 3, raise_error('no'), id) AS other FROM range(5);
-- fails
CREATE TABLE $db.broken USING iceberg AS SELECT IF(id = 3, raise_error('no'), id) AS id FROM range(5);
-- fails
REPLACE TABLE $db.missing USING iceberg AS SELECT 1 AS id;
CREATE OR REPLACE TABLE $db.t (id BIGINT NOT NULL COMMENT 'key', at TIMESTAMP) USING iceberg PARTITIONED BY (days(at));
INSERT INTO $db.t VALUES (1, TIMESTAMP '2026-01-01 12:00:00');
CREATE OR REPLACE TABLE $db.other USING iceberg COMMENT 'a copy' AS SELECT * FROM $db.t;
CREATE TABLE $db.empty USING iceberg AS SELECT * FROM $db.t WHERE id < 0;
CREATE TABLE $db.files (id INT) USING iceberg;
SELECT * FROM $db.files;
SHOW TABLES IN $db;
DROP TABLE $db.other PURGE;
