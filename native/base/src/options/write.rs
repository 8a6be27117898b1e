//! The options of a write.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::definition::pass_over;
use super::{
    Capabilities, Definition, Effect, Engine, OptionValue, Positive, Ratio, Size, Storage, option,
    options, words,
};
use crate::budget::MemoryBudget;
use crate::error::{Result, bail};
use crate::options::table_properties;
use crate::properties::{Properties, closest};
use crate::rate::RateLimit;

words! {
    /// How an upsert takes a key's old row away.
    pub enum UpsertMode { Equality = "equality", Index = "index", }
}

words! {
    /// How a row is combined with the old row of its key.
    pub enum UpsertMerge { Replace = "replace", Partial = "partial", First = "first", }
}

words! {
    /// What becomes of a record that cannot be written.
    pub enum DirtyPolicy { Fail = "fail", Skip = "skip", Table = "table", }
}

words! {
    /// Whether a write changes its table to fit its input.
    pub enum SchemaSync { None = "none", Evolve = "evolve", }
}

words! {
    /// Which part of a job commits.
    pub enum CommitOn { Operator = "operator", Coordinator = "coordinator", }
}

words! {
    /// Which kinds of rows a sink asks its planner for.
    pub enum ChangelogMode { All = "all", Upsert = "upsert", }
}

words! {
    /// What an overwrite with no condition replaces.
    pub enum OverwriteMode { Static = "static", Dynamic = "dynamic", }
}

words! {
    /// Which concurrent changes make a statement fail.
    pub enum IsolationLevel { Serializable = "serializable", Snapshot = "snapshot", }
}

words! {
    /// The format of data files.
    pub enum DataFormat { Parquet = "parquet", }
}

words! {
    /// The format of delete files.
    pub enum DeleteFormat { Parquet = "parquet", Puffin = "puffin", }
}

words! {
    /// What one position delete file is for.
    pub enum Granularity { File = "file", Partition = "partition", }
}

/// A time in which, as in Flink, a bare number counts milliseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Interval(pub Duration);

impl OptionValue for Interval {
    fn parse(key: &str, text: &str) -> Result<Self> {
        let millis = text.trim().parse().map(Duration::from_millis);
        millis.or_else(|_| Duration::parse(key, text)).map(Self)
    }
}

const fn inert(name: &'static str, reason: &'static str) -> Definition {
    option(name).effect(Effect::None).help(reason)
}

const fn official_maintenance(name: &'static str) -> Definition {
    option(name)
    .flink()
    .checked_as::<bool>()
    .default("false")
    .help("Has the job run this task of [routine maintenance](maintenance.md#flinks-maintenance-options)")
}

const fn merge_schema(name: &'static str) -> Definition {
    option(name)
        .spark()
        .default("false")
        .checked_as::<bool>()
        .help("`true` means `schema-sync` = `evolve`")
}

const SINK_PARALLELISM: &str = "sink.parallelism";
const MERGE_SCHEMA: [&str; 2] = ["merge-schema", "mergeSchema"];
/// The prefix of the official sink's options for maintenance. They are kept among a write's
/// properties.
pub const FLINK_MAINTENANCE: &str = "flink-maintenance.";
/// Parts of those options' names that concern the official tasks' own operators, locks and
/// triggers. Frazil's maintenance has none of these.
const FLINK_MAINTENANCE_TOPOLOGY: [&str; 9] = [
    ".lock",
    ".parallelism",
    ".rate-limit",
    ".slot-sharing-group",
    ".schedule.",
    ".max-bytes",
    "-batch-size",
    "-pool-size",
    ".use-prefix-listing",
];
const ONE_WAY: &str = "Frazil has one way to do this";

options! {
    /// A write's options, with what its table stores and the defaults filled in.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    pub struct WriteOptions {
        /// Whether a row replaces the row that has its key
        upsert: bool = option("upsert-enabled").overrides(&["write.upsert.enabled"]).default("false"),
        /// The key of an upsert. In Flink a primary key wins over it
        upsert_keys: Vec<String> = option("upsert-keys").own().usually("the identifier fields"),
        /// `equality`, or [`index`](index-mode.md), which writes no equality deletes. A keyed table that Frazil creates gets `index`
        upsert_mode: UpsertMode = option("upsert-mode").own().default("equality"),
        /// How a row is [merged](merging.md) with its key's old row: `replace`, `partial` or `first`
        upsert_merge: Option<UpsertMerge> = option("upsert-merge").own().usually("`replace`"),
        /// A change is ignored if this column is [lower than in the stored row](merging.md#versions)
        version_column: Option<String> = option("upsert-version-column").own().usually("none"),
        /// The branch to write to. A new one starts from main
        branch: String = option("branch").default("main"),
        /// The native [memory](operating.md#memory) of each writing task
        budget: MemoryBudget = option("memory-budget").own().default("256mb"),
        /// `evolve` creates the table and [changes its schema](unattended.md#schema-changes) to fit the input
        schema_sync: SchemaSync = option("schema-sync").own().default("none"),
        /// What becomes of a [record that cannot be written](unattended.md#dirty-records): `fail`, `skip` or `table`
        dirty_policy: Option<DirtyPolicy> = option("dirty.policy").own().usually("`fail`"),
        /// The table that gets dirty records
        dirty_table: Option<String> = option("dirty.table").own().usually("`<table>_dirty`"),
        /// The most dirty records that a job may have
        dirty_max_count: Option<u64> = option("dirty.max-count").own().usually("no limit"),
        /// The most dirty records as a share of all, from 0 to 1
        dirty_max_ratio: Option<Ratio> = option("dirty.max-ratio").own().usually("no limit"),
        /// The most rows that the whole job writes in a second
        rows_per_second: Positive = option("rate-limit.rows-per-second").own().usually("no limit"),
        /// The most bytes that the whole job writes in a second, such as `10mb`
        bytes_per_second: Size = option("rate-limit.bytes-per-second").own().usually("no limit"),
        /// Whether the job also [maintains its table](maintenance.md#routine-maintenance)
        maintains: bool = option("maintenance.enabled").own().default("false"),
        /// The time between passes of routine maintenance
        maintenance_interval: Duration = option("maintenance.interval").own().default("10m"),
        /// The memory of routine maintenance
        maintenance_budget: Option<MemoryBudget> =
            option("maintenance.memory-budget").own().usually("`memory-budget`"),

        /// The number of writers
        parallelism: Option<Positive> = option("write-parallelism").flink().usually("the input's"),
        /// As `INSERT OVERWRITE`, in batch mode or without checkpoints
        overwrites: bool = option("overwrite-enabled").flink().default("false"),
        /// Gives the sink's operators fixed uids
        uid_suffix: String = option("uid-suffix").flink(),
        /// `operator`, or [`coordinator`](flink.md#committing-on-the-jobmanager)
        commit_on: CommitOn = option("commit-on").flink().own().default("operator"),
        /// In SQL, `upsert` spares the planner [`UPDATE_BEFORE` rows and the state for them](flink.md#upserts-without-retractions). `all` gives the official connector's job graph
        changelog_mode: ChangelogMode = option("changelog-mode").flink().own().default("all"),
        /// How often a writer looks for [changes of its table](unattended.md#schema-changes)
        refresh_interval: Option<Interval> =
            option("table-refresh-interval").flink().usually("100 ms for each writer"),

        /// The columns that [order one key's changes](spark.md#upserts) within a batch. `format("frazil")` passes on columns that the table lacks only with the option, and not with the property
        order_by: Vec<String> = option("upsert-order-by").spark().own(),
        /// The column that says which [kind of change](spark.md#upserts) a row is. `format("frazil")` passes it on only with the option
        change_type_column: Vec<String> = option("change-type-column").spark().own(),
        /// With `dynamic`, an overwrite with no condition replaces only the partitions that it writes to. Spark's `partitionOverwriteMode` means the same
        overwrite_mode: OverwriteMode = option("overwrite-mode").spark().default("static"),
        /// With `snapshot`, an overwrite fails if its rows were deleted meanwhile, and with `serializable` also if any were added
        isolation_level: Option<IsolationLevel> = option("isolation-level").spark().usually("no checks"),
        /// The snapshot since which `isolation-level` is checked
        validate_from: Option<i64> = option("validate-from-snapshot-id").spark(),
        /// The partition spec to write in
        spec_id: Option<i32> = option("output-spec-id").spark().usually("the default spec"),
        /// `false` turns off the shuffle and the sort
        follows_layout: bool = option("use-table-distribution-and-ordering").spark().default("true"),

        /// Stages the snapshots under this id, and leaves the branch where it is. The session's [`spark.wap.id`](spark.md#write-audit-publish) sets it
        wap_id: Option<String> = option("wap-id").spark(),
        /// What each snapshot says of how far the input has been read. The write then commits even without rows
        progress: Option<String> = option(PROGRESS).effect(Effect::Internal),
        /// An input column that is not stored. Where it is not null, the source could not read the record, and says why
        rejected_column: Option<String> = option(REJECTED_COLUMN).effect(Effect::Internal),
        /// Whether `upsert-order-by` and `change-type-column` hold although the rows carry their kinds. The column may then have kinds as numbers
        has_change_columns: bool = option(CHANGE_COLUMNS).effect(Effect::Internal),
        /// Whether an upsert may move a key to another partition, at the cost of deletes that apply to all
        has_moving_keys: bool = option(MOVING_KEYS).effect(Effect::Internal),
    }
    also [
        option("distribution-mode")
            .overrides(&[
                "write.distribution-mode",
                "write.delete.distribution-mode",
                "write.update.distribution-mode",
                "write.merge.distribution-mode",
            ])
            .usually("in Flink `none`; in Spark `hash`, or `range` for a sorted table")
            .help("`none`, `hash` or `range`. The option also overrides the properties of `DELETE`, `UPDATE` and `MERGE`"),
        option("target-file-size-bytes")
            .overrides(&["write.target-file-size-bytes"])
            .checked_as::<Positive>()
            .usually("512 MiB")
            .help("The size at which a data file ends"),
        option("compression-codec")
            .overrides(&["write.parquet.compression-codec", "write.delete.parquet.compression-codec"])
            .usually("`zstd` in new tables, else `gzip`")
            .help("Also `snappy`, `lz4`, `lz4_raw`, `brotli` or `uncompressed`"),
        option("compression-level")
            .overrides(&["write.parquet.compression-level", "write.delete.parquet.compression-level"])
            .help("Without one, zstd uses 3 for strings, and 1 for the rest and for strings that a trial shows to shrink no further at 3"),
        option("write-format")
            .overrides(&["write.format.default", "write.delete.format.default"])
            .checked_as::<DataFormat>()
            .default("parquet")
            .help("Frazil writes no other format"),
        option("delete-format")
            .spark()
            .overrides(&["write.delete.format.default"])
            .checked_as::<DeleteFormat>()
            .default("parquet")
            .help("On format version 3 it is `puffin`"),
        option("target-delete-file-size-bytes")
            .spark()
            .overrides(&["write.delete.target-file-size-bytes"])
            .checked_as::<Positive>()
            .usually("64 MiB")
            .help("The size at which a delete file ends"),
        option("delete-granularity")
            .spark()
            .overrides(&["write.delete.granularity"])
            .checked_as::<Granularity>()
            .usually("`file`; in index mode, by the number of files")
            .help("On version 2, whether a commit writes a position delete file for each data `file`, or small ones for each `partition`"),
option("advisory-partition-size")
            .spark()
            .usually("384 MiB")
            .help("The shuffle size of a task when clustering. Its table property is `write.spark.advisory-partition-size-bytes`"),
        option(SINK_PARALLELISM).flink().checked_as::<Positive>().help("Flink's name for `write-parallelism`, which wins over it"),
        merge_schema(MERGE_SCHEMA[0]),
        merge_schema(MERGE_SCHEMA[1]),
        inert("check-nullability", "Values are always checked").spark(),
        inert("check-ordering", "Columns are matched by name").spark(),
        inert("compression-strategy", "It is for ORC"),

        inert("fanout-enabled", ONE_WAY).spark(),
        inert("format-version", "It counts only where the write creates the table").spark(),
        inert("range-distribution-sort-key-base-weight", ONE_WAY).flink(),
        inert("range-distribution-statistics-type", ONE_WAY).flink(),
        inert("use-merge-append-for-streaming", ONE_WAY).spark(),
        inert("variant-inference-buffer-size", "It is for shredding"),
        official_maintenance("flink-maintenance.convert-equality-deletes.enabled"),
        official_maintenance("flink-maintenance.delete-orphan-files.enabled"),
        official_maintenance("flink-maintenance.expire-snapshots.enabled"),
        official_maintenance("flink-maintenance.rewrite.enabled"),
        option("output-sort-order-id").spark().effect(Effect::Refused),
        option("shred-variants").effect(Effect::OffOnly),
        option("use-dynamic-iceberg-sink")
            .flink()
            .effect(Effect::OffOnly)
            .help("Use [`FrazilDynamicSink`](many-tables.md)"),
    ]
}

/// The name of [`WriteOptions::progress`].
pub const PROGRESS: &str = "internal.progress";
/// The name of [`WriteOptions::rejected_column`].
pub const REJECTED_COLUMN: &str = "internal.rejected-column";
/// The name of [`WriteOptions::has_change_columns`].
pub const CHANGE_COLUMNS: &str = "internal.change-columns";
/// The name of [`WriteOptions::has_moving_keys`].
pub const MOVING_KEYS: &str = "internal.moving-keys";

/// The prefixes of the table properties that affect a write.
pub const PROPERTY_PREFIXES: [&str; 3] = ["write.", "commit.", "frazil."];

/// The properties that one write cannot override. The catalog writes the metadata files, and sees
/// only the table's own properties.
const TABLE_ONLY: [&str; 4] = [
    "write.metadata.path",
    "write.metadata.compression-codec",
    "write.metadata.previous-versions-max",
    "write.metadata.delete-after-commit.enabled",
];

impl WriteOptions {
    /// The `rate-limit.*` options.
    pub fn rate_limit(&self) -> RateLimit {
        RateLimit { rows: self.rows_per_second.0, bytes: self.bytes_per_second.0 }
    }

    /// Whether `schema-sync` is `evolve`.
    pub fn evolves(&self) -> bool {
        self.schema_sync == SchemaSync::Evolve
    }
}

/// The names of the write options that an engine's users have.
pub fn names(engine: Engine) -> impl Iterator<Item = &'static str> + Clone {
    let known = WriteOptions::ALL.iter().filter(move |it| it.is_for(engine) && it.is_public());
    known.map(|option| option.name)
}

fn find(engine: Engine, key: &str) -> Option<&'static Definition> {
    WriteOptions::ALL.iter().find(|it| it.is_for(engine) && it.name.eq_ignore_ascii_case(key))
}

fn is_property(key: &str) -> bool {
    PROPERTY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether Spark's writes take an option.
pub fn is_spark_write_option(key: &str) -> bool {
    find(Engine::Spark, key).is_some() || is_property(key) || key.starts_with("snapshot-property.")
}

/// What a user has set for a write, checked by name, and laid over the table's properties.
#[derive(Default)]
pub struct WriteSettings {
    /// The table's properties for writing, with the options in place of those that they override.
    pub properties: Properties,
    /// The options that no table stores.
    unstored: Properties,
    /// The `snapshot-property.*` options, less that prefix.
    pub summary: BTreeMap<String, String>,
    /// The keys that are no options of a write.
    pub passed_over: Vec<String>,
}

impl WriteSettings {
    /// Checks the options, and lays them over a table's properties.
    pub fn new(
        Capabilities { engine, .. }: Capabilities,
        options: &BTreeMap<String, String>,
        table: &Properties,
    ) -> Result<Self> {
        for (key, _) in table.iter() {
            table_properties::check_own_name(key).map_err(|e| e.context("remove this property"))?;
        }
        let stored = table.iter().filter(|(key, _)| {
            is_property(key) && !key.starts_with(table_properties::COMMIT_MARKER_PREFIX)
        });
        let mut settings = Self { properties: stored.collect(), ..Self::default() };
        let (properties, named): (Vec<_>, Vec<_>) =
            options.iter().partition(|(key, _)| is_property(key));
        for (key, value) in properties.into_iter().filter(|(key, it)| table.get(key) != Some(it)) {
            if TABLE_ONLY.contains(&key.as_str()) {
                bail!(InvalidArgument, "`{key}` cannot differ for one write; set it on the table");
            }
            table_properties::check(key, value)?;
            settings.properties.set(key, value);
        }
        for (key, value) in named {
            if let Some(option) = find(engine, key) {
                settings.set(option, value)?;
            } else if let Some(name) = key.strip_prefix("snapshot-property.") {
                settings.summary.insert(name.to_owned(), value.clone());
            } else if key.starts_with("message.") {
                bail!(
                    InvalidArgument,
                    "`{key}` is for a sink of messages, which needs `message.format`. In Flink SQL that is a table with 'connector'='frazil', and in Spark format(\"frazil\") with `start` or `save`"
                );
            } else if ["versionAsOf", "timestampAsOf"].iter().any(|it| it.eq_ignore_ascii_case(key))
            {
                bail!(InvalidArgument, "a write cannot take `{key}`; name a branch with `branch`");
            } else if engine == Engine::Flink && key.starts_with(FLINK_MAINTENANCE) {
                if FLINK_MAINTENANCE_TOPOLOGY.iter().any(|part| key.contains(part))
                    && !key.ends_with(".schedule.interval-second")
                {
                    settings.passed_over.push(key.clone());
                } else {
                    settings.properties.set(key, value);
                }
            } else if !(engine == Engine::Flink && is_not_for_the_sink(key, value, table)) {
                table_properties::check(key, value)?;
                pass_over(key, engine, WriteOptions::ALL)?;
                settings.passed_over.push(key.clone());
            }
        }
        Ok(settings)
    }

    fn set(&mut self, option: &Definition, value: &str) -> Result<()> {
        option.accept(value)?;
        if MERGE_SCHEMA.contains(&option.name) && bool::parse(option.name, value)? {
            self.properties.set("frazil.schema-sync", "evolve");
        } else if option.name.starts_with(FLINK_MAINTENANCE) {
            self.properties.set(option.name, value);
        } else if option.name == SINK_PARALLELISM
            && self.unstored.get("write-parallelism").is_none()
        {
            self.unstored.set("write-parallelism", value);
        } else if option.storage == Storage::None {
            self.unstored.set(option.name, value);
        }
        option.properties().into_iter().for_each(|key| self.properties.set(key, value));
        Ok(())
    }

    /// Removes the table properties with these prefixes, and the options that override them.
    pub fn unset(&mut self, starts: &[&str]) {
        let is_kept = |(key, _): &(&str, &str)| starts.iter().all(|start| !key.starts_with(start));
        self.properties = self.properties.iter().filter(is_kept).collect();
    }

    /// Parses every value.
    pub fn options(&self) -> Result<WriteOptions> {
        WriteOptions::read(|option| match option.properties().into_iter().next() {
            Some(key) => self.properties.get(&key).map(|value| (key, value)),
            None => Some((option.name.into(), self.unstored.get(option.name)?)),
        })
    }
}

/// Flink mixes a table's properties into its options, and a table is created with its options as
/// properties. So any stored property passes, unless it looks like a misspelt option.
fn is_not_for_the_sink(key: &str, value: &str, table: &Properties) -> bool {
    let stored = table.get(key) == Some(value) && closest(key, names(Engine::Flink)).is_none();
    stored
        || key == "format-version"
        || key.starts_with("read.")
        || super::read::names(Engine::Flink).any(|name| name == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(
        engine: Engine,
        given: &[(&str, &str)],
        table: &[(&str, &str)],
    ) -> Result<WriteOptions> {
        let given = given.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
        WriteSettings::new(engine.into(), &given, &table.iter().copied().collect())?.options()
    }

    #[test]
    fn an_option_wins_over_its_property_and_that_over_the_default() {
        let stored = [("frazil.memory-budget", "32mb")];
        for (given, table, megabytes) in [
            (&[][..], &[][..], 256),
            (&[], &stored, 32),
            (&[("frazil.memory-budget", "48mb")], &stored, 48),
            (&[("frazil.memory-budget", "48mb"), ("MEMORY-BUDGET", "64mb")], &stored, 64),
        ] {
            let options = parse(Engine::Spark, given, table).unwrap();
            assert_eq!(options.budget.bytes() >> 20, megabytes, "{given:?}");
        }
        assert!(parse(Engine::Spark, &[("mergeSchema", "true")], &[]).unwrap().evolves());
    }

    #[test]
    fn a_wrong_name_or_value_is_refused_under_the_name_that_it_was_given() {
        for (engine, key, value, message) in [
            (Engine::Flink, "upsert-enable", "true", "did you mean `upsert-enabled`"),
            (Engine::Flink, "upsert-enabled", "yes", "`upsert-enabled` must be one of true, false"),
            (Engine::Flink, "memory-budget", "1mb", "`memory-budget` must be at least 16mb"),
            (Engine::Flink, "overwrite-mode", "dynamic", "unknown option `overwrite-mode`"),
            (Engine::Flink, "shred-variants", "true", "`shred-variants` is not supported"),
            (Engine::Spark, "write-parallelism", "2", "unknown option `write-parallelism`"),
            (Engine::Spark, "dirty.max-ratio", "2", "`dirty.max-ratio` must be between 0 and 1"),
            (Engine::Spark, "write.metadata.path", "/x", "cannot differ for one write"),
        ] {
            let error = parse(engine, &[(key, value)], &[]).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn every_default_is_a_value_that_its_option_takes() {
        for option in WriteOptions::ALL.iter().chain(super::super::read::ReadOptions::ALL) {
            assert!(option.default.is_none_or(|value| option.accept(value).is_ok()));
        }
    }
}
