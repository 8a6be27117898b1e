//! A writer's index from keys to the positions of their rows, for `upsert-mode = index`.
//!
//! The index is a cache that is never checkpointed: the keys in a file group's files decide what it
//! deletes. The index maps a key to places, each of which is one row of a data file, and it
//! promises two things. Every place that it has for a key holds that key. And it has the place of
//! every live row with one of this writer's keys, both in its base snapshot and in the writer's
//! pending files. The committer searches any other file of the table for the keys.
//!
//! A place is dropped only once the table shows that its row is deleted, or contains the file group
//! that deleted it. So the index stays correct even if the writer's own commits fail.

mod buckets;
mod follow;
mod index_cache;
mod keys;
mod marks;
mod resolution;
mod route;
mod sources;
mod superseded;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::ArrayRef;
use iceberg::spec::Type;
use serde::Serialize;

pub(crate) use index_cache::IndexCache;
pub(crate) use resolution::ResolvedDeletes;
pub use route::Owners;
pub(crate) use route::{Route, Slots, Tag};

use crate::live_files::{FollowedFiles, name_of};
use buckets::Place;
use frazil_base::budget::{MemoryBudget, Share};
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::key_rows::RowPlace;
use frazil_base::row_key::Packed;
use frazil_catalog::TableHandle;
use frazil_format::manifest::ContentFile;
use keys::Keys;
use marks::Marks;
use sources::Sources;
use superseded::{Claim, Superseded};

/// The index is rewritten once one place in this many belongs to a deleted row or a removed file.
const USELESS_SHARE: usize = 5;

/// The size and loading progress of an index. Any thread may read them at any time.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct IndexMetrics {
    /// The number of entries, including those of deleted rows that have not been dropped yet.
    keys: AtomicU64,
    memory_bytes: AtomicU64,
    spilled_bytes: AtomicU64,
    /// How many rows of the table's files the index has read, and how many it has set out to read.
    rows_loaded: AtomicU64,
    rows_to_load: AtomicU64,
}

/// What a row does to its key. A row that is written carries the number of its partition.
#[derive(Clone, Copy)]
pub(crate) enum KeyChange {
    Insert(u32),
    Replace(u32),
    Delete,
}

/// A file group ends early once it has one change for every this many bytes of the budget.
const BYTES_PER_CHANGE: usize = 8;

/// The write that an index serves.
pub(crate) struct IndexSpec {
    pub(crate) table_uuid: uuid::Uuid,
    pub(crate) location: String,
    pub(crate) branch: String,
    pub(crate) key_ids: Vec<i32>,
    pub(crate) key_types: Vec<Type>,
    /// Whether every row that is written replaces those of its key.
    pub(crate) upsert: bool,
    /// The writer's whole memory budget.
    pub(crate) budget: MemoryBudget,
}

pub(crate) struct Index {
    table_uuid: uuid::Uuid,
    branch: String,
    key_ids: Vec<i32>,
    key_types: Vec<Type>,
    /// Whether every row that is written replaces those of its key.
    upsert: bool,
    budget: MemoryBudget,
    spill_directory: PathBuf,
    /// Which keys this writer owns. If none, any key may be this writer's.
    route: Option<Route>,
    followed: Arc<FollowedFiles>,
    pub(crate) metrics: Arc<IndexMetrics>,
    keys: Keys,
    sources: Sources,
    base: Option<i64>,
    /// The last snapshot whose files the index began to load. It equals `base` unless that failed.
    read_at: Option<i64>,
    /// About how many places are those of deleted rows.
    useless: usize,
    superseded: Superseded,
    file_group: u64,
    /// For each partition of the current file group, the place that its next row gets.
    lanes: Vec<Place>,
    packed: Packed,
    /// False from a file group's first change until it is resolved.
    is_settled: bool,
}

impl Index {
    /// An empty index, which takes half of the writer's budget.
    pub(crate) fn new(
        spec: IndexSpec,
        route: Option<Route>,
        spill_directory: &Path,
    ) -> Result<Self> {
        let IndexSpec { table_uuid, branch, key_ids, key_types, upsert, budget, .. } = spec;
        Ok(Self {
            followed: FollowedFiles::of(table_uuid, &branch, &key_ids),
            table_uuid,
            branch,
            key_ids,
            key_types,
            upsert,
            budget,
            spill_directory: spill_directory.into(),
            route,
            metrics: Arc::default(),
            keys: Keys::new(budget.of(Share::IndexKeys), spill_directory),
            sources: Sources::default(),
            base: None,
            read_at: None,
            useless: 0,
            superseded: Superseded::default(),
            file_group: 0,
            lanes: Vec::new(),
            packed: Packed::default(),
            is_settled: true,
        })
    }

    pub(crate) fn memory(&self) -> usize {
        self.keys.memory() + self.sources.memory()
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Has the keys make room for what the index holds of each file.
    fn share_memory(&mut self) {
        let share = self.budget.of(Share::IndexKeys);
        self.keys.set_limit(share.saturating_sub(self.sources.memory()).max(share / 8));
    }

    /// Moves the known keys to disk. The unresolved changes stay where they are.
    pub(crate) fn spill(&mut self) -> Result<()> {
        self.keys.spill()
    }

    /// Whether the file group should end, because each hash part of its changes must fit in memory.
    pub(crate) fn is_full(&self) -> bool {
        self.keys.changes() >= (self.budget.bytes() / BYTES_PER_CHANGE).min(1 << 31)
            || self.keys.has_full_part()
    }

    fn measure(&self) {
        self.metrics.keys.store(self.keys.len() as u64, Relaxed);
        self.metrics.memory_bytes.store(self.memory() as u64, Relaxed);
        self.metrics.spilled_bytes.store(self.keys.spilled_bytes() as u64, Relaxed);
    }

    /// Logs changes in order. `rows` selects rows of the key `columns`, and `changes` says what
    /// each of those rows does.
    pub(crate) fn record(
        &mut self,
        columns: &[ArrayRef],
        rows: &[u32],
        changes: impl Iterator<Item = KeyChange>,
    ) -> Result<()> {
        if let Some(route) = &self.route {
            let owned = route.owns(columns)?;
            if rows.iter().any(|row| !owned[*row as usize]) {
                bail!(
                    InvalidArgument,
                    "a row came to a writer that does not own its key. After a change of `upsert-mode` or of the table's buckets, start from a savepoint or an aligned checkpoint"
                );
            }
        }
        self.is_settled &= rows.is_empty();
        self.packed.fill(columns, rows)?;
        for (key, change) in self.packed.ranges().zip(changes) {
            let (key, mut place) = (&self.packed.data()[key], Place::NOWHERE);
            if let KeyChange::Insert(partition) | KeyChange::Replace(partition) = change {
                let partition = partition as usize;
                while self.lanes.len() <= partition {
                    self.lanes.push(Place { source: self.sources.open()?, row: 0 });
                }
                place = self.lanes[partition];
                self.lanes[partition].row += 1;
            }
            if matches!(change, KeyChange::Replace(_)) && !self.upsert {
                self.keys.change(key, Place::NOWHERE);
            }
            self.keys.change(key, place);
        }
        self.keys.free_memory()?;
        self.measure();
        Ok(())
    }

    /// Ends a file group, and finds the positions of the rows that it replaces or deletes. `data`
    /// has the file group's data files by partition. Returns none if there were no changes.
    pub(crate) fn resolve(
        &mut self,
        table: &TableHandle,
        data: &[Vec<ContentFile>],
    ) -> Result<Option<ResolvedDeletes>> {
        if self.is_settled {
            return Ok(None);
        }
        for (lane, files) in std::mem::take(&mut self.lanes).into_iter().zip(data) {
            self.sources.fill(lane.source, files.iter().map(|file| file.records as u32));
            for (at, file) in (0..).zip(files) {
                self.sources.set_written((lane.source, at), file.path.clone(), self.file_group);
            }
            let source = &mut self.sources.all[lane.source as usize];
            source.places = source.rows();
        }
        let is_current = self.catch_up(table)?;
        self.share_memory();
        let (mut marks, mut known) = (Marks::new(&self.sources), 0);
        self.keys.resolve(self.upsert, |place, was_known| {
            marks.set(place);
            known += usize::from(was_known);
        })?;
        let (dead, rows) = marks.by_file()?;
        let tag = self.route.as_ref().map(|route| route.tag.clone());
        let resolution = ResolvedDeletes::new(
            self.key_ids.clone(),
            self.base,
            self.sources.pending(),
            tag,
            &dead,
            self.upsert,
        )?;
        let claim = data.iter().flatten().next().filter(|_| is_current).map(|marker_file| Claim {
            file_group: self.file_group,
            marker_file: name_of(&marker_file.path),
            rows,
        });
        self.superseded.add(known, claim);
        self.useless += known;
        (self.file_group, self.is_settled) = (self.file_group + 1, true);
        self.measure();
        Ok(Some(resolution))
    }

    /// Brings the index up to the branch's head, and drops useless places. Returns false if there
    /// is no head or the table cannot be read now. The committer then searches the files that the
    /// index has missed.
    fn catch_up(&mut self, target: &TableHandle) -> Result<bool> {
        let tolerate = |error: frazil_base::error::Error| match error.kind() {
            // An unsupported file would fail the commit too, and by then the rows would be in a
            // checkpoint. So the writer fails now.
            ErrorKind::Interrupted | ErrorKind::Unsupported => Err(error),
            _ => {
                tracing::warn!(
                    "the key index of {target} stays behind, which slows commits: {error}"
                );
                Ok(())
            }
        };
        let table = target.load().map(Some).or_else(|error| tolerate(error).map(|()| None))?;
        let table = table.filter(|table| table.metadata.uuid() == self.table_uuid);
        let head = table.as_ref().and_then(|table| Some((table, table.head(&self.branch)?)));
        let view = head.map(|(table, head)| self.follow(table, head)).transpose();
        let view = view.or_else(|error| tolerate(error).map(|()| None))?;
        let is_stale = view.is_some() && self.useless * USELESS_SHARE > self.keys.len();
        if is_stale || self.keys.is_cramped(self.keys.changes()) {
            let deletes = view.as_ref().filter(|_| self.superseded.needs_check(self.keys.len()));
            let (live, is_checked) = match self.live_rows(deletes) {
                Ok(live) => (live, deletes.is_some()),
                Err(error) => (tolerate(error).and_then(|()| self.live_rows(None))?, false),
            };
            let mut places = vec![0; self.sources.all.len()];
            self.keys.rewrite(self.keys.changes(), |place| {
                let stays = live.has(place);
                places[place.source as usize] += usize::from(stays);
                stays
            })?;
            let settled = self.sources.all.iter_mut().zip(places).filter(|(source, _)| {
                !source.files.iter().any(|file| file.is_pending_in(self.file_group))
            });
            settled.for_each(|(source, places)| source.places = places);
            self.sources.forget_gone();
            self.superseded.deleted.clear();
            if is_checked {
                self.superseded.check(self.keys.len());
            }
            self.useless = 0;
        }
        Ok(view.is_some())
    }
}
