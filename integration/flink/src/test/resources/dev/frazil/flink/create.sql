CREATE DATABASE $db;
CREATE TABLE $db.t (id INT NOT NULL, part STRING NOT NULL, ts TIMESTAMP(3), PRIMARY KEY (id, part) NOT ENFORCED)
  COMMENT 'the first' PARTITIONED BY (part) WITH ('format-version'='$v', 'write.upsert.enabled'='true', 'frazil.upsert-mode'='equality', 'a'='1');
INSERT INTO $db.t VALUES (1, 'a', TIMESTAMP '2026-01-01 00:00:00'), (2, 'b', TIMESTAMP '2026-01-02 00:00:00');
INSERT INTO $db.t PARTITION (part = 'a') VALUES (1, TIMESTAMP '2026-01-03 00:00:00');
CREATE TABLE $db.twin (extra STRING) WITH ('b'='2') LIKE $db.t;
INSERT INTO $db.twin SELECT *, 'x' FROM $db.t;
CREATE TABLE $db.copied WITH ('c'='3') AS SELECT id + 1 AS id, part FROM $db.t;
INSERT INTO $db.copied /*+ OPTIONS('branch'='audit', 'snapshot-property.job'='nightly') */ VALUES (7, 'z');
SELECT * FROM $db.copied /*+ OPTIONS('branch'='audit') */;
SELECT * FROM $db.t /*+ OPTIONS('snapshot-id'='$1') */;
SHOW PARTITIONS $db.t;
