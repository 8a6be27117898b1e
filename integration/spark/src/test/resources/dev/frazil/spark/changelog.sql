CREATE TABLE $db.t (id INT, name STRING) USING iceberg TBLPROPERTIES ('format-version'='$v');
INSERT INTO $db.t SELECT id, 'old' FROM range(0, 4, 1, 1);
UPDATE $db.t SET name = 'new' WHERE id = 1;
DELETE FROM $db.t WHERE id = 2;
CALL $catalog.system.create_changelog_view(table => '$name.t', changelog_view => 'plain');
SELECT * FROM plain;
CALL $catalog.system.create_changelog_view(table => '$name.t', identifier_columns => array('id'));
SELECT * FROM t_changes;
CALL $catalog.system.create_changelog_view(table => '$name.t', net_changes => true);
SELECT * FROM t_changes;
CALL $catalog.system.create_changelog_view(table => '$name.t', options => map('start-snapshot-id', '$2'));
SELECT * FROM t_changes;
ALTER TABLE $db.t RENAME COLUMN name TO _latest;
CALL $catalog.system.create_changelog_view(table => '$name.t', net_changes => true);
SELECT * FROM t_changes;
-- fails
CALL $catalog.system.create_changelog_view(table => '$name.t', compute_updates => true);
-- fails
CALL $catalog.system.create_changelog_view(table => '$name.t', identifier_columns => array('id'), net_changes => true);
