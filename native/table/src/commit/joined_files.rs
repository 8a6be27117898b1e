//! Puts all of a batch's rows into one snapshot, where its equality deletes would need several.
//!
//! A writer that is short of memory ends its file group, and the next one's equality deletes are
//! for keys that it may have written before. One join over the batch's own files finds those rows, so
//! that they can be deleted by position. A first load does this to need no equality deletes at all,
//! and any batch does where the catalog takes one snapshot at a time.

use std::collections::HashSet;
use std::sync::Arc;

use super::edit::Edit;
use super::planned_snapshot::PlannedSnapshot;
use super::position_deletes::DeleteWriter;
use super::{Added, Attempt};
use crate::live_files::{LiveEntry, attach, id_of, listed};
use crate::read::{LiveRows, positions_of};
use crate::scan::ScanPlan;
use frazil_base::error::Result;
use frazil_base::partition::Partitioning;
use frazil_format::manifest::{ContentFile, Entry};

/// The data files and position deletes of one snapshot that has the rows of all the `planned` ones,
/// and the locations of the pending position deletes that it does not need.
pub(super) fn files(
    attempt: &mut Attempt,
    writer: DeleteWriter,
    planned: &[PlannedSnapshot],
) -> Result<(Vec<Added>, Vec<String>)> {
    let table = attempt.table;
    let (mut data, mut positions, mut keys) = (Vec::new(), Vec::new(), Vec::new());
    // A delete reaches only its own spec, and the spec may have changed during the load.
    let specs = planned.iter().flat_map(|it| &it.file_groups).map(|(pending, _)| pending.spec_id);
    let has_one_spec = HashSet::<_>::from_iter(specs).len() == 1;
    // The sequence numbers that the planned snapshots would have had say which deletes apply.
    for (sequence, planned) in (1..).zip(planned) {
        for (pending, file_group) in &planned.file_groups {
            let entry = |file| listed(table, pending.spec_id, sequence, file);
            for file in &file_group.data {
                data.push(entry(file)?);
            }
            for file in &file_group.position_deletes {
                positions.push((0, entry(file)?));
            }
            for file in &file_group.equality_deletes {
                keys.push((
                    0,
                    if file_group.global_deletes || !has_one_spec {
                        global(file, sequence)
                    } else {
                        entry(file)?
                    },
                ));
            }
        }
    }
    let plan = ScanPlan::of_fields(table, &[], writer.budget)?;
    let (tasks, groups) = attach(table, &data, &keys)?;
    let reached = tasks.into_iter().zip(&data).filter(|(task, _)| !task.groups.is_empty());
    let (tasks, files): (Vec<_>, Vec<_>) = reached.unzip();
    let live = LiveRows::find(&table.storage, &plan, &tasks, &groups, writer.spill_directory)?.live;
    let hit = live.iter().zip(files).filter(|(live, _)| live.count_set_bits() < live.len());
    let hit = hit.map(|(live, file)| (positions_of(&!live), file.clone())).collect();

    let mut edit = Edit::default();
    writer.write(attempt, positions.clone(), hit, None, &mut edit)?;
    let absorbed = HashSet::<_>::from_iter(edit.removed.iter().map(|file| id_of(&file.entry.file)));
    let own = data.iter().chain(positions.iter().map(|(_, file)| file));
    edit.added.extend(own.filter(|own| !absorbed.contains(&id_of(&own.entry.file))).map(|own| {
        Added {
            spec_id: own.partitioning.spec.spec_id(),
            sequence: None,
            file: own.entry.file.clone(),
        }
    }));
    // Deletion vectors share their files.
    let used = HashSet::<_>::from_iter(edit.added.iter().map(|added| &added.file.path));
    let spare = edit.removed.iter().map(|it| &it.entry.file.path);
    let unneeded = HashSet::<_>::from_iter(spare.filter(|path| !used.contains(path)).cloned());
    Ok((edit.added, unneeded.into_iter().collect()))
}

fn global(file: &ContentFile, sequence: i64) -> Arc<LiveEntry> {
    let entry = Entry::added(ContentFile { partition: Vec::new(), ..file.clone() }, sequence);
    Arc::new(LiveEntry { entry, partitioning: Arc::new(Partitioning::none(0)) })
}
