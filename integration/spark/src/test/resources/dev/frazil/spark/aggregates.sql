CREATE TABLE $db.t (id INT, part INT, name STRING, price DOUBLE, day DATE) USING iceberg PARTITIONED BY (part)
  TBLPROPERTIES ('format-version'='$v', 'write.delete.mode'='merge-on-read');
SELECT min(id), max(id), count(id), count(*) FROM $db.t;
INSERT INTO $db.t SELECT nullif(id, 4), id % 3, repeat(chr(97 + id), 40), IF(id = 1, double('NaN'), id),
  date_from_unix_date(CAST(id AS INT)) FROM range(0, 9, 1, 1);
INSERT INTO $db.t VALUES (NULL, NULL, NULL, NULL, NULL);
SELECT min(id), max(id), count(id), count(*), min(day), max(part) FROM $db.t;
SELECT min(id), count(*) FROM $db.t WHERE part = 1;
SELECT min(id), count(*) FROM $db.t WHERE part != 1;
SELECT id FROM $db.t WHERE NOT (part IN (0, 1));
SELECT min(id), count(*) FROM $db.t WHERE id > 2;
SELECT min(name), max(name) FROM $db.t;
SELECT min(price), max(price) FROM $db.t;
ALTER TABLE $db.t ADD COLUMN late INT;
SELECT min(late), count(late) FROM $db.t;
DELETE FROM $db.t WHERE id = 8;
SELECT max(id), count(*) FROM $db.t;
SELECT max(id), count(*) FROM $db.t VERSION AS OF $1;
