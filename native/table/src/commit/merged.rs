//! Turns the change logs of batches into ordinary files, for one attempt at a commit.

use std::collections::{BTreeMap, HashMap};

use iceberg::TableUpdate;

use super::batch::Batch;
use super::snapshot::PreparedCommit;
use super::table::TableCommitter;
use crate::write::{FileGroup, Merge, WriteResult};
use frazil_base::error::Result;
use frazil_format::manifest::ContentFile;
use frazil_format::metadata::Table;

/// Batches in which merged files have taken the place of the change logs.
#[derive(Default)]
pub(super) struct Merged {
    pub(super) batches: Vec<Batch>,
    /// The files that the merges wrote, which only this attempt refers to.
    pub(super) written: Vec<String>,
    /// Those of them that do not become part of the table.
    pub(super) aside: Vec<String>,
}

impl Merged {
    /// Returns None if the batches have no change log.
    pub(super) fn of(
        table: &Table,
        batches: &[&Batch],
        committer: &TableCommitter,
    ) -> Result<Option<Self>> {
        let mut pending = batches.iter().flat_map(|batch| batch.pending());
        if !pending.any(|pending| pending.file_groups.iter().any(FileGroup::is_change_log)) {
            return Ok(None);
        }
        let mut merged = Self::default();
        match batches.iter().try_for_each(|batch| merged.add(table, batch, committer)) {
            Ok(()) => Ok(Some(merged)),
            Err(error) => {
                table.storage.discard(merged.written.iter().map(String::as_str));
                Err(error)
            }
        }
    }

    fn add(&mut self, table: &Table, batch: &Batch, committer: &TableCommitter) -> Result<()> {
        let (own, mut merged) =
            (self.batches.len(), Batch::empty(batch.identity.clone(), &batch.branch));
        // A truncation comes first, so that no change is merged with a row from before it.
        let news = batch.pending().filter(|pending| pending.source.is_some());
        merged.flushes.extend(news.map(|pending| (0, with_files(pending, Vec::new()))));
        self.batches.push(merged);
        // Each step counts as a checkpoint of its own, so that it comes after those before it.
        for (step, results) in (0..).zip(steps(batch)) {
            let file_groups = results.iter().flat_map(|pending| &pending.file_groups);
            let logs = file_groups.filter(|it| it.is_change_log()).flat_map(|it| &it.key_files);
            let results = match Vec::from_iter(logs) {
                logs if logs.is_empty() => results,
                logs => Vec::from_iter(self.merge(table, &batch.branch, &logs, committer)?),
            };
            self.batches[own].flushes.extend(results.into_iter().map(|pending| (step, pending)));
        }
        Ok(())
    }

    /// Merges logs with the table as it will be once all earlier files of the swap are in it.
    fn merge(
        &mut self,
        table: &Table,
        branch: &str,
        logs: &[&ContentFile],
        committer: &TableCommitter,
    ) -> Result<Option<WriteResult>> {
        let earlier = Vec::from_iter(self.batches.iter().filter(|it| it.changes_rows()));
        let draft = PreparedCommit::draft(table, &earlier, committer)?;
        let run = || {
            let last = draft.updates.iter().rev().find_map(|update| match update {
                TableUpdate::AddSnapshot { snapshot } => Some(snapshot.snapshot_id()),
                _ => None,
            });
            let preview = last.map(|_| table.preview(&draft.updates)).transpose()?;
            let table = preview.as_ref().unwrap_or(table);
            let snapshot = last.map_or(table.head(branch), |id| table.metadata.snapshot_by_id(id));
            let merge = Merge {
                table,
                snapshot: snapshot.map(AsRef::as_ref),
                branch,
                properties: &committer.properties,
                budget: committer.budget,
                spill_directory: &committer.spill_directory,
            };
            merge.run(logs)
        };
        let result = run();
        draft.discard(table);
        let result = result?.filter(|pending| !pending.file_groups.is_empty());
        for file_group in result.iter().flat_map(|pending| &pending.file_groups) {
            self.written.extend(file_group.files().map(|file| file.path.clone()));
            self.aside.extend(file_group.key_files.iter().map(|file| file.path.clone()));
        }
        Ok(result)
    }
}

fn with_files(pending: &WriteResult, file_groups: Vec<FileGroup>) -> WriteResult {
    let (table, branch, source) =
        (pending.table.clone(), pending.branch.clone(), pending.source.clone());
    WriteResult { table, branch, file_groups, source, ..*pending }
}

/// Divides a batch into steps that have only change logs or only ordinary files, and that keep each
/// writer's order. The writers of one checkpoint share no key, so they can share a step.
fn steps(batch: &Batch) -> impl Iterator<Item = Vec<WriteResult>> {
    let mut flushes = Vec::from_iter(&batch.flushes);
    flushes.sort_by_key(|(checkpoint, pending)| (*checkpoint, pending.flush));
    let (mut steps, mut reached) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
    for (checkpoint, pending) in flushes {
        for file_group in &pending.file_groups {
            // Change logs have the odd steps.
            let step: &mut usize = reached.entry((checkpoint, pending.writer)).or_default();
            *step += usize::from((*step % 2 == 1) != file_group.is_change_log());
            let one = with_files(pending, vec![file_group.clone()]);
            steps.entry((*checkpoint, *step)).or_default().push(one);
        }
    }
    steps.into_values()
}
