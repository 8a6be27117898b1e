//! Divides a changelog among readers, so that all changes of a key go to one.
//!
//! Files that can have no key in common go to different readers. Where that is not enough, several
//! readers share the files, and each takes a hash range of the keys.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::pack::target_size;
use super::split::{ChangeSplit, FileHistory, SplitEncoder, Work};
use super::{Planned, PlannedSplit, ScanPlan, Sizing};
use crate::live_files::{EqualityDeleteGroup, FileTask};
use frazil_base::error::Result;
use frazil_base::value::Value;
use frazil_format::metadata::Table;

/// With `keeps_ranges` every reader gets one hash range of all the files, since only that stays the
/// same from plan to plan.
pub(super) fn divide(
    table: &Table,
    plan: &ScanPlan,
    mut work: ChangeSplit,
    groups: &[EqualityDeleteGroup],
    sizing: Sizing,
    keeps_ranges: bool,
) -> Result<Planned> {
    let (files, encoder) = (std::mem::take(&mut work.files), SplitEncoder::new(groups)?);
    let mut planned = Planned { files: files.len(), ..Planned::default() };
    let readers = u64::from(sizing.parallelism.max(1));
    // A short task is not worth starting for less than a split's bytes.
    let worth = |readers: u64, bytes: u64| match plan.capabilities.short_tasks {
        true => readers.min(bytes / target_size(&plan.options) + 1),
        false => readers,
    };
    let sets = match keeps_ranges {
        true => vec![Vec::from_iter(0..files.len())],
        false => independent_sets(table, plan, &files)?,
    };
    let weight = |set: &[usize]| set.iter().map(|at| files[*at].task.size.max(1)).sum::<u64>();
    let total: u64 = sets.iter().map(|set| weight(set)).sum();
    for set in balance(sets, worth(readers, total) as usize, weight) {
        let whole = || {
            let own = set.iter().map(|at| &files[*at]);
            own.filter(|file| file.added > 0 || file.removed.is_some()).map(|file| &file.task)
        };
        let rows: u64 = whole().map(|task| task.records).sum();
        let bytes: u64 = whole().map(|task| task.size).sum();
        let fair = u128::from(readers) * u128::from(weight(&set)) / u128::from(total);
        let buckets = worth(fair as u64, bytes).max(1);
        for bucket in 0..buckets as u32 {
            let files = set.iter().map(|at| files[*at].clone()).collect();
            let own = ChangeSplit { bucket, buckets: buckets as u32, files, ..work.clone() };
            planned.splits.push(PlannedSplit {
                key: Vec::new(),
                pieces: encoder.pieces(Work::Changes(own))?,
                rows: rows.div_ceil(buckets),
                bytes: bytes / buckets,
                bucket: Some(planned.splits.len() as u32),
                watermark: None,
            });
        }
    }
    Ok(planned)
}

/// The numbers of the files, in sets whose changes need not be paired or ordered with another's.
fn independent_sets(
    table: &Table,
    plan: &ScanPlan,
    files: &[FileHistory],
) -> Result<Vec<Vec<usize>>> {
    let is_only_added = |file: &FileHistory| {
        file.removed.is_none() && file.later_groups.is_empty() && file.later_positions.is_empty()
    };
    // A driver that keeps the order of changes needs that of two inserts of one key as well.
    let needs_order = !plan.keys.is_empty() && !plan.capabilities.short_tasks;
    if !needs_order && files.iter().all(is_only_added) {
        return Ok((0..files.len()).map(|at| vec![at]).collect());
    }
    // Without a key, the whole row is the key.
    let is_key = |id: i32| match &plan.keys[..] {
        [] => plan.schema.field_by_id(id).is_some(),
        keys => keys.contains(&id),
    };
    let mut decided = Vec::new();
    if let Some(spec_id) = files.first().map(|file| file.task.spec_id)
        && files.iter().all(|file| file.task.spec_id == spec_id)
    {
        let partitioning = table.partitioning(spec_id)?;
        decided.extend(partitioning.active().filter(|it| is_key(it.source_id)).map(|it| it.id));
    }
    let values = |task: &FileTask| {
        let own = task.partition.iter().filter(|(id, _)| decided.contains(id));
        let own = own.map(|(_, value)| value.as_ref().filter(|value| !value.is_nan()));
        Vec::from_iter(own.map(|value| value.map(Value::to_bytes)))
    };
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for (at, file) in files.iter().enumerate() {
        sets.entry(values(&file.task)).or_default().push(at);
    }
    Ok(sets.into_values().collect())
}

/// Joins the sets into at most `count` of similar weight, none empty and each in ascending order.
fn balance(
    mut sets: Vec<Vec<usize>>,
    count: usize,
    weight: impl Fn(&[usize]) -> u64,
) -> Vec<Vec<usize>> {
    sets.sort_by_cached_key(|set| Reverse(weight(set)));
    let mut joined = vec![(0, Vec::new()); count.min(sets.len())];
    for set in sets {
        if let Some((sum, lightest)) = joined.iter_mut().min_by_key(|(sum, _)| *sum) {
            *sum += weight(&set);
            lightest.extend(set);
        }
    }
    joined.iter_mut().for_each(|(_, set)| set.sort_unstable());
    joined.into_iter().map(|(_, set)| set).filter(|set| !set.is_empty()).collect()
}
