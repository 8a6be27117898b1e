//! Points the rows of tables and views at new metadata files.

use super::database::{Failure, Undone};
use super::{JdbcCatalog, TABLES, THE_TABLE, dotted};
use crate::backend::{Outcome, TableChange};
use frazil_base::error::{Error, Result};
use frazil_format::metadata::Name;

/// The number that the metadata file after this one has in its name.
pub(super) fn next_version(file: &str) -> u64 {
    let number =
        file.rsplit('/').next().and_then(|name| name.split_once('-')?.0.parse::<u32>().ok());
    number.map_or(0, |number| u64::from(number) + 1)
}

fn statement() -> String {
    format!(
        "UPDATE {TABLES} SET metadata_location = ?, previous_metadata_location = ? \
         WHERE {THE_TABLE} AND metadata_location = ?"
    )
}

fn stale(file: &str) -> Outcome {
    Outcome::Conflicted(format!("{file} is no longer the newest version"))
}

/// The outcome of a swap whose last statement failed.
fn after(failure: Failure) -> Result<Outcome> {
    match failure.changed_nothing() {
        true => Err(failure.into()),
        false => Ok(Outcome::Unknown(Error::from(failure).to_string())),
    }
}

impl JdbcCatalog {
    /// Points the row of a table or a view at a new file, if it still points at the old one.
    pub(super) fn swap(&self, name: &Name, old: &str, file: &str) -> Result<Outcome> {
        let values = [file, old, &self.name, &dotted(&name.namespace)?, &name.table, old];
        match self.try_update(&statement(), &values)? {
            Ok(0) => {
                self.storage.discard([file]);
                Ok(stale(old))
            }
            Ok(_) => Ok(Outcome::Committed),
            Err(failure) => after(failure),
        }
    }

    /// Swaps the rows of several tables in one transaction of the database.
    pub(super) fn swap_together(&self, changes: &[TableChange]) -> Result<Outcome> {
        let (mut rows, mut expired) = (Vec::new(), Vec::new());
        for TableChange { base, updates, .. } in changes {
            let (name, old) = (&base.name, &*base.metadata_file);
            let (metadata, dropped) = base.apply(updates.to_vec())?;
            let file = self.write_version(name, &metadata, next_version(old))?;
            rows.push((dotted(&name.namespace)?, &*name.table, old, file));
            expired.extend(dropped);
        }
        // Transactions that lock rows in one order cannot deadlock.
        rows.sort();
        let values = Vec::from_iter(rows.iter().map(|(namespace, table, old, file)| {
            vec![&**file, old, &self.name, namespace, table, old]
        }));
        let undone =
            match self.storage.runtime().wait(self.database.update_all(&statement(), &values))? {
                Ok(Ok(())) => {
                    self.storage.discard(expired.iter().map(String::as_str));
                    return Ok(Outcome::Committed);
                }
                Ok(Err(undone)) => undone,
                Err(failure) => return after(failure),
            };
        self.storage.discard(rows.iter().map(|(.., file)| file.as_str()));
        match undone {
            Undone::Unchanged(at) => Ok(stale(rows[at].2)),
            Undone::Failed(failure) if failure.changed_nothing() => Err(failure.into()),
            Undone::Failed(failure) => Ok(Outcome::Conflicted(Error::from(failure).to_string())),
        }
    }
}
