CREATE NAMESPACE $db;
CREATE TABLE $db.t USING iceberg AS SELECT id, id % 2 AS part FROM range(4);
CREATE VIEW $db.v (n COMMENT 'odd', part) TBLPROPERTIES ('a'='1') AS SELECT id, part FROM $db.t WHERE part = 1;
-- fails
CREATE VIEW $db.v AS SELECT 1 AS n;
CREATE VIEW IF NOT EXISTS $db.v AS SELECT 1 AS n;
SELECT * FROM $db.v;
DESCRIBE $db.v;
CREATE VIEW $db.sums AS SELECT part, sum(n) AS total FROM $db.v GROUP BY 1;
INSERT INTO $db.t VALUES (5, 1);
SELECT * FROM $db.sums;
CREATE OR REPLACE VIEW $db.v AS SELECT id AS n, part FROM $db.t;
SELECT * FROM $db.sums;
-- fails
CREATE OR REPLACE VIEW $db.v AS SELECT total AS n, part FROM $db.sums;
ALTER VIEW $db.v SET TBLPROPERTIES ('b'='2');
SHOW TBLPROPERTIES $db.v ('b');
ALTER VIEW $db.v UNSET TBLPROPERTIES ('b');
-- fails
ALTER VIEW $db.v UNSET TBLPROPERTIES ('b');
ALTER VIEW $db.sums RENAME TO $db.renamed;
SHOW VIEWS IN $db LIKE 'renamed';
DROP VIEW $db.renamed;
-- fails
SELECT * FROM $db.renamed;
