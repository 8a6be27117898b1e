//! Finds the rows of a data file that deletes remove.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use iceberg::spec::{NestedField, PrimitiveType};
use roaring::RoaringTreemap;

use super::key_index::KeyIndex;
use super::{Context, cache};
use crate::live_files::{FileTask, PositionDelete};
use frazil_base::error::{Result, bail};
use frazil_base::row_key::Packed;
use frazil_format::parquet::read::{Io, ParquetFile};
use frazil_format::puffin;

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
    pub(super) fn open(&self, task: &FileTask) -> Result<ParquetFile> {
        ParquetFile::open(
            &self.io,
            &task.path,
            task.size,
            task.records,
            !self.plan.filter.is_true(),
        )
    }

    /// Prefetches the footer of a task's data file, and its position deletes.
    pub(super) fn expect(&self, task: &FileTask) {
        ParquetFile::expect(&self.io, &task.path, task.size);
        self.expect_positions(task);
    }

    pub(super) fn expect_positions(&self, task: &FileTask) {
        task.positions.iter().for_each(|delete| self.expect_delete(delete));
    }

    pub(super) fn expect_delete(&self, delete: &PositionDelete) {
        match &delete.vector {
            Some(range) => self.io.expect(&delete.path, std::slice::from_ref(range)),
            // It may be in the cache.
            None if delete.shared => {}
            None => ParquetFile::expect(&self.io, &delete.path, delete.size),
        }
    }

    /// `wanted` less the rows that the task's deletes remove.
    pub(super) fn live_rows(
        &self,
        file: &ParquetFile,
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

    /// `wanted` without the rows that one group of equality deletes removes. It is unchanged if the
    /// group does not apply to the task.
    pub(super) fn apply_equality_deletes(
        &self,
        file: &ParquetFile,
        task: &FileTask,
        group: usize,
        wanted: BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        without(wanted.clone(), !task.groups.contains(&group), |live| {
            self.probe(file, task, group, wanted, |position, _| live.set_bit(position, false))
        })
    }

    /// Calls `hit` with each of the `wanted` rows that a group of equality deletes removes, and
    /// with the step of the delete. It reads only the key's columns.
    pub(super) fn probe(
        &self,
        file: &ParquetFile,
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
            each_position(&self.io, delete, |_, run| add(&mut positions, run))?;
            return Ok(positions);
        }
        let by_file = cache::get(
            cache::name_of(&delete.path),
            2 * delete.records as usize,
            self.plan.budget.bytes(),
            || {
                let mut by_file: HashMap<Vec<u8>, RoaringTreemap> = HashMap::new();
                each_position(&self.io, delete, |path, run| {
                    add(by_file.entry(path.into()).or_default(), run)
                })?;
                let size = by_file
                    .iter()
                    .map(|(path, positions)| path.len() + positions.serialized_size() + 128)
                    .sum();
                Ok((by_file, size))
            },
        )?;
        Ok(by_file.get(data_file.as_bytes()).cloned().unwrap_or_default())
    }
}

/// Calls `visit` with a data file's path and a run of its deleted positions. The path is empty
/// unless the delete file is shared, since paths cost more to decode than positions.
pub(crate) fn each_position(
    io: &Io,
    delete: &PositionDelete,
    mut visit: impl FnMut(&[u8], &[i64]),
) -> Result<()> {
    let mut fields =
        vec![NestedField::required(i32::MAX - 102, "pos", PrimitiveType::Long.into()).into()];
    if delete.shared {
        fields.push(
            NestedField::required(i32::MAX - 101, "file_path", PrimitiveType::String.into()).into(),
        );
    }
    let mut batches = ParquetFile::open(io, &delete.path, delete.size, delete.records, false)?
        .read_all(&fields)?;
    while let Some(batch) = batches.next_batch()? {
        if batch.columns.iter().any(|column| column.null_count() > 0) {
            bail!(Corrupt, "the position delete file {} has a null", delete.path);
        }
        let positions = batch.columns[0].as_primitive::<Int64Type>().values();
        let Some(paths) = batch.columns.get(1).map(|paths| paths.as_binary::<i32>()) else {
            visit(&[], positions);
            continue;
        };
        let mut start = 0;
        while start < positions.len() {
            let path = paths.value(start);
            let end = (start..positions.len())
                .find(|row| paths.value(*row) != path)
                .unwrap_or(positions.len());
            visit(path, &positions[start..end]);
            start = end;
        }
    }
    Ok(())
}

fn add(bitmap: &mut RoaringTreemap, positions: &[i64]) {
    let run = positions.iter().map(|position| *position as u64);
    // Positions should be sorted, which makes appending them fast.
    if bitmap.append(run.clone()).is_err() {
        bitmap.extend(run);
    }
}
