//! The names and values that table properties may have.
//!
//! Each of Frazil's own options is stored as `frazil.<option>`. Any other property is the user's to
//! choose, unless it is one of Iceberg's with a bad value, or nearly the name of one.

use crate::error::{Result, bail, err};
use crate::options::write::WriteOptions;
use crate::options::{Definition, Storage};
use crate::properties::{Properties, suggestion};

/// The start of every table property that holds commit markers.
pub const COMMIT_MARKER_PREFIX: &str = "frazil.commit.";

/// The property that gives field ids to the columns of files that have none.
pub const NAME_MAPPING: &str = "schema.name-mapping.default";

const OWN_PREFIX: &str = "frazil.";

#[derive(Clone, Copy)]
enum Value {
    Text,
    Flag,
    /// A whole number from zero on that fits Java's `int`.
    Int,
    /// The same for Java's `long`.
    Long,
    /// A number from 0 to 1.
    Ratio,
    MetricsMode,
    OneOf(&'static [&'static str]),
}

use Value::{Flag, Int, Long, MetricsMode, OneOf, Ratio, Text};

/// Frazil's options that a table may store.
fn own_options() -> impl Iterator<Item = &'static Definition> + Clone {
    WriteOptions::ALL.iter().filter(|option| option.storage == Storage::Own)
}

/// Only this prefixed property applies to every engine. A stored `changelog` stays an option of
/// Flink's queries, as `streaming` does, or other engines' batch reads would return changes.
const CHANGELOG: &str = "frazil.changelog";

/// The property that records which database a Debezium mirror with the default name comes from.
pub const SOURCE_DATABASE: &str = "frazil.debezium.source-database";

/// The property that records which table a sink's one Debezium mirror comes from.
pub const SOURCE_TABLE: &str = "frazil.debezium.source-table";

/// The start of the properties that name the source tables of a mirror whose name does not tell them.
pub const SOURCES_PREFIX: &str = "frazil.debezium.source.";

/// The property that records the `topic.prefix` of a mirror's connector, where tombstones need it.
pub const TOPIC_PREFIX: &str = "frazil.debezium.topic-prefix";

/// The property that records the source's time and position at a mirror's last truncation.
pub const TRUNCATED_AT: &str = "frazil.source.truncated-at";

/// Followed by a field id: the value that a column has in rows which are older than it.
pub const ADDED_DEFAULT_PREFIX: &str = "frazil.added-default.";

/// Followed by a branch: set while that branch may have files which lack such a column.
pub const UNFILLED_PREFIX: &str = "frazil.unfilled.";

const DISTRIBUTION: Value = OneOf(&["none", "hash", "range"]);
const CODEC: Value =
    OneOf(&["zstd", "gzip", "snappy", "lz4", "lz4_raw", "lzo", "brotli", "uncompressed"]);

/// The names of properties, each with the values that it takes.
type Names = &'static [(&'static str, Value)];

/// Iceberg's properties, as prefixes and the suffixes that may follow each. A suffix that ends with
/// a dot is followed by a column's name.
const OFFICIAL: &[(&[&str], Names)] = &[
    (
        &["commit.retry.", "commit.status-check."],
        &[
            ("num-retries", Int),
            ("min-wait-ms", Int),
            ("max-wait-ms", Int),
            ("total-timeout-ms", Int),
        ],
    ),
    (
        &["commit."],
        &[
            ("manifest.target-size-bytes", Long),
            ("manifest.min-count-to-merge", Int),
            ("manifest-merge.enabled", Flag),
        ],
    ),
    (&["gc."], &[("enabled", Flag)]),
    (
        &["history.expire."],
        &[("max-snapshot-age-ms", Long), ("min-snapshots-to-keep", Int), ("max-ref-age-ms", Long)],
    ),
    (
        &["read.split."],
        &[("target-size", Long), ("planning-lookback", Int), ("open-file-cost", Long)],
    ),
    (
        &["write.", "write.delete."],
        &[
            ("format.default", OneOf(&["parquet", "avro", "orc", "puffin"])),
            ("target-file-size-bytes", Long),
            ("distribution-mode", DISTRIBUTION),
            ("parquet.row-group-size-bytes", Long),
            ("parquet.page-size-bytes", Int),
            ("parquet.page-row-limit", Int),
            ("parquet.page-version", OneOf(&["v1", "v2"])),
            ("parquet.dict-size-bytes", Int),
            ("parquet.compression-codec", CODEC),
            ("parquet.compression-level", Text),
        ],
    ),
    (
        &["write.delete.", "write.update.", "write.merge."],
        &[
            ("mode", OneOf(&["copy-on-write", "merge-on-read"])),
            ("isolation-level", OneOf(&["serializable", "snapshot"])),
            ("distribution-mode", DISTRIBUTION),
        ],
    ),
    (
        &["write.metadata."],
        &[
            ("path", Text),
            ("compression-codec", OneOf(&["none", "gzip"])),
            ("previous-versions-max", Int),
            ("delete-after-commit.enabled", Flag),
            ("metrics.default", MetricsMode),
            ("metrics.column.", MetricsMode),
        ],
    ),
    (
        &["write.parquet."],
        &[
            ("bloom-filter-max-bytes", Int),
            ("bloom-filter-enabled.column.", Flag),
            ("bloom-filter-fpp.column.", Ratio),
            ("bloom-filter-ndv.column.", Long),
            ("stats-enabled.column.", Flag),
            ("dict-encoding-enabled.column.", Flag),
        ],
    ),
    (
        &["write."],
        &[
            ("data.path", Text),
            ("delete.granularity", OneOf(&["file", "partition"])),
            ("object-storage.enabled", Flag),
            ("object-storage.partitioned-paths", Flag),
            ("summary.partition-limit", Int),
            ("upsert.enabled", Flag),
            ("wap.enabled", Flag),
            ("spark.accept-any-schema", Flag),
            ("spark.advisory-partition-size-bytes", Long),
            ("spark.auto-schema-evolution.enabled", Flag),
        ],
    ),
];

/// The name under which a table stores a property: one of Frazil's options gets its prefix.
pub fn stored_name(key: &str) -> String {
    match own_options().find(|option| option.name.eq_ignore_ascii_case(key)) {
        Some(option) => format!("{OWN_PREFIX}{}", option.name),
        None => key.to_owned(),
    }
}

/// Gives each option that is stored under its bare name its prefixed name too. Flink's
/// `CREATE TABLE` leaves such names through other connectors. The bare one wins, as an option does.
pub fn with_stored_names(mut properties: Properties) -> Properties {
    let bare = properties.iter().map(|(key, value)| (stored_name(key), key, value));
    let bare = bare.filter(|(name, key, _)| name != key);
    for (name, value) in Vec::from_iter(bare.map(|(name, _, value)| (name, value.to_owned()))) {
        properties.set(name, value);
    }
    properties
}

/// Whether a property records what was written to its table, and so must not pass to a new one.
pub fn is_record(key: &str) -> bool {
    let prefixes = [COMMIT_MARKER_PREFIX, ADDED_DEFAULT_PREFIX, UNFILLED_PREFIX, TRUNCATED_AT];
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

/// Fails if a property has the `frazil.` prefix but is not one of Frazil's.
pub fn check_own_name(key: &str) -> Result<()> {
    let Some(option) = key.strip_prefix(OWN_PREFIX) else {
        return Ok(());
    };
    let prefixes = [COMMIT_MARKER_PREFIX, SOURCES_PREFIX, ADDED_DEFAULT_PREFIX, UNFILLED_PREFIX];
    if [CHANGELOG, SOURCE_DATABASE, SOURCE_TABLE, TOPIC_PREFIX, TRUNCATED_AT].contains(&key)
        || prefixes.iter().any(|prefix| key.starts_with(prefix))
        || own(option).is_some()
    {
        return Ok(());
    }
    let names = Vec::from_iter(own_options().flat_map(Definition::properties));
    let suggestion = suggestion(key, names.iter().map(String::as_str));
    bail!(InvalidArgument, "unknown table property `{key}`{suggestion}")
}

fn own(name: &str) -> Option<&'static Definition> {
    own_options().find(|option| option.name == name)
}

/// Checks a property that a user sets, under its stored name.
pub fn check(key: &str, text: &str) -> Result<()> {
    check_own_name(key)?;
    let official = || {
        OFFICIAL.iter().flat_map(|(starts, ends)| {
            let named =
                |start| ends.iter().map(move |(end, value)| (format!("{start}{end}"), *value));
            starts.iter().flat_map(named)
        })
    };
    let is_named = |name: &str| key == name || (name.ends_with('.') && key.starts_with(name));
    if let Some(option) = key.strip_prefix(OWN_PREFIX).and_then(own) {
        return (option.check)(key, text);
    }
    let value = official().find(|(name, _)| is_named(name)).map(|(_, value)| value);
    let value = value.or((key == CHANGELOG).then_some(Flag));
    if let Some(value) = value {
        return value.check(key, text);
    }
    // Iceberg has more properties than are listed here, so only a very near miss is refused.
    let names =
        official().map(|(name, _)| name).chain(own_options().map(|option| option.name.into()));
    let distances =
        names.map(|name| (strsim::damerau_levenshtein(&key.to_lowercase(), &name), name));
    match distances.min() {
        Some((distance, name)) if name != key && distance <= (name.len() / 8).min(2) => {
            bail!(InvalidArgument, "unknown table property `{key}`; did you mean `{name}`?")
        }
        _ => Ok(()),
    }
}

impl Value {
    fn check(self, key: &str, text: &str) -> Result<()> {
        let alone = Properties::from_iter([(key, text)]);
        let (is_valid, expected) = match self {
            Text => return Ok(()),
            Flag => return alone.flag(key, false).map(drop),
            OneOf(words) => {
                let choices = Vec::from_iter(words.iter().map(|word| (*word, ())));
                return alone.choice(key, &choices).map(drop);
            }
            Int => (text.parse().is_ok_and(|n: i32| n >= 0), "a number from 0 to 2147483647"),
            Long => (text.parse().is_ok_and(|n: i64| n >= 0), "a whole number from 0 on"),
            Ratio => {
                (text.parse().is_ok_and(|n: f64| (0.0..=1.0).contains(&n)), "a number from 0 to 1")
            }
            MetricsMode => (
                crate::metrics_mode::MetricsMode::parse(text).is_some(),
                "none, counts, truncate(<length>) or full",
            ),
        };
        let error = || err!(InvalidArgument, "`{key}` must be {expected}, not '{text}'");
        is_valid.then_some(()).ok_or_else(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_names_and_values_are_refused_by_name() {
        for (key, value, message) in [
            ("frazil.upsert-mod", "index", "did you mean `frazil.upsert-mode`"),
            ("frazil.dirty.max-cont", "10", "did you mean `frazil.dirty.max-count`"),
            ("frazil.colour", "red", "unknown table property `frazil.colour`"),
            ("upsert-mod", "index", "did you mean `upsert-mode`"),
            ("write.upsert.enable", "true", "did you mean `write.upsert.enabled`"),
            ("gc.enable", "false", "did you mean `gc.enabled`"),
            ("frazil.upsert-mode", "indexed", "must be one of equality, index"),
            ("commit.retry.num-retries", "x", "must be a number"),
            ("commit.retry.num-retries", "-1", "must be a number"),
            ("commit.retry.max-wait-ms", "3000000000", "must be a number"),
            ("gc.enabled", "no", "must be one of true, false"),
            ("write.merge.mode", "mor", "must be one of copy-on-write"),
            ("write.metadata.metrics.column.id", "truncate(0)", "must be none, counts"),
        ] {
            let error = check(key, value).unwrap_err().to_string();
            assert!(error.contains(message) && error.contains(key), "{error}");
        }
    }

    #[test]
    fn the_properties_of_other_tools_and_of_users_pass() {
        for key in [
            "owner",
            "comment",
            "write.orc.compression-codec",
            "write.avro.compression-codec",
            "write.manifest.compression-codec",
            "write.object-storage.path",
            "read.split.metadata-target-size",
            "write.metadata.metrics.max-inferred-column-defaults",
            "upsert-enabled",
        ] {
            assert!(check(key, "x").is_ok(), "{key}");
        }
    }
}
