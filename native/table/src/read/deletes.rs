//! Finds the rows of a data file that deletes remove.

use std::cell::LazyCell;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use roaring::RoaringTreemap;

use super::key_index::KeyIndex;
use super::{Context, cache};
use crate::live_files::{
    FileTask, Name, PositionDelete, SharedPositions, add_positions, each_position, name_of,
};
use frazil_base::error::{Result, bail};
use frazil_base::row_key::Packed;
use frazil_format::puffin;
use frazil_format::row_file::RowFile;

/// A reader's part of a position delete file that is shared. It takes the positions of all its data
/// files at once, since the whole may not stay in the cache.
pub(super) enum SharedPart {
    /// The data files that it will be asked for.
    Wanted(Vec<Name>),
    Taken(SharedPositions),
}

fn without(
    wanted: BooleanBuffer,
    nothing_to_remove: bool,
    remove: impl FnOnce(&mut BooleanBufferBuilder) -> Result<()>,
) -> Result<BooleanBuffer> {
    if nothing_to_remove || wanted.count_set_bits() == 0 {
        return Ok(wanted);
    }
    let mut live = BooleanBufferBuilder::new(wanted.len());
    live.append_buffer(&wanted);
    remove(&mut live)?;
    Ok(live.finish())
}

impl Context {
    pub(super) fn open(&self, task: &FileTask) -> Result<RowFile> {
        RowFile::open(&self.io, &task.path, task.size, task.records, !self.plan.filter.is_true())
    }

    /// A set bit for each row of a task's file, which need not be open.
    pub(super) fn all_rows(&self, task: &FileTask) -> Result<BooleanBuffer> {
        // So many rows are more likely damage, and the footer must confirm them.
        if task.records > 1 << 28 {
            self.open(task)?;
        }
        Ok(BooleanBuffer::new_set(task.records as usize))
    }

    /// Prefetches the footer of a task's data file, and its position deletes.
    pub(super) fn expect(&self, task: &FileTask) {
        RowFile::expect(&self.io, &task.path, task.size);
        self.expect_positions(task);
    }

    pub(super) fn expect_positions(&self, task: &FileTask) {
        task.positions.iter().for_each(|delete| self.expect_delete(delete));
    }

    pub(super) fn expect_delete(&self, delete: &PositionDelete) {
        match &delete.vector {
            Some(range) => self.io.expect(&delete.path, std::slice::from_ref(range)),
            None if delete.shared
                && (matches!(
                    self.shared.borrow().get(&delete.path),
                    Some(SharedPart::Taken(_))
                ) || cache::has(cache::name_of(&delete.path))) => {}
            None => RowFile::expect(&self.io, &delete.path, delete.size),
        }
    }

    /// Takes note of a task's deletes. Every one that is shared must be announced before any is read.
    pub(super) fn announce<'a>(
        &self,
        task: &FileTask,
        deletes: impl IntoIterator<Item = &'a PositionDelete>,
    ) {
        let (mut shared, name) = (self.shared.borrow_mut(), LazyCell::new(|| name_of(&task.path)));
        for delete in deletes.into_iter().filter(|delete| delete.shared) {
            let part = shared.entry(delete.path.clone()).or_insert(SharedPart::Wanted(Vec::new()));
            if let SharedPart::Wanted(names) = part {
                names.push(*name);
            }
        }
    }

    /// `wanted` less the rows that the task's deletes remove.
    pub(super) fn live_rows(
        &self,
        file: &RowFile,
        task: &FileTask,
        wanted: BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let wanted = self.apply_position_deletes(task, wanted)?;
        task.groups
            .iter()
            .try_fold(wanted, |live, group| self.apply_equality_deletes(file, task, *group, live))
    }

    /// `wanted` less the rows that position deletes and deletion vectors remove.
    pub(super) fn apply_position_deletes(
        &self,
        task: &FileTask,
        wanted: BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        without(wanted, task.positions.is_empty(), |live| {
            let mut remove = |at: u64| {
                if at < task.records {
                    live.set_bit(at as usize, false);
                }
            };
            for delete in &task.positions {
                match delete.shared || delete.vector.is_some() {
                    true => self.positions(delete, &task.path)?.iter().for_each(&mut remove),
                    false => each_position(&self.io, delete, |_, run| {
                        run.iter().for_each(|at| remove(*at as u64))
                    })?,
                }
            }
            Ok(())
        })
    }

    /// `wanted` without the rows that one group of equality deletes removes.
    fn apply_equality_deletes(
        &self,
        file: &RowFile,
        task: &FileTask,
        group: usize,
        wanted: BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        without(wanted.clone(), false, |live| {
            self.probe(file, task, group, wanted, |position, _| live.set_bit(position, false))
        })
    }

    /// Calls `hit` with each of the `wanted` rows that a group of equality deletes removes, and
    /// with the step of the delete. It reads only the key's columns.
    pub(super) fn probe(
        &self,
        file: &RowFile,
        task: &FileTask,
        group: usize,
        wanted: BooleanBuffer,
        mut hit: impl FnMut(usize, usize),
    ) -> Result<()> {
        let (index, group) = (KeyIndex::of(self, group)?, &self.groups[group]);
        let first_file =
            group.files.partition_point(|delete| delete.sequence <= task.sequence) as u32;
        let (mut batches, mut packed) =
            (file.read(&index.fields, &task.constants, wanted)?, Packed::default());
        while let Some(batch) = batches.next_batch()? {
            let hit = |row: usize, file: u32| {
                hit(batch.positions[row] as usize, group.files[file as usize].step)
            };
            index.probe(&batch.columns, first_file, &mut packed, hit)?;
        }
        Ok(())
    }

    /// The positions that a delete file or vector has for one data file.
    pub(super) fn positions(
        &self,
        delete: &PositionDelete,
        data_file: &str,
    ) -> Result<RoaringTreemap> {
        if let Some(range) = &delete.vector {
            let vector = self
                .io
                .read_one(&delete.path, range.clone())
                .and_then(|blob| puffin::read_vector(&blob));
            return vector
                .map_err(|error| error.context(format_args!("cannot read {}", delete.path)));
        }
        if !delete.shared {
            let mut positions = RoaringTreemap::new();
            each_position(&self.io, delete, |_, run| add_positions(&mut positions, run))?;
            return Ok(positions);
        }
        let mut shared = self.shared.borrow_mut();
        let part = shared.get_mut(&delete.path);
        if let Some(part) = part
            && let SharedPart::Wanted(names) = part
        {
            *part = SharedPart::Taken(self.cached_positions(delete)?.only(names.clone())?);
        }
        match shared.get(&delete.path) {
            Some(SharedPart::Taken(positions)) => positions.of(name_of(data_file)),
            _ => bail!(Internal, "{} was not announced", delete.path),
        }
    }

    /// All the positions in a delete file that is shared.
    pub(super) fn cached_positions(&self, delete: &PositionDelete) -> Result<Arc<SharedPositions>> {
        let (name, budget) = (cache::name_of(&delete.path), self.plan.budget.bytes());
        cache::get(name, 2 * delete.records as usize, budget, || {
            SharedPositions::read(&self.io, delete)
                .map(|all| (all.memory(), all))
                .map(|(size, all)| (all, size))
        })
    }
}
