//! Metadata tables: a table's snapshots, manifests and files as rows, in Iceberg Java's columns.

mod cell;
mod files;
mod history;

use iceberg::spec::Schema;
use serde::{Deserialize, Serialize};

use cell::Cell;
pub(crate) use cell::array as cell_array;
pub(crate) use files::partition_type;
use frazil_base::definition::Field;
use frazil_base::error::{Result, err};
use frazil_format::manifest::{Manifest, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

/// A metadata table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "Iceberg's manual describes them")]
pub enum MetadataTable {
    Snapshots,
    History,
    Refs,
    MetadataLogEntries,
    Manifests,
    Partitions,
    Entries,
    Files,
    DataFiles,
    DeleteFiles,
}

pub(crate) type Row = Vec<Cell>;

impl MetadataTable {
    pub(crate) fn schema(self, table: &Table) -> Result<Schema> {
        let columns = match self {
            Self::Snapshots => history::snapshot_columns(),
            Self::History => history::history_columns(),
            Self::Refs => history::reference_columns(),
            Self::MetadataLogEntries => history::log_columns(),
            Self::Manifests => files::manifest_columns(),
            Self::Partitions => files::Layout::of(table)?.partition_columns(),
            Self::Entries => files::Layout::of(table)?.entry_columns(),
            Self::Files | Self::DataFiles | Self::DeleteFiles => {
                files::Layout::of(table)?.file_columns()
            }
        };
        let mut last_id = 0;
        let fields = columns.iter().map(|column: &Field| column.with_ids(&mut last_id));
        (Schema::builder().with_fields(fields.collect::<Result<Vec<_>>>()?).build())
            .map_err(|e| err!(Unsupported, "{}", e.message()))
    }

    pub(crate) fn manifests(
        self,
        table: &Table,
        snapshot: Option<&SnapshotRef>,
    ) -> Result<Vec<Manifest>> {
        let all = snapshot.map(|snapshot| read_list(&table.storage, snapshot)).transpose()?;
        let mut all = all.unwrap_or_default();
        all.retain(|manifest| match self {
            Self::DataFiles => !manifest.has_deletes,
            Self::DeleteFiles => manifest.has_deletes,
            _ => true,
        });
        Ok(all)
    }

    /// Whether it has a row for each data or delete file.
    pub(crate) fn is_by_file(self) -> bool {
        matches!(self, Self::Entries | Self::Files | Self::DataFiles | Self::DeleteFiles)
    }

    /// The rows of this metadata table. Those that come from manifests use only `range` of the
    /// snapshot's manifests. `planned` is the metadata table's schema when the read was planned.
    pub(crate) fn rows<'a>(
        self,
        table: &'a Table,
        planned: &Schema,
        snapshot: impl Fn() -> Result<Option<&'a SnapshotRef>>,
        range: std::ops::Range<usize>,
    ) -> Result<Vec<Row>> {
        let manifests = || {
            let all = self.manifests(table, snapshot()?)?.into_iter();
            Ok::<_, frazil_base::error::Error>(
                all.take(range.end).skip(range.start).collect::<Vec<_>>(),
            )
        };
        match self {
            Self::Snapshots => Ok(history::snapshots(table)),
            Self::History => Ok(history::history(table)),
            Self::Refs => Ok(history::references(table)),
            Self::MetadataLogEntries => Ok(history::log(table)),
            Self::Manifests => files::manifests(table, &manifests()?),
            _ if self.schema(table)?.as_struct() != planned.as_struct() => {
                Err(err!(InvalidArgument, "the table was altered since the read was planned"))
            }
            Self::Partitions => files::Layout::of(table)?.partitions(table, &manifests()?),
            Self::Entries => files::Layout::of(table)?.entries(table, &manifests()?),
            _ => files::Layout::of(table)?.files(table, &manifests()?),
        }
    }
}
