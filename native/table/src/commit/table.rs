//! Commits to one table.
//!
//! Every attempt loads the table, asks that version which batches it has already, and makes one
//! swap that is conditional on the same version. So however often a batch is offered, and however
//! late an earlier swap lands, one swap wins. Nothing is deleted unless its swap is known to have
//! lost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use uuid::Uuid;

use super::batch::{Batch, Identity};
use super::overwrite::{Overwrite, Removal};
use super::snapshot::Swap;
use super::{Committed, Progress, proof};
use crate::live_files::SharedInventory;
use crate::write::{LOAD_KEY, Pending, Purpose, Tally, WritePlan};
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_base::fail::{self, Point};
use frazil_base::properties::Properties;
use frazil_catalog::{Outcome, TableRef, Tuning, send};
use frazil_format::filter::Expression;
use frazil_format::metadata::Table;

/// The summary keys of a Spark job's count of records.
const SEEN_KEY: &str = "frazil.seen-records";
const DIRTY_KEY: &str = "frazil.dirty-records";

pub(super) struct TableCommitter {
    pub(super) table: TableRef,
    pub(super) branch: String,
    pub(super) tuning: Tuning,
    pub(super) summary: BTreeMap<String, String>,
    /// The files of this run's batches need no checking.
    run: Uuid,
    storage_from_server: bool,
    pub(super) budget: usize,
    pub(super) spill_directory: PathBuf,
    /// The job's, for the delete files of `index` mode.
    pub(super) properties: Properties,
    /// Keeps the manifests that `index` mode reads from one commit to the next.
    _inventory: Option<Arc<SharedInventory>>,
    pub(super) overwrite: Option<Overwrite>,
    /// The summary entry of a write that records its progress, and what records it.
    pub(super) load: Option<(String, Arc<dyn Progress>)>,
    /// The key files of the last sealed batches. Their checkpoint is the one that a restart
    /// restores, and after a rollback it needs them again.
    spent: Vec<String>,
}

impl TableCommitter {
    pub(super) fn new(
        table: TableRef,
        plan: &WritePlan,
        mut summary: BTreeMap<String, String>,
        progress: Option<Arc<dyn Progress>>,
        run: Uuid,
        spill_directory: PathBuf,
    ) -> Result<Self> {
        summary.extend(plan.summary.clone());
        let load = match (summary.remove(LOAD_KEY), progress) {
            (Some(_), None) => {
                bail!(InvalidArgument, "only a load can set the summary key `{LOAD_KEY}`")
            }
            (entry, progress) => entry.zip(progress),
        };
        let removal = match load.as_ref().is_some_and(|(_, progress)| progress.replaces_rows()) {
            true => Removal::Matching(Expression::And(Vec::new())),
            false => Removal::Partitions,
        };
        Ok(Self {
            table,
            branch: plan.branch.clone(),
            tuning: Tuning::new(&plan.properties)?,
            summary,
            run,
            storage_from_server: plan.storage_from_server,
            budget: plan.budget()?,
            spill_directory,
            properties: plan.properties.clone(),
            _inventory: plan
                .is_indexed()?
                .then(|| SharedInventory::of(plan.table_uuid, &plan.branch, &plan.keys)),
            overwrite: (plan.purpose == Purpose::Overwrite)
                .then(|| Overwrite::new(plan, removal))
                .transpose()?,
            load,
            spent: Vec::new(),
        })
    }

    pub(super) fn commit_sealed(&mut self, batches: &[Batch]) -> Result<Committed> {
        let mut committed = Committed::default();
        for batches in batches.chunk_by(|a, b| a.branch == b.branch) {
            committed += self.commit(batches)?;
        }
        let is_last = |batch: &Batch| matches!(&batch.identity, Identity::Sealed { checkpoint, .. } if checkpoint.checkpoint_id == i64::MAX);
        let mut done =
            std::mem::replace(&mut self.spent, batches.iter().flat_map(Batch::key_files).collect());
        done.retain(|file| !self.spent.contains(file));
        if batches.last().is_some_and(is_last) {
            done.append(&mut self.spent);
        }
        self.delete(&done);
        Ok(committed)
    }

    pub(super) fn commit_unsealed(
        &self,
        identity: Identity,
        flushed: &[(i64, Vec<u8>)],
    ) -> Result<Committed> {
        let flushed = flushed.iter().map(|(at, bytes)| (*at, &bytes[..]));
        let batch = Batch::new(identity, &self.branch, flushed)?;
        let committed = self.commit(std::slice::from_ref(&batch))?;
        self.delete(&batch.key_files());
        Ok(committed)
    }

    /// Puts a count into the summaries of the next snapshots.
    pub(super) fn note(&mut self, tally: Tally) {
        let entries = [(SEEN_KEY, tally.rows), (DIRTY_KEY, tally.dirty)];
        self.summary.extend(entries.map(|(key, count)| (key.into(), count.to_string())));
    }

    /// Adds the count of a query's earlier epochs to that of this one, and notes the sum.
    pub(super) fn carry_on(&mut self, query: &str, epoch: u64, mut tally: Tally) -> Result<Tally> {
        let table = self.table.load()?;
        let earlier = table.ancestry(table.head(&self.branch)).find_map(|snapshot| {
            let summary = &snapshot.summary().additional_properties;
            let number = |key: &str| summary.get(key)?.parse::<u64>().ok();
            (summary.get(proof::QUERY_KEY)? == query && number(proof::EPOCH_KEY)? < epoch)
                .then_some(Tally { rows: number(SEEN_KEY)?, dirty: number(DIRTY_KEY)? })
        });
        tally += earlier.unwrap_or_default();
        self.note(tally);
        Ok(tally)
    }

    fn delete(&self, files: &[String]) {
        if !files.is_empty()
            && let Ok(storage) = self.table.storage(self.storage_from_server)
        {
            storage.discard(files.iter().map(String::as_str));
        }
    }

    pub(super) fn discard(&self, flushed: &[(i64, Vec<u8>)]) -> Result<()> {
        let storage = self.table.storage(self.storage_from_server)?;
        for (_, bytes) in flushed {
            storage.discard(Pending::from_bytes(bytes)?.paths());
        }
        Ok(())
    }

    fn commit(&self, batches: &[Batch]) -> Result<Committed> {
        let mut in_doubt = None;
        self.retry(batches, &mut in_doubt).map_err(|error| {
            let table = &self.table;
            match in_doubt {
                None => error.context(format_args!("cannot commit to {table}")),
                Some(_) if error.kind() == ErrorKind::Interrupted => error,
                Some(_) => error.with_kind(ErrorKind::CommitStateUnknown).context(format_args!(
                    "a commit to {table} may have been applied, so its files must not be deleted"
                )),
            }
        })
    }

    /// `in_doubt` is set to what a swap added, if its outcome is unknown.
    fn retry(&self, batches: &[Batch], in_doubt: &mut Option<Committed>) -> Result<Committed> {
        let started = Instant::now();
        let (mut retries, mut checks) =
            (self.tuning.retry.waits(started), self.tuning.status_check.waits(started));
        let (mut may_swap, mut may_look) = (true, true);
        let mut cause = String::new();
        let mut refused: Option<(Swap, usize)> = None;
        loop {
            let table = self.load()?;
            let owed = self.owed(&table, batches)?;
            if let Some((swap, was_owed)) = refused.take() {
                match swap.was_applied(&table) {
                    Some(true) => *in_doubt = Some(swap.committed),
                    // Its snapshots may have come and expired, leaving their manifests in use.
                    None if owed.len() < was_owed => {}
                    _ => swap.discard(&table),
                }
            }
            if owed.is_empty() {
                return Ok(in_doubt.take().unwrap_or_default());
            }
            if !may_look {
                bail!(
                    CommitFailed,
                    "{cause}; the attempts that `commit.retry.*` allows are used up"
                );
            }
            if may_swap {
                let head = table.head(&owed[0].branch);
                let swap = match Swap::prepare(&table, &owed, self) {
                    Err(error) if self.table.lost_to_expiry(head, &error) => continue,
                    swap => swap?,
                };
                if swap.updates.is_empty() {
                    return Ok(in_doubt.take().unwrap_or_default());
                }
                match send(&self.table, &table, &swap.requirements, &swap.updates)? {
                    Outcome::Committed => {
                        self.delete(&swap.unneeded);
                        return Ok(swap.committed);
                    }
                    Outcome::Conflicted(why) => {
                        refused = Some((swap, owed.len()));
                        cause = why;
                    }
                    Outcome::Unknown(why) => {
                        *in_doubt = Some(swap.committed);
                        cause = why;
                    }
                }
            }
            let retry = retries.next();
            may_swap = retry.is_some();
            let wait = retry.or_else(|| checks.next().filter(|_| in_doubt.is_some()));
            may_look = wait.is_some();
            if let Some(wait) = wait {
                tracing::info!("looking at {} again in {wait:?}: {cause}", self.table);
                table.storage.runtime().sleep(wait)?;
            }
        }
    }

    fn load(&self) -> Result<Table> {
        let table = self.table.load()?;
        match fail::land(Point::LandBeforeLoad, table.metadata.location()) {
            true => self.table.load(),
            false => Ok(table),
        }
    }

    /// The batches that this version of the table lacks.
    fn owed<'a>(&self, table: &Table, batches: &'a [Batch]) -> Result<Vec<&'a Batch>> {
        let mut owed = Vec::new();
        for batch in batches {
            if let Some(pending) =
                batch.pending().find(|pending| pending.table_uuid != table.metadata.uuid())
            {
                bail!(
                    CommitFailed,
                    "the files were written for table {} with UUID {}, and this one has {}; it was replaced, or the job's state belongs to another table",
                    pending.table,
                    pending.table_uuid,
                    table.metadata.uuid()
                );
            }
            if proof::is_committed(table, batch)?
                && !fail::fires(Point::ForgetCommits, table.metadata.location())
            {
                continue;
            }
            if matches!(batch.identity, Identity::Sealed { run, .. } if run != self.run) {
                check_files_exist(table, batch)?;
            }
            owed.push(batch);
        }
        Ok(owed)
    }
}

/// Restored files may have been removed as orphans while the job was stopped.
fn check_files_exist(table: &Table, batch: &Batch) -> Result<()> {
    const NAMED: usize = 5;
    let missing = table.storage.missing(batch.pending().flat_map(Pending::paths))?;
    match missing.len() {
        0 => Ok(()),
        count => Err(err!(
            CommitFailed,
            "{count} files of a restored checkpoint no longer exist, among them {}: they were removed as orphans, or rolled back and expired. Restore them, or start from an earlier savepoint",
            missing[..count.min(NAMED)].join(", ")
        )),
    }
}
