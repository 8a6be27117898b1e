CREATE DATABASE $db;
CREATE TABLE $db.t (id BIGINT, name STRING);
INSERT INTO $db.t /*+ OPTIONS('sink.parallelism'='1') */ VALUES (1, 'a'), (2, 'b');
CREATE VIEW $db.v AS SELECT name, id * 2 AS twice FROM $db.t WHERE id > 1;
SELECT * FROM $db.v;
DESCRIBE $db.v;
ALTER VIEW $db.v RENAME TO $db.w;
SELECT twice FROM $db.w;
DROP VIEW $db.w;
-- fails
SELECT * FROM $db.w;
