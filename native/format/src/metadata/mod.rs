//! A table's metadata: one version of it, and the file that holds it.

mod clock;
mod document;
mod json;
pub mod metadata_file;
mod snapshot;
mod table;
#[cfg(test)]
mod tests;
mod update;

use std::fmt;

use iceberg::spec::{SnapshotReference, SnapshotRetention};
use serde::Deserialize;

pub use document::{StatisticsFile, TableMetadata};
pub use json::uuid_of;
pub use snapshot::{Snapshot, SnapshotRef};
pub use table::{ANCESTORS_KEY, LOAD_RECORD, Table};
pub use update::is_same_schema;

/// A table's name in a catalog.
#[derive(Clone, Debug)]
pub struct Name {
    /// The levels of its namespace, which a table at a path does not have.
    pub namespace: Vec<String>,
    /// Its own name, or its path.
    pub table: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|level| write!(f, "{level}."))?;
        f.write_str(&self.table)
    }
}

/// The retention limits of a branch or tag. In a change, a limit that is None stays as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[expect(missing_docs, reason = "the spec defines them")]
pub struct Retention {
    pub max_ref_age_ms: Option<i64>,
    pub min_snapshots_to_keep: Option<i32>,
    pub max_snapshot_age_ms: Option<i64>,
}

impl Retention {
    /// The limits that a reference has now.
    pub fn of(reference: &SnapshotReference) -> Self {
        match reference.retention {
            SnapshotRetention::Tag { max_ref_age_ms } => Self { max_ref_age_ms, ..Self::default() },
            SnapshotRetention::Branch {
                min_snapshots_to_keep,
                max_snapshot_age_ms,
                max_ref_age_ms,
            } => Self { max_ref_age_ms, min_snapshots_to_keep, max_snapshot_age_ms },
        }
    }
}
