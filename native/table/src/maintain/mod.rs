//! Keeps tables healthy: compaction, and the removal of what is no longer needed.
//!
//! ```text
//! Maintenance::plan → next_tasks → run_task, anywhere → commit → ... → finish
//! ```
//!
//! No operation changes a table's rows, holds a lock, or leaves anything worse than unused files
//! when it is killed.

mod expire;
mod flink_options;
mod health;
mod manifests;
mod orphans;
mod policy;
mod reachable;
mod rewrite;
mod statistics;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use expire::Expiry;
pub use health::{Health, SnapshotInfo};
pub use manifests::ManifestRewrite;
pub use orphans::OrphanRemoval;
pub use policy::{Policy, Schedule};
pub use rewrite::RewriteOptions;
pub use rewrite::{FILL, Rewriting, Task};
pub use statistics::Analysis;

use frazil_base::error::{Result, bail};
use frazil_catalog::TableHandle;
use frazil_format::metadata::Table;
use rewrite::{Goal, Rewrite};
use statistics::Statistics;

/// A procedure and its arguments, under the official names.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// Rewrites data files with their deletes applied, and drops the delete files left unused.
    RewriteDataFiles(Rewriting),
    /// Merges the position deletes of each data file into one delete file or deletion vector.
    RewritePositionDeleteFiles(Rewriting),
    /// Replaces equality deletes with position deletes of the rows that they match.
    ConvertEqualityDeletes(Rewriting),
    /// Merges manifests, and orders their entries by partition.
    RewriteManifests(ManifestRewrite),
    /// Removes old snapshots, and deletes the files that only they refer to.
    ExpireSnapshots(Expiry),
    /// Deletes old files that the table does not refer to.
    RemoveOrphanFiles(OrphanRemoval),
    /// Estimates the number of distinct values in each column.
    ComputeTableStats(Analysis),
}

impl Operation {
    /// Its name on the command line.
    pub fn command(&self) -> &'static str {
        match self {
            Self::RewriteDataFiles(_) => "compact",
            Self::RewritePositionDeleteFiles(_) => "rewrite-deletes",
            Self::ConvertEqualityDeletes(_) => "convert-equality-deletes",
            Self::RewriteManifests(_) => "rewrite-manifests",
            Self::ExpireSnapshots(_) => "expire-snapshots",
            Self::RemoveOrphanFiles(_) => "remove-orphan-files",
            Self::ComputeTableStats(_) => "compute-table-stats",
        }
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::RewriteDataFiles(_) => "compact",
            Self::RewritePositionDeleteFiles(_) => "rewrite the position deletes of",
            Self::ConvertEqualityDeletes(_) => "convert the equality deletes of",
            Self::RewriteManifests(_) => "rewrite the manifests of",
            Self::ExpireSnapshots(_) => "expire the snapshots of",
            Self::RemoveOrphanFiles(_) => "remove the orphan files of",
            Self::ComputeTableStats(_) => "compute the statistics of",
        }
    }
}

/// What an operation did, or in a preview what it would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The counts, by the name of the procedure's result column.
    pub counts: BTreeMap<&'static str, i64>,
    /// The orphan files, or the statistics file.
    pub files: Vec<String>,
}

impl Report {
    fn of(counts: impl IntoIterator<Item = (&'static str, i64)>) -> Self {
        Self { counts: counts.into_iter().collect(), files: Vec::new() }
    }

    /// Whether a rewrite with partial progress had to leave some of its files as they were.
    pub fn is_partial(&self) -> bool {
        self.counts.iter().any(|(name, count)| name.starts_with("failed") && *count > 0)
    }
}

enum Work {
    Rewrite(Box<Rewrite>),
    Manifests(ManifestRewrite),
    Expiry(Expiry),
    Orphans(OrphanRemoval),
    Statistics(Box<Statistics>),
}

/// Runs a task, and calls `progress` with the number of rows processed since the last call. The
/// result is for [`Maintenance::commit`], which reports a rewrite's failure.
pub fn run_task(
    table: &TableHandle,
    task: &Task,
    spill_directory: &Path,
    progress: &dyn Fn(u64),
) -> Result<Vec<u8>> {
    match task.0.starts_with(&statistics::TASK.magic) {
        true => statistics::run_task(table, task, spill_directory, progress),
        false => rewrite::run_task(table, task, spill_directory, progress),
    }
}

/// One run of an operation. Every call but [`run_task`] is for the thread that may commit.
pub struct Maintenance {
    table: TableHandle,
    verb: &'static str,
    need: Option<String>,
    spill_directory: PathBuf,
    work: Work,
}

impl Maintenance {
    /// Checks the arguments and plans the operation, without changing the table. A rewrite is
    /// divided for `parallelism` workers. What does not fit in memory spills to `spill_directory`.
    pub fn plan(
        table: &TableHandle,
        operation: Operation,
        parallelism: usize,
        spill_directory: &Path,
    ) -> Result<Self> {
        let verb = operation.verb();
        let planned = consistently(table, |loaded| {
            let rewrite = |goal, arguments| {
                let rewrite = Rewrite::plan(loaded, goal, arguments, parallelism, spill_directory)?;
                Ok((rewrite.need(), Work::Rewrite(Box::new(rewrite))))
            };
            match &operation {
                Operation::RewriteDataFiles(it) => rewrite(Goal::Compact, it),
                Operation::RewritePositionDeleteFiles(it) => rewrite(Goal::Positions, it),
                Operation::ConvertEqualityDeletes(it) => rewrite(Goal::Convert, it),
                Operation::ComputeTableStats(it) => {
                    let statistics = Statistics::plan(loaded, it, parallelism)?;
                    Ok((statistics.need(), Work::Statistics(Box::new(statistics))))
                }
                Operation::RewriteManifests(it) => {
                    Ok((it.need(loaded)?, Work::Manifests(it.clone())))
                }
                Operation::ExpireSnapshots(it) => Ok((it.need(loaded)?, Work::Expiry(it.clone()))),
                Operation::RemoveOrphanFiles(it) => {
                    Ok((it.need(loaded)?, Work::Orphans(it.clone())))
                }
            }
        });
        let (need, work) = naming(verb, table, planned)?;
        Ok(Self { table: table.clone(), verb, need, spill_directory: spill_directory.into(), work })
    }

    /// What there is to do, in a few words, or none if there is nothing.
    pub fn need(&self) -> Option<&str> {
        self.need.as_deref()
    }

    /// How many tasks should run at a time, and how many rows the remaining tasks will read.
    pub fn extent(&self) -> (usize, u64) {
        match &self.work {
            Work::Rewrite(rewrite) => rewrite.extent(),
            Work::Statistics(statistics) => statistics.extent(),
            _ => (1, 0),
        }
    }

    /// The tasks to run before the next [`commit`](Self::commit). An empty list means that no tasks
    /// are left.
    pub fn next_tasks(&mut self) -> Result<Vec<Task>> {
        match &mut self.work {
            Work::Rewrite(rewrite) => rewrite.next_tasks(),
            Work::Statistics(statistics) => statistics.next_tasks(),
            _ => Ok(Vec::new()),
        }
    }

    /// Commits the results of [`run_task`] for the last `next_tasks`, given in any order. Deletes
    /// the files of the results that are not committed.
    pub fn commit(&mut self, results: &[Vec<u8>]) -> Result<()> {
        match &mut self.work {
            Work::Rewrite(rewrite) => {
                naming(self.verb, &self.table, rewrite.commit(&self.table, results))
            }
            Work::Statistics(statistics) => statistics.merge(results),
            _ => Ok(()),
        }
    }

    /// Does the work that needs no tasks, such as an expiry, and returns the report.
    pub fn finish(&mut self) -> Result<Report> {
        self.report(false)
    }

    /// Reports what the operation would do, as far as that is known beforehand. It changes nothing.
    pub fn preview(&mut self) -> Result<Report> {
        self.report(true)
    }

    fn report(&mut self, dry_run: bool) -> Result<Report> {
        let table = &self.table;
        let report = match &mut self.work {
            Work::Rewrite(rewrite) if dry_run => Ok(rewrite.preview()),
            Work::Rewrite(rewrite) => rewrite.finish(table),
            Work::Manifests(rewrite) => rewrite.run(table, dry_run),
            Work::Expiry(expiry) => expiry.run(table, dry_run),
            Work::Orphans(removal) => removal.run(table, dry_run),
            Work::Statistics(_) if dry_run => Ok(Report::default()),
            Work::Statistics(statistics) => statistics.finish(table),
        };
        naming(self.verb, table, report)
    }

    /// Runs the whole operation on this thread.
    pub fn run(&mut self) -> Result<Report> {
        loop {
            let mut results = Vec::new();
            for task in self.next_tasks()? {
                results.push(run_task(&self.table, &task, &self.spill_directory, &|_| {})?);
                if frazil_base::interrupt::check_interrupt().is_err() {
                    break;
                }
            }
            if results.is_empty() {
                return self.finish();
            }
            self.commit(&results)?;
        }
    }
}

fn naming<T>(verb: &str, table: &TableHandle, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.context(format_args!("cannot {verb} {table}")))
}

/// Calls `look` on the table's newest version, and retries if a concurrent expiry deletes files
/// that it reads.
fn consistently<T>(target: &TableHandle, mut look: impl FnMut(&Table) -> Result<T>) -> Result<T> {
    const ATTEMPTS: usize = 10;
    let mut attempts = 1..ATTEMPTS;
    loop {
        let table = target.load()?;
        match look(&table) {
            Err(error)
                if attempts.next().is_some()
                    && target.lost_to_expiry(table.metadata.snapshots(), &error) => {}
            result => return result,
        }
    }
}

/// Fails unless the table has a branch of that name. A table without snapshots has main too.
fn require_branch(table: &Table, name: &str) -> Result<()> {
    match table.metadata.reference(name) {
        Some(reference) if reference.is_branch() => Ok(()),
        Some(_) => bail!(
            InvalidArgument,
            "it has no branch '{name}'; '{name}' is a tag, which never changes"
        ),
        None if name == iceberg::spec::MAIN_BRANCH => Ok(()),
        None => bail!(InvalidArgument, "it has no branch '{name}'"),
    }
}

/// A count and its noun.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
