//! The one loop that changes tables: load them, prepare their commits, swap, and try again.
//!
//! The swap is the catalog's atomic update of the table. Its outcome is committed, conflicted or
//! unknown. A conflict does not prove that the change is absent, since a gateway that repeats a
//! request makes it conflict with itself. So after a conflict or an unknown outcome, the loop loads
//! the table and looks for the change before it tries again or gives up.

use crate::backend::Outcome;
use crate::retry::{Retries, Schedule, version_of};
use crate::swap::{Swap, send};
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

    /// Says that the last prepared commit was not applied and never will be, because the loop has
    /// failed for another table.
    fn abandon(&mut self, _table: &Table) {}

    /// The result of the last prepared commit, which the catalog has applied.
    fn committed(&mut self) -> Result<Self::Output>;

    /// Whether the change may be in the table although the loop ends in an error. `was_unknown`
    /// says whether any swap had an unknown outcome.
    fn is_in_doubt(&self, was_unknown: bool) -> bool {
        was_unknown
    }
}

/// Changes different tables of one catalog, as [`TableHandle::transact`] changes one. If the catalog
/// has transactions, every swap covers all the tables that still lack their change. Otherwise an
/// error may leave some of them changed.
pub fn transact_together<'a, T: Transaction + 'a>(
    changes: impl IntoIterator<Item = (&'a TableHandle, &'a mut T)>,
    retries: Retries<'a>,
) -> Result<Vec<T::Output>> {
    run(changes.into_iter().map(|(table, change)| Member::new(table, change)).collect(), retries)
}

/// One table of a swap.
struct Member<'a, T: Transaction> {
    target: &'a TableHandle,
    transaction: &'a mut T,
    loaded: Option<Table>,
    /// A commit that has not been applied, with its base. It is sent again while that is current.
    ready: Option<(Table, TableCommit)>,
    output: Option<T::Output>,
}

impl<'a, T: Transaction> Member<'a, T> {
    fn new(target: &'a TableHandle, transaction: &'a mut T) -> Self {
        Self { target, transaction, loaded: None, ready: None, output: None }
    }

    fn has_changed(&self) -> bool {
        let versions = self.ready.as_ref().zip(self.loaded.as_ref());
        versions.is_some_and(|((base, _), now)| version_of(base) != version_of(now))
    }
}

fn run<'a, T: Transaction>(
    mut members: Vec<Member<'a, T>>,
    retries: Retries<'a>,
) -> Result<Vec<T::Output>> {
    let (mut attempts, count) = (Attempts::new(retries), members.len());
    let Err(mut error) = attempts.repeat(&mut members) else {
        return Ok(members.into_iter().filter_map(|member| member.output).collect());
    };
    if let Some(table) = attempts.at.filter(|_| count > 1) {
        error = error.context(format_args!("table {table}"));
    }
    // A refused commit may have been applied through a gateway, until a load shows otherwise.
    for member in members.iter_mut().filter(|_| !attempts.was_refused) {
        member.ready.iter().for_each(|(base, _)| member.transaction.abandon(base));
    }
    if !members.iter().any(|it| it.transaction.is_in_doubt(attempts.schedule.was_unknown)) {
        return Err(error);
    }
    let is_interrupted = error.kind() == ErrorKind::Interrupted;
    let kind = if is_interrupted { error.kind() } else { ErrorKind::CommitStateUnknown };
    Err(error
        .with_kind(kind)
        .context("the commit may have been applied, so no file that it adds may be deleted"))
}

struct Attempts<'a> {
    schedule: Schedule<'a>,
    /// The table that is being worked on, for errors.
    at: Option<&'a TableHandle>,
    /// Whether a commit was refused, and its table has not been looked at since.
    was_refused: bool,
    /// Why the last swap failed.
    cause: String,
}

impl<'a> Attempts<'a> {
    fn new(retries: Retries<'a>) -> Self {
        Self {
            schedule: Schedule::new(retries),
            at: None,
            was_refused: false,
            cause: String::new(),
        }
    }

    fn repeat<T: Transaction>(&mut self, members: &mut [Member<'a, T>]) -> Result<()> {
        let is_done = |members: &[Member<T>]| members.iter().all(|it| it.output.is_some());
        loop {
            self.look(members)?;
            if is_done(members) {
                return Ok(());
            }
            if self.schedule.is_over() {
                let cause = &self.cause;
                bail!(
                    CommitFailed,
                    "{cause}; the attempts that `commit.retry.*` allows are used up"
                );
            }
            if self.schedule.may_swap() {
                if !self.prepare(members)? {
                    members.iter_mut().for_each(|member| member.loaded = None);
                    continue;
                }
                self.swap(members)?;
            }
            if is_done(members) {
                return Ok(());
            }
            frazil_base::interrupt::check_interrupt()?;
            let tables = Vec::from_iter(members.iter_mut().filter_map(|it| it.loaded.take()));
            if let Some(wait) = self.schedule.next_wait(&tables)? {
                tracing::info!("looking at {} again in {wait:?}: {}", tables[0].name, self.cause);
                tables[0].storage.runtime().sleep(wait)?;
            }
        }
    }

    /// Loads the tables that lack their change, and looks for it in them.
    fn look<T: Transaction>(&mut self, members: &mut [Member<'a, T>]) -> Result<()> {
        for member in members.iter_mut().filter(|it| it.output.is_none() && it.loaded.is_none()) {
            self.at = Some(member.target);
            member.loaded = Some(member.target.load_for_attempt()?);
        }
        // If no change explains a conflict, each transaction gets to draw its own conclusion.
        let is_explained = !self.was_refused || members.iter().any(Member::has_changed);
        let keeps_commits = is_explained && self.schedule.may_swap();
        for member in members.iter_mut().filter(|it| it.output.is_none()) {
            if member.has_changed() || !keeps_commits {
                member.ready = None;
            }
            if let (None, Some(table)) = (&member.ready, &member.loaded) {
                self.at = Some(member.target);
                member.output = member.transaction.find(table)?;
            }
        }
        (self.at, self.was_refused) = (None, false);
        Ok(())
    }

    /// Returns false if a table has to be loaded again first.
    fn prepare<T: Transaction>(&mut self, members: &mut [Member<'a, T>]) -> Result<bool> {
        for member in members.iter_mut().filter(|it| it.output.is_none() && it.ready.is_none()) {
            let Some(table) = &member.loaded else { continue };
            self.at = Some(member.target);
            match member.transaction.prepare(table)? {
                Prepared::Done(output) => member.output = Some(output),
                Prepared::Commit(commit) => member.ready = Some((table.clone(), commit)),
                Prepared::Stale => return Ok(false),
            }
        }
        self.at = None;
        Ok(true)
    }

    fn swap<T: Transaction>(&mut self, members: &mut [Member<'a, T>]) -> Result<()> {
        let swaps = members.iter().filter_map(|member| {
            let (base, commit) = member.ready.as_ref()?;
            Some(Swap { target: member.target, base, commit })
        });
        let outcomes = send(&Vec::from_iter(swaps));
        let mut failure: Option<Error> = None;
        for (member, outcome) in members.iter_mut().filter(|it| it.ready.is_some()).zip(outcomes) {
            member.transaction.sent(&outcome);
            let ready = member.ready.take();
            match outcome {
                Ok(Outcome::Committed) => member.output = Some(member.transaction.committed()?),
                Ok(Outcome::Conflicted(why)) => {
                    (member.ready, self.was_refused, self.cause) = (ready, true, why)
                }
                Ok(Outcome::Unknown(why)) => (self.schedule.was_unknown, self.cause) = (true, why),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(()), Err)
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
        let member = Member { loaded, ..Member::new(self, transaction) };
        let output = run(vec![member], retries)?.pop();
        output.ok_or_else(|| err!(Internal, "a transaction has no result"))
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
