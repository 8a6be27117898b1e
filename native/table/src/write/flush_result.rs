//! The result of one task's flush: write results for any number of tables, and record counts.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{FileGroup, WriteResult};
use frazil_base::error::Result;
use frazil_base::state_format::Format;
use frazil_catalog::Address;
use frazil_format::manifest::ContentFile;

const FORMAT: Format = Format { name: "flush result", magic: *b"FZPP", version: 1 };

/// The table that files are for. Destinations are committed in their sort order, so the
/// `dirty.table` comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Destination {
    /// The `dirty.table`.
    Dirty(Address),
    /// The table of the plan.
    Planned,
    /// A table and branch that the records of a dynamic sink name.
    Named(Address, String),
}

impl Destination {
    /// Derives this destination's stream id from the committer's id. Two destinations may share
    /// snapshots, as a new branch does with main, and must not mistake each other's commit markers.
    pub(crate) fn stream(&self, run: Uuid) -> Uuid {
        let Self::Named(Address { namespace, name }, branch) = self else {
            return run;
        };
        let levels = namespace.as_deref().unwrap_or_default().join("\0");
        let text = format!("{levels}\0{name}\0{branch}");
        let hash = murmur3::murmur3_x64_128(&mut text.as_bytes(), 0).unwrap_or_default();
        Uuid::from_u128(run.as_u128() ^ hash)
    }
}

/// The rows that a write with a `dirty.policy` was given, and how many of them it set aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the type's own says it")]
pub struct RecordCounts {
    pub rows: u64,
    pub dirty: u64,
}

impl AddAssign for RecordCounts {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.dirty += other.dirty;
    }
}

/// One task's flush. Write results stay serialized, since they have their own version.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FlushResult {
    pub(crate) record_counts: RecordCounts,
    pub(crate) parts: Vec<(Destination, Vec<u8>)>,
}

impl FlushResult {
    /// Serializes the result. Returns none if it is empty, unless `is_awaited` says that the
    /// committer needs it anyway.
    pub(super) fn into_bytes(self, is_awaited: bool) -> Result<Option<Vec<u8>>> {
        let is_empty = self.record_counts.rows == 0 && self.parts.is_empty();
        (is_awaited || !is_empty).then(|| FORMAT.encode(&self)).transpose()
    }

    /// Savepoints of earlier builds have a single write result in place of a flush result.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match bytes.starts_with(&FORMAT.magic) {
            true => FORMAT.decode(bytes),
            false => {
                Ok(Self { parts: vec![(Destination::Planned, bytes.into())], ..Self::default() })
            }
        }
    }
}

/// The figures of one flush, for the driver's metrics. Files of the `dirty.table` do not count.
#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Flushed {
    /// The size of each data file.
    pub data_file_sizes: Vec<i64>,
    /// The size of each delete file or deletion vector.
    pub delete_file_sizes: Vec<i64>,
    /// How many data files the position deletes refer to.
    pub referenced_data_files: usize,
    /// The rows in the data files, and the changes that wait to be merged.
    pub records: i64,
    /// The records seen and set aside. Both are zero without a `dirty.policy`.
    pub record_counts: RecordCounts,
}

impl Flushed {
    /// Describes the bytes that [`Writer::flush`](super::Writer::flush) gave.
    pub fn of(pending: &[u8]) -> Result<Self> {
        let FlushResult { record_counts, parts } = FlushResult::from_bytes(pending)?;
        let mut file_groups = Vec::new();
        for (_, bytes) in parts.iter().filter(|(to, _)| !matches!(to, Destination::Dirty(_))) {
            file_groups.extend(WriteResult::from_bytes(bytes)?.file_groups);
        }
        let data = || file_groups.iter().flat_map(|file_group| &file_group.data);
        let logs = file_groups.iter().filter(|it| it.is_change_log()).flat_map(|it| &it.key_files);
        let deletes = file_groups.iter().flat_map(FileGroup::deletes);
        Ok(Self {
            data_file_sizes: data().map(|file| file.size).collect(),
            delete_file_sizes: deletes.map(ContentFile::own_size).collect(),
            referenced_data_files: file_groups
                .iter()
                .map(|file_group| file_group.position_deletes.len())
                .sum(),
            records: data().chain(logs).map(|file| file.records).sum(),
            record_counts,
        })
    }
}
