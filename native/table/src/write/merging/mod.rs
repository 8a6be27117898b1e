//! Merges changes with the rows that they update: `upsert-merge`, `upsert-version-column`, and
//! change events that leave out an unchanged value.
//!
//! ```text
//! writer:    changes ─ change log (Parquet, with a rule for each row) ─ pending files
//! committer: change log + the table's rows for its keys ─ fold ─ data files and deletes
//! ```
//!
//! A writer cannot know a key's row for certain: its own last commit may be yet to come, and others
//! write too. So the committer merges, against the very version of the table that its swap is
//! conditional on. If the swap loses it merges again, and no old value ever comes back.

mod fold;
mod old_rows;
mod parts;
mod rule;

use std::collections::BTreeMap;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use iceberg::spec::NestedFieldRef;
use roaring::RoaringTreemap;

pub(super) use rule::{Effect, Rule, log_fields};

use super::WriteResult;
use super::merged_rows::MergedRows;
use crate::added_defaults;
use fold::Fold;
use frazil_base::budget::{MemoryBudget, Share};
use frazil_base::columns::row_size;
use frazil_base::error::{Result, bail};
use frazil_base::interrupt::check_interrupt;
use frazil_base::properties::Properties;
use frazil_base::schema::positions;
use frazil_format::manifest::ContentFile;
use frazil_format::metadata::{Snapshot, Table};
use parts::Parts;

/// One merge of change logs into one snapshot of a table.
pub(crate) struct Merge<'a> {
    pub(crate) table: &'a Table,
    /// The snapshot that has the old rows. None if the branch is empty.
    pub(crate) snapshot: Option<&'a Snapshot>,
    pub(crate) branch: &'a str,
    /// The write's properties, for the new files.
    pub(crate) properties: &'a Properties,
    pub(crate) budget: MemoryBudget,
    pub(crate) spill_directory: &'a Path,
}

impl Merge<'_> {
    /// Writes what the `logs` make of the snapshot's rows. The logs of one key must be in order.
    pub(crate) fn run(&self, logs: &[&ContentFile]) -> Result<Option<WriteResult>> {
        let Some(keys) = logs.first().map(|log| &log.equality_ids[..]) else {
            return Ok(None);
        };
        let schema = added_defaults::read_schema(self.table, self.table.metadata.current_schema())?;
        if keys.iter().any(|id| schema.field_by_id(*id).is_none()) {
            bail!(CommitFailed, "a key column was dropped while changes waited to be merged");
        }
        let fields = schema.as_struct().fields();
        let key_paths = positions(fields, keys);
        let Some(mut changes) = self.read_changes(logs, fields, &key_paths)? else {
            return Ok(None);
        };
        let mut old = changes.alike();
        let paths = self.read_old_rows(logs, fields, &mut old)?;

        let (mut output, mut dead) = (None, BTreeMap::<usize, RoaringTreemap>::new());
        for part in 0..changes.count() {
            check_interrupt()?;
            let Some(log) = changes.whole(part)? else { continue };
            let mut fold = Fold::new(log, fields, &key_paths)?;
            let output = match &mut output {
                Some(output) => output,
                None => output.insert(MergedRows::new(self, keys, fold.deletes_by_position())?),
            };
            while let Some(rows) = old.next(part)? {
                let (values, place) = rows.split_at(fields.len());
                let [files, positions] = [0, 1].map(|at| place[at].as_primitive::<Int64Type>());
                let folded = fold.onto(values)?;
                for row in &folded.superseded {
                    let file = dead.entry(files.value(*row) as usize).or_default();
                    file.insert(positions.value(*row) as u64);
                }
                output.replace(folded.rows)?;
                output.delete(folded.deleted)?;
            }
            while let Some(rows) = fold.next_new_rows()? {
                // As in any upsert, so that a staged snapshot is not published over the same key.
                output.replace(rows)?;
            }
            if fold.unknown > 0 {
                tracing::warn!(
                    "{} updates of {} lack an unchanged value, and the table has no row to take it from; it is null",
                    fold.unknown,
                    self.table.name
                );
            }
        }
        let dead = dead.into_iter().map(|(file, positions)| (paths[file].clone(), positions));
        output.map(|output| output.finish(self, &Vec::from_iter(dead))).transpose()
    }

    /// The rows of the logs, in parts that each fit in memory. None if there are no rows.
    fn read_changes(
        &self,
        logs: &[&ContentFile],
        fields: &[NestedFieldRef],
        key_paths: &[Vec<usize>],
    ) -> Result<Option<Parts>> {
        let limit = self.budget.of(Share::JoinPart).min(256 << 20);
        let records: usize = logs.iter().map(|log| log.records as usize).sum();
        let stored: usize = logs.iter().map(|log| log.size as usize).sum();
        let mut parts = None;
        self.read_logs(logs, &log_fields(fields), |columns| {
            let count = (records * row_size(&columns)).max(stored).div_ceil(limit);
            let new = || Parts::new(count, key_paths, limit, self.spill_directory);
            parts.get_or_insert_with(new).add(&columns)
        })?;
        Ok(parts)
    }
}
