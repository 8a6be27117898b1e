CREATE TABLE $db.t (id INT) USING iceberg TBLPROPERTIES ('format-version'='$v', 'write.wap.enabled'='true');
INSERT INTO $db.t VALUES (1);
SET spark.wap.id=first;
INSERT INTO $db.t VALUES (2);
SET spark.wap.id=second;
INSERT INTO $db.t VALUES (3);
RESET spark.wap.id;
SELECT * FROM $db.t;
SELECT * FROM $db.t VERSION AS OF $3;
CALL $catalog.system.publish_changes('$name.t', 'second');
-- fails
CALL $catalog.system.publish_changes('$name.t', 'third');
CALL $catalog.system.cherrypick_snapshot('$name.t', $2);
-- fails
CALL $catalog.system.cherrypick_snapshot('$name.t', $2);
SELECT snapshot_id, summary['wap.id'], summary['published-wap-id'], summary['source-snapshot-id'] FROM $db.t.snapshots;
