//! Read options, checked by name.

use std::collections::BTreeMap;

use crate::catalog::NAME_MAPPING;
use crate::error::bail;
use crate::properties::{Properties, closest, suggestion};
use crate::{Engine, RateLimit, Result, table_properties};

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

/// Flink gives a table's options to its source and its sink alike.
pub(crate) fn flink_read_options() -> impl Iterator<Item = &'static str> {
    SHARED.iter().chain(FLINK).copied()
}

/// Whether Spark's reads take an option.
pub fn is_spark_read_option(key: &str) -> bool {
    SHARED.iter().chain(SPARK).any(|name| name.eq_ignore_ascii_case(key))
}

#[cfg(test)]
pub(crate) fn all_options() -> impl Iterator<Item = &'static str> {
    flink_read_options().chain(SPARK.iter().copied())
}

/// The options under their own names, over the table properties that they override.
pub(super) fn parse(
    engine: Engine,
    options: &BTreeMap<String, String>,
    table: &Properties,
) -> Result<Properties> {
    let known =
        || SHARED.iter().chain(if engine == Engine::Flink { FLINK } else { SPARK }).copied();
    let mut parsed = Properties::default();
    for (property, option) in [
        ("read.split.target-size", "split-size"),
        ("read.split.planning-lookback", "split-lookback"),
        ("read.split.open-file-cost", "split-file-open-cost"),
        ("frazil.memory-budget", "memory-budget"),
        ("frazil.upsert-keys", "upsert-keys"),
        ("frazil.changelog", "changelog"),
        ("frazil.rate-limit.bytes-per-second", "rate-limit.bytes-per-second"),
        ("frazil.rate-limit.rows-per-second", "rate-limit.rows-per-second"),
    ] {
        if let Some(value) = options.get(property).map(String::as_str).or(table.get(property)) {
            parsed.set(option, value);
        }
    }
    for (key, value) in options {
        let is_stored = || table.get(key).is_some() && closest(key, known()).is_none();
        let is_for_the_sink = || {
            ["write.", "commit.", "frazil.", "read.", "snapshot-property.", "flink-maintenance."]
                .iter()
                .chain(&["gc.", "history.", "engine."])
                .any(|prefix| key.starts_with(prefix))
                || key == "format-version"
                || crate::write::flink_write_options().any(|name| name == key)
        };
        match known().find(|name| name.eq_ignore_ascii_case(key)) {
            Some("lookback") => parsed.set("split-lookback", value),
            Some("file-open-cost") => parsed.set("split-file-open-cost", value),
            Some(name) => parsed.set(name, value),
            None if engine == Engine::Flink && (is_stored() || key == NAME_MAPPING) => {}
            None if engine == Engine::Flink && is_for_the_sink() => {
                table_properties::check(key, value)?
            }
            None => bail!(InvalidArgument, "unknown option `{key}`{}", suggestion(key, known())),
        }
    }
    RateLimit::of(&parsed, "")?;
    Ok(parsed)
}
