//! Writes the position deletes of one snapshot, and merges earlier ones into them.
//!
//! On version 2 a data file normally gets a delete file of its own, which its readers alone need.
//! Where that would be many small files, the data files of a partition share one.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use iceberg::spec::FormatVersion;
use roaring::RoaringTreemap;

use super::edit::Edit;
use super::{Added, Attempt};
use crate::live_files::{
    DeleteAtStep, FileId, FileTask, Files, LiveEntry, PositionDelete, attach, id_of, id_of_delete,
    name_of,
};
use crate::read::PositionDeletes;
use crate::scan::ScanPlan;
use crate::write::{WritePlan, write_grouped_deletes};
use frazil_base::budget::MemoryBudget;
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;
use frazil_format::manifest::Content;

/// Up to this many positions, rewriting them is cheaper than keeping another file.
const SMALL: u64 = 4096;

/// A commit in index mode that hits more data files than this shares its delete files.
const MANY_FILES: usize = 64;

/// A reader of any of its data files loads all of a shared file, so one has about this many
/// positions at most.
const SHARED_POSITIONS: u64 = 1 << 20;

/// Rows of a data file.
pub(super) type Hit = (RoaringTreemap, Arc<LiveEntry>);

#[derive(Clone, Copy)]
pub(super) struct DeleteWriter<'a> {
    pub(super) budget: MemoryBudget,
    pub(super) spill_directory: &'a Path,
    pub(super) properties: &'a Properties,
}

impl DeleteWriter<'_> {
    /// Deletes those rows of `hit` that the existing `deletes` have not. Index mode gives all of the
    /// table's `data`, which allows earlier shared files to be merged too.
    pub(super) fn write(
        &self,
        attempt: &mut Attempt,
        mut deletes: Vec<DeleteAtStep>,
        hit: Vec<Hit>,
        data: Option<&Files>,
        edit: &mut Edit,
    ) -> Result<()> {
        let (table, version) = (attempt.table, attempt.header.version);
        deletes.retain(|(_, delete)| delete.entry.file.content == Content::PositionDeletes);
        let plan = ScanPlan::of_fields(table, &[], self.budget)?;
        let reader = PositionDeletes::new(&table.storage, &plan, self.spill_directory);
        let (dead, files): (Vec<_>, Vec<_>) = hit.into_iter().unzip();
        let (tasks, _) = attach(table, &files, &deletes)?;
        let granularities = [("file", false), ("partition", true)];
        let shares = self.properties.choice("write.delete.granularity", &granularities)?;
        let shares = version < FormatVersion::V3
            && shares.unwrap_or(data.is_some() && files.len() > MANY_FILES);

        let (mut dead, mut absorbed) = (dead.into_iter().zip(files), HashSet::new());
        let (mut outputs, mut partitions) = (Vec::new(), BTreeMap::<_, Partition>::new());
        reader.each(&tasks, |task, earlier| {
            let Some((mut positions, file)) = dead.next() else {
                return Ok(());
            };
            if positions.max().is_some_and(|last| last >= task.records) {
                bail!(Corrupt, "a position was found beyond the end of {}", task.path);
            }
            earlier.iter().for_each(|earlier| positions -= earlier);
            if positions.is_empty() {
                return Ok(());
            }
            for at in to_absorb(version, task, positions.len()) {
                positions |= &earlier[at];
                let delete = &task.positions[at];
                absorbed.extend((!delete.shared).then(|| id_of_delete(delete)));
            }
            match shares && positions.len() <= SMALL {
                true => partitions.entry(file.scope()).or_default().add((positions, file)),
                false => outputs.push(vec![(positions, file)]),
            }
            Ok(())
        })?;
        if let Some(data) = data {
            absorb_shared(&reader, data, &deletes, &mut partitions, &mut absorbed)?;
        }
        outputs.extend(partitions.into_values().flat_map(Partition::into_outputs));
        self.store(attempt, outputs, edit)?;
        let deletes = deletes.into_iter().map(|(_, delete)| delete);
        edit.removed.extend(deletes.filter(|it| absorbed.contains(&id_of(&it.entry.file))));
        Ok(())
    }

    /// Writes a delete file for each output.
    fn store(&self, attempt: &mut Attempt, outputs: Vec<Vec<Hit>>, edit: &mut Edit) -> Result<()> {
        let mut by_spec = BTreeMap::<_, Vec<_>>::new();
        for output in &outputs {
            let files =
                output.iter().map(|(positions, file)| (&file.entry.file, positions.clone()));
            by_spec
                .entry(output[0].1.partitioning.spec.spec_id())
                .or_default()
                .push(files.collect());
        }
        for (spec_id, outputs) in by_spec {
            let plan = WritePlan::for_deletes(attempt.table, self.properties, spec_id)?;
            let written = write_grouped_deletes(&attempt.table.storage, &plan, outputs)?;
            attempt
                .written
                .extend(HashSet::<_>::from_iter(written.iter().map(|it| it.path.clone())));
            edit.added.extend(written.into_iter().map(|file| Added {
                spec_id,
                sequence: None,
                file,
            }));
        }
        Ok(())
    }
}

/// The positions that go into a partition's shared files.
#[derive(Default)]
struct Partition {
    /// By path, which is the order that a delete file must have.
    files: BTreeMap<String, Hit>,
    count: u64,
}

impl Partition {
    fn add(&mut self, (positions, file): Hit) {
        self.count += positions.len();
        let path = file.entry.file.path.clone();
        self.files.entry(path).or_insert_with(|| (RoaringTreemap::new(), file)).0 |= positions;
    }

    fn into_outputs(self) -> Vec<Vec<Hit>> {
        let (mut outputs, mut count) = (Vec::<Vec<Hit>>::new(), 0);
        for hit in self.files.into_values() {
            count += hit.0.len();
            match outputs.last_mut().filter(|_| count <= SHARED_POSITIONS) {
                Some(last) => last.push(hit),
                None => {
                    count = hit.0.len();
                    outputs.push(vec![hit]);
                }
            }
        }
        outputs
    }
}

/// Whether new positions take in a delete file. They do if it is not much larger, so that a data
/// file has few delete files and a position is seldom rewritten.
fn is_worth_merging(records: u64, count: u64) -> bool {
    records <= (2 * count).max(SMALL)
}

/// Picks the existing position deletes of a data file to merge with `count` new positions. A
/// deletion vector must absorb them all.
fn to_absorb(version: FormatVersion, task: &FileTask, mut count: u64) -> Vec<usize> {
    let mut all = Vec::from_iter(0..task.positions.len());
    if version < FormatVersion::V3 {
        all.sort_by_key(|at| task.positions[*at].records);
        all.retain(|at| {
            let delete = &task.positions[*at];
            let is_taken = !delete.shared && is_worth_merging(delete.records, count);
            count += if is_taken { delete.records } else { 0 };
            is_taken
        });
    }
    all
}

/// Adds the positions of earlier shared files to their partitions, but for those of data files that
/// are gone.
fn absorb_shared(
    reader: &PositionDeletes,
    data: &Files,
    deletes: &[DeleteAtStep],
    partitions: &mut BTreeMap<Vec<u8>, Partition>,
    absorbed: &mut HashSet<FileId>,
) -> Result<()> {
    let mut shared = Vec::from_iter(deletes.iter().map(|(_, it)| it).filter(|it| it.is_shared()));
    shared.sort_by_key(|delete| delete.entry.file.records);
    for delete in shared {
        let (scope, file) = (delete.scope(), PositionDelete::of(&delete.entry.file, true));
        let Some(partition) = partitions.get_mut(&scope).filter(|Partition { count, .. }| {
            is_worth_merging(file.records, *count) && count + file.records <= SHARED_POSITIONS
        }) else {
            continue;
        };
        let positions = reader.take_shared(&file)?;
        let live = data.at(positions.names())?;
        // A data file that was removed and added again has its rows back, and must keep them.
        if live.iter().all(|it| it.entry.sequence <= delete.entry.sequence && it.scope() == scope) {
            for data in live {
                partition.add((positions.of(name_of(&data.entry.file.path))?, data));
            }
            absorbed.insert(id_of_delete(&file));
        }
    }
    Ok(())
}
