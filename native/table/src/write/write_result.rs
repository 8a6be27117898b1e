//! Pending files: those that are durable and not yet committed. Drivers keep these in checkpoints.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::completeness::SourcePoint;
use crate::index::ResolvedDeletes;
use frazil_base::error::Result;
use frazil_base::state_format::Format;
use frazil_format::manifest::{Content, ContentFile};
use frazil_format::metadata::Table;

const FORMAT: Format = Format { name: "pending files", magic: *b"FZPF", version: 3 };

/// What one flush of one writer produced for one table and spec.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WriteResult {
    pub(crate) table: String,
    pub(crate) table_uuid: Uuid,
    pub(crate) branch: String,
    pub(crate) schema_id: i32,
    pub(crate) spec_id: i32,
    /// The writer's random id. `flush` numbers that writer's results in order.
    pub(crate) writer: Uuid,
    pub(crate) flush: u64,
    pub(crate) file_groups: Vec<FileGroup>,
    /// Set in the results of a mirror that have no files. It is stored after the other fields.
    #[serde(skip)]
    pub(crate) source: Option<SourceNews>,
}

/// What a mirror tells the committer of its source table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SourceNews {
    /// The writer has had changes up to this one.
    Reached(SourcePoint),
    /// All rows before this result are gone: the table's, and those that the writer has flushed.
    Truncated(SourcePoint),
}

/// The files of consecutive changes, whose keys fit the writer's memory at once. A file group's
/// equality deletes apply to earlier file groups, so it needs a higher sequence number than theirs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileGroup {
    pub(crate) data: Vec<ContentFile>,
    /// Deletes of rows in this file group's own data files.
    pub(crate) position_deletes: Vec<ContentFile>,
    pub(crate) equality_deletes: Vec<ContentFile>,
    /// Whether the equality deletes are unpartitioned, because they must apply to every partition.
    pub(crate) global_deletes: bool,
    /// Files that only the committer reads, and that never become part of the table. In `index`
    /// mode these are the deleted keys and the resolved deletes. A change log has nothing else.
    pub(crate) key_files: Vec<ContentFile>,
}

impl FileGroup {
    pub(crate) fn deletes(&self) -> impl Iterator<Item = &ContentFile> {
        self.position_deletes.iter().chain(&self.equality_deletes)
    }

    /// In `index` mode, the file with the positions that the writer found.
    pub(crate) fn resolution(&self) -> Option<&ContentFile> {
        self.key_files.iter().find(|file| file.format == ResolvedDeletes::FORMAT)
    }

    /// Whether its `key_files` hold changes that are yet to be [merged](super::merging).
    pub(crate) fn is_change_log(&self) -> bool {
        self.key_files.first().is_some_and(|file| file.content == Content::Data)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &ContentFile> {
        self.data.iter().chain(self.deletes()).chain(&self.key_files)
    }
}

impl WriteResult {
    /// A result with no files, from a writer that has written nothing to the table.
    pub(crate) fn of_news(table: &Table, branch: &str, news: SourceNews) -> Self {
        Self {
            table: table.name.to_string(),
            table_uuid: table.metadata.uuid(),
            branch: branch.into(),
            schema_id: table.metadata.current_schema_id(),
            spec_id: table.metadata.default_partition_spec_id(),
            writer: Uuid::new_v4(),
            flush: 1,
            file_groups: Vec::new(),
            source: Some(news),
        }
    }
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(&(self, &self.source))
    }

    /// Versions 1 and 2 have no `source`, and version 1 never has key files.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (result, source) = FORMAT.decode_migrating(bytes, |old| Ok((old.read()?, None)))?;
        Ok(Self { source, ..result })
    }

    pub(crate) fn paths(&self) -> HashSet<&str> {
        self.file_groups.iter().flat_map(FileGroup::files).map(|file| file.path.as_str()).collect()
    }
}
