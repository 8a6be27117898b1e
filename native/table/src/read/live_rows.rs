//! Reads whole data files for a rewrite or the key index. All deletes are applied first, into a
//! bitmap with one bit for each row.

use std::path::Path;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use iceberg::spec::NestedFieldRef;
use roaring::RoaringTreemap;

use super::{Context, Rows, cache, join, looking_ahead, rows};
use crate::live_files::{EqualityDeleteGroup, FileTask, PositionDelete, SharedPositions};
use crate::scan::ScanPlan;
use frazil_base::budget::Share;
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_format::parquet::read::{Batch, Io};
use frazil_format::row_file::RowFile;
use frazil_io::storage::Storage;

/// The rows of some data files that remain after their deletes are applied.
pub(crate) struct LiveRows<'a> {
    context: Context,
    tasks: &'a [FileTask],
    /// A bit for each row of each file.
    pub(crate) live: Vec<BooleanBuffer>,
    /// How many rows of each file remain if only the position deletes are applied.
    pub(crate) left_by_positions: Vec<usize>,
}

impl<'a> LiveRows<'a> {
    /// Reads the deletes, and the keys of the files that have equality deletes.
    pub(crate) fn find(
        storage: &Storage,
        plan: &ScanPlan,
        tasks: &'a [FileTask],
        groups: &[EqualityDeleteGroup],
        spill_directory: &Path,
    ) -> Result<Self> {
        let context = context(storage, plan, groups, spill_directory);
        tasks.iter().for_each(|task| context.announce(task, &task.positions));
        let (mut live, mut left_by_positions) = (Vec::new(), Vec::new());
        for task in looking_ahead(tasks, |task| context.expect_positions(task)) {
            check_interrupt()?;
            let rows = context.apply_position_deletes(task, context.all_rows(task)?)?;
            let mut builder = BooleanBufferBuilder::new(rows.len());
            builder.append_buffer(&rows);
            live.push(builder);
            left_by_positions.push(rows.count_set_bits());
        }
        for group in 0..groups.len() {
            join::apply(&context, group, tasks, &mut live)?;
        }
        Ok(Self {
            context,
            tasks,
            left_by_positions,
            live: live.iter_mut().map(BooleanBufferBuilder::finish).collect(),
        })
    }

    /// Gives `visit` the plan's columns of every live row, in the order of the files.
    pub(crate) fn read(&self, mut visit: impl FnMut(Rows) -> Result<()>) -> Result<()> {
        let plan = &self.context.plan;
        self.each_batch(&rows::stored_fields(plan), |file, batch| {
            let task = &self.tasks[file];
            let columns = plan.sources.iter().map(|source| rows::column(source, task, &batch));
            let columns = columns.collect::<Result<_>>()?;
            visit(Rows { columns, file, positions: batch.positions })
        })
    }

    /// Like [`read`](Self::read), with any fields in storage form in place of the plan's columns.
    pub(crate) fn read_fields(
        &self,
        fields: &[NestedFieldRef],
        mut visit: impl FnMut(Rows) -> Result<()>,
    ) -> Result<()> {
        self.each_batch(fields, |file, Batch { columns, positions }| {
            visit(Rows { columns, file, positions })
        })
    }

    fn each_batch(
        &self,
        fields: &[NestedFieldRef],
        mut visit: impl FnMut(usize, Batch) -> Result<()>,
    ) -> Result<()> {
        let io = &self.context.io;
        let files = self.tasks.iter().zip(&self.live).enumerate();
        let files: Vec<_> = files.filter(|(_, (_, live))| live.count_set_bits() > 0).collect();
        let files =
            looking_ahead(&files, |(_, (task, _))| RowFile::expect(io, &task.path, task.size));
        for &(file, (task, live)) in files {
            let mut batches =
                self.context.open(task)?.read(fields, &task.constants, live.clone())?;
            while let Some(batch) = batches.next_batch()? {
                check_interrupt()?;
                visit(file, batch)?;
            }
        }
        Ok(())
    }
}

fn context(
    storage: &Storage,
    plan: &ScanPlan,
    groups: &[EqualityDeleteGroup],
    spill_directory: &Path,
) -> Context {
    let io =
        Io::new(storage.clone(), plan.name_mapping.clone(), plan.budget.of(Share::KeyReadAhead));
    Context::new(plan.clone(), io, groups.into(), spill_directory)
}

/// Reads position delete files and deletion vectors.
pub(crate) struct PositionDeletes(Context);

impl PositionDeletes {
    pub(crate) fn new(storage: &Storage, plan: &ScanPlan, spill_directory: &Path) -> Self {
        Self(context(storage, plan, &[], spill_directory))
    }

    /// Gives `visit` each task, with the positions of each of its position deletes.
    pub(crate) fn each(
        &self,
        tasks: &[FileTask],
        mut visit: impl FnMut(&FileTask, Vec<RoaringTreemap>) -> Result<()>,
    ) -> Result<()> {
        let Self(context) = self;
        tasks.iter().for_each(|task| context.announce(task, &task.positions));
        looking_ahead(tasks, |task| context.expect_positions(task)).try_for_each(|task| {
            let positions = task.positions.iter().map(|it| context.positions(it, &task.path));
            visit(task, positions.collect::<Result<_>>()?)
        })
    }

    /// All the positions in a shared delete file that is about to be replaced, and so leaves the cache.
    pub(crate) fn take_shared(&self, delete: &PositionDelete) -> Result<Arc<SharedPositions>> {
        self.0.cached_positions(delete).inspect(|_| cache::forget(cache::name_of(&delete.path)))
    }
}

/// The positions of the set bits.
pub(crate) fn positions_of(bits: &BooleanBuffer) -> RoaringTreemap {
    let mut positions = RoaringTreemap::new();
    // They ascend, so appending cannot fail.
    drop(positions.append(bits.set_indices().map(|position| position as u64)));
    positions
}
