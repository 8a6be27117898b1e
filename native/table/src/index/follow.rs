//! Brings the index up to date with the table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::Index;
use super::buckets::Place;
use super::sources::{File, State};
use super::superseded::Superseded;
use crate::live_files::{DeleteAtStep, FileTask, LiveEntry, attach};
use crate::read::LiveRows;
use crate::scan::ScanPlan;
use frazil_base::columns::descend_all;
use frazil_base::error::{Result, bail};
use frazil_base::row_key::Packed;
use frazil_base::schema::{positions, project};
use frazil_format::manifest::{Content, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

/// The deletes of this many files are loaded at a time.
const FILES_AT_ONCE: usize = 64;
/// The summary key that marks a cherry-picked snapshot.
const PICKED: &str = "source-snapshot-id";

/// One version of the table, as the index reads it.
pub(super) struct View<'a> {
    table: &'a Table,
    plan: ScanPlan,
    data: Vec<Arc<LiveEntry>>,
    /// Equality deletes are not applied. Indexing a row that one of them removed does no harm.
    position_deletes: Vec<DeleteAtStep>,
}

impl Index {
    /// Indexes the files that were added between the base snapshot and `head`, and makes `head` the
    /// base. If that fails, the index is still correct for the old base.
    pub(super) fn follow<'a>(&mut self, table: &'a Table, head: &SnapshotRef) -> Result<View<'a>> {
        let fields = project(table.metadata.current_schema().as_struct().fields(), &self.key_ids);
        let types = self.key_ids.iter().map(|id| {
            table.metadata.current_schema().field_by_id(*id).map(|field| &*field.field_type)
        });
        if !types.eq(self.key_types.iter().map(Some)) {
            bail!(
                InvalidArgument,
                "a key column has changed since the job was planned; start it again"
            );
        }
        let later = self.read_at.map_or(Some(Vec::new()), |read_at| table.since(head, read_at));
        // A cherry-pick can add a file group's data without deleting the rows that it superseded
        // here.
        let mut snapshots =
            later.iter().flatten().filter_map(|id| table.metadata.snapshot_by_id(*id));
        if snapshots.any(|s| s.entry(PICKED).is_some()) {
            self.superseded.distrust();
        }
        if later.is_none() {
            tracing::info!(
                "rebuilding the key index of {}: it was rolled back, or its history has expired",
                table.name
            );
            self.keys.clear();
            self.sources
                .files_mut()
                .filter(|file| file.state != State::Pending(self.file_group))
                .for_each(|file| file.state = State::Gone);
            self.sources.forget_gone();
            (self.base, self.useless, self.superseded) = (None, 0, Superseded::default());
        }
        self.read_at = Some(head.snapshot_id());
        let live_files = self.live_files.at(table, read_list(&table.storage, head)?)?;
        let mut position_deletes = live_files.deletes();
        position_deletes
            .retain(|(_, delete)| delete.entry.file.content == Content::PositionDeletes);
        let plan = ScanPlan::of_fields(table, &fields, self.budget)?;
        let view = View { table, plan, data: live_files.data(), position_deletes };

        let mut known: HashSet<_> = self.sources.files().map(|file| file.path.as_str()).collect();
        let is_ours =
            |file: &&Arc<LiveEntry>| !self.route.as_ref().is_some_and(|route| route.excludes(file));
        let new =
            view.data.iter().filter(is_ours).filter(|file| known.insert(&file.entry.file.path));
        let (tasks, _) = attach(table, &Vec::from_iter(new.cloned()), &view.position_deletes)?;
        let before = self.keys.len();
        self.load(&view, &tasks, &positions(&fields, &self.key_ids))?;
        if self.base.is_some() {
            // Each row from another writer may have replaced a row that the index has.
            self.superseded.doubtful += self.keys.len() - before;
        }

        let live = view.data.iter().map(|file| file.entry.file.path.as_str()).collect();
        self.useless += self.sources.observe(&live, self.file_group);
        self.superseded.observe(&live, self.file_group);
        self.base = Some(head.snapshot_id());
        Ok(view)
    }

    fn load(&mut self, view: &View, tasks: &[FileTask], paths: &[Vec<usize>]) -> Result<()> {
        let mut left: u64 = tasks.iter().map(|task| task.records).sum();
        self.metrics.rows_to_load.fetch_add(left, Relaxed);
        let (mut packed, mut result) = (Packed::default(), Ok(()));
        for tasks in tasks.chunks(FILES_AT_ONCE) {
            result = self.load_some(view, tasks, paths, &mut packed, &mut left);
            if result.is_err() {
                break;
            }
        }
        self.metrics.rows_to_load.fetch_sub(left, Relaxed);
        result
    }

    fn load_some(
        &mut self,
        view: &View,
        tasks: &[FileTask],
        paths: &[Vec<usize>],
        packed: &mut Packed,
        left: &mut u64,
    ) -> Result<()> {
        if let Some(task) = tasks.iter().find(|task| task.records > u32::MAX.into()) {
            bail!(Unsupported, "{} has more rows than the key index can number", task.path);
        }
        let live_rows =
            LiveRows::find(&view.table.storage, &view.plan, tasks, &[], &self.spill_directory)?;
        // A file counts as gone until all its keys are read, so a failure leaves none half indexed.
        let mut numbers = Vec::new();
        for task in tasks {
            numbers.push(self.sources.open()?);
            let file = File {
                path: task.path.clone(),
                rows: 0..task.records as usize,
                state: State::Gone,
            };
            self.sources.all[numbers[numbers.len() - 1] as usize].files.push(file);
        }
        let mut unread: u64 = tasks.iter().map(|task| task.records).sum();
        let mut advance = |index: &Self, rows: u64| {
            *left -= rows;
            index.metrics.rows_loaded.fetch_add(rows, Relaxed);
            index.measure();
        };
        live_rows.read(|rows| {
            let (columns, source) = (descend_all(&rows.columns, paths)?, numbers[rows.file]);
            let owned = self.route.as_ref().map(|route| route.owns(&columns)).transpose()?;
            let own = Vec::from_iter(
                (0..rows.positions.len() as u32)
                    .filter(|row| owned.as_ref().is_none_or(|owned| owned[*row as usize])),
            );
            packed.fill(&columns, &own)?;
            for (key, row) in packed.ranges().zip(&own) {
                self.keys.add(
                    &packed.data()[key],
                    Place { source, row: rows.positions[*row as usize] as u32 },
                );
            }
            self.sources.all[source as usize].places += own.len();
            unread -= rows.positions.len() as u64;
            advance(self, rows.positions.len() as u64);
            self.keys.free_memory()
        })?;
        advance(self, unread);
        numbers
            .iter()
            .for_each(|number| self.sources.all[*number as usize].files[0].state = State::Live);
        Ok(())
    }

    /// A bit for each row of each source, set if the row may still be live. The table's delete
    /// files are read only if `view` is given.
    pub(super) fn live_rows(&self, view: Option<&View>) -> Result<Vec<BooleanBuffer>> {
        let mut masks = HashMap::new();
        if let Some(view) = view {
            // Skip the files in which the index has no place left. They pile up until a compaction,
            // and a checkpoint is waiting.
            let used = self.sources.all.iter().filter(|source| source.places > 0);
            let known: HashSet<_> =
                used.flat_map(|source| &source.files).map(|file| file.path.as_str()).collect();
            let files = view.data.iter().filter(|file| known.contains(&*file.entry.file.path));
            let (tasks, _) =
                attach(view.table, &Vec::from_iter(files.cloned()), &view.position_deletes)?;
            let live = LiveRows::find(
                &view.table.storage,
                &view.plan,
                &tasks,
                &[],
                &self.spill_directory,
            )?
            .live;
            masks.extend(tasks.into_iter().map(|task| task.path).zip(live));
        }
        let of_source = self.sources.all.iter().map(|source| {
            let mut rows = BooleanBufferBuilder::new(source.rows());
            for file in &source.files {
                match (file.state == State::Live).then(|| masks.remove(&file.path)).flatten() {
                    Some(live) => rows.append_buffer(&live),
                    None => rows.append_n(file.rows.len(), file.state != State::Gone),
                }
                for position in self.superseded.deleted.get(&file.path).into_iter().flatten() {
                    rows.set_bit(file.rows.start + position as usize, false);
                }
            }
            rows.finish()
        });
        Ok(of_source.collect())
    }
}
