//! Reads the changelog of one hash range of keys. Each snapshot is one step.
//!
//! A step's deleted rows are held in memory while its inserted rows are streamed and matched with
//! them. The deleted rows of as many steps as fit the budget are fetched together. A step that
//! exceeds the budget by itself takes several passes, each over a part of the key range. The order
//! of the rows depends only on the split, so a reader resumes by counting rows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int32Array, Int64Array};
use roaring::RoaringTreemap;

use super::events::{self, FileRows, Step, to_bits};
use super::pairing::{Changed, Pairing, pack_keys};
use super::{Context, FILES_AHEAD, Rows};
use crate::scan::{ChangeSplit, Source};
use frazil_base::columns::{row_count, take};
use frazil_base::error::{Result, bail};
use frazil_base::row_key::Packed;
use frazil_base::row_kind::RowKind;
use frazil_base::schema::positions;
use frazil_format::parquet::read::{Batch, Batches, ParquetFile};

/// About how many times larger a row is in memory, with its copies and its key, than in its file.
const EXPANSION: u64 = 16;

/// Steps whose deleted rows are fetched together. The pass covers part number `part` of the key
/// range, which is cut into `parts`.
struct Pass {
    steps: Vec<usize>,
    part: u64,
    parts: u64,
}

/// The step being read.
struct Current {
    step: usize,
    pairing: Pairing,
    files: VecDeque<FileRows>,
    open: Option<Batches>,
}

pub(super) struct ChangeRows {
    work: ChangeSplit,
    /// None until the first row is asked for.
    steps: Option<BTreeMap<usize, Step>>,
    passes: VecDeque<Pass>,
    /// The part of the key range that the current pass has, and how many there are.
    part: [u64; 2],
    /// The steps left in this pass, with their deleted rows.
    fetched: BTreeMap<usize, Vec<Vec<ArrayRef>>>,
    current: Option<Current>,
    /// The files that this pass will open and that have not been prefetched yet, in order.
    upcoming: VecDeque<usize>,
    count: i64,
    from: i64,
}

impl ChangeRows {
    pub(super) fn new(work: ChangeSplit, from: i64) -> Self {
        Self {
            work,
            steps: None,
            passes: VecDeque::new(),
            part: [0, 1],
            fetched: BTreeMap::new(),
            current: None,
            upcoming: VecDeque::new(),
            count: 0,
            from,
        }
    }

    pub(super) fn next(&mut self, context: &Context) -> Result<Option<Rows>> {
        if self.steps.is_none() {
            let steps = events::steps(context, &self.work)?;
            self.passes = self.plan_passes(&steps);
            self.steps = Some(steps);
        }
        while let Some((step, (columns, kinds))) = self.advance(context)? {
            let first = self.count.max(self.from);
            let skipped = ((first - self.count) as usize).min(kinds.len());
            self.count += kinds.len() as i64;
            let kinds = &kinds[skipped..];
            if !kinds.is_empty() {
                let columns: Vec<_> =
                    columns.iter().map(|column| column.slice(skipped, kinds.len())).collect();
                let columns = context
                    .plan
                    .sources
                    .iter()
                    .map(|source| self.column(source, step, &columns, kinds));
                return Ok(Some(Rows {
                    columns: columns.collect::<Result<_>>()?,
                    file: 0,
                    positions: (first..self.count).collect(),
                }));
            }
        }
        Ok(None)
    }

    fn plan_passes(&self, steps: &BTreeMap<usize, Step>) -> VecDeque<Pass> {
        let budget = self.work.budget as u64 * u64::from(self.work.buckets);
        let size = |(file, rows): &FileRows| {
            let task = &self.work.files[*file].task;
            rows.len() * (EXPANSION * task.size / task.records.max(1) + 64)
        };
        let (mut passes, mut used) = (VecDeque::<Pass>::new(), 0);
        for (number, step) in steps {
            let size: u64 = step.deleted.iter().map(size).sum();
            used += size;
            match passes.back_mut() {
                Some(last) if used <= budget => last.steps.push(*number),
                _ => {
                    let parts = size.div_ceil(budget).max(1);
                    passes.extend((0..parts).map(|part| Pass {
                        steps: vec![*number],
                        part,
                        parts,
                    }));
                    used = size;
                }
            }
        }
        passes
    }

    /// The next batch of changes, which may be empty, and the number of its step.
    fn advance(&mut self, context: &Context) -> Result<Option<(usize, Changed)>> {
        loop {
            if let Some(mut current) = self.current.take()
                && let Some(changed) = self.read_step(context, &mut current)?
            {
                return Ok(Some((self.current.insert(current).step, changed)));
            } else if let Some((step, deleted)) = self.fetched.pop_first() {
                let inserted = self
                    .steps
                    .as_ref()
                    .and_then(|steps| steps.get(&step))
                    .map(|step| step.inserted.clone());
                let pairing = Pairing::new(deleted, self.paths(context))?;
                self.current = Some(Current {
                    step,
                    pairing,
                    files: inserted.unwrap_or_default().into(),
                    open: None,
                });
            } else if let Some(pass) = self.passes.pop_front() {
                self.part = [pass.part, pass.parts];
                self.upcoming = self.files_of(&pass);
                (0..FILES_AHEAD).for_each(|_| self.expect_next(context));
                self.fetched = self.fetch_deleted(context, &pass.steps)?;
            } else {
                return Ok(None);
            }
        }
    }

    /// The files that a pass opens: those with deleted rows, and then each step's new ones.
    fn files_of(&self, pass: &Pass) -> VecDeque<usize> {
        let steps = || pass.steps.iter().filter_map(|number| self.steps.as_ref()?.get(number));
        let old =
            BTreeSet::from_iter(steps().flat_map(|step| &step.deleted).map(|(file, _)| *file));
        old.into_iter()
            .chain(steps().flat_map(|step| &step.inserted).map(|(file, _)| *file))
            .collect()
    }

    fn expect_next(&mut self, context: &Context) {
        if let Some(file) = self.upcoming.pop_front() {
            let task = &self.work.files[file].task;
            ParquetFile::expect(&context.io, &task.path, task.size);
        }
    }

    fn read_step(&mut self, context: &Context, current: &mut Current) -> Result<Option<Changed>> {
        loop {
            if let Some(batch) =
                current.open.as_mut().map(Batches::next_batch).transpose()?.flatten()
            {
                return current.pairing.insert(self.own_rows(context, batch)?.columns).map(Some);
            }
            current.open = current
                .files
                .pop_front()
                .map(|(file, rows)| self.read(context, file, &rows))
                .transpose()?;
            if current.open.is_none() {
                return current.pairing.rest();
            }
        }
    }

    fn fetch_deleted(
        &mut self,
        context: &Context,
        numbers: &[usize],
    ) -> Result<BTreeMap<usize, Vec<Vec<ArrayRef>>>> {
        let mut by_file: BTreeMap<usize, Vec<(usize, RoaringTreemap)>> = BTreeMap::new();
        for (number, step) in
            numbers.iter().filter_map(|number| self.steps.as_ref()?.get_key_value(number))
        {
            step.deleted.iter().for_each(|(file, rows)| {
                by_file.entry(*file).or_default().push((*number, rows.clone()))
            });
        }
        let mut fetched: BTreeMap<_, Vec<_>> =
            numbers.iter().map(|number| (*number, Vec::new())).collect();
        for (file, steps) in by_file {
            let mut step_of: Vec<_> = steps
                .iter()
                .flat_map(|(step, rows)| rows.iter().map(|row| (row as i64, *step)))
                .collect();
            step_of.sort_unstable();
            let mut batches = self.read(
                context,
                file,
                &steps.iter().fold(RoaringTreemap::new(), |all, (_, rows)| all | rows),
            )?;
            let mut step_of = step_of.into_iter();
            while let Some(batch) = batches.next_batch()? {
                let batch = self.own_rows(context, batch)?;
                let mut rows: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
                for (row, position) in (0..).zip(&batch.positions) {
                    let step =
                        step_of.find(|(other, _)| other == position).map_or(0, |(_, step)| step);
                    rows.entry(step).or_default().push(row);
                }
                for (step, rows) in rows {
                    fetched.entry(step).or_default().push(take(&batch.columns, rows)?);
                }
            }
        }
        Ok(fetched)
    }

    fn read(&mut self, context: &Context, file: usize, rows: &RoaringTreemap) -> Result<Batches> {
        self.expect_next(context);
        let task = &self.work.files[file].task;
        let file = context.open(task)?;
        file.read(&context.plan.fields, &task.constants, to_bits(rows, file.rows()))
    }

    fn paths(&self, context: &Context) -> Vec<Vec<usize>> {
        positions(&context.plan.fields, &self.work.keys)
    }

    /// The rows of this split's key range, and of this pass's part of it.
    fn own_rows(&self, context: &Context, batch: Batch) -> Result<Batch> {
        let ([part, parts], buckets) = (self.part, u64::from(self.work.buckets));
        if buckets * parts == 1 || row_count(&batch.columns) == 0 {
            return Ok(batch);
        }
        let mut packed = Packed::default();
        pack_keys(&mut packed, &batch.columns, &self.paths(context))?;
        // The hash is part of the stored format: a restored split must keep its rows.
        let hash = |bytes: &[u8]| {
            u64::from(crc32fast::hash(bytes)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
        };
        let own = part * buckets + u64::from(self.work.bucket);
        let rows = (0..)
            .zip(packed.ranges())
            .filter(|(_, range)| hash(&packed.data()[range.clone()]) % (buckets * parts) == own);
        let rows: Vec<u32> = rows.map(|(row, _)| row).collect();
        let positions = rows.iter().map(|row| batch.positions[*row as usize]).collect();
        Ok(Batch { columns: take(&batch.columns, rows)?, positions })
    }

    fn column(
        &self,
        source: &Source,
        step: usize,
        columns: &[ArrayRef],
        kinds: &[RowKind],
    ) -> Result<ArrayRef> {
        let steps = &self.work.steps;
        Ok(match source {
            Source::Column(output) => output.present(columns)?,
            Source::RowKind => {
                Arc::new(Int32Array::from_iter_values(kinds.iter().map(|kind| *kind as i32)))
            }
            Source::ChangeType => {
                let names = ["INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"];
                Arc::new(BinaryArray::from_iter_values(
                    kinds.iter().map(|kind| names[*kind as usize]),
                ))
            }
            Source::ChangeOrdinal => Arc::new(Int32Array::from_value(
                steps[..step - 1].iter().flatten().count() as i32,
                kinds.len(),
            )),
            Source::CommitSnapshotId => {
                Arc::new(Int64Array::from_value(steps[step - 1].unwrap_or_default(), kinds.len()))
            }
            _ => bail!(
                InvalidArgument,
                "this split was planned with `changelog`; start the job with new state"
            ),
        })
    }
}
