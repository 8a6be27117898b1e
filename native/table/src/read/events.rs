//! Works out which rows each step of a changelog inserts and deletes, by their positions.
//!
//! A file's keys are probed once for all steps, so many small commits cost little more than one.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use roaring::RoaringTreemap;

use super::{Context, FILES_AHEAD, looking_ahead};
use crate::scan::{ChangeSplit, FileHistory};
use frazil_base::error::Result;
use frazil_format::row_file::RowFile;

/// A file's index in the split, and positions of rows in that file.
pub(super) type FileRows = (usize, RoaringTreemap);

#[derive(Default)]
pub(super) struct Step {
    pub(super) inserted: Vec<FileRows>,
    pub(super) deleted: Vec<FileRows>,
}

pub(super) fn to_bits(rows: &RoaringTreemap, length: usize) -> BooleanBuffer {
    let mut bits = BooleanBufferBuilder::new(length);
    let whole = rows.len() == length as u64;
    bits.append_n(length, whole);
    rows.iter().take_while(|_| !whole).for_each(|row| bits.set_bit(row as usize, true));
    bits.finish()
}

fn to_rows(bits: &BooleanBuffer) -> RoaringTreemap {
    let mut rows = RoaringTreemap::new();
    for (start, end) in bits.set_slices() {
        rows.insert_range(start as u64..end as u64);
    }
    rows
}

/// The steps that report changes, by number.
pub(super) fn steps(context: &Context, work: &ChangeSplit) -> Result<BTreeMap<usize, Step>> {
    let mut steps: BTreeMap<usize, Step> = BTreeMap::new();
    let is_reported =
        |step: usize| step > 0 && work.steps.get(step - 1).is_some_and(Option::is_some);
    let is_whole = |history: &FileHistory| {
        is_reported(history.added) || history.removed.is_some_and(is_reported)
    };
    for FileHistory { task, later_positions, .. } in &work.files {
        context
            .announce(task, task.positions.iter().chain(later_positions.iter().map(|(_, it)| it)));
    }
    let expected_groups = RefCell::new(HashSet::new());
    let expect = |history: &FileHistory| {
        match has_keys(history) {
            true => context.expect(&history.task),
            false => context.expect_positions(&history.task),
        }
        history.later_positions.iter().for_each(|(_, delete)| context.expect_delete(delete));
        let groups = history.later_groups.iter().chain(&history.task.groups);
        for group in groups.filter(|group| expected_groups.borrow_mut().insert(**group)) {
            for file in context.groups[*group].files.iter().take(FILES_AHEAD) {
                RowFile::expect(&context.io, &file.path, file.size);
            }
        }
    };
    for (number, history) in looking_ahead(&work.files, expect).enumerate() {
        let (mut live, hits) = fate(context, history, is_whole(history))?;
        for (_, rows) in hits.range(..=history.added) {
            live -= rows;
        }
        if is_reported(history.added) && !live.is_empty() {
            steps.entry(history.added).or_default().inserted.push((number, live.clone()));
        }
        let during = |step: &usize| {
            *step > history.added && history.removed.is_none_or(|removed| *step < removed)
        };
        let removal = history.removed.map(|step| (step, live.clone()));
        for (step, rows) in hits.into_iter().filter(|(step, _)| during(step)).chain(removal) {
            let deleted = rows & &live;
            live -= &deleted;
            if is_reported(step) && !deleted.is_empty() {
                steps.entry(step).or_default().deleted.push((number, deleted));
            }
        }
    }
    Ok(steps)
}

/// Whether equality deletes apply, so that the file's keys must be read.
fn has_keys(history: &FileHistory) -> bool {
    !history.later_groups.is_empty() || !history.task.groups.is_empty()
}

/// Returns the rows that are live after the file's initial deletes, and the rows that each later
/// step's deletes match. Unless `whole` is set, the first result covers only rows in the second.
fn fate(
    context: &Context,
    history: &FileHistory,
    whole: bool,
) -> Result<(RoaringTreemap, BTreeMap<usize, RoaringTreemap>)> {
    let task = &history.task;

    let mut hits: BTreeMap<usize, RoaringTreemap> = BTreeMap::new();
    for (step, delete) in &history.later_positions {
        let mut positions = context.positions(delete, &task.path)?;
        positions.remove_range(task.records..);
        *hits.entry(*step).or_default() |= positions;
    }
    let file = has_keys(history).then(|| context.open(task)).transpose()?;
    let all = context.all_rows(task)?;
    for (group, file) in history.later_groups.iter().zip(file.iter().cycle()) {
        context.probe(file, task, *group, all.clone(), |position, step| {
            hits.entry(step).or_default().insert(position as u64);
        })?;
    }
    let named = || {
        to_bits(
            &hits.values().fold(RoaringTreemap::new(), |all, rows| all | rows),
            task.records as usize,
        )
    };
    let wanted = if whole { all } else { named() };
    let live = match &file {
        Some(file) => context.live_rows(file, task, wanted)?,
        None => context.apply_position_deletes(task, wanted)?,
    };
    Ok((to_rows(&live), hits))
}
