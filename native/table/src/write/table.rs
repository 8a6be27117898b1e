//! One task's writer for one table. It takes inputs with different schemas, and follows changes of
//! the table's schema and spec.
//!
//! Files of different schemas or specs go into separate write results. The committer keeps those in
//! order, as it does the file groups within one.

use std::time::{Duration, Instant};

use arrow_array::ArrayRef;
use iceberg::spec::{PrimitiveType, Transform};
use uuid::Uuid;

use super::changes::{Action, Changes, InputMapping};
use super::file_group::FileGroups;
use super::files::{FileKinds, Files};
use super::flush_result::{Destination, FlushResult};
use super::latest::Latest;
use super::locations::Locations;
use super::{FileGroup, SourceNews, WritePlan, WriteResult, WriterSettings, schema_sync};
use crate::completeness::SourcePoint;
use crate::index::{Index, Route};
use crate::schema_evolution::evolve;
use frazil_base::budget::{MemoryBudget, Share};
use frazil_base::definition::Field;
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::partition::Router;
use frazil_catalog::TableHandle;
use frazil_format::metadata::Table;

/// By default, a job's writers together reload their table at most this often.
const LOOK: Duration = Duration::from_millis(100);

struct Input {
    fields: Vec<Field>,
    /// The mapping to the current plan's schema, or none until it is next needed.
    input_mapping: Option<InputMapping>,
}

pub(super) struct TableWriter {
    pub(super) table: TableHandle,
    pub(super) plan: WritePlan,
    settings: WriterSettings,
    budget: MemoryBudget,
    id: Uuid,
    flushes: u64,
    /// How many flushes the task's writer had made when this table was last used.
    pub(super) last_flush: u64,
    inputs: Vec<Input>,
    latest: Option<Latest>,
    /// Whether changes go to the change log. Once one has, all do until the flush, to keep their order.
    is_logging: bool,
    /// None while the writer is closed to save memory. Its key index is then kept in `index`.
    file_groups: Option<FileGroups>,
    index: Option<Index>,
    /// Which keys this writer owns. It is moved into the key index when that is created.
    route: Option<Route>,
    /// The route's tag as text, which goes into the name of every file.
    tag: String,
    /// Only if a partition value can overflow: a trial router that finds such rows before any row
    /// of the batch is written.
    trial: Option<Router>,
    /// The serialized write results that wait for the next flush.
    held: Vec<Vec<u8>>,
    /// The newest change of a mirror's source that it has had since the last flush.
    pub(super) reached: Option<SourcePoint>,
    /// When to reload the table next, if ever. This is checked only at the first row after a flush.
    look_at: Option<Instant>,
    is_fresh: bool,
    /// The last schema and spec ids that could not be adopted, so that the warning is not repeated.
    refused: Option<(i32, i32)>,
}

impl TableWriter {
    /// Opens a writer, with the plan's input as input number 0.
    pub(super) fn new(
        table: TableHandle,
        plan: WritePlan,
        settings: &WriterSettings,
        budget: MemoryBudget,
    ) -> Result<Self> {
        let input_mapping = InputMapping::new(&plan)?;
        let route = plan.route(&input_mapping, settings.owners.clone(), settings.task)?;
        let latest = (!plan.capabilities.ordered_changes && plan.upsert)
            .then(|| Latest::new(input_mapping.orders_by_log(), plan.merges()));
        let mut writer = Self {
            table,
            settings: settings.clone(),
            budget,
            id: Uuid::new_v4(),
            flushes: 0,
            last_flush: 0,
            inputs: vec![Input { fields: plan.input.clone(), input_mapping: Some(input_mapping) }],
            latest,
            file_groups: None,
            is_logging: false,
            index: None,
            tag: route.as_ref().map(|route| route.tag.text()).unwrap_or_default(),
            route,
            trial: trial(&plan)?,
            held: Vec::new(),
            reached: None,
            look_at: settings.writers.map(|_| Instant::now()),
            is_fresh: true,
            refused: None,
            plan,
        };
        writer.file_groups()?;
        Ok(writer)
    }

    fn file_groups(&mut self) -> Result<&mut FileGroups> {
        let file_groups = match self.file_groups.take() {
            Some(file_groups) => file_groups,
            None => {
                let (plan, WriterSettings { task, attempt, spill_directory, .. }) =
                    (&self.plan, &self.settings);
                let locations = Locations::new(plan, *task, *attempt)?.tagged(&self.tag);
                let storage = self.table.storage(plan.granted_to())?;
                let files = Files::new(storage, locations, self.budget.of(Share::Uploads))?;
                let mut index = self.index.take();
                if index.is_none() && plan.is_indexed() && !plan.merges() {
                    index =
                        Some(Index::new(plan.index_spec(), self.route.take(), spill_directory)?);
                }
                // The rest is for an index, the caller's batch, its copies, compression and the
                // allocator's slack.
                let share =
                    if index.is_some() { Share::OpenFilesBesideIndex } else { Share::OpenFiles };
                let limit = self.budget.of(share);
                let index = index.map(|index| (index, &self.table));
                FileGroups::new(plan, index, files, limit, spill_directory)?
            }
        };
        Ok(self.file_groups.insert(file_groups))
    }

    pub(super) fn is_open(&self) -> bool {
        self.file_groups.is_some()
    }

    pub(super) fn index(&self) -> Option<&Index> {
        self.file_groups.as_ref().and_then(FileGroups::index).or(self.index.as_ref())
    }

    pub(super) fn memory(&self) -> usize {
        let held: usize = self.held.iter().map(Vec::len).sum();
        self.file_groups.as_ref().map_or(0, FileGroups::memory)
            + self.index().map_or(0, Index::memory)
            + held
    }

    /// Returns the number of the input with these fields, and registers the input if it is new.
    pub(super) fn input(&mut self, fields: &[Field]) -> usize {
        self.inputs.iter().position(|input| input.fields == fields).unwrap_or_else(|| {
            self.inputs.push(Input { fields: fields.into(), input_mapping: None });
            self.inputs.len() - 1
        })
    }

    pub(super) fn fields(&self, input: usize) -> &[Field] {
        &self.inputs[input].fields
    }

    pub(super) fn input_mapping(&mut self, input: usize) -> Result<&InputMapping> {
        if std::mem::take(&mut self.is_fresh) {
            self.follow()?;
        }
        let input_mapping = match self.inputs[input].input_mapping.take() {
            Some(input_mapping) => input_mapping,
            None => self.fit(input)?,
        };
        Ok(self.inputs[input].input_mapping.insert(input_mapping))
    }

    /// Checks rows of an input, and puts them into storage form.
    pub(super) fn read(&mut self, input: usize, columns: &[ArrayRef]) -> Result<Changes> {
        let changes = self.input_mapping(input)?.read(columns)?;
        if let Some(router) = &mut self.trial {
            router.clear();
            router.route(&changes.data, &changes.rows(Action::writes))?;
        }
        Ok(changes)
    }

    /// Writes the changes that the last call of [`read`](Self::read) returned.
    pub(super) fn write(&mut self, mut changes: Changes) -> Result<()> {
        if let Some(reason) = &self.settings.out_of_order
            && changes.actions.iter().any(|it| matches!(it, Action::Replace | Action::Delete))
        {
            bail!(InvalidArgument, "{reason}");
        }
        match &mut self.latest {
            Some(latest) => changes = latest.pick(changes)?,
            None => changes.skip_replaced_retractions(),
        }
        self.put(&changes)
    }

    fn put(&mut self, changes: &Changes) -> Result<()> {
        self.is_logging |= self.plan.merges() || !changes.kept.is_empty();
        self.file_groups()?;
        match &mut self.file_groups {
            Some(file_groups) if self.is_logging => file_groups.log(&self.plan, changes),
            Some(file_groups) => file_groups.write(changes),
            None => Ok(()),
        }
    }

    /// Frees memory until it is within its own budget.
    pub(super) fn free_memory(&mut self) -> Result<()> {
        self.file_groups.as_mut().map_or(Ok(()), FileGroups::free_memory)
    }

    /// Frees some memory for other tables, in the cheapest way. Returns whether there was any to
    /// free.
    pub(super) fn shrink(&mut self) -> Result<bool> {
        let before = (self.memory(), self.is_open());
        let index =
            self.file_groups.as_mut().and_then(FileGroups::index_mut).or(self.index.as_mut());
        if let Some(index) = index.filter(|index| 2 * index.memory() > before.0) {
            index.spill()?;
        }
        if self.memory() >= before.0
            && let Some(file_groups) = &mut self.file_groups
            && !file_groups.free_once()?
        {
            self.close()?;
        }
        Ok(self.memory() < before.0 || before.1)
    }

    /// Maps an input to the table's schema. If the plan's schema does not fit the input, reloads
    /// the table, and evolves it if the options allow.
    fn fit(&mut self, input: usize) -> Result<InputMapping> {
        let (plan, fields) = (&self.plan, &self.inputs[input].fields);
        let evolves = self.plan.options.evolves();
        let last_id = plan.schema.highest_field_id();
        if (!evolves || matches!(evolve(&plan.schema, last_id, fields, &plan.keys), Ok(None)))
            && let Ok(input_mapping) = InputMapping::of(plan, fields)
        {
            return Ok(input_mapping);
        }
        let (table, fields) = (self.table.load()?, fields.clone());
        let replan = |table: &Table| {
            let plan = plan.at(table)?;
            InputMapping::of(&plan, &fields).and(FileKinds::new(&plan)).map(|_| plan)
        };
        let plan = match evolves {
            true => schema_sync::sync(&self.table, table, &fields, &plan.keys, replan)?,
            false => replan(&table)?,
        };
        self.adopt(plan)?;
        InputMapping::of(&self.plan, &fields)
    }

    /// Adopts the table's newest schema and spec, provided that every input column still maps to
    /// the same table column. A column that was dropped and added again counts as the same.
    fn follow(&mut self) -> Result<()> {
        let Some(writers) = self.settings.writers.filter(|_| self.look_at <= Some(Instant::now()))
        else {
            return Ok(());
        };
        self.look_at = Some(
            Instant::now()
                + self.plan.options.refresh_interval.map_or(LOOK * writers, |every| every.0),
        );
        let table = match self.table.load() {
            Err(error) if error.kind() != ErrorKind::Interrupted => {
                tracing::warn!("cannot look for changes of {}: {error}", self.table);
                return Ok(());
            }
            table => table?,
        };
        let newest =
            (table.metadata.current_schema_id(), table.metadata.default_partition_spec_id());
        if newest == self.plan.layout() || Some(newest) == self.refused {
            return Ok(());
        }
        let renewed = self.plan.with_successors(&table)?;
        let old = renewed.as_ref().unwrap_or(&self.plan);
        match self.plan.at(&table).and_then(|plan| self.check_alike(old, &plan).map(|()| plan)) {
            Ok(plan) => self.adopt(plan),
            Err(error) => {
                self.refused = Some(newest);
                tracing::warn!("the sink of {} keeps its schema and spec: {error}", self.table);
                renewed.map_or(Ok(()), |plan| self.adopt(plan))
            }
        }
    }

    fn check_alike(&self, old_plan: &WritePlan, plan: &WritePlan) -> Result<()> {
        FileKinds::new(plan)?;
        trial(plan)?;
        // The route hashes keys by their planned types, so those must not change.
        if plan.key_types() != self.plan.key_types() && !self.tag.is_empty() {
            bail!(Unsupported, "a key column has changed");
        }
        for Input { fields, .. } in self.inputs.iter().filter(|input| input.input_mapping.is_some())
        {
            let (old, new) = (InputMapping::of(old_plan, fields)?, InputMapping::of(plan, fields)?);
            let mut ids = old_plan.schema.field_id_to_name_map().iter();
            if let Some((_, name)) =
                ids.find(|(id, _)| old.input_path(**id) != new.input_path(**id))
            {
                bail!(Unsupported, "the column `{name}` was renamed or dropped");
            }
        }
        Ok(())
    }

    fn adopt(&mut self, plan: WritePlan) -> Result<()> {
        if plan.layout() == self.plan.layout() {
            return Ok(());
        }
        self.close()?;
        self.index.take_if(|_| plan.key_types() != self.plan.key_types());
        self.inputs.iter_mut().for_each(|input| input.input_mapping = None);
        (self.trial, self.plan) = (trial(&plan)?, plan);
        Ok(())
    }

    /// Makes all files durable, and adds their write result to `held`. Returns whether there were
    /// any files.
    fn finish(&mut self) -> Result<bool> {
        let mut file_groups =
            self.file_groups.as_mut().map(FileGroups::flush).transpose()?.unwrap_or_default();
        if file_groups.is_empty() {
            return Ok(false);
        }
        let order = self.plan.order_of_files()?;
        let data = file_groups.iter_mut().flat_map(|file_group| &mut file_group.data);
        data.for_each(|file| file.sort_order_id = Some(order));
        self.hold(file_groups, None).map(|()| true)
    }

    fn hold(&mut self, file_groups: Vec<FileGroup>, source: Option<SourceNews>) -> Result<()> {
        self.flushes += 1;
        let plan = &self.plan;
        let pending = WriteResult {
            table: plan.table.clone(),
            table_uuid: plan.table_uuid,
            branch: plan.branch.clone(),
            schema_id: plan.schema.schema_id(),
            spec_id: plan.spec.spec_id(),
            writer: self.id,
            flush: self.flushes,
            file_groups,
            source,
        };
        pending.to_bytes().map(|bytes| self.held.push(bytes))
    }

    /// Has the committer drop all rows so far. The key index may keep their positions, since the
    /// committer ignores those in files that the table lacks.
    pub(super) fn truncate(&mut self, at: SourcePoint) -> Result<()> {
        self.finish()?;
        self.hold(Vec::new(), Some(SourceNews::Truncated(at)))
    }

    /// Finishes all files, and frees everything but the key index. If no flush follows, the
    /// finished files stay as orphans.
    pub(super) fn close(&mut self) -> Result<()> {
        self.finish()?;
        self.release_files();
        if let Some(mut file_groups) = self.file_groups.take() {
            self.index = file_groups.take_index();
        }
        Ok(())
    }

    /// Adds all write results to `flush_result`. Until `release_files` is called, dropping the
    /// writer still deletes the files that this flush finished.
    pub(super) fn flush(&mut self, to: &Destination, flush_result: &mut FlushResult) -> Result<()> {
        if let Some(last) = self.latest.as_mut().map(Latest::finish).transpose()?.flatten() {
            self.put(&last)?;
        }
        if !self.finish()? && matches!(to, Destination::Named(..)) {
            self.close()?;
        }
        if let Some(point) = self.reached.take() {
            self.hold(Vec::new(), Some(SourceNews::Reached(point)))?;
        }
        (self.is_fresh, self.is_logging) = (true, false);
        flush_result.parts.extend(self.held.drain(..).map(|pending| (to.clone(), pending)));
        Ok(())
    }

    pub(super) fn release_files(&mut self) {
        self.file_groups.iter_mut().for_each(|file_groups| file_groups.files.release_files());
    }
}

/// A router for finding rows whose partition value overflows, if the spec allows that. Only a
/// truncated decimal can leave its type's range.
fn trial(plan: &WritePlan) -> Result<Option<Router>> {
    let partitioning = plan.partitioning()?;
    let may_overflow = partitioning.active().any(|field| {
        matches!(
            (field.transform, &field.result),
            (Transform::Truncate(_), PrimitiveType::Decimal { .. })
        )
    });
    let router = Router::new(partitioning, plan.schema.as_struct().fields())?;
    Ok(may_overflow.then_some(router))
}
