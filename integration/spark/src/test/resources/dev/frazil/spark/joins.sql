CREATE TABLE $db.t USING iceberg PARTITIONED BY (part, bucket(4, id)) AS SELECT id, id % 2 AS part FROM range(8);
CREATE TABLE $db.other USING iceberg PARTITIONED BY (part, bucket(4, id)) AS SELECT id, id % 2 AS part FROM range(5, 12);
SET spark.sql.autoBroadcastJoinThreshold=-1;
SET spark.sql.sources.v2.bucketing.enabled=true;
SET spark.sql.sources.v2.bucketing.pushPartValues.enabled=true;
SET `spark.sql.iceberg.planning.preserve-data-grouping`=true;
SET spark.sql.cbo.enabled=true;
-- any result
CALL $catalog.system.compute_table_stats('$name.t');
SELECT a.id, b.id FROM $db.t a FULL JOIN $db.other b ON a.id = b.id AND a.part = b.part;
SELECT part, id, count(*) FROM $db.t WHERE part = 1 GROUP BY part, id;
