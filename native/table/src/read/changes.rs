//! Reads the changelog of one hash range of keys. Each snapshot is one step.
//!
//! A step's deleted rows are held in memory while its inserted rows are streamed and matched with
//! them. The deleted rows of as many steps as fit the budget are fetched together. A step that
//! exceeds the budget by itself is divided on disk into parts of the key range, and takes a pass for
//! each. The order of the rows depends only on the split, so a reader resumes by counting rows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int32Array, Int64Array};
use roaring::RoaringTreemap;

use super::events::{self, FileRows, Step, to_bits};
use super::pairing::{Changed, Pairing, pack_keys};
use super::parted_rows::PartedRows;
use super::{Context, FILES_AHEAD, Rows};
use crate::scan::{ChangeSplit, Source};
use frazil_base::budget::Share;
use frazil_base::columns::{row_count, take};
use frazil_base::error::{Result, bail};
use frazil_base::row_key::Packed;
use frazil_base::row_kind::RowKind;
use frazil_base::schema::{positions, project};
use frazil_format::parquet::read::Batch;
use frazil_format::row_file::{Batches, RowFile};

/// About how many times larger a row is in memory, with its copies and its key, than in its file.
const EXPANSION: u64 = 16;

/// If at most one row in this many is wanted, their keys are read first, since the pages that have
/// only other readers' rows can then be skipped.
const SPARSE: u64 = 256;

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
    /// The number of the file that is being read, and its rows.
    open: Option<(usize, Batches)>,
}

pub(super) struct ChangeRows {
    work: ChangeSplit,
    /// None until the first row is asked for.
    steps: Option<BTreeMap<usize, Step>>,
    passes: VecDeque<Pass>,
    /// During a step of several parts: the current part, and the inserted rows of all. The deleted
    /// rows follow those, as further parts.
    parted: Option<(usize, PartedRows)>,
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
            parted: None,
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
                let mut places = columns[context.plan.fields.len()..].iter().cloned();
                let columns = context.plan.sources.iter().map(|source| {
                    let place = source.is_place().then(|| places.next()).flatten();
                    place.map_or_else(|| self.column(source, step, &columns, kinds), Ok)
                });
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
                    .filter(|_| self.parted.is_none())
                    .map(|step| step.inserted.clone());
                let pairing =
                    Pairing::new(deleted, self.paths(context), context.plan.fields.len())?;
                self.current = Some(Current {
                    step,
                    pairing,
                    files: inserted.unwrap_or_default().into(),
                    open: None,
                });
            } else if let Some(pass) = self.passes.pop_front() {
                if pass.part == 0 {
                    (self.upcoming, self.parted) = (self.files_of(&pass), None);
                    (0..FILES_AHEAD).for_each(|_| self.expect_next(context));
                }
                self.fetched = match pass.parts {
                    1 => self.fetch_deleted(context, &pass.steps)?,
                    _ => [(pass.steps[0], self.start_part(context, &pass)?)].into(),
                };
            } else {
                return Ok(None);
            }
        }
    }

    /// Returns the deleted rows of a pass over one part. The step's first pass divides its rows.
    fn start_part(&mut self, context: &Context, pass: &Pass) -> Result<Vec<Vec<ArrayRef>>> {
        let mut rows = match self.parted.take() {
            Some((_, rows)) => rows,
            None => self.divide(context, pass)?,
        };
        let deleted =
            std::iter::from_fn(|| rows.take((pass.parts + pass.part) as usize).transpose());
        let deleted = deleted.collect();
        self.parted = Some((pass.part as usize, rows));
        deleted
    }

    fn divide(&mut self, context: &Context, pass: &Pass) -> Result<PartedRows> {
        let (count, limit) = (pass.parts as usize, context.plan.budget.of(Share::Sort));
        let mut parted = PartedRows::new(2 * count, limit, &context.spill_directory);
        let step = self.steps.as_mut().and_then(|steps| steps.remove(&pass.steps[0]));
        let (Step { inserted, deleted }, paths) = (step.unwrap_or_default(), self.paths(context));
        for (first, files) in [(count, deleted), (0, inserted)] {
            for (file, rows) in files {
                let mut batches = self.read(context, file, &rows)?;
                while let Some(batch) = batches.next_batch()? {
                    let parts = self.parts_of(&batch.columns, &paths, pass.parts)?.into_iter();
                    let columns = self.with_places(context, file, batch)?.columns;
                    parted.add(columns, &Vec::from_iter(parts.map(|part| Some(first + part?))))?;
                }
            }
        }
        parted.flush().map(|()| parted)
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
            RowFile::expect(&context.io, &task.path, task.size);
        }
    }

    fn read_step(&mut self, context: &Context, current: &mut Current) -> Result<Option<Changed>> {
        let shows_copies = context.plan.options.shows_copies;
        if let Some((part, rows)) = &mut self.parted {
            return match rows.take(*part)? {
                Some(columns) => current.pairing.insert(columns, shows_copies).map(Some),
                None => current.pairing.rest(),
            };
        }
        loop {
            if let Some((file, batches)) = &mut current.open
                && let Some(batch) = batches.next_batch()?
            {
                let batch = self.with_places(context, *file, self.own_rows(context, batch)?)?;
                return current.pairing.insert(batch.columns, shows_copies).map(Some);
            }
            current.open = current
                .files
                .pop_front()
                .map(|(file, rows)| self.read(context, file, &rows).map(|batches| (file, batches)))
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
                let batch = self.with_places(context, file, self.own_rows(context, batch)?)?;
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
        let (keys, mut wanted) = (&self.work.keys, to_bits(rows, file.rows()));
        if self.work.buckets > 1 && !keys.is_empty() && rows.len() * SPARSE <= task.records {
            let (fields, mut own) = (project(&context.plan.fields, keys), RoaringTreemap::new());
            let mut batches = file.read(&fields, &task.constants, wanted)?;
            while let Some(Batch { columns, positions: rows }) = batches.next_batch()? {
                let parts = self.parts_of(&columns, &positions(&fields, keys), 1)?;
                own.extend(
                    parts.iter().zip(rows).filter_map(|(part, row)| part.map(|_| row as u64)),
                );
            }
            wanted = to_bits(&own, file.rows());
        }
        file.read(&context.plan.fields, &task.constants, wanted)
    }

    fn paths(&self, context: &Context) -> Vec<Vec<usize>> {
        positions(&context.plan.fields, &self.work.keys)
    }

    /// Which of `parts` parts of this split's key range each row's key is in, if it is in the range.
    fn parts_of(
        &self,
        columns: &[ArrayRef],
        paths: &[Vec<usize>],
        parts: u64,
    ) -> Result<Vec<Option<usize>>> {
        let (bucket, buckets) = (u64::from(self.work.bucket), u64::from(self.work.buckets));
        let mut packed = Packed::default();
        pack_keys(&mut packed, columns, paths)?;
        let part = |key: &[u8]| {
            // The hash is part of the stored format: a restored split must keep its rows.
            let hash = u64::from(crc32fast::hash(key)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            (hash % buckets == bucket).then_some((hash / buckets % parts) as usize)
        };
        Ok(packed.ranges().map(|range| part(&packed.data()[range])).collect())
    }

    /// Adds the metadata columns that tell where a row is stored. They go with it through the pairing.
    fn with_places(&self, context: &Context, file: usize, mut batch: Batch) -> Result<Batch> {
        for source in context.plan.sources.iter().filter(|source| source.is_place()) {
            batch.columns.push(super::rows::column(source, &self.work.files[file].task, &batch)?);
        }
        Ok(batch)
    }

    /// The rows of this split's key range.
    fn own_rows(&self, context: &Context, batch: Batch) -> Result<Batch> {
        if self.work.buckets == 1 || row_count(&batch.columns) == 0 {
            return Ok(batch);
        }
        let parts = self.parts_of(&batch.columns, &self.paths(context), 1)?;
        let rows = Vec::from_iter((0..).zip(parts).filter_map(|(row, part)| part.map(|_| row)));
        let positions = rows.iter().map(|row: &u32| batch.positions[*row as usize]).collect();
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
