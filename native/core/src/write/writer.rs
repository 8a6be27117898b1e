//! The writer of one task.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use serde::Deserialize;
use uuid::Uuid;

use super::changes::Intake;
use super::files::Files;
use super::latest::Latest;
use super::locations::Locations;
use super::stage::Stages;
use super::{Engine, Pending, WritePlan};
use crate::columns::row_count;
use crate::error::bail;
use crate::fail::{self, Point};
use crate::index::{Index, IndexMetrics, Owners};
use crate::{Result, TableRef};

/// A longer batch is taken in slices, so that memory is looked at often enough.
const SLICE_ROWS: usize = 4096;

/// What tells one task's writer from another's.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct WriterSettings {
    /// The task's index.
    pub task: u32,
    /// The task's attempt, used only in file names.
    pub attempt: u64,
    /// Where rows wait when memory is short.
    pub spill_directory: PathBuf,
    /// In `index` mode, how keys are divided among the tasks. Without it, each indexes them all.
    #[serde(default)]
    pub owners: Option<Owners>,
}

/// Turns rows into durable files. It never changes the table, and keeps no batch that it is given.
///
/// After an error it refuses all work. Dropping it deletes the files that no flush has returned.
pub struct Writer {
    plan: WritePlan,
    id: Uuid,
    flushes: u64,
    intake: Intake,
    latest: Option<Latest>,
    stages: Stages,
    budget: usize,
    peak: usize,
    failed: bool,
}

impl Writer {
    /// Opens a writer. It contacts the catalog only if that says how to reach the storage, and in
    /// `index` mode at each flush.
    pub fn new(table: &TableRef, plan: WritePlan, settings: &WriterSettings) -> Result<Self> {
        let budget = plan.budget()?;
        let intake = Intake::new(&plan)?;
        let route = plan.route(&intake, settings.owners.clone(), settings.task)?;
        let tag = route.as_ref().map(|route| route.tag.text()).unwrap_or_default();
        let locations = Locations::new(&plan, settings.task, settings.attempt)?.tagged(&tag);
        let files = Files::new(table.storage(plan.storage_from_server)?, locations, budget / 16)?;
        // The rest is for an index, the caller's batch, its copies, compression and the allocator's slack.
        let limit = budget / 8 * if plan.is_indexed()? { 2 } else { 5 };
        Ok(Self {
            id: Uuid::new_v4(),
            flushes: 0,
            intake,
            latest: (plan.engine == Engine::Spark && plan.upsert).then(Latest::default),
            stages: Stages::new(table, &plan, route, files, limit, &settings.spill_directory)?,
            budget,
            peak: 0,
            failed: false,
            plan,
        })
    }

    /// How large a batch may be for the budget to hold.
    pub fn batch_bytes(&self) -> usize {
        (self.budget / 32).min(4 << 20)
    }

    /// The bytes in use now.
    pub fn memory(&self) -> usize {
        self.stages.memory() + self.stages.index().map_or(0, Index::memory)
    }

    /// The figures of the key index, if the plan has one.
    pub fn index_metrics(&self) -> Option<Arc<IndexMetrics>> {
        self.stages.index().map(|index| index.metrics.clone())
    }

    /// The most bytes in use after any batch.
    pub fn peak_memory(&self) -> usize {
        self.peak
    }

    /// Writes the plan's input columns. A last, extra `Int8` column may hold each row's
    /// [`RowKind`](super::RowKind).
    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.guarded(|writer| {
            assert!(!fail::fires(Point::Panic, &writer.plan.location), "injected panic");
            let rows = row_count(columns);
            if columns.iter().any(|column| column.len() != rows) {
                bail!(InvalidArgument, "the columns of a batch differ in length");
            }
            for start in (0..rows).step_by(SLICE_ROWS) {
                let slice =
                    columns.iter().map(|column| column.slice(start, SLICE_ROWS.min(rows - start)));
                let mut changes = writer.intake.read(&slice.collect::<Vec<_>>())?;
                if let Some(latest) = &mut writer.latest {
                    changes = latest.pick(changes)?;
                }
                writer.stages.write(&changes)?;
                writer.peak = writer.peak.max(writer.memory());
                writer.stages.relieve()?;
            }
            Ok(())
        })
    }

    /// Finishes every file, and returns once all are durable. The result is what the committer
    /// needs, as versioned bytes, or none if nothing was written. The writer stays usable.
    pub fn flush(&mut self) -> Result<Option<Vec<u8>>> {
        self.guarded(|writer| {
            if let Some(last) = writer.latest.as_mut().map(Latest::finish).transpose()?.flatten() {
                writer.stages.write(&last)?;
            }
            let stages = writer.stages.flush()?;
            writer.peak = writer.peak.max(writer.memory());
            if stages.is_empty() {
                return Ok(None);
            }
            writer.flushes += 1;
            let plan = &writer.plan;
            let pending = Pending {
                table: plan.table.clone(),
                table_uuid: plan.table_uuid,
                branch: plan.branch.clone(),
                schema_id: plan.schema.schema_id(),
                spec_id: plan.spec.spec_id(),
                writer: writer.id,
                flush: writer.flushes,
                stages,
            };
            let bytes = pending.to_bytes()?;
            writer.stages.files.hand_over();
            Ok(Some(bytes))
        })
    }

    /// Half a batch may have been written when `work` fails or panics, so nothing may follow.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if std::mem::replace(&mut self.failed, true) {
            bail!(
                InvalidArgument,
                "the writer of {} has failed and can only be closed",
                self.plan.table
            );
        }
        let result = work(self)
            .map_err(|e| e.context(format_args!("cannot write to {}", self.plan.table)))?;
        self.failed = false;
        Ok(result)
    }
}
