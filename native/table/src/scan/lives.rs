//! Finds the files that a run of snapshots adds, removes or deletes from.
//!
//! Each snapshot's manifest list is compared with the one before, and only the manifests that came
//! or went are read. The others are read once, and only where a new delete file may reach them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::live_files::{
    DeleteAtStep, LiveEntry, Manifests, Named, PositionDelete, Reach, SharedPositions, id_of,
    name_of,
};
use frazil_base::error::Result;
use frazil_base::partition::Partitioning;
use frazil_format::manifest::{Content, Entry, Manifest, read_lists};
use frazil_format::metadata::{SnapshotRef, Table};
use frazil_format::parquet::read::Io;
use frazil_format::row_file::RowFile;

/// A data file, and the steps that add and remove it. Step 0 is all that came before the first.
pub(super) struct Life {
    pub(super) file: Arc<LiveEntry>,
    pub(super) added: usize,
    pub(super) removed: Option<usize>,
}

/// A manifest that a step adds or drops. A step's dropped ones come first.
struct Change {
    step: usize,
    is_added: bool,
    manifest: Manifest,
}

/// The planner reads a shared position delete file of up to this many rows, to learn its data files.
const READ_POSITIONS: i64 = 2 << 20;

/// The data files that may have changes, in the order in which they were added; all delete files
/// with the step that added each; and the data files of the steps' shared ones.
pub(super) fn find(
    manifests: &mut Manifests,
    start: Option<&SnapshotRef>,
    steps: &[&SnapshotRef],
) -> Result<(Vec<Life>, Vec<DeleteAtStep>, Named)> {
    if steps.is_empty() {
        return Ok(Default::default());
    }
    let (first, changes) = compare_lists(manifests, start, steps)?;
    let deletes = delete_files(manifests, &first, &changes)?;
    manifests.keep_keys(deletes.iter().map(|(_, file)| file));
    let mut lives = data_files(manifests, &changes)?;
    // From an empty table, the first step takes every file anyway.
    let named = named_files(manifests.table, &deletes, usize::from(start.is_none()))?;
    add_reached(manifests, &first, &deletes, &named, &mut lives)?;
    lives.sort_by_key(|life| life.added);
    Ok((lives, deletes, named))
}

/// Reads the shared position deletes of the steps `after` one. Without this, every data file of a partition would be in the changelog's work for every step.
fn named_files(table: &Table, deletes: &[DeleteAtStep], after: usize) -> Result<Named> {
    let shared = deletes.iter().filter(|(step, delete)| {
        let file = &delete.entry.file;
        *step > after
            && delete.is_shared()
            && file.content == Content::PositionDeletes
            && file.records <= READ_POSITIONS
            && !file.is_deletion_vector()
    });
    let shared = Vec::from_iter(shared.map(|(_, it)| PositionDelete::of(&it.entry.file, true)));
    let (io, mut named) = (Io::new(table.storage.clone(), None, 32 << 20), Named::new());
    for some in shared.chunks(32) {
        some.iter().for_each(|delete| RowFile::expect(&io, &delete.path, delete.size));
        for delete in some {
            named
                .insert(delete.path.clone(), SharedPositions::read(&io, delete)?.names().collect());
        }
    }
    Ok(named)
}

/// The manifests of `start`, and how the steps change them.
fn compare_lists(
    manifests: &Manifests,
    start: Option<&SnapshotRef>,
    steps: &[&SnapshotRef],
) -> Result<(Vec<Manifest>, Vec<Change>)> {
    let snapshots = Vec::from_iter(start.iter().chain(steps).map(|snapshot| snapshot.as_ref()));
    let mut lists =
        read_lists(&manifests.table.storage, &snapshots).map(|list| manifests.matching(list?));
    let first = start.and_then(|_| lists.next()).transpose()?.unwrap_or_default();
    let (mut before, mut changes) = (first.clone(), Vec::new());
    for (step, list) in (1..).zip(lists) {
        let list = list?;
        for (is_added, own, other) in [(false, &before, &list), (true, &list, &before)] {
            // A manifest may be listed twice, and so have its rows twice.
            let mut counts = HashMap::<&str, i64>::new();
            other.iter().for_each(|manifest| *counts.entry(&manifest.path).or_default() += 1);
            for manifest in own {
                let count = counts.entry(&manifest.path).or_default();
                *count -= 1;
                changes.extend((*count < 0).then(|| Change {
                    step,
                    is_added,
                    manifest: manifest.clone(),
                }));
            }
        }
        before = list;
    }
    Ok((first, changes))
}

fn delete_files(
    manifests: &Manifests,
    first: &[Manifest],
    changes: &[Change],
) -> Result<Vec<DeleteAtStep>> {
    let added = changes.iter().filter(|change| change.is_added).map(|it| (it.step, &it.manifest));
    let all = first.iter().map(|manifest| (0, manifest)).chain(added);
    let (steps, own): (Vec<_>, Vec<_>) = all.filter(|(_, manifest)| manifest.has_deletes).unzip();
    let (mut deletes, mut seen) = (Vec::new(), HashSet::new());
    manifests.each(&own, &|entry, spec| manifests.may_match(&entry.file, spec), |at, files| {
        let new = files.into_iter().filter(|file| seen.insert(id_of(&file.entry.file)));
        deletes.extend(new.map(|file| (steps[at], file)));
    })?;
    Ok(deletes)
}

/// The lives of the data files that the steps add or remove.
fn data_files(manifests: &Manifests, changes: &[Change]) -> Result<Vec<Life>> {
    let changes = Vec::from_iter(changes.iter().filter(|change| !change.manifest.has_deletes));
    let own = Vec::from_iter(changes.iter().map(|change| &change.manifest));
    let (mut lives, mut living) = (Vec::new(), HashMap::<String, Vec<usize>>::new());
    // The files of the step's dropped manifests that none of its added ones has listed again.
    let mut dropped = HashMap::<String, Vec<Arc<LiveEntry>>>::new();
    manifests.each(&own, &|entry, spec| manifests.may_match(&entry.file, spec), |at, files| {
        let Change { step, is_added, .. } = *changes[at];
        for file in files {
            let path = &file.entry.file.path;
            if !is_added {
                dropped.entry(path.clone()).or_default().push(file);
            } else if dropped.get_mut(path).and_then(Vec::pop).is_none() {
                living.entry(path.clone()).or_default().push(lives.len());
                lives.push(Life { file, added: step, removed: None });
            }
        }
        if changes.get(at + 1).is_none_or(|next| next.step != step) {
            let mut removed = Vec::from_iter(dropped.drain().flat_map(|(_, files)| files));
            // The same snapshots must give the same order of rows.
            removed.sort_by(|a, b| a.entry.file.path.cmp(&b.entry.file.path));
            for file in removed {
                match living.get_mut(&file.entry.file.path).and_then(Vec::pop) {
                    Some(known) => lives[known].removed = Some(step),
                    None => lives.push(Life { file, added: 0, removed: Some(step) }),
                }
            }
        }
    })?;
    Ok(lives)
}

/// Adds the files that stay through all steps, and that the steps' delete files may reach.
fn add_reached(
    manifests: &Manifests,
    first: &[Manifest],
    deletes: &[DeleteAtStep],
    named: &Named,
    lives: &mut Vec<Life>,
) -> Result<()> {
    let later = deletes.iter().filter(|(step, _)| *step > 0).map(|(_, file)| &**file);
    let reach = Reach::new(later.clone());
    let unread = Reach::new(later.filter(|delete| !named.contains_key(&delete.entry.file.path)));
    let names = HashSet::<_>::from_iter(named.values().flatten());
    let mut own = Vec::new();
    for manifest in first.iter().filter(|manifest| !manifest.has_deletes) {
        own.extend(
            reach.may_enter(manifest.spec_id, &manifests.ranges(manifest)?).then_some(manifest),
        );
    }
    let mut removed = HashMap::<String, usize>::new();
    for life in lives.iter().filter(|life| life.added == 0) {
        *removed.entry(life.file.entry.file.path.clone()).or_default() += 1;
    }
    let keeps = |entry: &Entry, spec: &Partitioning| {
        (unread.may_apply(&entry.file, spec)
            || (!names.is_empty() && names.contains(&name_of(&entry.file.path))))
            && manifests.may_match(&entry.file, spec)
    };
    manifests.each(&own, &keeps, |_, files| {
        for file in files {
            match removed.get_mut(&file.entry.file.path) {
                Some(count @ 1..) => *count -= 1,
                _ => lives.push(Life { file, added: 0, removed: None }),
            }
        }
    })
}
