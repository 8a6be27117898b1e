CREATE DATABASE $db;
CREATE TABLE $db.t (id INT NOT NULL, name STRING NOT NULL, ratio FLOAT, part STRING) PARTITIONED BY (part);
INSERT INTO $db.t VALUES (1, 'a', CAST(0.5 AS FLOAT), 'p');
ALTER TABLE $db.t ADD (note STRING COMMENT 'free text' AFTER id, point ROW<x INT, y INT> FIRST);
ALTER TABLE $db.t RENAME ratio TO share;
ALTER TABLE $db.t MODIFY (id BIGINT NOT NULL COMMENT 'key' FIRST, share DOUBLE);
ALTER TABLE $db.t DROP (note, point);
INSERT INTO $db.t VALUES (2, 'b', 1.5, 'q');
ALTER TABLE $db.t ADD PRIMARY KEY (id, name) NOT ENFORCED;
ALTER TABLE $db.t MODIFY PRIMARY KEY (id) NOT ENFORCED;
ALTER TABLE $db.t MODIFY name STRING;
SELECT * FROM $db.t;
-- fails
ALTER TABLE $db.t MODIFY share STRING;
-- fails
ALTER TABLE $db.t ADD needed INT NOT NULL;
-- fails
ALTER TABLE $db.t ADD twice AS id * 2;
ALTER TABLE $db.t SET ('a'='1', 'b'='2');
ALTER TABLE $db.t RESET ('a');
ALTER TABLE $db.t SET ('current-snapshot-id'='$1');
