//! All that one flush of one task leaves: pending files for any number of tables, and a count.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{FileGroup, WriteResult};
use frazil_base::error::Result;
use frazil_base::state_format::Format;
use frazil_catalog::Address;
use frazil_format::manifest::ContentFile;

const FORMAT: Format = Format { name: "flush result", magic: *b"FZPP", version: 1 };

/// The table that files are for. Commits go in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Destination {
    /// The `dirty.table`.
    Dirty(Address),
    /// The table of the plan.
    Planned,
    /// A branch of a table that records name.
    Named(Address, String),
}

impl Destination {
    /// A committer's identity for this destination. Two of them may share a history, as a new branch
    /// does with main, and one's commit marker must not pass for the other's.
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

/// Pending files stay the bytes that they came as, with their own version.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FlushResult {
    pub(crate) record_counts: RecordCounts,
    pub(crate) parts: Vec<(Destination, Vec<u8>)>,
}

impl FlushResult {
    /// None if it holds nothing, unless it `is_awaited`.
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

/// What an engine's metrics tell of a flush. The files of the `dirty.table` do not count.
#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Flushed {
    /// The size of each data file.
    pub data_file_sizes: Vec<i64>,
    /// The size of each delete file or deletion vector.
    pub delete_file_sizes: Vec<i64>,
    /// How many data files the position deletes refer to.
    pub referenced_data_files: usize,
    /// The rows in the data files.
    pub records: i64,
    /// Zero without a `dirty.policy`.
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
        let deletes = file_groups.iter().flat_map(FileGroup::deletes);
        Ok(Self {
            data_file_sizes: data().map(|file| file.size).collect(),
            delete_file_sizes: deletes.map(ContentFile::own_size).collect(),
            referenced_data_files: file_groups
                .iter()
                .map(|file_group| file_group.position_deletes.len())
                .sum(),
            records: data().map(|file| file.records).sum(),
            record_counts,
        })
    }
}
