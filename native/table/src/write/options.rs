//! Write options. Each is checked by name, and folded into the table property that it overrides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use frazil_base::error::{Result, bail};
use frazil_base::options::Engine;
use frazil_base::options::write::Meaning::{
    Evolves, Inert, OffOnly, Ours, Overrides, Read, Refused,
};
use frazil_base::options::write::{self, Meaning, PROPERTY_PREFIXES};
use frazil_base::properties::{Properties, closest, suggestion};
use frazil_base::table_properties;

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
        let known = || write::of(engine);
        let is_property =
            |key: &str| PROPERTY_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
        let stored = table.iter().filter(|(key, _)| {
            !key.starts_with(frazil_base::table_properties::COMMIT_MARKER_PREFIX)
        });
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
pub fn merged_properties(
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
        || frazil_base::options::read::flink_read_options().any(|name| name == key)
}
