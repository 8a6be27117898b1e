CREATE TABLE $db.t (id BIGINT NOT NULL, name STRING NOT NULL, at TIMESTAMP, price DECIMAL(9, 2), point STRUCT<x: INT>)
  USING iceberg TBLPROPERTIES ('format-version'='$v');
CREATE OR REPLACE TEMPORARY VIEW given AS
  SELECT id, concat('n', 9 - id) AS name, timestamp_seconds(id * 50000) AS at, CAST(id - 2.5 AS DECIMAL(9, 2)) AS price,
    named_struct('x', CAST(id % 2 AS INT)) AS point FROM range(6);
ALTER TABLE $db.t ADD PARTITION FIELD days(at);
ALTER TABLE $db.t ADD PARTITION FIELD bucket(2, id) AS shard;
INSERT INTO $db.t SELECT * FROM given;
ALTER TABLE $db.t ADD PARTITION FIELD hours(at);
ALTER TABLE $db.t REPLACE PARTITION FIELD shard WITH truncate(2, name);
INSERT INTO $db.t SELECT * FROM given WHERE id < 2;
ALTER TABLE $db.t DROP PARTITION FIELD days(at);
ALTER TABLE $db.t DROP PARTITION FIELD at_hour;
ALTER TABLE $db.t REPLACE PARTITION FIELD truncate(2, name) WITH point.x AS x;
-- fails
ALTER TABLE $db.t DROP PARTITION FIELD missing;
-- fails
ALTER TABLE $db.t ADD PARTITION FIELD days(name);
ALTER TABLE $db.t WRITE ORDERED BY truncate(200, price) DESC NULLS LAST, truncate(1, name), id DESC;
INSERT OVERWRITE $db.t SELECT * FROM given;
SELECT id, point.x, _pos FROM $db.t;
SELECT sort_order_id, record_count FROM $db.t.data_files;
ALTER TABLE $db.t WRITE DISTRIBUTED BY PARTITION LOCALLY ORDERED BY (name);
INSERT OVERWRITE $db.t SELECT * FROM given;
SELECT id, _pos FROM $db.t;
ALTER TABLE $db.t WRITE LOCALLY ORDERED BY bucket(4, id), days(at) DESC;
ALTER TABLE $db.t WRITE DISTRIBUTED BY PARTITION;
ALTER TABLE $db.t WRITE UNORDERED;
ALTER TABLE $db.t ADD PARTITION FIELD bucket(2, id) AS shard;
ALTER TABLE $db.t SET IDENTIFIER FIELDS id, name;
-- fails
ALTER TABLE $db.t SET IDENTIFIER FIELDS at;
ALTER TABLE $db.t DROP IDENTIFIER FIELDS name;
