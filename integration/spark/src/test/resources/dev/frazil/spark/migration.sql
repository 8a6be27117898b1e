CREATE NAMESPACE $db;
CREATE TABLE $db.source (id BIGINT, part INT) USING parquet PARTITIONED BY (part) LOCATION '$folder/source';
INSERT INTO $db.source SELECT id, id % 2 FROM range(0, 4, 1, 1);
CALL $catalog.system.snapshot(source_table => '$name.source', table => '$name.copy', properties => map('a', '1'));
INSERT INTO $db.copy VALUES (9, 1);
SELECT * FROM $db.copy;
SHOW TBLPROPERTIES $db.copy ('gc.enabled');
SELECT * FROM $db.source;
CALL $catalog.system.migrate('$name.source');
SELECT partition, record_count FROM $db.source.files;
SHOW TBLPROPERTIES $db.source ('migrated');
DELETE FROM $db.source WHERE id = 1;
SELECT * FROM $db.source;
CREATE TABLE frazil.$name.kept USING iceberg AS SELECT id FROM range(0, 3, 1, 1);
-- any result
CALL $catalog.system.register_table('$name.registered', '$folder/kept/metadata/v1.metadata.json');
SELECT * FROM $db.registered;
