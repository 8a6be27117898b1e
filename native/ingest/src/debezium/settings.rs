//! The `debezium.*` options.

use super::Placeholder;
use super::envelope::Source;
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::options::{Definition, check_names, option};
use frazil_base::properties::Properties;
use frazil_catalog::{Address, Catalog};

/// The options of a sink of change events.
pub const OPTIONS: [Definition; 6] = [
    option(TABLE).default(USUAL_TABLE).help(
        "The table of an event, from its `source`. `{db}` works too, and is the schema where the database has none",
    ),
    option("debezium.keys").usually("the table's identifier fields").help(
        "The key columns of events that come with no key. `debezium.keys.<table>` gives those of one table",
    ),
    option(KEYLESS).default("refuse").help(
        "What becomes of a source table with no key. `append` stores each of its events as a row, with the `op` in the column `__op`",
    ),
    option(TRUNCATE).default("apply").help("Whether a truncate empties its table. `ignore` keeps the rows"),
option(PLACEHOLDER)
        .usually("Debezium's")
        .help("The connector's `unavailable.value.placeholder`, as text or with `hex:`"),
    option("debezium.time-unit").help(
        "`ms`, `us` or `ns`: what a number counts in every column of times, for events with no schema part. Debezium's default mixes units: set its `time.precision.mode` to one with a single unit, or to `isostring`",
    ),
];

const USUAL_TABLE: &str = "{schema}.{table}";
const TABLE: &str = "debezium.table";
const TRUNCATE: &str = "debezium.truncate";
const KEYLESS: &str = "debezium.keyless";
const PLACEHOLDER: &str = "debezium.unavailable-value-placeholder";

pub(crate) struct Settings {
    options: Properties,
    /// The `debezium.table` option, split at its dots.
    template: Vec<String>,
    /// The `debezium.time-unit` option, in nanoseconds.
    pub(crate) time_unit: Option<i64>,
    /// Whether `debezium.keyless` is `append`.
    pub(crate) appends_keyless: bool,
    /// Whether `debezium.truncate` is `apply`.
    pub(crate) truncates: bool,
}

impl Settings {
    /// Checks the options, all of which start with `debezium.`.
    pub(crate) fn new(options: Properties) -> Result<Self> {
        let keys = options.iter().map(|(key, _)| key);
        check_names(keys.filter(|key| !key.starts_with("debezium.keys.")), OPTIONS.iter())?;
        let text = options.get(TABLE).unwrap_or(USUAL_TABLE);
        let fixed = ["{db}", "{schema}", "{table}"]
            .iter()
            .fold(text.to_owned(), |text, name| text.replace(name, ""));
        if !text.contains('.') || fixed.contains(['{', '}']) {
            bail!(
                InvalidArgument,
                "`debezium.table` must be a namespace and a table, in which {{db}}, {{schema}} and {{table}} may stand; not '{text}'"
            );
        }
        Placeholder::new(options.get(PLACEHOLDER))?;
        let units = [("ms", 1_000_000), ("us", 1000), ("ns", 1)];
        Ok(Self {
            template: text.split('.').map(Into::into).collect(),
            time_unit: options.choice("debezium.time-unit", &units)?,
            appends_keyless: options.choice(KEYLESS, &[("refuse", false), ("append", true)])?
                == Some(true),
            truncates: options
                .choice(TRUNCATE, &[("apply", true), ("ignore", false)])?
                .unwrap_or(true),
            options,
        })
    }

    pub(crate) fn placeholder(&self) -> Result<Placeholder> {
        Placeholder::new(self.options.get(PLACEHOLDER))
    }

    /// Whether the user chose the tables' names, and so whether several sources may share one.
    pub(crate) fn names_tables(&self) -> bool {
        self.options.get(TABLE).is_some()
    }

    /// The table that mirrors a source. Dots and braces in the source's names have no special
    /// meaning.
    pub(crate) fn address(&self, source: &Source) -> Result<Address> {
        let fill = |level: &String| {
            let parts =
                level.split(['{', '}']).enumerate().map(|(at, part)| match (at % 2, part) {
                    (0, text) => text,
                    (_, "db") => &source.db,
                    (_, "schema") => &source.schema,
                    _ => &source.table,
                });
            parts.collect::<String>()
        };
        let mut levels: Vec<_> = self.template.iter().map(fill).collect();
        if levels.iter().any(String::is_empty) {
            bail!(InvalidData, "the event's `source` lacks a name that `debezium.table` needs");
        }
        Ok(Address { name: levels.pop().unwrap_or_default(), namespace: Some(levels) })
    }

    /// Whether a table's name depends on its source's database.
    pub(crate) fn names_database(&self) -> bool {
        self.template.iter().any(|level| level.contains("{db}"))
    }

    /// The databases for which the catalog may have a mirror of this schema's table.
    pub(crate) fn databases(&self, catalog: &Catalog, source: &Source) -> Result<Vec<String>> {
        let Source { schema, table, .. } = source;
        let (db, schema, table) = ("\0".into(), schema.clone(), table.clone());
        let Address { namespace, name } =
            self.address(&Source { db, schema, table, ..Source::default() })?;
        let levels = [namespace.unwrap_or_default(), vec![name]].concat();
        let mut parts =
            levels.iter().enumerate().filter_map(|(at, it)| Some((at, it.split_once('\0')?)));
        let Some((at, (before, after))) = parts.next() else {
            return Ok(Vec::new());
        };
        let names = match at + 1 == levels.len() {
            true => catalog.list_tables(&levels[..at]),
            false => catalog.list_namespaces(&levels[..at]),
        };
        let names = match names {
            Err(error) if error.kind() == ErrorKind::NoSuchNamespace => Vec::new(),
            names => names?,
        };
        let between =
            |name: &String| Some(name.strip_prefix(before)?.strip_suffix(after)?.to_owned());
        Ok(names.iter().filter_map(between).filter(|db| !db.is_empty()).collect())
    }

    pub(crate) fn keys(&self, source: &Source) -> Vec<String> {
        let own = self.options.list(&format!("debezium.keys.{}", source.table));
        if own.is_empty() { self.options.list("debezium.keys") } else { own }
    }
}
