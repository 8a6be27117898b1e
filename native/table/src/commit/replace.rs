//! Commits a snapshot that changes files and no rows.
//!
//! Each attempt drafts the snapshot against the branch's newest head. All attempts have one
//! snapshot id, so at most one is ever in the table. A file is deleted only if every attempt that
//! refers to it is known to have lost.

use std::collections::HashSet;

use iceberg::TableUpdate;
use iceberg::spec::{SnapshotRef, Summary};

use super::{Attempt, branch};
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_catalog::{Outcome, Patience, TableRef, Tuning, send};
use frazil_format::manifest::{ListHeader, Manifest, write_list};
use frazil_format::metadata::Table;
use frazil_io::storage::Storage;

/// A snapshot that lacks only its manifest list.
pub(crate) struct Draft<T> {
    pub(crate) manifests: Vec<Manifest>,
    /// The data and delete files that it adds.
    pub(crate) added: Vec<String>,
    pub(crate) summary: Summary,
    /// What the caller gets if this is the draft that wins.
    pub(crate) result: T,
}

/// A swap that is not known to have lost.
struct Sent<T> {
    list: String,
    sequence: i64,
    refused: bool,
    files: HashSet<String>,
    result: Option<T>,
}

struct Replacing<'a, T> {
    target: &'a TableRef,
    branch: &'a str,
    snapshot_id: i64,
    storage: Option<Storage>,
    written: Vec<String>,
    sent: Vec<Sent<T>>,
}

/// Commits what `draft` gives, unless it gives nothing. It deletes those of the `written` files
/// that the table does not get, also when it fails.
pub(crate) fn replace<T>(
    target: &TableRef,
    branch: &str,
    written: Vec<String>,
    mut draft: impl FnMut(&mut Attempt, &SnapshotRef) -> Result<Option<Draft<T>>>,
) -> Result<Option<T>> {
    let snapshot_id = rand::random_range(1..i64::MAX);
    let mut commit =
        Replacing { target, branch, snapshot_id, storage: None, written, sent: Vec::new() };
    let result = commit.retry(&mut draft);
    let Replacing { storage, written, sent, .. } = commit;
    let unused = written.iter().filter(|file| sent.iter().all(|swap| !swap.files.contains(*file)));
    if let Some(storage) = storage {
        storage.discard(unused.map(String::as_str));
    }
    result.map_err(|error| match error.kind() {
        _ if sent.is_empty() => error,
        ErrorKind::Interrupted => error.context("the commit may have been applied"),
        _ => error
            .with_kind(ErrorKind::CommitStateUnknown)
            .context("the commit may have been applied"),
    })
}

impl<T> Replacing<'_, T> {
    fn retry(
        &mut self,
        draft: &mut impl FnMut(&mut Attempt, &SnapshotRef) -> Result<Option<Draft<T>>>,
    ) -> Result<Option<T>> {
        let (mut patience, mut given_up) = (Patience::new(), None);
        loop {
            let table = self.target.load()?;
            self.storage = Some(table.storage.clone());
            self.forget_lost(&table);
            if let Some(ours) = table.metadata.snapshot_by_id(self.snapshot_id) {
                let winner = self.sent.iter_mut().find(|swap| swap.list == ours.manifest_list());
                return Ok(winner.and_then(|swap| swap.result.take()));
            }
            if let Some(cause) = given_up {
                bail!(
                    CommitFailed,
                    "{cause}; the attempts that `commit.retry.*` allows are used up"
                );
            }
            let head = (table.metadata.snapshot_for_ref(self.branch))
                .ok_or_else(|| err!(CommitFailed, "the branch '{}' is gone", self.branch))?;
            let cause = match self.attempt(&table, head, draft) {
                Ok(None) => return Ok(None),
                Ok(Some(Outcome::Committed)) => return Ok(self.take_last()),
                Ok(Some(Outcome::Conflicted(cause) | Outcome::Unknown(cause))) => cause,
                Err(error) if self.target.lost_to_expiry([head], &error) => error.to_string(),
                Err(error) => return Err(error),
            };
            tracing::debug!("looking at {} again: {cause}", self.target);
            given_up = (!patience.wait(&table)?).then_some(cause);
        }
    }

    /// A swap has lost if another snapshot has its sequence number, or if it was refused and no
    /// snapshot has had that number. Any other may yet land, or have landed and expired.
    fn forget_lost(&mut self, table: &Table) {
        self.sent.retain(|swap| {
            // A server takes a snapshot with no parent even if its number is in use.
            let rivals =
                || table.metadata.snapshots().filter(|s| s.sequence_number() == swap.sequence);
            let is_lost = rivals().any(|rival| rival.parent_snapshot_id().is_some())
                || (swap.refused && table.metadata.last_sequence_number() < swap.sequence);
            !is_lost || rivals().any(|snapshot| snapshot.manifest_list() == swap.list)
        });
    }

    /// The result of the last swap, which has won.
    fn take_last(&mut self) -> Option<T> {
        let mut winner = self.sent.pop()?;
        let result = winner.result.take();
        self.sent.retain(|swap| swap.sequence != winner.sequence);
        self.sent.push(winner);
        result
    }

    fn attempt(
        &mut self,
        table: &Table,
        head: &SnapshotRef,
        draft: &mut impl FnMut(&mut Attempt, &SnapshotRef) -> Result<Option<Draft<T>>>,
    ) -> Result<Option<Outcome>> {
        let header =
            ListHeader { snapshot_id: self.snapshot_id, ..branch::header(table, Some(head)) };
        let requirements = branch::requirements(table, self.branch)?;
        let tuning = Tuning::new(&table.properties())?;
        let mut attempt = Attempt { table, header, tuning: &tuning, written: &mut self.written };
        let Some(Draft { mut manifests, added, mut summary, result }) = draft(&mut attempt, head)?
        else {
            return Ok(None);
        };
        // Those that an earlier attempt wrote have its number.
        let own = manifests.iter_mut().filter(|m| m.snapshot_id == self.snapshot_id);
        own.for_each(|manifest| manifest.sequence = header.sequence);
        let list = branch::list_path(table, header);
        self.written.push(list.clone());
        let assigned = write_list(&table.storage, &list, header, &mut manifests)?;
        summary.additional_properties.insert("frazil-version".into(), frazil_base::VERSION.into());
        let snapshot = branch::snapshot(table, header, list.clone(), assigned, summary);
        let updates = [
            TableUpdate::AddSnapshot { snapshot },
            branch::move_to(table, self.branch, self.snapshot_id),
        ];
        let outcome = send(self.target, table, &requirements, &updates);
        let doubtful = [ErrorKind::Interrupted, ErrorKind::CommitStateUnknown];
        if outcome.as_ref().err().is_none_or(|error| doubtful.contains(&error.kind())) {
            let files = manifests.into_iter().map(|manifest| manifest.path).chain(added);
            self.sent.push(Sent {
                files: files.chain([list.clone()]).collect(),
                list,
                sequence: header.sequence,
                refused: matches!(outcome, Ok(Outcome::Conflicted(_))),
                result: Some(result),
            });
        }
        outcome.map(Some)
    }
}
