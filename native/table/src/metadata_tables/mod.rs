//! Metadata tables: a table's snapshots, manifests and files as rows, in Iceberg Java's columns.

mod cell;
mod files;
mod history;
mod partition_statistics;
mod position_deletes;

use std::collections::HashSet;
use std::ops::Range;

use iceberg::spec::Schema;
use serde::{Deserialize, Serialize};

use cell::Cell;
pub(crate) use cell::array as cell_array;
pub(crate) use files::partition_type;
use frazil_base::definition::Field;
use frazil_base::error::{Result, err};
use frazil_format::manifest::{Manifest, read_list, read_lists};
use frazil_format::metadata::{SnapshotRef, Table};
pub(crate) use partition_statistics::compute_partition_statistics;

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
    PositionDeletes,
    AllManifests,
    AllEntries,
    AllFiles,
    AllDataFiles,
    AllDeleteFiles,
}

/// The share of a metadata table that one split reads. Splits store it, so its order is fixed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Part {
    /// The rows that come from this range of the snapshot's manifests.
    Range(Range<usize>),
    /// The rows that come from these manifests.
    Manifests(Vec<Manifest>),
    /// The rows that come from the manifest lists of the snapshots with these ids.
    Snapshots(Vec<i64>),
}

pub(crate) type Row = Vec<Cell>;
pub(crate) type Rows = Box<dyn Iterator<Item = Result<Row>> + Send>;

impl MetadataTable {
    pub(crate) fn schema(self, table: &Table) -> Result<Schema> {
        let columns = match self {
            Self::Snapshots => history::snapshot_columns(),
            Self::History => history::history_columns(),
            Self::Refs => history::reference_columns(),
            Self::MetadataLogEntries => history::log_columns(),
            Self::Manifests => files::manifest_columns(),
            Self::Partitions => files::Layout::of(table)?.partition_columns(),
            Self::AllManifests => files::all_manifest_columns(),
            Self::PositionDeletes => position_deletes::columns(table)?,
            Self::Entries | Self::AllEntries => files::Layout::of(table)?.entry_columns(),
            Self::Files
            | Self::DataFiles
            | Self::DeleteFiles
            | Self::AllFiles
            | Self::AllDataFiles
            | Self::AllDeleteFiles => files::Layout::of(table)?.file_columns(),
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
        let mut all = Vec::new();
        if self.spans_snapshots() {
            let (snapshots, mut seen) =
                (Vec::from_iter(table.metadata.snapshots().map(AsRef::as_ref)), HashSet::new());
            for list in read_lists(&table.storage, &snapshots) {
                all.extend(list?.into_iter().filter(|manifest| seen.insert(manifest.path.clone())));
            }
        } else if let Some(snapshot) = snapshot {
            all = read_list(&table.storage, snapshot)?;
        }
        all.retain(|manifest| match self {
            Self::DataFiles | Self::AllDataFiles => !manifest.has_deletes,
            Self::DeleteFiles | Self::AllDeleteFiles | Self::PositionDeletes => {
                manifest.has_deletes
            }
            _ => true,
        });
        Ok(all)
    }

    /// Whether it shows every snapshot of the table, and not one.
    pub(crate) fn spans_snapshots(self) -> bool {
        matches!(
            self,
            Self::AllManifests
                | Self::AllEntries
                | Self::AllFiles
                | Self::AllDataFiles
                | Self::AllDeleteFiles
        )
    }

    /// Whether each of its rows comes from one entry of a manifest.
    pub(crate) fn is_by_file(self) -> bool {
        matches!(
            self,
            Self::Entries
                | Self::Files
                | Self::DataFiles
                | Self::DeleteFiles
                | Self::PositionDeletes
        ) || (self.spans_snapshots() && self != Self::AllManifests)
    }

    /// The rows of a part. `planned` is the metadata table's schema when the read was planned.
    pub(crate) fn rows<'a>(
        self,
        table: &'a Table,
        planned: &Schema,
        snapshot: impl Fn() -> Result<Option<&'a SnapshotRef>>,
        part: Part,
    ) -> Result<Rows> {
        let manifests = || match &part {
            Part::Range(range) => {
                let all = self.manifests(table, snapshot()?)?.into_iter();
                Result::<Vec<_>>::Ok(all.take(range.end).skip(range.start).collect())
            }
            Part::Manifests(manifests) => Ok(manifests.clone()),
            Part::Snapshots(_) => Ok(Vec::new()),
        };
        let rows = match self {
            Self::Snapshots => history::snapshots(table),
            Self::History => history::history(table),
            Self::Refs => history::references(table),
            Self::MetadataLogEntries => history::log(table),
            Self::Manifests => files::manifests(table, &manifests()?)?,
            _ if let Part::Snapshots(ids) = &part => files::all_manifests(table, ids)?,
            _ if self.schema(table)?.as_struct() != planned.as_struct() => {
                return Err(err!(
                    InvalidArgument,
                    "the table was altered since the read was planned"
                ));
            }
            Self::PositionDeletes => return position_deletes::rows(table, &manifests()?),
            Self::Partitions => files::Layout::of(table)?.partitions(table, &manifests()?)?,
            Self::Entries | Self::AllEntries => {
                files::Layout::of(table)?.entries(table, &manifests()?)?
            }
            _ => files::Layout::of(table)?.files(table, &manifests()?)?,
        };
        Ok(Box::new(rows.into_iter().map(Ok)))
    }
}
