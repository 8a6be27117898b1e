CREATE TABLE $db.t (x INT, y INT, day DATE) USING iceberg PARTITIONED BY (day) TBLPROPERTIES ('format-version'='$v');
INSERT INTO $db.t SELECT id % 4, id DIV 4, DATE '2026-01-01' FROM range(0, 16, 1, 1);
INSERT INTO $db.t SELECT id, 0, DATE '2026-02-01' FROM range(0, 2, 1, 1);
INSERT INTO $db.t SELECT id, 1, DATE '2026-02-01' FROM range(0, 2, 1, 1);
-- any result
CALL $catalog.system.rewrite_data_files(table => '$name.t', options => map('rewrite-all', 'true'),
  where => 't.day >= DATE \'2026-02-03\' - INTERVAL 7 DAYS');
SELECT partition, file_count FROM $db.t.partitions;
-- any result
CALL $catalog.system.rewrite_data_files(table => '$name.t', strategy => 'sort', sort_order => 'zorder(x, y)',
  options => map('rewrite-all', 'true'));
SELECT DISTINCT _pos DIV 4, x DIV 2, y DIV 2 FROM $db.t WHERE day = DATE '2026-01-01';
CALL $catalog.system.ancestors_of('$name.t');
-- any result
CALL $catalog.system.compute_table_stats('$name.t');
-- any result
CALL $catalog.system.compute_partition_stats('$name.t');
CREATE OR REPLACE TEMPORARY VIEW listed AS SELECT file_path, TIMESTAMP '2001-01-01' AS last_modified FROM $db.t.files
  UNION ALL SELECT '$folder/t/data/stray.parquet', TIMESTAMP '2001-01-01';
CALL $catalog.system.remove_orphan_files(table => '$name.t', file_list_view => 'listed', dry_run => true);
-- any result
CALL $catalog.system.rewrite_table_path(table => '$name.t', source_prefix => '$folder', target_prefix => '/copy',
  staging_location => '$folder/staged');
SELECT count(*) FROM csv.`$folder/staged/file-list` WHERE _c1 LIKE '/copy/t/data/%';
-- fails
CALL $catalog.system.rewrite_manifests(table => '$name.t', sort_by => array());
