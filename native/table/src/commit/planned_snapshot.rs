//! Divides batches into snapshots.
//!
//! An equality delete applies only to rows with a lower sequence number. So a file group with
//! equality deletes needs a later snapshot than all files that may hold its keys: its writer's
//! earlier file groups, and everything flushed at earlier checkpoints. The writers of one
//! checkpoint share no key, so their file groups can share a snapshot.

use std::collections::HashMap;

use super::batch::{Batch, Identity};
use crate::completeness::SourcePoint;
use crate::write::{FileGroup, WriteResult};

/// What one snapshot adds.
#[derive(Default)]
pub(super) struct PlannedSnapshot<'a> {
    pub(super) file_groups: Vec<(&'a WriteResult, &'a FileGroup)>,
    /// The last batch that is fully committed once this snapshot is.
    pub(super) completes: Option<&'a Identity>,
    /// Whether it removes all files that the table has.
    pub(super) truncates: bool,
    /// The newest change of a mirror's source in the batches that it completes.
    pub(super) newest: Option<&'a SourcePoint>,
    /// The snapshots that this one takes the place of, if it is [`joined`].
    pub(super) joins: Vec<Self>,
}

impl PlannedSnapshot<'_> {
    fn only_truncates(&self) -> bool {
        self.truncates && self.file_groups.is_empty()
    }
    /// Whether its file groups were written in `index` mode. A snapshot never mixes the two modes.
    pub(super) fn is_indexed(&self) -> bool {
        self.file_groups.iter().any(|(_, file_group)| file_group.resolution().is_some())
    }
}

pub(super) fn plan_snapshots<'a>(batches: &[&'a Batch]) -> Vec<PlannedSnapshot<'a>> {
    let mut snapshots: Vec<PlannedSnapshot> = Vec::new();
    for batch in batches {
        let stream = batch.identity.stream();
        if batch.truncation().is_some() {
            snapshots.push(PlannedSnapshot { truncates: true, ..Default::default() });
        }
        let mut flushes: Vec<_> = batch.flushes.iter().collect();
        flushes.sort_by_key(|(checkpoint, pending)| (*checkpoint, pending.flush));
        for checkpoint in flushes.chunk_by(|a, b| a.0 == b.0) {
            for file_groups in by_depth(checkpoint.iter().map(|(_, pending)| pending)) {
                let appends = file_groups
                    .iter()
                    .all(|(_, file_group)| file_group.equality_deletes.is_empty());
                let is_indexed =
                    file_groups.iter().any(|(_, file_group)| file_group.resolution().is_some());
                let same_stream = |last: &&mut PlannedSnapshot| {
                    last.completes.is_none_or(|done| done.stream() == stream)
                };
                match snapshots.last_mut().filter(same_stream) {
                    Some(last)
                        if (appends && last.is_indexed() == is_indexed)
                            || last.only_truncates() =>
                    {
                        last.file_groups.extend(file_groups)
                    }
                    _ => snapshots.push(PlannedSnapshot { file_groups, ..Default::default() }),
                }
            }
        }
        snapshots.extend((!batch.changes_rows()).then(PlannedSnapshot::default));
        if let Some(last) = snapshots.last_mut() {
            last.completes = Some(&batch.identity);
            last.newest = last.newest.max(batch.newest());
        }
    }
    snapshots
}

/// Makes one snapshot of the several that a single batch needs for its equality deletes.
pub(super) fn joined(snapshots: Vec<PlannedSnapshot>, has_vectors: bool) -> Vec<PlannedSnapshot> {
    let file_groups = snapshots.iter().flat_map(|snapshot| &snapshot.file_groups);
    let mut positions = file_groups.flat_map(|(_, file_group)| &file_group.position_deletes);
    // The table may have been upgraded since its position deletes were written.
    if snapshots.len() < 2
        || snapshots.iter().any(PlannedSnapshot::is_indexed)
        || positions.any(|file| file.is_deletion_vector() != has_vectors)
    {
        return snapshots;
    }
    let (completes, newest) = snapshots.last().map_or((None, None), |it| (it.completes, it.newest));
    let truncates = snapshots[0].truncates;
    vec![PlannedSnapshot {
        file_groups: Vec::new(),
        completes,
        truncates,
        newest,
        joins: snapshots,
    }]
}

/// Every writer's first file group, then every writer's second, and so on.
fn by_depth<'a>(
    flushes: impl Iterator<Item = &'a WriteResult>,
) -> Vec<Vec<(&'a WriteResult, &'a FileGroup)>> {
    let mut depths: Vec<Vec<_>> = Vec::new();
    let mut next = HashMap::new();
    for pending in flushes {
        let depth: &mut usize = next.entry(pending.writer).or_default();
        for file_group in &pending.file_groups {
            depths.resize_with(depths.len().max(*depth + 1), Vec::new);
            depths[*depth].push((pending, file_group));
            *depth += 1;
        }
    }
    depths
}
