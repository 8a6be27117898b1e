//! The options of a read.

use super::Engine;

const SHARED: &[&str] = &[
    "as-of-timestamp",
    "branch",
    "changelog",
    "end-snapshot-id",
    "end-tag",
    "end-timestamp",
    "memory-budget",
    "rate-limit.bytes-per-second",
    "rate-limit.rows-per-second",
    "snapshot-id",
    "split-size",
    "start-snapshot-id",
    "start-tag",
    "start-timestamp",
    "streaming-skip-delete-snapshots",
    "streaming-skip-overwrite-snapshots",
    "tag",
    "upsert-keys",
];

const FLINK: &[&str] = &[
    "case-sensitive",
    "include-column-stats",
    "limit",
    "lookup.full-cache.periodic-reload.interval",
    "max-allowed-planning-failures",
    "max-planning-snapshot-count",
    "monitor-interval",
    "split-file-open-cost",
    "split-lookback",
    "start-snapshot-timestamp",
    "starting-strategy",
    "streaming",
    "watermark-column",
    "watermark-column-time-unit",
];

const SPARK: &[&str] = &[
    "aggregate-push-down-enabled",
    "async-micro-batch-planning-enabled",
    "async-queue-preload-file-limit",
    "async-queue-preload-row-limit",
    "batch-size",
    "file-open-cost",
    "locality",
    "lookback",
    "stream-from-timestamp",
    "streaming-max-files-per-micro-batch",
    "streaming-max-rows-per-micro-batch",
    "streaming-snapshot-polling-interval-ms",
    "vectorization-enabled",
    "versionAsOf",
];

/// The names of the read options of an engine.
pub fn of(engine: Engine) -> impl Iterator<Item = &'static str> {
    SHARED.iter().chain(if engine == Engine::Flink { FLINK } else { SPARK }).copied()
}

/// Flink gives a table's options to its source and its sink alike.
pub fn flink_read_options() -> impl Iterator<Item = &'static str> {
    SHARED.iter().chain(FLINK).copied()
}

/// Whether Spark's reads take an option.
pub fn is_spark_read_option(key: &str) -> bool {
    SHARED.iter().chain(SPARK).any(|name| name.eq_ignore_ascii_case(key))
}

/// The names of the read options of every engine.
pub fn all_options() -> impl Iterator<Item = &'static str> {
    flink_read_options().chain(SPARK.iter().copied())
}
