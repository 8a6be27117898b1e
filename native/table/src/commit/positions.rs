//! Turns the positions that the writers' key indexes found into the deletes of one snapshot.
//!
//! A position stays valid for as long as its data file is live. But a writer has no positions for
//! files that it did not know of, so the committer searches those files for the writer's keys.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use roaring::RoaringTreemap;

use super::edit::Edit;
use super::position_deletes::DeleteWriter;
use super::{Added, Attempt};
use crate::index::ResolvedDeletes;
use crate::live_files::{Files, Listing, LiveEntry, attach, listed, name_of};
use crate::read::{LiveRows, positions_of};
use crate::scan::ScanPlan;
use crate::write::{FileGroup, WriteResult};
use frazil_base::error::Result;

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

/// A data file and its turn, which orders it in time: 0 for the table's files, and from 1 on for
/// each file group.
type AtTurn = (i64, Arc<LiveEntry>);

pub(super) struct Resolver<'a> {
    /// The branch's head. `unsent` has the ids of the snapshots that the same swap adds between the
    /// head and this snapshot.
    pub(super) head: Option<&'a SnapshotRef>,
    pub(super) unsent: Vec<i64>,
    pub(super) data: &'a Files<'a>,
    pub(super) deletes: &'a Files<'a>,
    pub(super) file_groups: &'a [Resolved<'a>],
    pub(super) writer: DeleteWriter<'a>,
}

impl Resolver<'_> {
    /// Also returns how many keys were searched for again.
    pub(super) fn edit(&self, attempt: &mut Attempt) -> Result<(Edit, i64)> {
        let (table, mut edit, mut own) = (attempt.table, Edit::default(), Vec::new());
        for (turn, Resolved { pending, file_group, .. }) in (1..).zip(self.file_groups) {
            for file in &file_group.data {
                own.push((turn, listed(table, pending.spec_id, attempt.header.sequence, file)?));
                edit.added.push(Added {
                    spec_id: pending.spec_id,
                    sequence: None,
                    file: file.clone(),
                });
            }
        }

        let mut dead: HashMap<String, RoaringTreemap> = HashMap::new();
        for found in self.file_groups.iter().flat_map(|file_group| file_group.resolution.dead()) {
            let (path, positions) = found?;
            *dead.entry(path.into()).or_default() |= positions;
        }
        let searched = self.resolve_again(attempt, &own, &mut dead)?;
        let files = self
            .data
            .at(dead.keys().map(name_of))?
            .into_iter()
            .chain(own.into_iter().map(|(_, it)| it));
        let mut hit =
            Vec::from_iter(files.filter_map(|it| Some((dead.remove(&it.entry.file.path)?, it))));
        hit.sort_by(|(_, a), (_, b)| a.entry.file.path.cmp(&b.entry.file.path));
        let deletes = self.deletes.deletes_of(hit.iter().map(|(_, file)| file))?;
        self.writer.write(attempt, deletes, hit, Some(self.data), &mut edit)?;
        Ok((edit, searched))
    }

    /// Searches the files that a writer did not know of for that writer's keys, and adds the
    /// matching rows to `dead`. Returns how many keys were searched for.
    fn resolve_again(
        &self,
        attempt: &Attempt,
        own: &[AtTurn],
        dead: &mut HashMap<String, RoaringTreemap>,
    ) -> Result<i64> {
        let (mut unknown, mut keys, mut after_base) = (BTreeMap::new(), Vec::new(), HashMap::new());
        for base in self.file_groups.iter().map(|file_group| file_group.resolution.base) {
            if let Slot::Vacant(slot) = after_base.entry(base) {
                slot.insert(self.newer_than(attempt, base)?);
            }
        }
        for (turn, Resolved { file_group, resolution, .. }) in (1..).zip(self.file_groups) {
            let pending: HashSet<_> = resolution.pending.iter().collect();
            let is_unknown = |(added_at, file): &&AtTurn| {
                let path = &file.entry.file.path;
                *added_at < turn
                    && !pending.contains(path)
                    && !resolution.tag.as_ref().is_some_and(|tag| tag.excludes(path))
            };
            let missed =
                Vec::from_iter(after_base[&resolution.base].iter().chain(own).filter(is_unknown));
            if !missed.is_empty() {
                let sources = file_group.data.iter().filter(|_| resolution.upsert).chain(
                    file_group
                        .key_files
                        .iter()
                        .filter(|file| file.content == Content::EqualityDeletes),
                );
                keys.extend(sources.map(|file| (0, as_deletes(file, &resolution.keys, turn))));
                for (turn, file) in missed {
                    unknown.entry(&file.entry.file.path).or_insert_with(|| at_turn(file, *turn));
                }
            }
        }
        // With turns as sequence numbers, a file group's keys act as equality deletes on earlier
        // files.
        let (mut tasks, groups) =
            attach(attempt.table, &Vec::from_iter(unknown.into_values()), &keys)?;
        tasks.retain(|task| !task.groups.is_empty());
        let (table, DeleteWriter { budget, spill_directory, .. }) = (attempt.table, self.writer);
        let plan = ScanPlan::of_fields(table, &[], budget)?;
        let live_rows = LiveRows::find(&table.storage, &plan, &tasks, &groups, spill_directory)?;
        for (task, live) in
            tasks.iter().zip(&live_rows.live).filter(|(_, live)| live.count_set_bits() < live.len())
        {
            *dead.entry(task.path.clone()).or_default() |= positions_of(&!live);
        }
        Ok(groups.iter().flat_map(|group| &group.files).map(|file| file.records as i64).sum())
    }

    /// The table's data files that were added after the snapshot `base`. If `base` is not an
    /// ancestor of the head, all files count as newer.
    fn newer_than(&self, attempt: &Attempt, base: Option<i64>) -> Result<Vec<AtTurn>> {
        let later = self.head.zip(base).and_then(|(head, base)| attempt.table.since(head, base));
        let later = later
            .map(|ids| ids.into_iter().chain(self.unsent.iter().copied()).collect::<HashSet<_>>());
        let is_later = |id: i64| later.as_ref().is_none_or(|ids| ids.contains(&id));
        // A manifest is no older than its files.
        let listings = self.data.listings.iter().filter(|it| is_later(it.manifest.snapshot_id));
        let mut newer = Vec::new();
        for listed in listings.flat_map(Listing::files) {
            let file = listed.entry()?;
            newer.extend(is_later(file.entry.snapshot_id).then_some((0, file)));
        }
        Ok(newer)
    }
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
        ..file.clone()
    };
    LiveEntry::unpartitioned(file, turn)
}
