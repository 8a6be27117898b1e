//! Write options. Each is checked by name, and folded into the table property that it overrides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::bail;
use crate::properties::{Properties, closest, suggestion};
use crate::{Result, table_properties};

/// Whose option names and defaults apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Rows carry their kind, and one key's changes arrive in order.
    Flink,
    /// A column may carry the kind, and rows arrive sorted by key.
    Spark,
}

/// The statement that a write is for. All but an append take rows away, and go by no key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "SQL defines them")]
pub enum Purpose {
    #[default]
    Append,
    Overwrite,
    Delete,
    Update,
    Merge,
}

impl Purpose {
    /// As table properties spell it.
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy)]
enum Meaning {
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

pub(crate) fn shared_write_options() -> impl Iterator<Item = &'static str> {
    SHARED.iter().map(|(name, _)| *name)
}

/// Flink gives a table's options to its source and its sink alike.
pub(crate) fn flink_write_options() -> impl Iterator<Item = &'static str> {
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

#[cfg(test)]
pub(crate) fn all_options() -> impl Iterator<Item = &'static str> {
    flink_write_options().chain(SPARK.iter().map(|(name, _)| *name))
}

/// The table properties that a write goes by.
const PROPERTY_PREFIXES: [&str; 3] = ["write.", "commit.", "frazil."];

/// The catalog writes the metadata files, and goes by the table alone.
const TABLE_ONLY: [&str; 4] = [
    "write.metadata.path",
    "write.metadata.compression-codec",
    "write.metadata.previous-versions-max",
    "write.metadata.delete-after-commit.enabled",
];

/// Options and table properties, merged.
#[derive(Default)]
pub(super) struct Options {
    /// The table's properties for writing, with the options laid over them.
    pub(super) properties: Properties,
    /// The options that override no property.
    pub(super) read: Properties,
    /// The `snapshot-property.*` options, less that prefix.
    pub(super) summary: BTreeMap<String, String>,
}

impl Options {
    pub(super) fn parse(
        engine: Engine,
        options: &BTreeMap<String, String>,
        table: &Properties,
    ) -> Result<Self> {
        let own = match engine {
            Engine::Flink => FLINK,
            Engine::Spark => SPARK,
        };
        let known = || SHARED.iter().chain(own);
        let is_property =
            |key: &str| PROPERTY_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
        let stored = table.iter().filter(|(key, _)| !key.starts_with(crate::commit::PROOF_PREFIX));
        let given = options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut parsed = Self {
            properties: stored.chain(given).filter(|(key, _)| is_property(key)).collect(),
            ..Self::default()
        };
        for (key, _) in table.iter() {
            table_properties::check_own_name(key).map_err(|e| e.context("remove this property"))?;
        }
        for (key, value) in options.iter().filter(|(key, _)| is_property(key)) {
            if table.get(key) != Some(value) {
                if TABLE_ONLY.contains(&key.as_str()) {
                    bail!(
                        InvalidArgument,
                        "`{key}` cannot differ for one write; set it on the table"
                    );
                }
                table_properties::check(key, value)?;
            }
        }
        for (key, value) in options.iter().filter(|(key, _)| !is_property(key)) {
            let names = known().map(|(name, _)| *name);
            if let Some((name, meaning)) = known().find(|(name, _)| name.eq_ignore_ascii_case(key))
            {
                parsed.apply(name, *meaning, value)?;
            } else if let Some(name) = key.strip_prefix("snapshot-property.") {
                parsed.summary.insert(name.to_owned(), value.clone());
            } else if !(engine == Engine::Flink
                && is_not_for_the_sink(key, value, table, names.clone()))
            {
                bail!(InvalidArgument, "unknown option `{key}`{}", suggestion(key, names));
            }
        }
        Ok(parsed)
    }

    /// Finds a write's purpose, and turns off what a table asks only of its appends.
    pub(super) fn fit(&mut self, request: &super::WriteRequest) -> Result<Purpose> {
        let overwrites = self.read.flag("overwrite-enabled", false)?;
        let purpose = if overwrites { Purpose::Overwrite } else { request.purpose };
        if purpose == Purpose::Append {
            return Ok(purpose);
        }
        if request.has_option("upsert-enabled")
            && self.properties.flag("write.upsert.enabled", false)?
        {
            bail!(InvalidArgument, "an overwrite cannot have `upsert-enabled`");
        }
        let mut unused = vec!["write.upsert.", "frazil.upsert-", "frazil.change-type-column"];
        if purpose != Purpose::Overwrite {
            unused.extend(["frazil.dirty.", "frazil.schema-sync"]);
        }
        let used =
            self.properties.iter().filter(|(key, _)| !unused.iter().any(|u| key.starts_with(u)));
        self.properties = used.collect();
        Ok(purpose)
    }

    fn apply(&mut self, name: &str, meaning: Meaning, value: &str) -> Result<()> {
        match meaning {
            Overrides(properties) => {
                check_early(name, value)?;
                properties.iter().for_each(|key| self.properties.set(*key, value));
            }
            Ours => self.properties.set(format!("frazil.{name}"), value),
            Read => self.read.set(name, value),
            Evolves if Properties::from_iter([(name, value)]).flag(name, false)? => {
                self.properties.set("frazil.schema-sync", "evolve");
            }
            Evolves | Inert => {}
            OffOnly if !Properties::from_iter([(name, value)]).flag(name, false)? => {}
            OffOnly | Refused => bail!(Unsupported, "the option `{name}` is not supported"),
        }
        Ok(())
    }
}

/// A table's properties for writing, with options that all engines have laid over them.
pub(crate) fn merged_properties(
    options: &BTreeMap<String, String>,
    table: &Properties,
) -> Result<Properties> {
    Ok(Options::parse(Engine::Flink, options, table)?.properties)
}

/// Checks a value while it still has the name that the user gave it.
fn check_early(name: &str, value: &str) -> Result<()> {
    let alone = Properties::from_iter([(name, value)]);
    match name {
        "upsert-enabled" => alone.flag(name, false).map(drop),
        "write-format" => alone.choice(name, &[("parquet", ())]).map(drop),
        "delete-format" => alone.choice(name, &[("parquet", ()), ("puffin", ())]).map(drop),
        _ if name.ends_with("-bytes") => alone.positive(name, 1).map(drop),
        _ => Ok(()),
    }
}

/// Flink mixes a table's properties into its options, and a table is created with its options as
/// properties. So any stored property passes, unless it looks like a misspelt option.
fn is_not_for_the_sink<'a>(
    key: &str,
    value: &str,
    table: &Properties,
    names: impl Iterator<Item = &'a str>,
) -> bool {
    let stored = table.get(key) == Some(value) && closest(key, names).is_none();
    stored
        || key == "format-version"
        || key.starts_with("flink-maintenance.")
        || key.starts_with("read.")
        || crate::scan::options::flink_read_options().any(|name| name == key)
}
