CREATE TABLE $db.t (id INT NOT NULL, price DECIMAL(9, 2), ratio FLOAT, point STRUCT<x: INT, y: INT>,
  tags MAP<STRING, STRUCT<a: INT>>, items ARRAY<STRUCT<n: INT>>, part STRING)
  USING iceberg PARTITIONED BY (part) TBLPROPERTIES ('write.metadata.metrics.column.ratio'='none');
INSERT INTO $db.t VALUES (1, 1.5, 0.5, (1, 2), map('k', named_struct('a', 1)), array(named_struct('n', 1)), 'p');
ALTER TABLE $db.t ADD COLUMNS (note STRING COMMENT 'free text' AFTER id, extra STRUCT<a: INT, b: ARRAY<INT>> FIRST);
ALTER TABLE $db.t ADD COLUMNS (point.z DOUBLE FIRST, tags.value.b STRING, items.element.m INT);
ALTER TABLE $db.t RENAME COLUMN ratio TO share;
ALTER TABLE $db.t RENAME COLUMN point.x TO left_x;
ALTER TABLE $db.t ALTER COLUMN id TYPE BIGINT;
ALTER TABLE $db.t ALTER COLUMN share TYPE DOUBLE;
ALTER TABLE $db.t ALTER COLUMN price TYPE DECIMAL(20, 2);
ALTER TABLE $db.t ALTER COLUMN price COMMENT 'in euros';
ALTER TABLE $db.t ALTER COLUMN price FIRST;
ALTER TABLE $db.t ALTER COLUMN point.z AFTER y;
ALTER TABLE $db.t ALTER COLUMN id DROP NOT NULL;
SELECT * FROM $db.t;
ALTER TABLE $db.t DROP COLUMNS (share, point.y);
ALTER TABLE $db.t DROP COLUMN IF EXISTS missing;
ALTER TABLE $db.t ADD COLUMN share STRING;
INSERT INTO $db.t VALUES (NULL, NULL, 2, NULL, NULL, NULL, NULL, 'q', 'half');
SELECT * FROM $db.t;
DESCRIBE $db.t;
-- fails
ALTER TABLE $db.t ALTER COLUMN id TYPE STRING;
-- fails
ALTER TABLE $db.t ADD COLUMN needed INT NOT NULL;
-- fails
ALTER TABLE $db.t DROP COLUMN part;
-- fails
ALTER TABLE $db.t RENAME COLUMN note TO id;
ALTER TABLE $db.t SET TBLPROPERTIES ('a'='1', 'comment'="it's text", 'format-version'='3');
ALTER TABLE $db.t UNSET TBLPROPERTIES ('a');
INSERT INTO $db.t VALUES (NULL, NULL, 3, NULL, NULL, NULL, NULL, 'q', NULL);
-- fails
ALTER TABLE $db.t SET TBLPROPERTIES ('format-version'='2');
ALTER TABLE $db.t SET TBLPROPERTIES ('current-snapshot-id'='$1');
