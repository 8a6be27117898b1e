//! The command line.

pub(crate) mod job;

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::{Args, Parser, Subcommand, ValueEnum};

use job::{Copy, Load, RunJob};

use frazil_base::options::{Definition, Effect};
use frazil_table::maintain::RewriteOptions;

const EXIT_CODES: &str = "\
Exit codes: 0 done, 1 failed, 2 wrong or unsupported argument, 3 no such table,
4 lost to another commit, 5 commit outcome unknown, 6 partly done, 128+n stopped by signal n";

/// Loads, copies, maintains and shows Apache Iceberg tables.
///
/// A TABLE is db.table in the catalog, or a table's location if it has a slash.
#[derive(Parser)]
#[command(name = "frazil", version, after_help = EXIT_CODES)]
pub(crate) struct Arguments {
    /// The catalog's warehouse
    #[arg(long, global = true, value_name = "URI")]
    pub(crate) warehouse: Option<String>,
    /// A catalog or storage property, such as uri=http://localhost:8181. It goes before the command
    #[arg(short, long = "conf", value_name = "KEY=VALUE", value_parser = Pair)]
    pub(crate) catalog: Vec<(String, String)>,
    /// Print JSON, one object a line
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Log retries and other details
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Load Parquet, CSV, JSON lines or Debezium's change events into a table
    Load(Box<Load>),
    /// Make a table a copy of another, or bring its copy up to date
    Copy(Copy),
    /// Run a declared job here, on Flink or on Spark
    Run(RunJob),
    /// Print a table's schema, snapshots and health
    Show { table: String },
    /// Print a table's rows
    Scan(Scan),
    /// Do whatever a table, or each in a namespace, needs
    Maintain(Maintain),
    #[command(flatten)]
    Operation(OperationCommand),
}

#[derive(Subcommand)]
pub(crate) enum OperationCommand {
    /// Rewrite small and much-deleted data files
    Compact {
        #[command(flatten)]
        rewrite: Rewrite,
        /// Sort the rows by the table's sort order
        #[arg(long)]
        sort: bool,
        /// Sort the rows by this, such as 'day(ts), id DESC'
        #[arg(long, value_name = "SQL")]
        sort_order: Option<String>,
    },
    /// Give each data file one position delete file or deletion vector
    RewriteDeletes(Rewrite),
    /// Replace equality deletes by position deletes or deletion vectors
    ConvertEqualityDeletes(Rewrite),
    /// Merge manifests, and order them by partition
    RewriteManifests {
        #[command(flatten)]
        target: Target,
        /// The partition spec, if not the default one
        #[arg(long, value_name = "ID")]
        spec_id: Option<i32>,
        /// The partition fields to order by
        #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
        sort_by: Option<Vec<String>>,
        /// The branch, if not main
        #[arg(long)]
        branch: Option<String>,
    },
    /// Remove old snapshots, and the files that only they use
    ExpireSnapshots {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        retention: Retention,
        /// Snapshots that expire besides, however new
        #[arg(long, value_name = "IDS", value_delimiter = ',')]
        snapshot_ids: Vec<i64>,
        /// Also remove the schemas and partition specs that nothing uses
        #[arg(long)]
        clean_expired_metadata: bool,
    },
    /// Delete old files that the table does not refer to
    RemoveOrphanFiles {
        #[command(flatten)]
        target: Target,
        /// An age such as 7d, or a time such as '2026-01-31 12:00' in UTC [default: 3d]
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        older_than: Option<TimeArgument>,
        /// Allow an age under 24 hours. That is safe only while no job is writing or may resume
        #[arg(long)]
        allow_recent: bool,
        /// The folder to look in, if not the table's
        #[arg(long, value_name = "URI")]
        location: Option<String>,
        /// Schemes that mean another, such as oss=s3
        #[arg(long, value_name = "FROM=TO", value_parser = Pair)]
        equal_schemes: Vec<(String, String)>,
        /// Buckets or hosts that mean another
        #[arg(long, value_name = "FROM=TO", value_parser = Pair)]
        equal_authorities: Vec<(String, String)>,
        /// For a file that the table has under another prefix: error, ignore or delete
        #[arg(long, value_name = "MODE")]
        prefix_mismatch_mode: Option<String>,
    },
}

#[derive(Args)]
pub(crate) struct Target {
    pub(crate) table: String,
    /// Say what would be done, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args, Default)]
pub(crate) struct Resources {
    /// How many tasks run at a time [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) threads: Option<u16>,
    /// The memory of each task [default: the table's frazil.memory-budget, or 256mb]
    #[arg(long, value_name = "SIZE")]
    pub(crate) memory_budget: Option<String>,
    /// Where rows and keys wait when memory is short [default: the temporary folder]
    #[arg(long, value_name = "FOLDER")]
    pub(crate) spill_directory: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Rewrite {
    #[command(flatten)]
    pub(crate) target: Target,
    /// Look only at files that may have matching rows
    #[arg(long, value_name = "SQL")]
    pub(crate) r#where: Option<String>,
    /// An option of the procedure, such as min-input-files=2
    #[arg(short, long = "option", value_name = "KEY=VALUE", value_parser = Pair)]
    #[arg(long_help = listed("An option of the procedure, which is one of:", RewriteOptions::ALL.iter()))]
    pub(crate) options: Vec<(String, String)>,
    /// The branch, if not main
    #[arg(long)]
    pub(crate) branch: Option<String>,
    #[command(flatten)]
    pub(crate) resources: Resources,
}

#[derive(Args)]
pub(crate) struct Retention {
    /// An age such as 12h, or a time such as '2026-01-31 12:00' in UTC [default: the table's, or 5d]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub(crate) older_than: Option<TimeArgument>,
    /// How many snapshots each branch keeps, however old [default: the table's, or 1]
    #[arg(long, value_name = "N")]
    pub(crate) retain_last: Option<i64>,
}

#[derive(Args)]
pub(crate) struct Maintain {
    #[arg(value_name = "TABLE_OR_NAMESPACE")]
    pub(crate) name: String,
    /// Keep running, and start a pass this often, such as 10m
    #[arg(long, value_name = "INTERVAL", value_parser = humantime::parse_duration)]
    pub(crate) every: Option<Duration>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Also remove orphan files that are three days old, at most once a day
    #[arg(long)]
    pub(crate) remove_orphan_files: bool,
    /// The branch whose files are rewritten, if not main
    #[arg(long)]
    pub(crate) branch: Option<String>,
    #[command(flatten)]
    pub(crate) retention: Retention,
    #[command(flatten)]
    pub(crate) resources: Resources,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Args)]
pub(crate) struct Scan {
    pub(crate) table: String,
    /// The columns to print [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) columns: Vec<String>,
    /// Print only the rows that match, such as "id > 5 AND name LIKE 'a%'"
    #[arg(long, value_name = "SQL")]
    pub(crate) r#where: Option<String>,
    /// The most rows to print [default: 50 in a table, else all]
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<usize>,
    /// JSON is one object a line [default: table]
    #[arg(long)]
    pub(crate) format: Option<Format>,
    /// Read this snapshot
    #[arg(long, value_name = "ID", group = "version")]
    pub(crate) snapshot_id: Option<i64>,
    /// Read the table as it was this long ago, such as 1h, or at this time in UTC
    #[arg(long, value_name = "WHEN", value_parser = moment, group = "version")]
    pub(crate) as_of: Option<TimeArgument>,
    /// Read this branch
    #[arg(long, group = "version")]
    pub(crate) branch: Option<String>,
    /// Read this tag
    #[arg(long, group = "version")]
    pub(crate) tag: Option<String>,
}

/// A time. An age is measured anew whenever it is used.
#[derive(Clone, Copy)]
pub(crate) enum TimeArgument {
    At(i64),
    Ago(Duration),
}

impl TimeArgument {
    /// Milliseconds since 1970.
    pub(crate) fn millis(self) -> i64 {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        match self {
            Self::At(millis) => millis,
            Self::Ago(age) => now.saturating_sub(age).as_millis() as i64,
        }
    }
}

fn moment(text: &str) -> Result<TimeArgument, &'static str> {
    (humantime::parse_duration(text).ok().map(TimeArgument::Ago))
        .or_else(|| frazil_format::filter::parse_time(text).map(TimeArgument::At))
        .ok_or("it is neither an age such as 3d nor a time such as '2026-01-31 12:00'")
}

/// Parses `KEY=VALUE`. Its error does not repeat the text, which may be a secret.
#[derive(Clone)]
pub(crate) struct Pair;

impl clap::builder::TypedValueParser for Pair {
    type Value = (String, String);

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let pair =
            text.to_str().and_then(|text| text.split_once('=')).filter(|(key, _)| !key.is_empty());
        pair.map(|(key, value)| (key.into(), value.into())).ok_or_else(|| {
            let name = argument.and_then(clap::Arg::get_long).unwrap_or_default();
            command
                .clone()
                .error(clap::error::ErrorKind::ValueValidation, format!("--{name} takes KEY=VALUE"))
        })
    }
}

/// The long help of a flag that takes any of these options.
pub(crate) fn listed(title: &str, options: impl Iterator<Item = &'static Definition>) -> String {
    let honoured = options.filter(|option| option.effect == Effect::Honoured);
    let lines = honoured.map(|option| format!("\n- {}: {}", option.name, option.plain_help()));
    lines.fold(title.to_owned(), |text, line| text + &line)
}
