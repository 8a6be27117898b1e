//! One task's writer, which spans its tables, their shared memory budget and its bad records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use serde::Deserialize;

use super::bad_rows::{Rejection, RowJsonFormatter, bisect, slice};
use super::dirty::{Dirty, Record};
use super::flush_result::{Destination, FlushResult};
use super::table::TableWriter;
use super::{
    DecodedRows, DynamicPlan, Input, Message, SinkPlan, SourceNews, Target, WritePlan,
    WriteRequest, WriteResult, schema_sync,
};
use crate::completeness::SourcePoint;
use crate::index::{IndexMetrics, Owners};
use frazil_base::budget::{MemoryBudget, Share};
use frazil_base::columns::{row_count, take};
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_base::fail::{self, Point};
use frazil_base::partition::parse_partitioning;
use frazil_base::schema::key_ids;
use frazil_catalog::{Address, Catalog, TableHandle};

/// A longer batch is written in slices, so that memory use is checked often enough.
const SLICE_ROWS: usize = 4096;

/// What an open table holds besides its rows, chiefly for compression.
const OPEN_TABLE_BYTES: usize = 512 << 10;

/// Under a dynamic plan, a table that has had no rows for more flushes than this is forgotten. A
/// caller must open an input again that it has not used for half as long.
pub const IDLE_FLUSHES: u64 = 100;

/// A table stays for one flush more for every this many keys of its index, which is costly to build.
const KEYS_PER_FLUSH: u64 = 1_000;

/// The settings that the driver gives one task's writer.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct WriterSettings {
    /// The task's index.
    pub task: u32,
    /// The task's attempt, used only in file names.
    pub attempt: u64,
    /// Where rows wait when memory is short.
    pub spill_directory: PathBuf,
    /// In `index` mode, how keys are divided among the tasks. If none, each task indexes all keys.
    #[serde(default)]
    pub owners: Option<Owners>,
    /// How many writers the job has. If none, writers do not follow schema and spec changes.
    #[serde(default)]
    pub writers: Option<u32>,
    /// Set if one key's changes may arrive out of order. A row that replaces or deletes a key then
    /// fails, with this text as the error.
    #[serde(default)]
    pub out_of_order: Option<String>,
}

/// Turns rows into durable files. It never commits any, and keeps no batch that it is given.
///
/// After an error it refuses all work. Dropping it deletes the files that no flush has returned.
pub struct Writer {
    catalog: Catalog,
    name: String,
    pub(super) settings: WriterSettings,
    /// The truncations of tables that it has not opened, until the next flush.
    truncations: Vec<(Destination, Vec<u8>)>,
    dynamic: Option<Box<DynamicPlan>>,
    /// The tables and the driver's inputs by number. No number is used again.
    tables: BTreeMap<usize, TableWriter>,
    numbers: BTreeMap<Destination, usize>,
    inputs: BTreeMap<usize, Input>,
    next_number: usize,
    pub(super) flushes: u64,
    dirty: Option<Dirty>,
    budget: MemoryBudget,
    peak: usize,
    failed: bool,
}

/// The table with this number, which counts as used after so many flushes.
fn used(
    tables: &mut BTreeMap<usize, TableWriter>,
    number: usize,
    flushes: u64,
) -> Result<&mut TableWriter> {
    let table = tables.get_mut(&number);
    let table = table.ok_or_else(|| err!(Internal, "rows came for a table that was forgotten"))?;
    table.last_flush = flushes;
    Ok(table)
}

impl Writer {
    /// Opens a writer. With a dynamic plan, `table` only supplies the catalog. With a plan for one
    /// table, the plan's input has the number 0.
    pub fn new(
        table: &TableHandle,
        plan: impl Into<SinkPlan>,
        settings: &WriterSettings,
    ) -> Result<Self> {
        let (plan, catalog) = (plan.into(), table.catalog().clone());
        let budget = match &plan {
            SinkPlan::Table(plan) => plan.options.budget,
            SinkPlan::Dynamic(plan) => plan.parsed.budget,
        };
        let dirty = plan
            .dirty()
            .map(|dirty| Dirty::new(&catalog, dirty, settings, budget.part(Share::DirtyRecords)));
        let mut writer = Self {
            catalog,
            name: "a table".into(),
            settings: settings.clone(),
            truncations: Vec::new(),
            dynamic: None,
            tables: BTreeMap::new(),
            numbers: BTreeMap::new(),
            inputs: BTreeMap::new(),
            next_number: 0,
            flushes: 0,
            dirty: dirty.transpose()?,
            budget,
            peak: 0,
            failed: false,
        };
        match plan {
            SinkPlan::Table(plan) => {
                writer.name.clone_from(&plan.table);
                writer.tables.insert(0, TableWriter::new(table.clone(), *plan, settings, budget)?);
                writer.numbers.insert(Destination::Planned, 0);
                writer.inputs.insert(0, Input(0, 0));
            }
            SinkPlan::Dynamic(plan) => writer.dynamic = Some(plan),
        }
        Ok(writer)
    }

    /// How large a batch may be for the budget to hold.
    pub fn batch_bytes(&self) -> usize {
        self.budget.of(Share::InputBatch).min(4 << 20)
    }

    fn memory_of(&self, table: &TableWriter) -> usize {
        table.memory() + usize::from(self.dynamic.is_some() && table.is_open()) * OPEN_TABLE_BYTES
    }

    /// The bytes in use now.
    pub fn memory(&self) -> usize {
        let tables: usize = self.tables.values().map(|table| self.memory_of(table)).sum();
        tables + self.dirty.as_ref().map_or(0, Dirty::memory)
    }

    /// The metrics of the key index, if the plan has one.
    pub fn index_metrics(&self) -> Option<Arc<IndexMetrics>> {
        self.tables.get(&0)?.index().map(|index| index.metrics.clone())
    }

    /// The most bytes in use after any batch.
    pub fn peak_memory(&self) -> usize {
        self.peak
    }

    /// Under a dynamic plan, registers an input for `target`, and returns the input's number.
    pub fn add_input(&mut self, target: &Target) -> Result<usize> {
        self.guarded(|writer| {
            let input = writer.open(Address::parse(&target.table, None)?, target)?;
            if let Some((known, _)) = writer.inputs.iter().find(|(_, known)| **known == input) {
                return Ok(*known);
            }
            writer.inputs.insert(writer.next_number, input);
            writer.next_number += 1;
            Ok(writer.next_number - 1)
        })
    }

    /// The plan of a writer whose records name their tables.
    pub fn dynamic_plan(&self) -> Result<&DynamicPlan> {
        self.dynamic.as_deref().ok_or_else(|| err!(InvalidArgument, "the plan is for one table"))
    }

    pub(super) fn open(&mut self, address: Address, target: &Target) -> Result<Input> {
        let table = self.catalog.table(&address)?;
        self.name = table.to_string();
        let plan = self.dynamic_plan()?;
        let branch = target.branch.as_deref().unwrap_or(plan.branch()).to_owned();
        let Target { columns: input, keys, .. } = target.clone();
        let request = WriteRequest { input, keys, ..plan.request(&branch) };
        let request = WriteRequest {
            partitioning: parse_partitioning(&target.partitioning.join(","))?,
            ..request
        };
        if !target.added_defaults.is_empty() && plan.parsed.evolves() {
            schema_sync::add_with_defaults(&table, &request, &branch, &target.added_defaults)?;
        }
        let destination = plan.destination(address, branch);
        if let Some(&number) = self.numbers.get(&destination) {
            let writer = used(&mut self.tables, number, self.flushes)?;
            let keys = key_ids(&writer.plan.schema, &target.keys);
            if !keys.is_ok_and(|keys| keys == writer.plan.keys) {
                bail!(
                    InvalidArgument,
                    "its records disagree on the key: some have ({})",
                    target.keys.join(", ")
                );
            }
            return Ok(Input(number, writer.input(&target.columns)));
        }

        let mut plan = WritePlan::alone(&table, request)?;

        plan.upsert |= target.is_mirror && !plan.keys.is_empty();
        let number = self.next_number;
        self.next_number += 1;
        self.tables.insert(number, TableWriter::new(table, plan, &self.settings, self.budget)?);
        self.numbers.insert(destination, number);
        used(&mut self.tables, number, self.flushes).map(|_| Input(number, 0))
    }

    pub(super) fn reach(&mut self, Input(table, _): Input, point: &SourcePoint) -> Result<()> {
        let reached = &mut used(&mut self.tables, table, self.flushes)?.reached;
        *reached = reached.take().max(Some(point.clone()));
        Ok(())
    }

    pub(super) fn truncate(&mut self, address: Address, at: SourcePoint) -> Result<()> {
        let (table, plan) = (self.catalog.table(&address)?, self.dynamic_plan()?);
        let branch = plan.branch().to_owned();
        let destination = plan.destination(address, branch.clone());
        self.name = table.to_string();
        if let Some(&number) = self.numbers.get(&destination) {
            return used(&mut self.tables, number, self.flushes)?.truncate(at);
        }
        let result = WriteResult::of_news(&table.load()?, &branch, SourceNews::Truncated(at));
        result.to_bytes().map(|bytes| self.truncations.push((destination, bytes)))
    }

    /// Maps an input to its table now, and not at its first rows.
    pub(super) fn fit(&mut self, Input(table, input): Input) -> Result<()> {
        used(&mut self.tables, table, self.flushes)?.input_mapping(input).map(drop)
    }

    /// Writes the columns of the plan's input. A last, extra `Int8` column may hold each row's
    /// [`RowKind`](frazil_base::row_kind::RowKind).
    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.write_input(0, columns, Vec::new())
    }

    /// Writes a batch of the input with this number. `rejections` lists the values that the
    /// driver could not convert.
    pub fn write_input(
        &mut self,
        input: usize,
        columns: &[ArrayRef],
        rejections: Vec<Rejection>,
    ) -> Result<()> {
        self.guarded(|writer| {
            let input = writer.inputs.get(&input);
            let input = *input.ok_or_else(|| err!(InvalidArgument, "there is no such input"))?;
            writer.write_rows(input, columns, rejections, None)
        })
    }

    /// Writes a pack of the plan's input, which a [`Packer`](super::Packer) has made.
    pub fn write_pack(&mut self, pack: &[u8]) -> Result<()> {
        let table =
            self.tables.get(&0).ok_or_else(|| err!(InvalidArgument, "the plan has no table"))?;
        self.write_input(0, &super::packer::unpack(table.fields(0), pack)?, Vec::new())
    }

    /// Under a dynamic plan, writes what `decode` makes of a batch of messages.
    pub fn write_messages(&mut self, decode: impl FnOnce(DecodedRows) -> Result<()>) -> Result<()> {
        self.guarded(|writer| {
            decode(DecodedRows(writer))?;
            writer.dirty.as_mut().map_or(Ok(()), Dirty::drain)
        })
    }

    pub(super) fn set_aside(&mut self, record: Record) -> Result<()> {
        self.name = record.table.clone().unwrap_or_else(|| "a table".into());
        let Some(dirty) = &mut self.dirty else {
            return Err(record.error);
        };
        dirty.record_counts.rows += 1;
        dirty.add(record)
    }

    pub(super) fn write_rows(
        &mut self,
        Input(table, input): Input,
        columns: &[ArrayRef],
        mut rejections: Vec<Rejection>,
        message_of: Option<&dyn Fn(usize) -> Message>,
    ) -> Result<()> {
        let writer = used(&mut self.tables, table, self.flushes)?;
        let plan = &writer.plan;
        self.name.clone_from(&plan.table);
        assert!(!fail::fires(Point::Panic, &plan.location), "injected panic");
        let rows = row_count(columns);
        if columns.iter().any(|column| column.len() != rows) {
            bail!(InvalidArgument, "the columns of a batch differ in length");
        }
        self.dirty.iter_mut().for_each(|dirty| dirty.record_counts.rows += rows as u64);
        if let Some(name) = &plan.options.rejected_column {
            rejections.extend(Rejection::in_column(name, writer.fields(input), columns)?);
        }
        let (mut bad, mut contents) = (BTreeMap::new(), BTreeMap::new());
        for rejection in rejections {
            let mapping = writer.input_mapping(input)?;
            let is_harmless = matches!(
                (&rejection.column, &rejection.content),
                (Some(column), None) if !mapping.reads(columns, rejection.row, column)
            );
            if !is_harmless {
                // Only the first rejection of each row is reported.
                bad.entry(rejection.row).or_insert_with(|| rejection.error());
                contents.extend(rejection.content.map(|content| (rejection.row, content)));
            }
        }
        for start in (0..rows).step_by(SLICE_ROWS) {
            let (range, writer) =
                (start..rows.min(start + SLICE_ROWS), used(&mut self.tables, table, self.flushes)?);
            let later = bad.split_off(&range.end);
            let mut bad = std::mem::replace(&mut bad, later);
            let read = match bad.first_key_value() {
                Some((_, error)) => Err(error.clone()),
                None => writer.read(input, &slice(columns, range.clone())),
            };
            let changes = match (read, &mut self.dirty) {
                (Err(error), Some(dirty)) if error.kind() == ErrorKind::InvalidData => {
                    let mut check = |rows| writer.read(input, &slice(columns, rows)).map(drop);
                    bisect(range.clone(), &mut check, &mut bad)?;
                    let good = range.filter(|row| !bad.contains_key(row)).map(|row| row as u32);
                    let (good, formatter) =
                        (good.collect(), RowJsonFormatter::new(writer.fields(input))?);
                    for (row, error) in bad {
                        let (kind, content) = match contents.remove(&row) {
                            Some(content) => (None, content),
                            None => {
                                let (kind, content) = formatter.row(columns, row);
                                (Some(kind), content)
                            }
                        };
                        let table = Some(writer.plan.table.clone());
                        let message = message_of.map(|message_of| message_of(row));
                        dirty.add(Record { table, kind, content, error, message })?;
                    }
                    dirty.drain()?;
                    writer.read(input, &take(columns, good)?)?
                }
                (read, _) => read?,
            };
            writer.write(changes)?;
            self.peak = self.peak.max(self.memory());
            used(&mut self.tables, table, self.flushes)?.free_memory()?;
            self.share()?;
        }
        Ok(())
    }

    /// Shrinks the table writers that hold the most memory, until together they fit the budget.
    fn share(&mut self) -> Result<()> {
        let mut spent = Vec::new();
        while self.tables.len() > 1 && self.memory() > self.budget.of(Share::OpenFiles) {
            let others = self.tables.iter().filter(|(number, _)| !spent.contains(*number));
            let largest = others.max_by_key(|(_, table)| self.memory_of(table)).map(|(at, _)| *at);
            let Some((largest, table)) =
                largest.and_then(|at| Some((at, self.tables.get_mut(&at)?)))
            else {
                break;
            };
            self.name.clone_from(&table.plan.table);
            if !table.shrink()? {
                spent.push(largest);
            }
        }
        Ok(())
    }

    /// Finishes every file, and returns once all are durable. The result is what the committer
    /// needs, as versioned bytes, or none if nothing was written. The writer stays usable.
    pub fn flush(&mut self) -> Result<Option<Vec<u8>>> {
        self.guarded(|writer| {
            let parts = std::mem::take(&mut writer.truncations);
            let mut flush_result = FlushResult { parts, ..FlushResult::default() };
            for (destination, number) in &writer.numbers {
                let Some(table) = writer.tables.get_mut(number) else { continue };
                writer.name.clone_from(&table.plan.table);
                table.flush(destination, &mut flush_result)?;
            }
            writer.dirty.iter_mut().try_for_each(|dirty| dirty.flush(&mut flush_result))?;
            writer.peak = writer.peak.max(writer.memory());
            // Progress is recorded even without rows.
            let bytes = flush_result.into_bytes(
                writer.tables.values().any(|table| table.plan.options.progress.is_some()),
            )?;
            writer.tables.values_mut().for_each(TableWriter::release_files);
            writer.dirty.iter_mut().for_each(Dirty::release_files);
            writer.flushes += 1;
            writer.forget_idle();
            Ok(bytes)
        })
    }

    fn forget_idle(&mut self) {
        let is_idle = |table: &TableWriter| {
            let keys = table.index().map_or(0, |index| index.len() as u64);
            self.flushes - table.last_flush > IDLE_FLUSHES + keys / KEYS_PER_FLUSH
        };
        self.numbers.retain(|to, number| {
            !matches!(to, Destination::Named(..)) || !is_idle(&self.tables[number])
        });
        let kept = BTreeSet::from_iter(self.numbers.values());
        self.tables.retain(|number, _| kept.contains(number));
        self.inputs.retain(|_, Input(table, _)| kept.contains(table));
    }

    /// Runs `work`, and marks the writer as failed unless it succeeds. After an error or a panic,
    /// half a batch may have been written.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if std::mem::replace(&mut self.failed, true) {
            bail!(InvalidArgument, "the writer of {} has failed and can only be closed", self.name);
        }
        let result =
            work(self).map_err(|e| e.context(format_args!("cannot write to {}", self.name)))?;
        self.failed = false;
        Ok(result)
    }
}
