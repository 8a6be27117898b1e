//! Brings the index up to date with the table.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_buffer::BooleanBufferBuilder;

use super::Index;
use super::buckets::Place;
use super::sources::State;
use super::superseded::Superseded;
use crate::live_files::{FileTask, FollowedFiles, Listed, Listing, added, attach};
use crate::read::LiveRows;
use crate::scan::ScanPlan;
use frazil_base::columns::descend_all;
use frazil_base::error::{Result, bail};
use frazil_base::row_key::Packed;
use frazil_base::schema::{positions, project};
use frazil_format::manifest::{Manifest, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

/// The deletes of this many files are loaded at a time.
const FILES_AT_ONCE: usize = 64;
/// The summary key that marks a cherry-picked snapshot.
const PICKED: &str = "source-snapshot-id";

/// One version of the table, as the index reads it.
pub(super) struct View<'a> {
    table: &'a Table,
    plan: ScanPlan,
    list: Vec<Manifest>,
    followed: Arc<FollowedFiles>,
    spill_directory: PathBuf,
    /// The delete manifests, which a writer that meets only its own files never reads.
    deletes: OnceCell<Vec<Arc<Listing>>>,
}

impl View<'_> {
    /// The files with their position deletes. Equality deletes are not applied: indexing a row that
    /// one of them removed does no harm.
    fn tasks<'a>(&self, files: impl Iterator<Item = &'a Listed>) -> Result<Vec<FileTask>> {
        let data = files.map(Listed::entry).collect::<Result<Vec<_>>>()?;
        let listings = match self.deletes.get() {
            Some(listings) => listings.clone(),
            None => self.followed.listings(self.table, &self.list, true, &self.spill_directory)?,
        };
        let deletes = self.followed.files(self.deletes.get_or_init(|| listings).clone(), true);
        Ok(attach(self.table, &data, &deletes.deletes_of(data.iter())?)?.0)
    }

    fn live_rows<'a>(&self, tasks: &'a [FileTask]) -> Result<LiveRows<'a>> {
        LiveRows::find(&self.table.storage, &self.plan, tasks, &[], &self.spill_directory)
    }
}

/// The places whose rows may still be live.
pub(super) struct LivePlaces {
    /// Where the bits of each source start.
    starts: Vec<usize>,
    bits: BooleanBufferBuilder,
}

impl LivePlaces {
    #[inline]
    pub(super) fn has(&self, Place { source, row }: Place) -> bool {
        self.bits.get_bit(self.starts[source as usize] + row as usize)
    }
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
            self.sources.clear(self.file_group);
            (self.base, self.useless, self.superseded) = (None, 0, Superseded::default());
        }
        self.read_at = Some(head.snapshot_id());
        let view = View {
            table,
            plan: ScanPlan::of_fields(table, &fields, self.budget)?,
            list: read_list(&table.storage, head)?,
            followed: self.followed.clone(),
            spill_directory: self.spill_directory.clone(),
            deletes: OnceCell::new(),
        };
        let listings = self.followed.listings(table, &view.list, false, &self.spill_directory)?;
        let before = self.keys.len();
        self.load(&view, &listings, &positions(&fields, &self.key_ids))?;
        if self.base.is_some() {
            // Each row from another writer may have replaced a row that the index has.
            self.superseded.doubtful += self.keys.len() - before;
        }

        self.useless += self.sources.observe(listings, self.file_group);
        self.superseded.observe(&self.sources, self.file_group);
        self.base = Some(head.snapshot_id());
        Ok(view)
    }

    /// Indexes the files of `listings` that are new, and may have keys of this writer's.
    fn load(&mut self, view: &View, listings: &[Arc<Listing>], paths: &[Vec<usize>]) -> Result<()> {
        let (mut new, mut seen, mut left) = (Vec::new(), HashSet::new(), 0);
        let files = added(&self.sources.listings, listings).into_iter().flat_map(Listing::files);
        for listed in files.filter(|listed| !self.sources.has(listed.name())) {
            let file = listed.entry()?;
            let is_foreign = self.route.as_ref().is_some_and(|route| route.excludes(&file));
            if !is_foreign && seen.insert(listed.name()) {
                left += file.entry.file.records as u64;
                new.push(listed);
            }
        }
        drop(seen);
        self.metrics.rows_to_load.fetch_add(left, Relaxed);
        let (mut packed, mut result) = (Packed::default(), Ok(()));
        for files in new.chunks(FILES_AT_ONCE) {
            result = self.load_some(view, files, paths, &mut packed, &mut left);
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
        files: &[Listed],
        paths: &[Vec<usize>],
        packed: &mut Packed,
        left: &mut u64,
    ) -> Result<()> {
        let tasks = &view.tasks(files.iter())?;
        if let Some(task) = tasks.iter().find(|task| task.records > u32::MAX.into()) {
            bail!(Unsupported, "{} has more rows than the key index can number", task.path);
        }
        let live_rows = view.live_rows(tasks)?;
        // A file counts as gone until all its keys are read, so a failure leaves none half indexed.
        let mut numbers = Vec::new();
        for task in tasks {
            let number = self.sources.open()?;
            self.sources.fill(number, [task.records as u32].into_iter());
            numbers.push(number);
        }
        self.share_memory();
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
        for (number, listed) in numbers.into_iter().zip(files) {
            self.sources.set((number, 0), State::Live(listed.clone()));
        }
        Ok(())
    }

    /// The table's delete files are read only if `view` is given.
    pub(super) fn live_rows(&self, view: Option<&View>) -> Result<LivePlaces> {
        let all = &self.sources.all;
        let (mut starts, mut bits, mut checked) =
            (Vec::new(), BooleanBufferBuilder::new(0), Vec::new());
        for source in all {
            starts.push(bits.len());
            for file in &source.files {
                // The files in which the index has no place left are skipped. They pile up until a
                // compaction, and a checkpoint is waiting.
                if let (State::Live(listed), 1.., Some(_)) = (&file.state, source.places, view) {
                    checked.push((bits.len(), listed));
                }
                bits.append_n(file.rows.len(), !file.is_gone());
            }
        }
        if let Some(view) = view.filter(|view| view.list.iter().any(|it| it.has_deletes)) {
            for files in checked.chunks(FILES_AT_ONCE) {
                let tasks = view.tasks(files.iter().map(|(_, listed)| *listed))?;
                for ((start, _), live) in files.iter().zip(view.live_rows(&tasks)?.live) {
                    (!&live).set_indices().for_each(|row| bits.set_bit(start + row, false));
                }
            }
        }
        let mut order = Vec::from_iter(all.iter().zip(&starts).filter(|(it, _)| it.rows() > 0));
        order.sort_unstable_by_key(|(source, _)| source.first);
        let mut deleted = self.superseded.deleted.iter().peekable();
        for (source, start) in order {
            while let Some(serial) = deleted.next_if(|it| *it < source.first + source.rows() as u64)
            {
                if let Some(row) = serial.checked_sub(source.first) {
                    bits.set_bit(start + row as usize, false);
                }
            }
        }
        Ok(LivePlaces { starts, bits })
    }
}
