//! The one loop that changes a table: load it, prepare a commit, swap, and try again.
//!
//! The swap is the catalog's atomic update of the table. Its outcome is committed, conflicted or
//! unknown. A conflict does not prove that the change is absent, since a gateway that repeats a
//! request makes it conflict with itself. So after a conflict or an unknown outcome, the loop loads
//! the table and looks for the change before it tries again or gives up.

use crate::backend::Outcome;
use crate::retry::{Retries, Schedule};
use crate::table_commit::{Effect, TableCommit};
use crate::table_handle::TableHandle;
use frazil_base::error::{Error, ErrorKind, Result, bail, err};
use frazil_base::fail::{self, Point};
use frazil_format::metadata::Table;

/// The result of preparing a transaction on one version of the table.
pub enum Prepared<T> {
    /// There is nothing to change.
    Done(T),
    /// The commit to send to the catalog.
    Commit(TableCommit),
    /// The version is of no use any more, because a snapshot that was being read has expired.
    Stale,
}

/// A change of one table, which can be prepared again for each new version.
pub trait Transaction {
    /// What the caller gets once the change is made.
    type Output;

    /// Looks for the change in a version that has just been loaded. A result ends the loop.
    fn find(&mut self, table: &Table) -> Result<Option<Self::Output>>;

    /// Prepares the change for the version in which [`find`](Self::find) did not find it.
    fn prepare(&mut self, table: &Table) -> Result<Prepared<Self::Output>>;

    /// Receives the outcome of each swap, including failures.
    fn sent(&mut self, _outcome: &Result<Outcome>) {}

    /// The result of the last prepared commit, which the catalog has applied.
    fn committed(&mut self) -> Result<Self::Output>;

    /// Whether the change may be in the table although the loop ends in an error. `was_unknown`
    /// says whether any swap had an unknown outcome.
    fn is_in_doubt(&self, was_unknown: bool) -> bool {
        was_unknown
    }
}

impl TableHandle {
    /// Makes a change. `loaded` saves the first load, if the caller has just made one.
    ///
    /// If this fails while the outcome of a swap is unknown, the error's kind is
    /// [`CommitStateUnknown`](ErrorKind::CommitStateUnknown) or
    /// [`Interrupted`](ErrorKind::Interrupted).
    pub fn transact<T: Transaction>(
        &self,
        loaded: Option<Table>,
        retries: Retries,
        transaction: &mut T,
    ) -> Result<T::Output> {
        let mut schedule = Schedule::new(retries);
        self.repeat(loaded, &mut schedule, transaction).map_err(|error: Error| {
            if !transaction.is_in_doubt(schedule.was_unknown) {
                return error;
            }
            let is_interrupted = error.kind() == ErrorKind::Interrupted;
            let kind = if is_interrupted { error.kind() } else { ErrorKind::CommitStateUnknown };
            error
                .with_kind(kind)
                .context("the commit may have been applied, so no file that it adds may be deleted")
        })
    }

    fn repeat<T: Transaction>(
        &self,
        mut loaded: Option<Table>,
        schedule: &mut Schedule,
        transaction: &mut T,
    ) -> Result<T::Output> {
        let mut cause = String::new();
        loop {
            let table = loaded.take().map_or_else(|| self.load_for_attempt(), Ok)?;
            if let Some(output) = transaction.find(&table)? {
                return Ok(output);
            }
            if schedule.is_over() {
                bail!(
                    CommitFailed,
                    "{cause}; the attempts that `commit.retry.*` allows are used up"
                );
            }
            if schedule.may_swap() {
                let commit = match transaction.prepare(&table)? {
                    Prepared::Done(output) => return Ok(output),
                    Prepared::Commit(commit) => commit,
                    Prepared::Stale => continue,
                };
                let outcome = send(self, &table, &commit);
                transaction.sent(&outcome);
                cause = match outcome? {
                    Outcome::Committed => return transaction.committed(),
                    Outcome::Conflicted(why) => why,
                    Outcome::Unknown(why) => {
                        schedule.was_unknown = true;
                        why
                    }
                };
            }
            frazil_base::interrupt::check_interrupt()?;
            if let Some(wait) = schedule.next_wait(&table)? {
                tracing::info!("looking at {self} again in {wait:?}: {cause}");
                table.storage.runtime().sleep(wait)?;
            }
        }
    }

    fn load_for_attempt(&self) -> Result<Table> {
        let table = self.load()?;
        if fail::land(Point::LandBeforeLoad, table.metadata.location()) {
            return self.load();
        }
        Ok(table)
    }

    /// Makes a change of metadata alone. `prepare` gives the commit for a version, which may have
    /// no updates, and what the caller gets if that commit is the one that is applied.
    pub fn change_metadata<T>(
        &self,
        loaded: Option<Table>,
        prepare: impl FnMut(&Table) -> Result<(TableCommit, T)>,
    ) -> Result<T> {
        let mut change = MetadataChange { prepare, sent: Vec::new() };
        self.transact(loaded, Retries::UntilTimeout, &mut change)
    }
}

struct MetadataChange<F, T> {
    prepare: F,
    /// The commits that may be in the table, with their results.
    sent: Vec<(Effect, T)>,
}

impl<T, F: FnMut(&Table) -> Result<(TableCommit, T)>> Transaction for MetadataChange<F, T> {
    type Output = T;

    fn find(&mut self, table: &Table) -> Result<Option<T>> {
        let found = self.sent.iter().rposition(|(effect, _)| effect.shows_in(table));
        Ok(found.map(|at| self.sent.swap_remove(at).1))
    }

    fn prepare(&mut self, table: &Table) -> Result<Prepared<T>> {
        let (commit, output) = (self.prepare)(table)?;
        if commit.updates.is_empty() {
            return Ok(Prepared::Done(output));
        }
        if self.sent.iter().any(|(effect, _)| effect.may_be_hidden(table)) {
            bail!(
                CommitStateUnknown,
                "the catalog's reply was lost, and the table has changed since"
            );
        }
        // Earlier refused attempts were looked for and not found, so they can be forgotten.
        self.sent.retain(|(effect, _)| !effect.was_refused);
        self.sent.push((Effect::of(table, &commit), output));
        Ok(Prepared::Commit(commit))
    }

    fn sent(&mut self, outcome: &Result<Outcome>) {
        if let Some((effect, _)) = self.sent.last_mut() {
            effect.was_refused = matches!(outcome, Ok(Outcome::Conflicted(_)));
        }
    }

    fn committed(&mut self) -> Result<T> {
        self.sent
            .pop()
            .map(|(_, output)| output)
            .ok_or_else(|| err!(Internal, "no commit was sent"))
    }
}

/// Sends a swap. After an `Interrupted` or `CommitStateUnknown` error it may have been applied.
fn send(target: &TableHandle, base: &Table, commit: &TableCommit) -> Result<Outcome> {
    let location = base.metadata.location();
    let TableCommit { requirements, updates } = commit.clone();
    if fail::fires(Point::BeforeSwap, location) {
        bail!(Storage, "injected fault before the swap");
    }
    if fail::fires(Point::HoldSwap, location) {
        let (target, base) = (target.clone(), base.clone());
        fail::hold(location, move || drop(target.commit(&base, &requirements, updates)));
        bail!(CommitStateUnknown, "injected fault: the swap is held back");
    }
    fail::land(Point::LandBeforeSwap, location);
    if fail::fires(Point::RepeatSwap, location) {
        target.commit(base, &requirements, updates.clone())?;
    }
    fail::step();
    let outcome = target.commit(base, &requirements, updates)?;
    fail::step();
    if matches!(outcome, Outcome::Committed) {
        if fail::fires(Point::AfterSwap, location) {
            bail!(CommitStateUnknown, "injected fault after the swap");
        }
        if fail::fires(Point::LoseReply, location) {
            return Ok(Outcome::Unknown("injected fault: the reply was lost".into()));
        }
    }
    Ok(outcome)
}
