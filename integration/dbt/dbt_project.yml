# A project with one model of each kind. The variable `run` counts its builds, and moves the rows.
name: lake
profile: lake
flags:
  send_anonymous_usage_stats: false
models:
  lake:
    +file_format: iceberg
snapshots:
  lake:
    +file_format: iceberg
