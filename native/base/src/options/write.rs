//! The options of a write.

use super::Engine;

/// What giving an option does.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// It overrides these table properties.
    Overrides(&'static [&'static str]),
    /// It overrides the table property `frazil.<option>`.
    Ours,
    /// If true, it means `schema-sync` = `evolve`.
    Evolves,
    /// The plan reads it.
    Read,
    /// It tunes something that Frazil does not have, or only a table that is yet to be created.
    Inert,
    /// Only `false` is supported.
    OffOnly,
    /// It would change the result, and is not supported.
    Refused,
}

use Meaning::{Evolves, Inert, OffOnly, Ours, Overrides, Read, Refused};

const SHARED: &[(&str, Meaning)] = &[
    ("branch", Read),
    (
        "compression-codec",
        Overrides(&["write.parquet.compression-codec", "write.delete.parquet.compression-codec"]),
    ),
    (
        "compression-level",
        Overrides(&["write.parquet.compression-level", "write.delete.parquet.compression-level"]),
    ),
    ("compression-strategy", Inert),
    ("dirty.max-count", Ours),
    ("dirty.max-ratio", Ours),
    ("dirty.policy", Ours),
    ("dirty.table", Ours),
    (
        "distribution-mode",
        Overrides(&[
            "write.distribution-mode",
            "write.delete.distribution-mode",
            "write.update.distribution-mode",
            "write.merge.distribution-mode",
        ]),
    ),
    ("maintenance.enabled", Ours),
    ("maintenance.interval", Ours),
    ("maintenance.memory-budget", Ours),
    ("memory-budget", Ours),
    ("rate-limit.bytes-per-second", Ours),
    ("rate-limit.rows-per-second", Ours),
    ("schema-sync", Ours),
    ("shred-variants", OffOnly),
    ("target-file-size-bytes", Overrides(&["write.target-file-size-bytes"])),
    ("upsert-enabled", Overrides(&["write.upsert.enabled"])),
    ("upsert-keys", Ours),
    ("upsert-mode", Ours),
    ("variant-inference-buffer-size", Inert),
    ("write-format", Overrides(&["write.format.default"])),
];

const FLINK: &[(&str, Meaning)] = &[
    ("commit-on", Ours),
    ("flink-maintenance.convert-equality-deletes.enabled", OffOnly),
    ("flink-maintenance.delete-orphan-files.enabled", OffOnly),
    ("flink-maintenance.expire-snapshots.enabled", OffOnly),
    ("flink-maintenance.rewrite.enabled", OffOnly),
    ("overwrite-enabled", Read),
    ("range-distribution-sort-key-base-weight", Inert),
    ("range-distribution-statistics-type", Inert),
    ("table-refresh-interval", Read),
    ("uid-suffix", Read),
    ("use-dynamic-iceberg-sink", OffOnly),
    ("write-parallelism", Read),
];

const SPARK: &[(&str, Meaning)] = &[
    ("advisory-partition-size", Inert),
    ("change-type-column", Ours),
    ("check-nullability", Inert),
    ("check-ordering", Inert),
    ("delete-format", Overrides(&["write.delete.format.default"])),
    ("delete-granularity", Inert),
    ("fanout-enabled", Inert),
    ("format-version", Inert),
    ("isolation-level", Read),
    ("merge-schema", Evolves),
    ("mergeSchema", Evolves),
    ("output-sort-order-id", Refused),
    ("output-spec-id", Read),
    ("overwrite-mode", Read),
    ("target-delete-file-size-bytes", Overrides(&["write.delete.target-file-size-bytes"])),
    ("upsert-order-by", Ours),
    ("use-merge-append-for-streaming", Inert),
    ("use-table-distribution-and-ordering", Read),
    ("validate-from-snapshot-id", Read),
];

/// The write options of an engine, each with its meaning.
pub fn of(engine: Engine) -> impl Iterator<Item = &'static (&'static str, Meaning)> + Clone {
    SHARED.iter().chain(match engine {
        Engine::Flink => FLINK,
        Engine::Spark => SPARK,
    })
}

/// The names of the write options that both engines and the command take.
pub fn shared_write_options() -> impl Iterator<Item = &'static str> {
    SHARED.iter().map(|(name, _)| *name)
}

/// Flink gives a table's options to its source and its sink alike.
pub fn flink_write_options() -> impl Iterator<Item = &'static str> {
    SHARED.iter().chain(FLINK).map(|(name, _)| *name)
}

/// Whether Spark's writes take an option.
pub fn is_spark_write_option(key: &str) -> bool {
    SHARED.iter().chain(SPARK).any(|(name, _)| name.eq_ignore_ascii_case(key))
        || PROPERTY_PREFIXES
            .iter()
            .chain(&["snapshot-property."])
            .any(|start| key.starts_with(start))
}

#[cfg(test)]
pub(crate) fn own_options() -> impl Iterator<Item = &'static str> {
    let all = SHARED.iter().chain(FLINK).chain(SPARK);
    all.filter(|(_, meaning)| matches!(meaning, Ours)).map(|(name, _)| *name)
}

/// The names of the write options of every engine.
pub fn all_options() -> impl Iterator<Item = &'static str> {
    flink_write_options().chain(SPARK.iter().map(|(name, _)| *name))
}

/// The table properties that a write goes by.
pub const PROPERTY_PREFIXES: [&str; 3] = ["write.", "commit.", "frazil."];
