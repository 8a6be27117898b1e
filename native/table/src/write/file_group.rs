//! Builds the files of one file group after another, within a memory limit.

use std::path::{Path, PathBuf};

use super::change_log::ChangeLog;
use super::changes::{Action, Changes};
use super::fanout::{Context, Fanout};
use super::files::{FileKind, FileKinds, Files};
use super::indexed::Indexed;
use super::keys::KeyMap;
use super::{FileGroup, WritePlan};
use crate::index::Index;
use frazil_base::columns::descend_all;
use frazil_base::error::{Result, bail};
use frazil_base::partition::{Router, Tuple};
use frazil_base::row_key::Packed;
use frazil_base::schema::{positions, project};
use frazil_catalog::TableHandle;

pub(super) struct FileGroups {
    pub(super) files: Files,
    router: Router,
    data: Fanout,
    keyed: Option<Keyed>,
    indexed: Option<Indexed>,
    /// The changes that come after those in the other files, and that the committer merges.
    log: Option<ChangeLog>,
    spill_directory: PathBuf,
    limit: usize,
    finished: Vec<FileGroup>,
}

/// The additional state of a write with a key in `equality` mode.
struct Keyed {
    /// Where the key's fields lie in the columns of an equality delete.
    paths: Vec<Vec<usize>>,
    batch: Packed,
    map: KeyMap,
    /// Partitions the equality deletes by the key columns, since a delete may have no others.
    router: Router,
    deletes: Fanout,
    /// Whether equality deletes are unpartitioned though the data is not.
    global: bool,
    position_deletes: Option<FileKind>,
    /// Whether a key may come only once, because the driver sorts by key and one change wins.
    unique: bool,
}

impl FileGroups {
    pub(super) fn new(
        plan: &WritePlan,
        index: Option<(Index, &TableHandle)>,
        files: Files,
        limit: usize,
        spill_directory: &Path,
    ) -> Result<Self> {
        let kinds = FileKinds::new(plan)?;
        let fields = plan.schema.as_struct().fields();
        let key_fields = project(fields, &plan.keys);
        let mut indexed = None;
        let keyed = match (kinds.equality_deletes, index) {
            (None, _) => None,
            (Some(kind), Some((index, table))) => {
                indexed = Some(Indexed::new(table, plan, index, kind, &files, spill_directory)?);
                None
            }
            (Some(kind), None) => Some(Keyed {
                paths: positions(&key_fields, &plan.keys),
                batch: Packed::default(),
                map: KeyMap::default(),
                router: Router::new(kind.partitioning.clone(), &key_fields)?,
                deletes: Fanout::new(kind, limit / 8, &files, spill_directory.into()),
                global: plan.partition_column_outside_key()?.is_some(),
                position_deletes: kinds.position_deletes,
                unique: !plan.capabilities.ordered_changes,
            }),
        };
        Ok(Self {
            router: Router::new(plan.partitioning()?, fields)?,
            data: Fanout::new(
                kinds.data,
                limit / if keyed.is_some() { 4 } else { 2 },
                &files,
                spill_directory.into(),
            ),
            files,
            keyed,
            indexed,
            limit,
            log: None,
            spill_directory: spill_directory.into(),
            finished: Vec::new(),
        })
    }

    pub(super) fn memory(&self) -> usize {
        let keyed = self
            .keyed
            .as_ref()
            .map_or(0, |keyed| keyed.map.memory() + keyed.router.memory() + keyed.deletes.memory());
        self.files.memory()
            + self.router.memory()
            + self.data.memory()
            + keyed
            + self.indexed.as_ref().map_or(0, |indexed| indexed.deleted.memory())
            + self.log.as_ref().map_or(0, |log| log.fanout.memory())
    }

    /// The key index. It has its own memory limit, so `memory` does not count it.
    pub(super) fn index(&self) -> Option<&Index> {
        self.indexed.as_ref()?.index.as_ref()
    }

    pub(super) fn index_mut(&mut self) -> Option<&mut Index> {
        self.indexed.as_mut()?.index.as_mut()
    }

    /// Moves the key index out. Nothing may be written afterwards.
    pub(super) fn take_index(&mut self) -> Option<Index> {
        self.indexed.as_mut()?.index.take()
    }

    pub(super) fn write(&mut self, changes: &Changes) -> Result<()> {
        let heeded = changes.rows(|action| action != Action::Ignore);
        if let Some(keyed) = &mut self.keyed {
            keyed.batch.fill(&descend_all(&changes.keys, &keyed.paths)?, &heeded)?;
            if !keyed.map.has_room(&keyed.batch, self.limit * 2 / 3) {
                self.end_file_group()?;
            }
        }
        if self.index().is_some_and(Index::is_full) {
            self.end_file_group()?;
        }
        let written = changes.rows(Action::writes);
        let partitions = self.router.route(&changes.data, &written)?;
        self.write_deletes(changes, &heeded, &partitions)?;
        if let Some(indexed) = &mut self.indexed {
            indexed.write(
                changes,
                &heeded,
                &partitions,
                &mut context(&mut self.files, &[Vec::new()], self.limit),
            )?;
        }
        let mut context = context(&mut self.files, self.router.tuples(), self.limit);
        self.data.write(&changes.data, &written, &partitions, &mut context)
    }

    /// Writes changes to the change log. No other write may follow until the next flush.
    pub(super) fn log(&mut self, plan: &WritePlan, changes: &Changes) -> Result<()> {
        let new = || ChangeLog::new(plan, &self.files, self.limit / 4, &self.spill_directory);
        let log = self.log.take().map_or_else(new, Ok)?;
        let log = self.log.insert(log);
        log.write(changes, &mut context(&mut self.files, &[Vec::new()], self.limit))
    }

    /// Updates the key map, and writes an equality delete the first time that a file group replaces
    /// or deletes a key.
    fn write_deletes(
        &mut self,
        changes: &Changes,
        heeded: &[u32],
        written_partitions: &[u32],
    ) -> Result<()> {
        let Some(keyed) = &mut self.keyed else {
            return Ok(());
        };
        let mut written_partitions = written_partitions.iter();
        let each = heeded.iter().map(|row| match changes.actions[*row as usize] {
            action if action.writes() => {
                (action, written_partitions.next().copied().unwrap_or_default())
            }
            other => (other, 0),
        });
        let mut rows = Vec::new();
        keyed.map.apply(&keyed.batch, each, |index| rows.push(heeded[index]));
        if keyed.unique && rows.len() < heeded.len() {
            bail!(
                Internal,
                "the engine did not sort the rows by key, so `upsert-order-by` cannot decide"
            );
        }
        let partitions = keyed.router.route(&changes.keys, &rows)?;
        let mut context = context(&mut self.files, keyed.router.tuples(), self.limit);
        keyed.deletes.write(&changes.keys, &rows, &partitions, &mut context)
    }

    /// Frees memory until it is within the limit.
    pub(super) fn free_memory(&mut self) -> Result<()> {
        // Manifest entries of finished files are freed only by a flush. The limit grows with them,
        // or they would force ever smaller files.
        let limit = self.limit.max(self.files.memory() + self.limit / 2);
        while self.memory() > limit {
            if !self.free_once()? {
                self.end_file_group()?;
                return self.files.sync();
            }
        }
        Ok(())
    }

    /// Spills rows or ends a row group. Returns false if that would free too little.
    pub(super) fn free_once(&mut self) -> Result<bool> {
        let fanouts = [
            Some(&mut self.data),
            self.keyed.as_mut().map(|keyed| &mut keyed.deletes),
            self.indexed.as_mut().map(|indexed| &mut indexed.deleted),
            self.log.as_mut().map(|log| &mut log.fanout),
        ];
        match fanouts.into_iter().flatten().max_by_key(|fanout| fanout.freeable()) {
            Some(fanout) if fanout.freeable() >= self.limit / 256 => {
                fanout.free_memory(&mut self.files).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    fn end_file_group(&mut self) -> Result<()> {
        let mut file_group = FileGroup::default();
        let mut dead = None;
        self.data.close_busy(&mut self.files)?;
        if let Some(keyed) = &mut self.keyed {
            dead = Some(std::mem::take(&mut keyed.map).into_dead_rows());
            let files = keyed.deletes.finish(&mut context(
                &mut self.files,
                keyed.router.tuples(),
                self.limit,
            ))?;
            keyed.router.clear();
            file_group.equality_deletes = files.into_iter().flatten().collect();
            file_group.global_deletes = keyed.global;
        }
        let data =
            self.data.finish(&mut context(&mut self.files, self.router.tuples(), self.limit))?;
        let positions = dead.map(|dead| dead.by_file(&data)).unwrap_or_default();
        let kind = self.keyed.as_ref().and_then(|keyed| keyed.position_deletes.as_ref());
        file_group.position_deletes =
            self.files.write_deletes(kind, positions.into_iter().map(|one| vec![one]).collect())?;
        if let Some(indexed) = &mut self.indexed {
            file_group.key_files =
                indexed.finish(&data, &mut context(&mut self.files, &[Vec::new()], self.limit))?;
        }
        file_group.data = data.into_iter().flatten().collect();
        self.router.clear();
        if file_group.files().next().is_some() {
            self.finished.push(file_group);
        }
        if let Some(mut log) = self.log.take() {
            let files =
                log.fanout.finish(&mut context(&mut self.files, &[Vec::new()], self.limit))?;
            let key_files = Vec::from_iter(files.into_iter().flatten());
            if !key_files.is_empty() {
                self.finished.push(FileGroup { key_files, ..FileGroup::default() });
            }
        }
        Ok(())
    }

    /// Ends the current file group, and waits until all files are durable. Returns the file groups
    /// that have ended since the last call.
    pub(super) fn flush(&mut self) -> Result<Vec<FileGroup>> {
        self.end_file_group()?;
        self.files.sync()?;
        Ok(std::mem::take(&mut self.finished))
    }
}

fn context<'a>(files: &'a mut Files, tuples: &'a [Tuple], limit: usize) -> Context<'a> {
    Context { files, tuples, row_group_limit: limit / 4 }
}
