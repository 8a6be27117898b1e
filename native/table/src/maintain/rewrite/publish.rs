//! Commits a rewrite. Each attempt decides again what to add and remove, against the branch's head.
//!
//! New data files keep the starting sequence number, so later equality deletes still apply to them.
//! Later deletes of any other kind are carried over to the new files. A delete file is removed once
//! it applies to no data file.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;
use std::sync::Arc;

use iceberg::spec::{FormatVersion, Operation};

use super::carry::Carried;
use super::held_specs::{held_specs, refusal};
use super::task::{Done, Piece};
use super::{Goal, Start};
use crate::commit::{Added, Attempt, Collector, Draft, Editor, replace};
use crate::live_files::{
    DeleteAtStep, FileId, FileTask, LiveEntry, LiveFiles, PositionDelete, Positions, group_keys,
    id_of_delete, listed, unused,
};
use crate::scan::KEEPS_ROWS;
use frazil_base::error::{Result, bail};
use frazil_catalog::TableHandle;
use frazil_format::manifest::{Content, ContentFile, Entry};
use frazil_format::metadata::SnapshotRef;

/// What the commits of a rewrite changed. Each pair is a number of files and their bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) commits: usize,
    pub(super) removed_data: (usize, i64),
    pub(super) added_data: (usize, i64),
    pub(super) removed_deletes: (usize, i64),
    pub(super) added_deletes: (usize, i64),
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.commits += other.commits;
        for (sum, more) in [
            (&mut self.removed_data, other.removed_data),
            (&mut self.added_data, other.added_data),
            (&mut self.removed_deletes, other.removed_deletes),
            (&mut self.added_deletes, other.added_deletes),
        ] {
            *sum = (sum.0 + more.0, sum.1 + more.1);
        }
    }
}

/// The count and total bytes of the data files, and of the delete files.
fn measure<'a>(files: impl Iterator<Item = &'a ContentFile>) -> [(usize, i64); 2] {
    files.fold([(0, 0); 2], |mut sums, file| {
        let sum = &mut sums[usize::from(file.content != Content::Data)];
        *sum = (sum.0 + 1, sum.1 + file.own_size());
        sums
    })
}

/// Commits the tasks' files in one snapshot. Files that are known not to be committed are deleted.
pub(super) fn publish(
    table: &TableHandle,
    start: &Start,
    finished: &[(&Piece, Done)],
) -> Result<Totals> {
    let written: HashSet<_> = finished.iter().flat_map(|(_, done)| done.paths()).collect();
    let (mut live_files, mut carried, mut editor) =
        (LiveFiles::default(), Carried::new(&start.spill_directory), Editor::default());
    let totals = replace(
        table,
        &start.branch,
        written.into_iter().map(Into::into).collect(),
        |attempt, head| {
            require_unbroken(attempt, head, start)?;
            require_free_to_move(attempt, head, finished)?;
            live_files.update(attempt.table, head)?;
            let mut change = Change::new(start, &live_files);
            for (piece, done) in finished {
                match start.goal {
                    Goal::Compact => change.replace_rows(attempt, &mut carried, piece, done)?,
                    _ => change.replace_deletes(attempt, &mut carried, piece, done)?,
                }
            }
            change.draft(attempt, head, &live_files, &mut editor)
        },
    )?;
    Ok(totals.unwrap_or_default())
}

/// Fails if the starting snapshot is no longer an ancestor, or the format version has changed.
/// After a rollback, rows that the tasks found deleted may be live again.
fn require_unbroken(attempt: &Attempt, head: &SnapshotRef, start: &Start) -> Result<()> {
    if attempt.table.since(head, start.snapshot_id).is_none() {
        bail!(
            CommitFailed,
            "the snapshot {} that it started from is no longer in the branch's history: the table was rolled back, or later snapshots have expired. Run it again",
            start.snapshot_id
        );
    }
    if attempt.header.version != start.version {
        bail!(CommitFailed, "its format version changed meanwhile. Run it again");
    }
    Ok(())
}

/// Checks again that no rows leave a held spec, since another writer may have made its first
/// equality deletes while the tasks ran.
fn require_free_to_move(
    attempt: &Attempt,
    head: &SnapshotRef,
    finished: &[(&Piece, Done)],
) -> Result<()> {
    let held = held_specs(attempt.table, Some(head))?;
    let mut left = finished.iter().flat_map(|(piece, _)| {
        piece.files.iter().map(|file| file.spec_id).filter(|id| *id != piece.spec_id)
    });
    match left.find(|id| held.contains(id)) {
        Some(id) => Err(refusal(id).with_kind(frazil_base::error::ErrorKind::CommitFailed)),
        None => Ok(()),
    }
}

struct Change<'a> {
    start: &'a Start,
    /// The data files that stay, by path.
    data: HashMap<String, Arc<LiveEntry>>,
    /// The data files that are listed more than once, which always stay.
    repeated: Vec<Arc<LiveEntry>>,
    new: Vec<Arc<LiveEntry>>,
    deletes: Vec<DeleteAtStep>,
    positions: Positions,
    late_keys: Vec<DeleteAtStep>,
    /// The position deletes that each data file no longer needs.
    superseded: HashMap<String, HashSet<FileId>>,
    /// The data files whose equality deletes from before the start have become positions.
    converted: HashSet<String>,
    added: Vec<Added>,
    removed: Vec<Arc<LiveEntry>>,
}

impl<'a> Change<'a> {
    fn new(start: &'a Start, live_files: &LiveFiles) -> Self {
        let deletes = live_files.deletes();
        let (data, repeated) = live_files.data_once();
        let is_late_key = |(_, delete): &&DeleteAtStep| {
            delete.entry.file.content == Content::EqualityDeletes
                && delete.entry.sequence > start.sequence
        };
        Self {
            start,
            data: data.into_iter().map(|file| (file.entry.file.path.clone(), file)).collect(),
            repeated,
            new: Vec::new(),
            positions: Positions::new(&deletes),
            late_keys: deletes.iter().filter(is_late_key).cloned().collect(),
            deletes,
            superseded: HashMap::new(),
            converted: HashSet::new(),
            added: Vec::new(),
            removed: Vec::new(),
        }
    }

    /// A task's file with only the position deletes that the task did not see.
    fn late(&self, planned: &FileTask, now: &LiveEntry) -> Result<FileTask> {
        let current = self.positions.of(now)?.into_iter().map(|(_, delete)| delete);
        let positions = current.filter(|delete| !planned.positions.contains(delete)).collect();
        Ok(FileTask { positions, groups: Vec::new(), ..planned.clone() })
    }

    fn add(
        &mut self,
        spec_id: i32,
        sequence: Option<i64>,
        files: impl IntoIterator<Item = ContentFile>,
    ) {
        self.added.extend(files.into_iter().map(|file| Added { spec_id, sequence, file }));
    }

    fn replace_rows(
        &mut self,
        attempt: &mut Attempt,
        carried: &mut Carried,
        piece: &Piece,
        done: &Done,
    ) -> Result<()> {
        let (mut inputs, mut late) =
            (Vec::new(), Piece { spec_id: piece.spec_id, files: Vec::new(), groups: Vec::new() });
        for file in &piece.files {
            // The row ids differ if a commit since an upgrade to version 3 has assigned them.
            let is_same = |now: &Arc<LiveEntry>| {
                (now.entry.sequence, now.entry.file.first_row_id)
                    == (file.sequence, file.first_row_id)
            };
            let Some(now) = self.data.remove(&file.path).filter(is_same) else {
                bail!(
                    CommitFailed,
                    "another commit removed or changed {} meanwhile. Run it again",
                    file.path
                );
            };
            late.files.push(self.late(file, &now)?);
            inputs.push(now);
        }
        // If rows change their spec, a later equality delete would miss those that left its spec,
        // and wrongly apply to those that entered it. Such deletes are carried over instead.
        let moves = piece.files.iter().any(|file| file.spec_id != piece.spec_id);
        let keeps_sequence =
            self.start.options.keep_sequence && (!moves || self.late_keys.is_empty());
        if !keeps_sequence {
            let numbers = group_keys(attempt.table, &self.late_keys, &inputs, &mut late.groups)?;
            late.files.iter_mut().zip(numbers).for_each(|(file, groups)| file.groups = groups);
        }
        let sequence = keeps_sequence.then_some(self.start.sequence);
        for file in done.data.iter().flatten() {
            let new = listed(
                attempt.table,
                piece.spec_id,
                sequence.unwrap_or(attempt.header.sequence),
                file,
            )?;
            self.new.push(new);
        }
        self.add(piece.spec_id, sequence, done.data.iter().flatten().cloned());
        self.add(piece.spec_id, None, carried.for_rows(attempt, self.start, done, &late)?);
        self.removed.extend(inputs);
        Ok(())
    }

    /// Replaces the deletes of a piece's data files. This cannot conflict, since a data file that
    /// has been removed needs no deletes.
    fn replace_deletes(
        &mut self,
        attempt: &mut Attempt,
        carried: &mut Carried,
        piece: &Piece,
        done: &Done,
    ) -> Result<()> {
        let written: HashMap<_, _> =
            done.deletes.iter().map(|file| (file.referenced_data_file.as_ref(), file)).collect();
        let mut to_join = Vec::new();
        for (file, supersedes) in piece.files.iter().zip(&done.supersedes) {
            let Some(now) = self
                .data
                .get(&file.path)
                .filter(|now| now.entry.sequence == file.sequence)
                .cloned()
            else {
                continue;
            };
            let superseded = file.positions.iter().filter(|_| *supersedes).map(id_of_delete);
            let mut superseded: HashSet<_> = superseded.collect();
            if let Some(deletes) = written.get(&Some(&file.path)) {
                let late = self.late(file, &now)?;
                if self.start.version >= FormatVersion::V3 && !late.positions.is_empty() {
                    superseded.extend(late.positions.iter().map(id_of_delete));
                    to_join.push((late, *deletes));
                } else {
                    self.add(piece.spec_id, None, [(*deletes).clone()]);
                }
            }
            self.superseded.insert(file.path.clone(), superseded);
            if self.start.goal == Goal::Convert {
                self.converted.insert(file.path.clone());
            }
        }
        if !to_join.is_empty() {
            self.add(
                piece.spec_id,
                None,
                carried.for_vectors(attempt, self.start, piece.spec_id, to_join)?,
            );
        }
        Ok(())
    }

    fn unused_deletes(&self, attempt: &Attempt) -> Result<Vec<Arc<LiveEntry>>> {
        let (keys, positions): (Vec<_>, Vec<_>) = (self.deletes.iter().cloned())
            .partition(|(_, delete)| delete.entry.file.content == Content::EqualityDeletes);
        let is_superseded = |path: &str, delete: &PositionDelete| {
            self.superseded.get(path).is_some_and(|ids| ids.contains(&id_of_delete(delete)))
        };
        let mut data: Vec<_> = self.data.values().chain(&self.repeated).cloned().collect();
        // No existing position delete refers to a new file, even if its path bounds include one.
        let mut deletes = unused(attempt.table, &data, &positions, is_superseded)?;
        // A converted file no longer needs the equality deletes up to the starting sequence number,
        // so it is treated as having that number.
        for file in data.iter_mut().filter(|file| self.converted.contains(&file.entry.file.path)) {
            let entry = Entry { sequence: self.start.sequence, ..file.entry.clone() };
            *file = Arc::new(LiveEntry { entry, partitioning: file.partitioning.clone() });
        }
        data.extend_from_slice(&self.new);
        deletes.extend(unused(attempt.table, &data, &keys, is_superseded)?);
        Ok(deletes)
    }

    fn draft(
        mut self,
        attempt: &mut Attempt,
        head: &SnapshotRef,
        live_files: &LiveFiles,
        editor: &mut Editor,
    ) -> Result<Option<Draft<Totals>>> {
        let unused = self.unused_deletes(attempt)?;
        let Self { start, added, removed, .. } = &mut self;
        removed.extend(unused);
        if added.is_empty() && removed.is_empty() {
            return Ok(None);
        }
        let mut collector = Collector::default();
        let manifests = editor.apply(attempt, live_files, added, removed, &mut collector)?;
        let mut summary = collector.finish(
            HashMap::new(),
            Some(head.summary()),
            attempt.commit_options.partition_summaries,
        );
        let [added_data, added_deletes] = measure(added.iter().map(|added| &added.file));
        let [removed_data, removed_deletes] =
            measure(removed.iter().map(|removed| &removed.entry.file));
        // Iceberg Java's compaction ignores position deletes that a `replace` snapshot adds. A
        // running one relies on the equality deletes that a conversion removes, so the conversion
        // commits as an `overwrite`, which that compaction sees as a conflict.
        // To other readers, filling in a default changes the rows.
        let fills = removed.iter().any(|file| start.unfilled.contains(&file.entry.file.path));
        let must_be_noticed = fills || (start.goal == Goal::Convert && added_deletes.0 > 0);
        summary.operation = if must_be_noticed { Operation::Overwrite } else { Operation::Replace };
        summary
            .additional_properties
            .extend(must_be_noticed.then(|| (KEEPS_ROWS.into(), "true".into())));
        Ok(Some(Draft {
            manifests,
            added: added.iter().map(|added| added.file.path.clone()).collect(),
            summary,
            result: Totals { commits: 1, removed_data, added_data, removed_deletes, added_deletes },
        }))
    }
}
