//! Turns the positions that the writers' key indexes found into the deletes of one snapshot.
//!
//! A position stays valid for as long as its data file is live. But a writer has no positions for
//! files that it did not know of, so the committer searches those files for the writer's keys.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use iceberg::spec::FormatVersion;
use roaring::RoaringTreemap;

use super::{Added, Attempt};
use crate::index::ResolvedDeletes;
use crate::live_files::{
    DeleteAtStep, FileTask, LiveEntry, LiveFiles, attach, id_of, id_of_delete, listed,
};
use crate::read::{LiveRows, each_deleted, positions_of};
use crate::scan::ScanPlan;
use crate::write::{FileGroup, WritePlan, WriteResult, write_deletes};
use frazil_base::budget::MemoryBudget;
use frazil_base::error::{Result, bail};
use frazil_base::partition::Partitioning;
use frazil_base::properties::Properties;
use frazil_format::manifest::{Content, ContentFile, Entry};
use frazil_format::metadata::SnapshotRef;

/// A file group with the deletes that its writer resolved. Lists of these are in write order.
pub(super) struct Resolved<'a> {
    pending: &'a WriteResult,
    file_group: &'a FileGroup,
    pub(super) resolution: ResolvedDeletes,
}

/// Reads each file group's resolved deletes from storage.
pub(super) fn load<'a>(
    attempt: &Attempt,
    file_groups: &[(&'a WriteResult, &'a FileGroup)],
) -> Result<Vec<Resolved<'a>>> {
    let paths = file_groups
        .iter()
        .map(|(_, file_group)| file_group.resolution().map_or("", |file| &file.path));
    let read = |(&(pending, file_group), content): (_, Result<bytes::Bytes>)| {
        Ok(Resolved { pending, file_group, resolution: ResolvedDeletes::from_bytes(&content?)? })
    };
    file_groups.iter().zip(attempt.table.storage.read_each(paths)).map(read).collect()
}

/// The files that one snapshot adds and removes.
#[derive(Default)]
pub(super) struct Edit {
    pub(super) added: Vec<Added>,
    pub(super) removed: Vec<Arc<LiveEntry>>,
    pub(super) re_resolved_keys: i64,
}

pub(super) struct Resolver<'a> {
    /// The branch's head. `unsent` has the ids of the snapshots that the same swap adds between the
    /// head and this snapshot.
    pub(super) head: Option<&'a SnapshotRef>,
    pub(super) unsent: Vec<i64>,
    pub(super) live_files: &'a LiveFiles,
    pub(super) file_groups: &'a [Resolved<'a>],
    pub(super) budget: MemoryBudget,
    pub(super) spill_directory: &'a Path,
    pub(super) properties: &'a Properties,
}

impl Resolver<'_> {
    pub(super) fn edit(&self, attempt: &mut Attempt) -> Result<Edit> {
        let (table, mut edit) = (attempt.table, Edit::default());
        // A file's turn orders it in time: 0 for the table's files, and from 1 on for each file
        // group.
        let mut files: Vec<_> = self.live_files.data().into_iter().map(|file| (0, file)).collect();
        for (turn, Resolved { pending, file_group, .. }) in (1..).zip(self.file_groups) {
            for file in &file_group.data {
                files.push((turn, listed(table, pending.spec_id, attempt.header.sequence, file)?));
                edit.added.push(Added {
                    spec_id: pending.spec_id,
                    sequence: None,
                    file: file.clone(),
                });
            }
        }
        let plan = ScanPlan::of_fields(table, &[], self.budget)?;
        let mut dead: HashMap<String, RoaringTreemap> = HashMap::new();
        for found in self.file_groups.iter().flat_map(|file_group| file_group.resolution.dead()) {
            let (path, positions) = found?;
            *dead.entry(path.into()).or_default() |= positions;
        }
        edit.re_resolved_keys = self.resolve_again(attempt, &plan, &files, &mut dead)?;
        let hit = files
            .into_iter()
            .filter_map(|(_, file)| Some((dead.remove(&file.entry.file.path)?, file)));
        self.write(attempt, &plan, hit.collect(), &mut edit)?;
        Ok(edit)
    }

    /// Searches the files that a writer did not know of for that writer's keys, and adds the
    /// matching rows to `dead`. Returns how many keys were searched for.
    fn resolve_again(
        &self,
        attempt: &Attempt,
        plan: &ScanPlan,
        files: &[(i64, Arc<LiveEntry>)],
        dead: &mut HashMap<String, RoaringTreemap>,
    ) -> Result<i64> {
        let (mut unknown, mut keys, mut after_base) = (BTreeMap::new(), Vec::new(), HashMap::new());
        for (turn, Resolved { file_group, resolution, .. }) in (1..).zip(self.file_groups) {
            let newer = after_base
                .entry(resolution.base)
                .or_insert_with(|| self.newer_than(attempt, resolution.base, files));
            let pending: HashSet<_> = resolution.pending.iter().collect();
            let is_unknown = |at: &&usize| {
                let (added_at, path) = (files[**at].0, &files[**at].1.entry.file.path);
                added_at < turn
                    && !pending.contains(path)
                    && !resolution.tag.as_ref().is_some_and(|tag| tag.excludes(path))
            };
            let own: Vec<_> = newer.iter().filter(is_unknown).collect();
            if !own.is_empty() {
                let sources = file_group.data.iter().filter(|_| resolution.upsert).chain(
                    file_group
                        .key_files
                        .iter()
                        .filter(|file| file.content == Content::EqualityDeletes),
                );
                keys.extend(sources.map(|file| (0, as_deletes(file, &resolution.keys, turn))));
                unknown
                    .extend(own.into_iter().map(|at| (*at, at_turn(&files[*at].1, files[*at].0))));
            }
        }
        // With turns as sequence numbers, a file group's keys act as equality deletes on earlier
        // files.
        let (mut tasks, groups) =
            attach(attempt.table, &Vec::from_iter(unknown.into_values()), &keys)?;
        tasks.retain(|task| !task.groups.is_empty());
        let live_rows =
            LiveRows::find(&attempt.table.storage, plan, &tasks, &groups, self.spill_directory)?;
        for (task, live) in
            tasks.iter().zip(&live_rows.live).filter(|(_, live)| live.count_set_bits() < live.len())
        {
            *dead.entry(task.path.clone()).or_default() |= positions_of(&!live);
        }
        Ok(groups.iter().flat_map(|group| &group.files).map(|file| file.records as i64).sum())
    }

    /// The indexes of the `files` that were added after the snapshot `base`. If `base` is not an
    /// ancestor of the head, all files count as newer.
    fn newer_than(
        &self,
        attempt: &Attempt,
        base: Option<i64>,
        files: &[(i64, Arc<LiveEntry>)],
    ) -> Vec<usize> {
        let later = self.head.zip(base).and_then(|(head, base)| attempt.table.since(head, base));
        let later = later
            .map(|ids| ids.into_iter().chain(self.unsent.iter().copied()).collect::<HashSet<_>>());
        let is_newer = |(turn, file): &(i64, Arc<LiveEntry>)| {
            *turn > 0 || later.as_ref().is_none_or(|ids| ids.contains(&file.entry.snapshot_id))
        };
        (0..files.len()).filter(|at| is_newer(&files[*at])).collect()
    }

    /// Writes a delete file or deletion vector for each data file in `hit` that has newly deleted
    /// rows. Earlier position deletes may be merged into it, and are then removed.
    pub(super) fn write(
        &self,
        attempt: &mut Attempt,
        plan: &ScanPlan,
        hit: Vec<(RoaringTreemap, Arc<LiveEntry>)>,
        edit: &mut Edit,
    ) -> Result<()> {
        self.write_beside(attempt, plan, self.live_files.deletes(), hit, edit)
    }

    /// Like `write`, given the delete files that exist.
    pub(super) fn write_beside(
        &self,
        attempt: &mut Attempt,
        plan: &ScanPlan,
        mut deletes: Vec<DeleteAtStep>,
        hit: Vec<(RoaringTreemap, Arc<LiveEntry>)>,
        edit: &mut Edit,
    ) -> Result<()> {
        let table = attempt.table;
        deletes.retain(|(_, delete)| delete.entry.file.content == Content::PositionDeletes);
        let (dead, files): (Vec<_>, Vec<_>) = hit.into_iter().unzip();
        let (tasks, _) = attach(table, &files, &deletes)?;
        let (mut dead, mut absorbed) = (dead.into_iter().zip(&files), HashSet::new());
        let mut by_spec: BTreeMap<_, Vec<_>> = BTreeMap::new();
        each_deleted(&table.storage, plan, &tasks, |task, earlier| {
            let Some((mut positions, file)) = dead.next() else {
                return Ok(());
            };
            if positions.max().is_some_and(|last| last >= task.records) {
                bail!(Corrupt, "a position was found beyond the end of {}", task.path);
            }
            earlier.iter().for_each(|earlier| positions -= earlier);
            if !positions.is_empty() {
                for at in to_absorb(attempt.header.version, task, positions.len()) {
                    positions |= &earlier[at];
                    absorbed.extend(
                        (!task.positions[at].shared).then(|| id_of_delete(&task.positions[at])),
                    );
                }
                by_spec.entry(task.spec_id).or_default().push((&file.entry.file, positions));
            }
            Ok(())
        })?;
        for (spec_id, deletes) in by_spec {
            let plan = WritePlan::for_deletes(table, self.properties, spec_id)?;
            let written = write_deletes(&table.storage, &plan, deletes)?;
            attempt
                .written
                .extend(written.iter().map(|file| file.path.clone()).collect::<HashSet<_>>());
            edit.added.extend(written.into_iter().map(|file| Added {
                spec_id,
                sequence: None,
                file,
            }));
        }
        edit.removed.extend(
            deletes
                .into_iter()
                .map(|(_, delete)| delete)
                .filter(|delete| absorbed.contains(&id_of(&delete.entry.file))),
        );
        Ok(())
    }
}

/// Picks the existing position deletes of a data file to merge with `count` new positions. A
/// deletion vector must absorb them all. A delete file absorbs those that are not much larger than
/// itself, so that a data file has few delete files and a position is seldom rewritten.
fn to_absorb(version: FormatVersion, task: &FileTask, mut count: u64) -> Vec<usize> {
    /// Up to this many positions, rewriting them is cheaper than keeping another file.
    const SMALL: u64 = 4096;
    let mut all = Vec::from_iter(0..task.positions.len());
    if version < FormatVersion::V3 {
        all.sort_by_key(|at| task.positions[*at].records);
        all.retain(|at| {
            let delete = &task.positions[*at];
            let is_taken = !delete.shared && delete.records <= (2 * count).max(SMALL);
            count += if is_taken { delete.records } else { 0 };
            is_taken
        });
    }
    all
}

fn at_turn(file: &LiveEntry, turn: i64) -> Arc<LiveEntry> {
    Arc::new(LiveEntry {
        entry: Entry { sequence: turn, ..file.entry.clone() },
        partitioning: file.partitioning.clone(),
    })
}

/// Presents any file with the key's columns as a global equality delete file.
fn as_deletes(file: &ContentFile, keys: &[i32], turn: i64) -> Arc<LiveEntry> {
    let file = ContentFile {
        content: Content::EqualityDeletes,
        equality_ids: keys.into(),
        partition: Vec::new(),
        ..file.clone()
    };
    Arc::new(LiveEntry {
        entry: Entry::added(file, turn),
        partitioning: Arc::new(Partitioning::none(0)),
    })
}
