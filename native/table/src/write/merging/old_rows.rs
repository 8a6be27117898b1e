//! Reads change logs, and the rows that a snapshot has for their keys.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use iceberg::spec::NestedFieldRef;

use super::Merge;
use super::parts::Parts;
use crate::live_files::{DeleteAtStep, LiveEntry, Manifests, attach};
use crate::read::LiveRows;
use crate::scan::ScanPlan;
use frazil_base::error::Result;
use frazil_format::filter::Filter;
use frazil_format::manifest::{Content, ContentFile};

impl Merge<'_> {
    pub(super) fn read_logs(
        &self,
        logs: &[&ContentFile],
        fields: &[NestedFieldRef],
        mut visit: impl FnMut(Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let tasks = logs.iter().map(|log| LiveEntry::unpartitioned((*log).clone(), 0).task());
        let tasks = tasks.collect::<Result<Vec<_>>>()?;
        let plan = ScanPlan::of_fields(self.table, &[], self.budget)?;
        LiveRows::find(&self.table.storage, &plan, &tasks, &[], self.spill_directory)?
            .read_fields(fields, |rows| visit(rows.columns))
    }

    /// Adds each live row that has a key of the logs to `parts`, followed by its file's number and
    /// its position. Returns the paths of those files.
    ///
    /// The logs act as equality deletes to find the rows. So only files whose bounds allow such a
    /// key are opened, and of other columns than the key's only the pages with a hit are read.
    pub(super) fn read_old_rows(
        &self,
        logs: &[&ContentFile],
        fields: &[NestedFieldRef],
        parts: &mut Parts,
    ) -> Result<Vec<String>> {
        let Some(snapshot) = self.snapshot else {
            return Ok(Vec::new());
        };
        let (table, storage) = (self.table, &self.table.storage);
        let mut manifests = Manifests::new(table, table.metadata.current_schema(), Filter::TRUE);
        manifests.keep_statistics(logs.iter().flat_map(|log| &log.equality_ids).copied());
        let [data, deletes] = manifests.live(snapshot)?;
        let plan = ScanPlan::of_fields(table, &[], self.budget)?;

        let as_deletes = |log: &&ContentFile| {
            let file = ContentFile { content: Content::EqualityDeletes, ..(*log).clone() };
            (0, LiveEntry::unpartitioned(file, i64::MAX))
        };
        let (tasks, groups) = attach(table, &data, &Vec::from_iter(logs.iter().map(as_deletes)))?;
        let (tasks, data): (Vec<_>, Vec<_>) =
            tasks.into_iter().zip(data).filter(|(task, _)| !task.groups.is_empty()).unzip();
        let others = LiveRows::find(storage, &plan, &tasks, &groups, self.spill_directory)?.live;
        let hits = others.iter().map(|others| !others).zip(data);
        let (hits, data): (Vec<_>, Vec<_>) =
            hits.filter(|(hits, _)| hits.count_set_bits() > 0).unzip();

        let deletes: Vec<DeleteAtStep> = deletes.into_iter().map(|file| (0, file)).collect();
        let (tasks, groups) = attach(table, &data, &deletes)?;
        let mut rows = LiveRows::find(storage, &plan, &tasks, &groups, self.spill_directory)?;
        rows.live.iter_mut().zip(&hits).for_each(|(live, hits)| *live = &*live & hits);
        rows.read_fields(fields, |mut rows| {
            let count = rows.positions.len();
            rows.columns.push(Arc::new(Int64Array::from_value(rows.file as i64, count)));
            rows.columns.push(Arc::new(Int64Array::from(rows.positions)));
            parts.add(&rows.columns)
        })?;
        Ok(tasks.into_iter().map(|task| task.path).collect())
    }
}
