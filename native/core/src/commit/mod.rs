//! Publishes pending files, exactly once.
//!
//! Every attempt loads the table, asks that version which batches it has already, and makes one
//! swap that is conditional on the same version. So however often a batch is offered, and however
//! late an earlier swap lands, one swap wins. Nothing is deleted unless its swap is known to have
//! lost.

mod batch;
mod branch;
mod edit;
mod layers;
mod merge;
mod positions;
mod proof;
mod replace;
mod snapshot;
mod summary;
mod tuning;
mod upgrade;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use uuid::Uuid;

pub use batch::Checkpoint;
pub(crate) use branch::send;
pub(crate) use edit::{Added, Editor};
pub(crate) use proof::PROOF_PREFIX;
pub(crate) use replace::{Attempt, Draft, replace};
pub(crate) use summary::Collector;
pub use summary::Committed;
pub(crate) use tuning::{Patience, Tuning};

use crate::catalog::{Outcome, Table};
use crate::error::{bail, err};
use crate::fail::{self, Point};
use crate::inventory::SharedInventory;
use crate::properties::Properties;
use crate::write::Pending;
use crate::{ErrorKind, Result, TableRef, WritePlan};
use batch::{Batch, Identity};
use snapshot::Swap;

/// Commits to one table. Only [`ErrorKind::CommitFailed`] proves that a commit was not applied.
pub struct Committer {
    table: TableRef,
    branch: String,
    tuning: Tuning,
    summary: BTreeMap<String, String>,
    /// Names the batches that this committer seals, together with their count.
    run: Uuid,
    sealed: u64,
    /// The plan's id, and the table's sequence number then.
    planned: (Uuid, i64),
    storage_from_server: bool,
    budget: usize,
    /// The job's, for the delete files of `index` mode.
    properties: Properties,
    /// Keeps the manifests that `index` mode reads from one commit to the next.
    _inventory: Option<Arc<SharedInventory>>,
    /// The key files of the last sealed batches. Their checkpoint is the one that a restart
    /// restores, and after a rollback it needs them again.
    spent: Mutex<Vec<String>>,
}

impl Committer {
    /// Opens a committer with a new identity. `summary` goes into each snapshot's.
    pub fn new(
        table: TableRef,
        plan: &WritePlan,
        mut summary: BTreeMap<String, String>,
    ) -> Result<Self> {
        summary.extend(plan.summary.clone());
        Ok(Self {
            table,
            branch: plan.branch.clone(),
            tuning: Tuning::new(&plan.properties)?,
            summary,
            run: Uuid::new_v4(),
            sealed: 0,
            planned: (plan.id, plan.sequence),
            storage_from_server: plan.storage_from_server,
            budget: plan.budget()?,
            properties: plan.properties.clone(),
            _inventory: plan
                .is_indexed()?
                .then(|| SharedInventory::of(plan.table_uuid, &plan.branch, &plan.keys)),
            spent: Mutex::default(),
        })
    }

    /// Gives the pending files that reached a Flink barrier an identity that nothing can repeat.
    /// Each comes with the checkpoint at which it was flushed. The result is versioned bytes.
    pub fn seal(&mut self, checkpoint: Checkpoint, flushed: &[(i64, &[u8])]) -> Result<Vec<u8>> {
        let after = self.table.load()?.metadata.last_sequence_number();
        self.sealed += 1;
        batch::seal(self.run, self.sealed, after, checkpoint, &self.branch, flushed)
    }

    /// Seals the last files of a Flink job that takes no checkpoints. No state will hold the
    /// batch, so its identity comes from the plan and the job: a task that runs again repeats it.
    pub fn seal_last(&self, checkpoint: Checkpoint, flushed: &[(i64, &[u8])]) -> Result<Vec<u8>> {
        let (plan, after) = self.planned;
        let name = format!("{plan}/{}/{}", checkpoint.job_id, checkpoint.operator_id);
        let run = murmur3::murmur3_x64_128(&mut name.as_bytes(), 0).unwrap_or_default();
        batch::seal(Uuid::from_u128(run), 1, after, checkpoint, &self.branch, flushed)
    }

    /// Commits those of the sealed batches that the table lacks. They come oldest first, and must
    /// include every earlier batch that may be uncommitted. Any committer may have sealed them.
    pub fn commit_sealed(&self, sealed: &[&[u8]]) -> Result<Committed> {
        let batches =
            sealed.iter().map(|bytes| batch::unseal(bytes)).collect::<Result<Vec<_>>>()?;
        let mut committed = Committed::default();
        for batches in batches.chunk_by(|a, b| a.branch == b.branch) {
            committed += self.commit(batches)?;
        }
        let is_last = |batch: &Batch| matches!(&batch.identity, Identity::Sealed { checkpoint, .. } if checkpoint.checkpoint_id == i64::MAX);
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let mut done =
            std::mem::replace(&mut *spent, batches.iter().flat_map(Batch::key_files).collect());
        done.retain(|file| !spent.contains(file));
        if batches.last().is_some_and(is_last) {
            done.append(&mut spent);
        }
        self.delete(&done);
        Ok(committed)
    }

    /// Commits the pending files of a Spark epoch, unless the table has that epoch of that query.
    pub fn commit_epoch(&self, query: &str, epoch: u64, pending: &[&[u8]]) -> Result<Committed> {
        let query = query.to_owned();
        self.commit_unsealed(Identity::Epoch { query, epoch }, pending)
    }

    /// Commits the pending files of a job that is never replayed.
    pub fn commit_once(&self, pending: &[&[u8]]) -> Result<Committed> {
        let after = self.table.load()?.metadata.last_sequence_number();
        self.commit_unsealed(Identity::Once { id: Uuid::new_v4(), after }, pending)
    }

    fn commit_unsealed(&self, identity: Identity, pending: &[&[u8]]) -> Result<Committed> {
        if pending.is_empty() {
            return Ok(Committed::default());
        }
        let flushed = pending.iter().map(|bytes| (0, *bytes));
        let batch = Batch::new(identity, &self.branch, flushed)?;
        let committed = self.commit(std::slice::from_ref(&batch))?;
        self.delete(&batch.key_files());
        Ok(committed)
    }

    fn delete(&self, files: &[String]) {
        if !files.is_empty()
            && let Ok(storage) = self.table.storage(self.storage_from_server)
        {
            storage.discard(files.iter().map(String::as_str));
        }
    }

    /// Deletes pending files that are known not to be committed, and never will be.
    pub fn discard(&self, pending: &[&[u8]]) -> Result<()> {
        let storage = self.table.storage(self.storage_from_server)?;
        for bytes in pending {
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
                match send(&self.table, &table, &swap.requirements, &swap.updates)? {
                    Outcome::Committed => return Ok(swap.committed),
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
            if proof::is_committed(table, batch)? {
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
            "{count} files of a restored checkpoint no longer exist, among them {}; restore them, or start from an earlier savepoint",
            missing[..count.min(NAMED)].join(", ")
        )),
    }
}
