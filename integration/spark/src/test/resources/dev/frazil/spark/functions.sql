CREATE TABLE $db.t (id BIGINT, name STRING, price DECIMAL(9, 2), at TIMESTAMP, day DATE) USING iceberg
  PARTITIONED BY (bucket(4, id), months(at)) TBLPROPERTIES ('format-version'='$v');
INSERT INTO $db.t SELECT id - 6, concat('é😀', id), (id - 6) * 1.37, timestamp_seconds((id - 6) * 2000003),
  date_from_unix_date(CAST(id - 6 AS INT) * 100) FROM range(0, 12, 1, 1);
INSERT INTO $db.t VALUES (NULL, NULL, NULL, NULL, NULL);
SELECT id, $catalog.system.bucket(7, id), $catalog.system.bucket(7, name), $catalog.system.bucket(7, price),
  $catalog.system.bucket(7, at), $catalog.system.bucket(7, day) FROM $db.t;
SELECT $catalog.system.truncate(4, id), $catalog.system.truncate(2, name), $catalog.system.truncate(50, price) FROM $db.t;
SELECT id, $catalog.system.years(at), $catalog.system.months(at), $catalog.system.days(at), $catalog.system.hours(at),
  $catalog.system.years(day), $catalog.system.months(day) FROM $db.t;
SELECT id FROM $db.t WHERE $catalog.system.bucket(4, id) = 2;
SELECT id FROM $db.t WHERE $catalog.system.bucket(4, id) IN (0, 3) AND $catalog.system.months(at) < 0;
SELECT id FROM $db.t WHERE $catalog.system.bucket(5, id) != 2;
SELECT id FROM $db.t WHERE $catalog.system.bucket(4, id) != 2 AND id IS NOT NULL;
SELECT id FROM $db.t WHERE $catalog.system.months(at) < 2;
-- fails
SELECT $catalog.system.hours(day) FROM $db.t;
-- fails
SELECT $catalog.system.bucket(4, 1.5D);
