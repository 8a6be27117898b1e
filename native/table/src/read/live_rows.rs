//! Reads whole data files for a rewrite or the key index. All deletes are applied first, into a
//! bitmap with one bit for each row.

use std::path::Path;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use roaring::RoaringTreemap;

use super::{Context, Rows, join, looking_ahead, rows};
use crate::live_files::{EqualityDeleteGroup, FileTask};
use crate::scan::ScanPlan;
use frazil_base::budget::Share;
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_format::parquet::read::{Io, ParquetFile};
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
        let context = context(storage, plan, groups);
        let (mut live, mut left_by_positions) = (Vec::new(), Vec::new());
        for task in looking_ahead(tasks, |task| context.expect_positions(task)) {
            check_interrupt()?;
            let rows = context
                .apply_position_deletes(task, BooleanBuffer::new_set(task.records as usize))?;
            let mut builder = BooleanBufferBuilder::new(rows.len());
            builder.append_buffer(&rows);
            live.push(builder);
            left_by_positions.push(rows.count_set_bits());
        }
        for group in 0..groups.len() {
            join::apply(&context, group, tasks, &mut live, spill_directory)?;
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
        let Context { plan, io, .. } = &self.context;
        let fields = rows::stored_fields(plan);
        let files = self.tasks.iter().zip(&self.live).enumerate();
        let files: Vec<_> = files.filter(|(_, (_, live))| live.count_set_bits() > 0).collect();
        let files =
            looking_ahead(&files, |(_, (task, _))| ParquetFile::expect(io, &task.path, task.size));
        for &(file, (task, live)) in files {
            let mut batches =
                self.context.open(task)?.read(&fields, &task.constants, live.clone())?;
            while let Some(batch) = batches.next_batch()? {
                check_interrupt()?;
                let columns = plan.sources.iter().map(|source| rows::column(source, task, &batch));
                visit(Rows {
                    columns: columns.collect::<Result<_>>()?,
                    file,
                    positions: batch.positions,
                })?;
            }
        }
        Ok(())
    }
}

fn context(storage: &Storage, plan: &ScanPlan, groups: &[EqualityDeleteGroup]) -> Context {
    let io =
        Io::new(storage.clone(), plan.name_mapping.clone(), plan.budget.of(Share::KeyReadAhead));
    Context::new(plan.clone(), io, groups.into())
}

/// Gives `visit` each task, with the positions of each of its position deletes.
pub(crate) fn each_deleted(
    storage: &Storage,
    plan: &ScanPlan,
    tasks: &[FileTask],
    mut visit: impl FnMut(&FileTask, Vec<RoaringTreemap>) -> Result<()>,
) -> Result<()> {
    let context = context(storage, plan, &[]);
    looking_ahead(tasks, |task| context.expect_positions(task)).try_for_each(|task| {
        let positions = task.positions.iter().map(|delete| context.positions(delete, &task.path));
        visit(task, positions.collect::<Result<_>>()?)
    })
}

/// The positions of the set bits.
pub(crate) fn positions_of(bits: &BooleanBuffer) -> RoaringTreemap {
    let mut positions = RoaringTreemap::new();
    // They ascend, so appending cannot fail.
    drop(positions.append(bits.set_indices().map(|position| position as u64)));
    positions
}
