//! Rewrites data files or their deletes: plans tasks from one snapshot, and commits their files to
//! whatever the branch has become.

mod carry;
mod defaults;
mod held_specs;
mod options;
mod origins;
mod publish;
mod restore;
mod select;
mod task;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use iceberg::spec::{FormatVersion, MAIN_BRANCH};

pub use defaults::FILL;
pub use options::{RewriteOptions, Rewriting};
pub use task::Task;
pub(super) use task::run_task;

use super::{Report, counted, require_branch};
use crate::live_files::{LiveFiles, Manifests, attach, unused};
use crate::scan::ScanPlan;
use crate::write::WritePlan;
use frazil_base::error::{Error, ErrorKind, Result, err};
use frazil_catalog::TableHandle;
use frazil_format::filter::{Filter, sql};
use frazil_format::metadata::Table;
use held_specs::held_specs;
use options::Options;
use publish::Totals;
use restore::Restore;
use task::{Done, Outcome, Piece};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Compact,
    Positions,
    Convert,
}

/// The snapshot that the tasks read, and the settings that all commits of a rewrite share.
struct Start {
    goal: Goal,
    options: Options,
    branch: String,
    snapshot_id: i64,
    sequence: i64,
    version: FormatVersion,
    scan: ScanPlan,
    /// Where the committing process spills.
    spill_directory: PathBuf,
    /// The write plan for each output spec id.
    writes: BTreeMap<i32, WritePlan>,
    /// The paths of the data files that lack an [added default](crate::added_defaults).
    unfilled: HashSet<String>,
    restore: Option<Restore>,
}

pub(super) struct Rewrite {
    start: Start,
    waiting: VecDeque<Piece>,
    /// The pieces whose tasks have been handed to the driver.
    running: Vec<Piece>,
    per_commit: usize,
    parallelism: usize,
    /// The count and total size of the delete files that apply to no data file even before the
    /// rewrite.
    dangling: (usize, i64),
    totals: Totals,
    failed_files: usize,
    failed_commits: usize,
}

impl Rewrite {
    pub(super) fn plan(
        table: &Table,
        goal: Goal,
        arguments: &Rewriting,
        parallelism: usize,
        spill_directory: &Path,
    ) -> Result<Self> {
        let mut options = Options::parse(table, goal, arguments)?;
        let branch = arguments.branch.clone().unwrap_or(MAIN_BRANCH.into());
        require_branch(table, &branch)?;
        let schema = table.metadata.current_schema();
        let filter = match (arguments.filter.bind_whole(schema), &arguments.r#where) {
            (None, Some(text)) => sql::condition(text, schema)?,
            (folded, _) => folded.unwrap_or(Filter::TRUE),
        };
        let scan = task::scan_plan(table, options.budget)?;
        let mut writes =
            BTreeMap::from([(options.spec_id, task::write_plan(table, goal, options.spec_id)?)]);

        let head = table.metadata.snapshot_for_ref(&branch);
        let live_files = LiveFiles::of(table, head.map(AsRef::as_ref))?;
        let (all, deletes) = (live_files.data(), live_files.deletes());
        let (matcher, mut data) = (Manifests::new(table, schema, filter), live_files.data_once().0);
        data.retain(|file| matcher.admits(file));
        let restore = (arguments.restores_defaults)
            .then(|| {
                Restore::plan((table, &branch), &scan, &live_files, &mut data, spill_directory)
            })
            .transpose()?;
        let unfilled = defaults::select(table, goal, arguments, &mut data);
        if goal == Goal::Compact {
            let mut held = held_specs(table, head)?;
            held.retain(|id| data.iter().any(|file| file.partitioning.spec.spec_id() == *id));
            options.keep_specs(table, arguments, held)?;
        }
        // The commit makes this call too, so any error in it shows before the work is done.
        let mut dangling = unused(table, &all, &deletes, |_, _| false)?;
        dangling.retain(|_| options.drop_dangling);
        let parallelism = parallelism.clamp(1, options.most_concurrent);
        let (tasks, groups) = attach(table, &data, &deletes)?;
        let files = data.iter().map(|file| file.scope()).zip(tasks).collect();
        let version = table.metadata.format_version();
        let pieces =
            select::pieces(goal, &options, version, files, &groups, &unfilled, parallelism);
        for piece in &pieces {
            if let Entry::Vacant(plan) = writes.entry(piece.spec_id) {
                plan.insert(task::write_plan(table, goal, piece.spec_id)?);
            }
        }
        // The first commit after an upgrade to version 3 assigns row ids. Tasks that were planned
        // before it would not copy those ids, so such a compaction makes only one commit.
        let lacks_ids = version >= FormatVersion::V3
            && all.iter().any(|file| file.entry.file.first_row_id.is_none());
        let commits = if lacks_ids && goal == Goal::Compact { 1 } else { options.most_commits };
        Ok(Self {
            per_commit: pieces.len().div_ceil(commits).max(1),
            waiting: pieces.into(),
            running: Vec::new(),
            parallelism,
            dangling: (
                dangling.len(),
                dangling.iter().map(|file| file.entry.file.own_size()).sum(),
            ),
            totals: Totals::default(),
            failed_files: 0,
            failed_commits: 0,
            start: Start {
                snapshot_id: head.map_or(0, |head| head.snapshot_id()),
                sequence: head.map_or(0, |head| head.sequence_number()),
                goal,
                options,
                branch,
                version,
                scan,
                spill_directory: spill_directory.into(),
                unfilled,
                restore,
                writes,
            },
        })
    }

    fn files(&self) -> impl Iterator<Item = &crate::live_files::FileTask> {
        self.waiting.iter().flat_map(|piece| &piece.files)
    }

    pub(super) fn need(&self) -> Option<String> {
        let files = counted(self.files().count(), "data file");
        Some(match (self.start.goal, self.dangling.0) {
            (_, 0) if self.waiting.is_empty() => return None,
            (_, count) if self.waiting.is_empty() => {
                format!("drop {}", counted(count, "unused delete file"))
            }
            (Goal::Compact, _) => format!("rewrite {files}"),
            (Goal::Positions, _) => format!("rewrite the position deletes of {files}"),
            (Goal::Convert, _) => format!("convert the equality deletes of {files}"),
        })
    }

    pub(super) fn extent(&self) -> (usize, u64) {
        (self.parallelism, self.files().map(|file| file.records).sum())
    }

    pub(super) fn next_tasks(&mut self) -> Result<Vec<Task>> {
        let count = self.parallelism.next_multiple_of(self.per_commit).min(self.waiting.len());
        self.running = self.waiting.drain(..count).collect();
        self.running
            .iter()
            .enumerate()
            .map(|(number, piece)| Task::new(&self.start, number, piece))
            .collect()
    }

    pub(super) fn commit(&mut self, table: &TableHandle, results: &[Vec<u8>]) -> Result<()> {
        let pieces = std::mem::take(&mut self.running);
        let mut outcomes = BTreeMap::new();
        for bytes in results {
            let Outcome { number, result } = Outcome::from_bytes(bytes)?;
            outcomes.insert(number, result);
        }
        let (mut finished, mut errors) = (Vec::new(), Vec::new());
        for (number, piece) in pieces.iter().enumerate() {
            match outcomes.remove(&number) {
                Some(Ok(done)) => finished.push((piece, done)),
                Some(Err(error)) => errors.push((piece, error)),
                None => errors.push((piece, err!(Interrupted, "it was stopped"))),
            }
        }
        // Report the real failure first, and not a task that was interrupted because of it.
        errors.sort_by_key(|(_, error)| error.kind() == ErrorKind::Interrupted);
        let mut chunks = finished.chunks(self.per_commit);
        let result = errors
            .into_iter()
            .try_for_each(|(piece, error)| self.tolerate(error, piece.files.len()));
        let result = result.and_then(|()| chunks.try_for_each(|chunk| self.publish(table, chunk)));
        let unsent: Vec<_> = chunks.flatten().flat_map(|(_, done)| done.paths()).collect();
        if !unsent.is_empty()
            && let Ok(storage) = table.storage(self.start.scan.granted_to())
        {
            storage.discard(unsent);
        }
        result
    }

    fn publish(&mut self, table: &TableHandle, finished: &[(&Piece, Done)]) -> Result<()> {
        match publish::publish(table, &self.start, finished) {
            Ok(totals) => self.totals += totals,
            Err(error) => {
                self.failed_commits += 1;
                let may_go_on = error.kind() == ErrorKind::CommitFailed
                    && self.failed_commits <= self.start.options.most_failed_commits;
                if !may_go_on {
                    return Err(error);
                }
                self.tolerate(error, finished.iter().map(|(piece, _)| piece.files.len()).sum())?;
            }
        }
        Ok(())
    }

    /// With partial progress, logs the error and counts the files as failed. Otherwise returns it.
    fn tolerate(&mut self, error: Error, files: usize) -> Result<()> {
        if !self.start.options.partial || error.kind() == ErrorKind::Interrupted {
            return Err(error);
        }
        tracing::warn!(
            "{} of {} stay as they are: {error}",
            counted(files, "file"),
            self.start.scan.table
        );
        self.failed_files += files;
        Ok(())
    }

    pub(super) fn finish(&mut self, table: &TableHandle) -> Result<Report> {
        if self.dangling.0 > 0 && self.totals.commits == 0 {
            self.totals += publish::publish(table, &self.start, &[])?;
        }
        Ok(self.report(&self.totals))
    }

    pub(super) fn preview(&self) -> Report {
        let deletes: BTreeMap<_, _> = (self.waiting.iter())
            .flat_map(|piece| piece.replaced_deletes(self.start.goal))
            .collect();
        let totals = Totals {
            removed_data: (self.files().count(), self.files().map(|file| file.size as i64).sum()),
            removed_deletes: (
                self.dangling.0 + deletes.len(),
                self.dangling.1 + deletes.values().sum::<u64>() as i64,
            ),
            ..Totals::default()
        };
        let mut report = self.report(&totals);
        report.counts.retain(|name, _| name.starts_with("rewritten"));
        report
    }

    fn report(&self, totals: &Totals) -> Report {
        let Totals { removed_data, added_data, removed_deletes, added_deletes, .. } = *totals;
        let mut report = Report::of(match self.start.goal {
            Goal::Compact => [
                ("rewritten_data_files_count", removed_data.0 as i64),
                ("added_data_files_count", added_data.0 as i64),
                ("rewritten_bytes_count", removed_data.1),
                ("removed_delete_files_count", removed_deletes.0 as i64),
            ],
            _ => [
                ("rewritten_delete_files_count", removed_deletes.0 as i64),
                ("added_delete_files_count", added_deletes.0 as i64),
                ("rewritten_bytes_count", removed_deletes.1),
                ("added_bytes_count", added_deletes.1),
            ],
        });
        report.counts.insert("failed_data_files_count", self.failed_files as i64);
        report
    }
}
