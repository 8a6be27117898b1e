//! Checks whether commits since a read conflict with what was read. The rules are Iceberg Java's.

use std::collections::HashSet;
use std::sync::Arc;

use iceberg::spec::{Operation, Schema};

use crate::live_files::{DeleteAtStep, LiveEntry, attach};
use crate::scan::effect;
use frazil_base::error::{Result, bail};
use frazil_format::filter::Filter;
use frazil_format::manifest::{Content, Status, read_list, read_manifests};
use frazil_format::metadata::{SnapshotRef, Table};

/// The rows in which a concurrent change may be a conflict.
pub(super) enum Scope<'a> {
    Rows(&'a Filter, &'a Schema),
    /// Whole partitions, each encoded by [`LiveEntry::scope`].
    Partitions(&'a HashSet<Vec<u8>>),
}

impl Scope<'_> {
    pub(super) fn reaches(&self, file: &LiveEntry) -> bool {
        match self {
            Self::Rows(filter, schema) => file.may_hold(filter, schema),
            Self::Partitions(all) => {
                let is_global = file.entry.file.content == Content::EqualityDeletes
                    && file.partitioning.active().next().is_none();
                is_global || all.contains(&file.scope())
            }
        }
    }
}

/// Which concurrent changes in the scope are conflicts: added data files, added delete files or
/// removed data files.
pub(super) struct Checks {
    /// The snapshot that was read. Without one, the whole history counts.
    pub(super) since: Option<i64>,
    pub(super) data: bool,
    pub(super) deletes: bool,
    pub(super) removals: bool,
}

/// The changes since the read that must be checked against individual data files.
#[derive(Default)]
pub(super) struct Since {
    deletes: Vec<DeleteAtStep>,
    /// The data files that a `delete` snapshot removed, so that none of their rows was rewritten.
    pub(super) deleted_whole: HashSet<String>,
}

const REMEDY: &str = "nothing was changed, so run the statement again";

impl Checks {
    pub(super) fn run(
        &self,
        table: &Table,
        head: Option<&SnapshotRef>,
        scope: &Scope,
    ) -> Result<Since> {
        let later = table.ancestry(head).take_while(|s| Some(s.snapshot_id()) != self.since);
        let later: Vec<_> = later.collect();
        let reached =
            later.last().map_or(head.map(|h| h.snapshot_id()), |s| s.parent_snapshot_id());
        let is_cut = later.last().is_some_and(|oldest| table.hides_ancestors_of(oldest));
        if reached != self.since || is_cut {
            bail!(
                CommitFailed,
                "the history since the table was read has expired or was rolled back; {REMEDY}"
            );
        }
        let mut since = Since::default();
        for snapshot in later.into_iter().filter(|s| *effect(s) != Operation::Replace) {
            for file in changed(table, snapshot)? {
                let (entry, id) = (&file.entry, snapshot.snapshot_id());
                let (path, is_data) = (&entry.file.path, entry.file.content == Content::Data);
                let (is_checked, what) = match (entry.status == Status::Added, is_data) {
                    (true, true) => (self.data, "added rows"),
                    (true, false) => (self.deletes, "deleted rows"),
                    (false, true) => (self.removals, "removed a file"),
                    (false, false) => continue,
                };
                if is_checked && scope.reaches(&file) {
                    bail!(
                        CommitFailed,
                        "the concurrent snapshot {id} {what} that may match ({path}); {REMEDY}"
                    );
                }
                if !is_data {
                    since.deletes.push((0, file));
                } else if entry.status == Status::Deleted && *effect(snapshot) == Operation::Delete
                {
                    since.deleted_whole.insert(path.clone());
                }
            }
        }
        Ok(since)
    }
}

impl Since {
    /// Fails if `gone` names a file, which was read and has been removed since.
    pub(super) fn require(&self, gone: Option<&String>) -> Result<()> {
        match gone {
            Some(path) => bail!(CommitFailed, "a concurrent commit removed {path}; {REMEDY}"),
            None => Ok(()),
        }
    }

    /// Fails if a concurrent delete applies to one of `files`. Committing a rewritten copy of that
    /// file would bring the deleted rows back.
    pub(super) fn require_undeleted(&self, table: &Table, files: &[Arc<LiveEntry>]) -> Result<()> {
        let (tasks, _) = attach(table, files, &self.deletes)?;
        match tasks.iter().find(|task| !task.positions.is_empty() || !task.groups.is_empty()) {
            Some(task) => {
                bail!(CommitFailed, "a concurrent commit deleted rows of {}; {REMEDY}", task.path)
            }
            None => Ok(()),
        }
    }
}

/// The files that a snapshot added or removed.
pub(super) fn changed(table: &Table, snapshot: &SnapshotRef) -> Result<Vec<Arc<LiveEntry>>> {
    let (id, mut files) = (snapshot.snapshot_id(), Vec::new());
    let mut own = read_list(&table.storage, snapshot)?;
    own.retain(|manifest| manifest.snapshot_id == id && manifest.files[1..] != [Some(0); 2]);
    for contents in read_manifests(table, &own) {
        let contents = contents?;
        let (partitioning, entries) = (contents.partitioning, contents.entries.into_iter());
        let entries = entries.filter(|e| e.status != Status::Existing && e.snapshot_id == id);
        files.extend(
            entries.map(|entry| Arc::new(LiveEntry { entry, partitioning: partitioning.clone() })),
        );
    }
    Ok(files)
}
