CREATE TABLE $db.t (id BIGINT, part INT) USING iceberg PARTITIONED BY (part) TBLPROPERTIES ('format-version'='$v');
INSERT OVERWRITE DIRECTORY '$folder/source/part=1' USING parquet SELECT id FROM range(0, 3, 1, 1);
INSERT OVERWRITE DIRECTORY '$folder/source/part=2' USING parquet SELECT id FROM range(3, 5, 1, 1);
-- any result
CALL $catalog.system.add_files('$name.t', '`parquet`.`$folder/source`', map('part', '2'));
-- fails
CALL $catalog.system.add_files('$name.t', '`parquet`.`$folder/source`');
-- any result
CALL $catalog.system.add_files('$name.t', '`parquet`.`$folder/source`', map('part', '1'));
SELECT partition, record_count, readable_metrics.id.lower_bound FROM $db.t.files;
SELECT * FROM $db.t WHERE id > 1;
