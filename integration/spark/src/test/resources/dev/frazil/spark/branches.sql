CREATE TABLE $db.t (id INT, name STRING) USING iceberg TBLPROPERTIES ('format-version'='$v', 'write.wap.enabled'='true');
INSERT INTO $db.t VALUES (1, 'a'), (2, 'b');
INSERT INTO $db.t VALUES (3, 'c');
ALTER TABLE $db.t CREATE TAG `first one` AS OF VERSION $1 RETAIN 7 DAYS;
ALTER TABLE $db.t CREATE BRANCH audit RETAIN 30 DAYS WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 HOURS;
-- fails
ALTER TABLE $db.t CREATE BRANCH audit;
ALTER TABLE $db.t CREATE BRANCH IF NOT EXISTS audit AS OF VERSION $1;
INSERT INTO $db.t.branch_audit VALUES (4, 'd');
INSERT OVERWRITE $db.t.branch_audit SELECT id, upper(name) FROM $db.t.branch_audit;
DELETE FROM $db.t.branch_audit WHERE id % 4 = 0;
SELECT * FROM $db.t.branch_audit;
SELECT * FROM $db.t.`tag_first one`;
SELECT * FROM $db.t.snapshot_id_$2;
-- fails
INSERT INTO $db.t.`tag_first one` VALUES (5, 'e');
-- fails
DELETE FROM $db.t.snapshot_id_$1 WHERE id = 1;
CALL $catalog.system.fast_forward('$name.t', 'main', 'audit');
CALL $catalog.system.rollback_to_snapshot(table => '$name.t', snapshot_id => $2);
-- fails
CALL $catalog.system.rollback_to_snapshot('$name.t', $4);
CALL $catalog.system.set_current_snapshot(table => '$name.t', ref => 'first one');
SET spark.wap.branch=staging;
DELETE FROM $db.t WHERE id % 2 = 1;
INSERT INTO $db.t VALUES (6, 'f');
SELECT * FROM $db.t;
RESET spark.wap.branch;
SELECT * FROM $db.t;
-- fails
CALL $catalog.system.fast_forward('$name.t', 'audit', 'staging');
ALTER TABLE $db.t REPLACE BRANCH audit AS OF VERSION $2;
ALTER TABLE $db.t CREATE OR REPLACE TAG `first one` AS OF VERSION $2;
SELECT * FROM $db.t.refs;
-- fails
ALTER TABLE $db.t DROP TAG audit;
-- fails
ALTER TABLE $db.t DROP BRANCH main;
ALTER TABLE $db.t DROP BRANCH audit;
ALTER TABLE $db.t DROP TAG `first one`;
ALTER TABLE $db.t DROP TAG IF EXISTS missing;
