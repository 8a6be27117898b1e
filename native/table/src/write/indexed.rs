//! What a write in `index` mode keeps beside its data files.

use std::path::Path;
use std::sync::Arc;

use super::WritePlan;
use super::changes::{Action, Changes};
use super::fanout::{Context, Fanout};
use super::files::{FileKind, Files};
use crate::index::{Index, IndexCache, KeyChange};
use frazil_base::budget::Share;
use frazil_base::columns::descend_all;
use frazil_base::error::Result;
use frazil_base::schema::{positions, project};
use frazil_catalog::TableHandle;
use frazil_format::manifest::ContentFile;

pub(super) struct Indexed {
    table: TableHandle,
    /// Where the key's fields lie in the columns of a key file.
    paths: Vec<Vec<usize>>,
    /// None only after the index has been moved out, when the writer closes.
    pub(super) index: Option<Index>,
    index_cache: Option<Arc<IndexCache>>,
    /// Writes the deleted keys to key files, in case the committer must search for them again.
    /// Replaced keys are written too, unless upsert is on: then the committer reads them from the
    /// data files.
    pub(super) deleted: Fanout,
    upsert: bool,
}

impl Indexed {
    pub(super) fn new(
        table: &TableHandle,
        plan: &WritePlan,
        mut index: Index,
        key_files: FileKind,
        files: &Files,
        spill_directory: &Path,
    ) -> Result<Self> {
        let index_cache = plan
            .capabilities
            .short_tasks
            .then(|| IndexCache::of(&plan.index_spec()))
            .transpose()?;
        if let Some(index_cache) = &index_cache {
            index = index_cache.take(index);
        }
        Ok(Self {
            table: table.clone(),
            paths: positions(&project(plan.schema.as_struct().fields(), &plan.keys), &plan.keys),
            index: Some(index),
            index_cache,
            upsert: plan.upsert,
            deleted: Fanout::new(
                key_files,
                plan.options.budget.of(Share::DeletedKeys),
                files,
                spill_directory.into(),
            ),
        })
    }

    /// Records the `heeded` rows, those that are not ignored, in the index. `partitions` has the
    /// partition of each row that is written.
    pub(super) fn write(
        &mut self,
        changes: &Changes,
        heeded: &[u32],
        partitions: &[u32],
        context: &mut Context,
    ) -> Result<()> {
        let mut partitions = partitions.iter().copied();
        let each = heeded.iter().map(|row| match changes.actions[*row as usize] {
            Action::Add => KeyChange::Insert(partitions.next().unwrap_or_default()),
            Action::Replace => KeyChange::Replace(partitions.next().unwrap_or_default()),
            Action::Delete | Action::Ignore => KeyChange::Delete,
        });
        if let Some(index) = &mut self.index {
            index.record(&descend_all(&changes.keys, &self.paths)?, heeded, each)?;
        }
        let deletes = changes
            .rows(|action| action == Action::Delete || (action == Action::Replace && !self.upsert));
        self.deleted.write(&changes.keys, &deletes, &vec![0; deletes.len()], context)
    }

    /// Ends a file group, given the files of each partition. Returns its key files.
    pub(super) fn finish(
        &mut self,
        data: &[Vec<ContentFile>],
        context: &mut Context,
    ) -> Result<Vec<ContentFile>> {
        let mut files: Vec<_> = self.deleted.finish(context)?.into_iter().flatten().collect();
        let resolution = self.index.as_mut().map(|index| index.resolve(&self.table, data));
        if let Some(resolution) = resolution.transpose()?.flatten() {
            files.push(context.files.write_resolution(&resolution)?);
        }
        Ok(files)
    }
}

impl Drop for Indexed {
    fn drop(&mut self) {
        if let (Some(index_cache), Some(index)) = (&self.index_cache, self.index.take()) {
            index_cache.leave(index);
        }
    }
}
