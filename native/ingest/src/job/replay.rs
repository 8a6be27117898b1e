//! Keeps bad records from being stored twice.
//!
//! A load commits to its `dirty.table` first, and records there how far it has read. If it stops
//! before the main commit, the next run reads up to the same positions, and skips the bad records.

use super::Job;
use super::file_change_detector::{Candidate, SOMEWHERE, name_of};
use crate::load_progress::{Entry, ProgressUpdate, SourcePosition};
use frazil_base::definition::Field;
use frazil_base::error::Result;
use frazil_catalog::{Address, TableHandle};
use frazil_io::storage::Storage;
use frazil_table::commit::progress::dirty_key;

/// How many of the main table's latest commits to the `dirty.table` are examined.
const DELTAS: usize = 64;

/// A file, its entry, and the offset to stop at if that is not its end.
pub(super) type Unread<'a> = (&'a Candidate, Entry, Option<u64>);

/// A hash of the settings and columns that decide which records are bad.
pub(super) fn recipe(job: &Job, columns: &[Field]) -> u64 {
    let mut columns: Vec<_> =
        columns.iter().map(|column| format!("{} {}", column.name, column.ty)).collect();
    columns.sort_unstable();
    name_of(&serde_json::json!([job.source_options, job.keys, columns]).to_string())
}

/// The progress updates of the loads whose bad records are stored, newest first.
pub(super) struct Recorded(Vec<ProgressUpdate>);

impl Recorded {
    /// Reads them from the `dirty.table`, leaving out loads planned before the version `ignored`.
    pub(super) fn load(main: &TableHandle, dirty: &Address, ignored: Option<i64>) -> Result<Self> {
        let (table, key) = (main.catalog().table(dirty)?.load()?, dirty_key(&main.to_string()));
        let history = table.ancestry(table.metadata.current_snapshot());
        let texts = history.filter_map(|snapshot| snapshot.entry(&key));
        let mut updates = ProgressUpdate::read_all(&table, &Vec::from_iter(texts.take(DELTAS)))?;
        updates.retain(|update| Some(update.base) >= ignored);
        Ok(Self(updates))
    }

    /// Finds the files that a recorded load has read further than the main table has. Returns each
    /// with the offset to read up to, and the recipes of those loads. If the files `are_ordered`,
    /// it stops at the first file that is not replayed to its end.
    pub(super) fn among<'a>(
        &self,
        files: &[Unread<'a>],
        are_ordered: bool,
        storage: &Storage,
    ) -> Result<(Vec<Unread<'a>>, Vec<u64>)> {
        let (mut again, mut recipes) = (Vec::new(), Vec::new());
        for (file, entry, _) in files {
            let SourcePosition::File(now) = entry.reached else { continue };
            let is_same = |other: &&Entry| match other.reached {
                SourcePosition::File(then) if then.inode != 0 => then.inode == now.inode,
                _ => other.name == entry.name,
            };
            let last = self.0.iter().find_map(|update| {
                Some((update.recipe, update.entries.iter().find(is_same)?.reached))
            });
            if let Some((recipe, SourcePosition::File(then))) = last
                && then.cursor.offset > now.cursor.offset
                && (then.size == now.size
                    || (then.size < now.size && then.cursor.offset != SOMEWHERE))
                && file.mark(storage, then.size)? == then.mark
            {
                let until = (!then.is_done || then.has_rest || then.size < now.size)
                    .then_some(then.cursor.offset);
                again.push((*file, *entry, until));
                recipes.push(recipe);
                if are_ordered && until.is_some() {
                    break;
                }
            } else if are_ordered {
                break;
            }
        }
        Ok((again, recipes))
    }
}
