//! The command lines of `load`, `copy` and `run`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use frazil_ingest::job::Mode;
use serde::Deserialize;

use super::{Pair, Resources};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EngineName {
    #[default]
    Auto,
    Local,
    Flink,
    Spark,
}

/// What `load` and `copy` say of the table that they write.
#[derive(Args)]
pub(crate) struct Writing {
    /// The key columns. Each key then has one row, its last [default: the table's identifier fields]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub(crate) key: Vec<String>,
    /// The partition fields of a new table, such as 'day(ts), bucket(16, id)'
    #[arg(long, value_name = "FIELDS")]
    pub(crate) partition_by: Vec<String>,
    /// A property of a new table
    #[arg(long = "property", value_name = "KEY=VALUE", value_parser = Pair)]
    pub(crate) properties: Vec<(String, String)>,
    /// A write option, such as upsert-mode=index, dirty.policy=table or schema-sync=evolve
    #[arg(short, long = "option", value_name = "KEY=VALUE", value_parser = Pair)]
    pub(crate) options: Vec<(String, String)>,
    /// Keep running, and take what is added to the source
    #[arg(long)]
    pub(crate) follow: bool,
    /// How often --follow commits
    #[arg(long, value_name = "INTERVAL", value_parser = interval, default_value = "10s", requires = "follow")]
    pub(crate) every: Duration,
    #[command(flatten)]
    pub(crate) resources: Resources,
}

pub(crate) fn interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).ok();
    let sensible = Duration::from_millis(1)..=Duration::from_secs(365 * 86_400);
    interval
        .filter(|interval| sensible.contains(interval))
        .ok_or_else(|| format!("'{text}' is no interval such as 10s"))
}

#[derive(Args)]
pub(crate) struct Load {
    /// The table. It is created if it is missing
    pub(crate) table: String,
    /// Files, folders or globs, local or in a store; or - for standard input, which is the default
    #[arg(value_name = "FILE")]
    pub(crate) files: Vec<String>,
    /// Replace all the table's rows
    #[arg(long, group = "mode")]
    overwrite: bool,
    /// Replace the partitions that get new rows
    #[arg(long, group = "mode")]
    overwrite_partitions: bool,
    /// Load files again that the table has already
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) writing: Writing,
    #[command(flatten, next_help_heading = "Reading files")]
    reading: Reading,
}

/// Whatever is not given is told from the files.
#[derive(Args)]
struct Reading {
    /// parquet, csv, json or debezium
    #[arg(long)]
    format: Option<String>,
    /// A column's type, such as zip=string or 'price=decimal(9,2)'
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = Pair)]
    types: Vec<(String, String)>,
    /// Such as utf-8, utf-16le or windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// One character, or tab
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    /// none, if quotes are characters like any other [default: double]
    #[arg(long)]
    quote: Option<String>,
    /// The number of the header's line, or 0 if there is none
    #[arg(long, value_name = "N")]
    header_line: Option<String>,
    /// The columns' names, in place of the header's
    #[arg(long, value_name = "NAMES")]
    columns: Option<String>,
    /// Keep the header's case and spaces
    #[arg(long)]
    keep_names: bool,
    /// The words for null, in place of the usual ones. An empty cell always is null
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    null: Vec<String>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// What comes first in 01/02/2026: day or month
    #[arg(long, value_name = "FIRST")]
    date_order: Option<String>,
    /// A further spelling of dates or timestamps, such as %Y%m%d
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<String>,
    /// The zone of the times that name none, in a column of instants: UTC, or such as +01:00
    #[arg(long, value_name = "OFFSET", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// What a number counts in a column of times: s, ms, us or ns
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<String>,
    /// Drop what is finer than a microsecond
    #[arg(long)]
    truncate_nanos: bool,
    /// Take only the change events of this table, or with '*' those of all
    #[arg(long, value_name = "NAME")]
    source_table: Option<String>,
    /// Debezium's `unavailable.value.placeholder`, if it is not the default one
    #[arg(long, value_name = "TEXT")]
    unavailable_value_placeholder: Option<String>,
    /// How much text the types are told from, or all [default: 2mb of CSV, 64mb of JSON]
    #[arg(long, value_name = "SIZE")]
    sample_size: Option<String>,
    /// The longest record [default: 16mb]
    #[arg(long, value_name = "SIZE")]
    max_record_size: Option<String>,
}

impl Load {
    pub(crate) fn mode(&self) -> Mode {
        match (self.overwrite, self.overwrite_partitions) {
            (true, _) => Mode::Overwrite,
            (_, true) => Mode::OverwritePartitions,
            _ => Mode::Append,
        }
    }

    /// The flags as the options of a job's source, which have their names.
    pub(crate) fn source_options(&self) -> BTreeMap<String, String> {
        let (flags, set) = (&self.reading, |is_set: bool| is_set.then(|| "true".to_owned()));
        let options = [
            ("format", &flags.format),
            ("encoding", &flags.encoding),
            ("delimiter", &flags.delimiter),
            ("quote", &flags.quote),
            ("header-line", &flags.header_line),
            ("columns", &flags.columns),
            ("keep-names", &set(flags.keep_names)),
            ("null", &(!flags.null.is_empty()).then(|| flags.null.join(","))),
            ("decimal", &flags.decimal),
            ("date-order", &flags.date_order),
            ("date-format", &flags.date_format),
            ("time-zone", &flags.time_zone),
            ("time-unit", &flags.time_unit),
            ("truncate-nanos", &set(flags.truncate_nanos)),
            ("source-table", &flags.source_table),
            ("unavailable-value-placeholder", &flags.unavailable_value_placeholder),
            ("sample-size", &flags.sample_size),
            ("max-record-size", &flags.max_record_size),
        ];
        let given =
            options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)));
        given
            .chain(flags.types.iter().map(|(name, ty)| (format!("type.{name}"), ty.clone())))
            .collect()
    }
}

#[derive(Args)]
pub(crate) struct Copy {
    /// The table to read
    pub(crate) from: String,
    /// The table to write. It is created if it is missing
    pub(crate) to: String,
    /// Replace all rows, and do not apply only the changes since the last copy
    #[arg(long)]
    pub(crate) full: bool,
    /// The warehouse of the table to write, if it is in another catalog
    #[arg(long, value_name = "URI")]
    pub(crate) to_warehouse: Option<String>,
    /// A property of that other catalog. It has none of the first one's
    #[arg(long, value_name = "KEY=VALUE", value_parser = Pair)]
    pub(crate) to_conf: Vec<(String, String)>,
    /// Read this branch
    #[arg(long, value_name = "BRANCH", group = "version")]
    pub(crate) from_branch: Option<String>,
    /// Read this tag
    #[arg(long, value_name = "TAG", group = "version")]
    pub(crate) from_tag: Option<String>,
    #[command(flatten)]
    pub(crate) writing: Writing,
}

#[derive(Args)]
pub(crate) struct RunJob {
    /// A job in TOML
    pub(crate) file: PathBuf,
    /// Where it runs [default: the job's engine, or auto]
    #[arg(long)]
    pub(crate) engine: Option<EngineName>,
    /// How many threads or tasks it has [default: the job's, or by the size of the input]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) parallelism: Option<u16>,
    /// Load files again that the table has already
    #[arg(long)]
    pub(crate) force: bool,
    /// Say which engine would run it, and write no rows
    #[arg(long)]
    pub(crate) dry_run: bool,
}
