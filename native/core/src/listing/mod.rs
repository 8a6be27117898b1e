//! The metadata tables: a table's snapshots, manifests and files as rows, in Iceberg Java's columns.

mod cell;
mod files;
mod history;

use std::collections::VecDeque;

use arrow_array::ArrayRef;
use iceberg::spec::{Schema, SnapshotRef};
use serde::{Deserialize, Serialize};

use crate::catalog::Table;
use crate::error::err;
use crate::manifest::{Manifest, read_list};
use crate::scan::{Source, Split, Work};
use crate::{Field, Planned, PlannedSplit, Result, Rows, ScanPlan};
use cell::Cell;

/// A split has manifests of about this size.
const SPLIT_BYTES: i64 = 2 << 20;
const BATCH_ROWS: usize = 1024;

/// A metadata table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "Iceberg's manual describes them")]
pub enum Listing {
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

type Row = Vec<Cell>;

impl Listing {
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

    fn manifests(self, table: &Table, snapshot: Option<&SnapshotRef>) -> Result<Vec<Manifest>> {
        let all = snapshot.map(|snapshot| read_list(&table.storage, snapshot)).transpose()?;
        let mut all = all.unwrap_or_default();
        all.retain(|manifest| match self {
            Self::DataFiles => !manifest.has_deletes,
            Self::DeleteFiles => manifest.has_deletes,
            _ => true,
        });
        Ok(all)
    }

    fn is_by_file(self) -> bool {
        matches!(self, Self::Entries | Self::Files | Self::DataFiles | Self::DeleteFiles)
    }

    /// A split is a range of the manifests where those decide the rows, and else everything.
    pub(crate) fn plan(self, table: &Table, snapshot: Option<&SnapshotRef>) -> Result<Planned> {
        let split = |range, rows, bytes| {
            let split = Split { groups: Vec::new(), work: Work::Listing(range) }.to_bytes()?;
            Ok::<_, crate::Error>(PlannedSplit {
                split,
                rows,
                bytes,
                bucket: None,
                watermark: None,
            })
        };
        let mut planned = Planned::default();
        if !self.is_by_file() {
            planned.splits.push(split(0..usize::MAX, table.metadata.snapshots().len() as u64, 0)?);
            return Ok(planned);
        }
        let (manifests, mut start, mut rows, mut bytes) =
            (self.manifests(table, snapshot)?, 0, 0, 0);
        for (end, manifest) in (1..).zip(&manifests) {
            rows += manifest.files.iter().flatten().sum::<i64>();
            bytes += manifest.length;
            if bytes >= SPLIT_BYTES || end == manifests.len() {
                planned.splits.push(split(start..end, rows as u64, bytes as u64)?);
                (start, rows, bytes) = (end, 0, 0);
            }
        }
        Ok(planned)
    }

    fn rows(
        self,
        table: &Table,
        plan: &ScanPlan,
        range: std::ops::Range<usize>,
    ) -> Result<Vec<Row>> {
        let manifests = || {
            let snapshot = plan.snapshot_id.map(|id| crate::scan::by_id(table, id, "this read"));
            let all = self.manifests(table, snapshot.transpose()?)?.into_iter();
            Ok::<_, crate::Error>(all.take(range.end).skip(range.start).collect::<Vec<_>>())
        };
        match self {
            Self::Snapshots => Ok(history::snapshots(table)),
            Self::History => Ok(history::history(table)),
            Self::Refs => Ok(history::references(table)),
            Self::MetadataLogEntries => Ok(history::log(table)),
            Self::Manifests => files::manifests(table, &manifests()?),
            _ if self.schema(table)?.as_struct() != plan.schema.as_struct() => {
                Err(err!(InvalidArgument, "the table was altered since the read was planned"))
            }
            Self::Partitions => files::Layout::of(table)?.partitions(table, &manifests()?),
            Self::Entries => files::Layout::of(table)?.entries(table, &manifests()?),
            _ => files::Layout::of(table)?.files(table, &manifests()?),
        }
    }
}

/// The rows of one split that are yet to be returned.
pub(crate) struct ListingRows {
    rows: VecDeque<Row>,
    position: i64,
}

impl ListingRows {
    pub(crate) fn new(
        table: &Table,
        plan: &ScanPlan,
        manifests: std::ops::Range<usize>,
        from: i64,
    ) -> Result<Self> {
        let listing = plan.listing.ok_or_else(|| {
            err!(InvalidArgument, "this split is of a metadata table; start the job with new state")
        })?;
        let rows = listing.rows(table, plan, manifests)?.into_iter().skip(from as usize);
        Ok(Self { rows: rows.collect(), position: from })
    }

    pub(crate) fn next(&mut self, plan: &ScanPlan) -> Result<Option<Rows>> {
        let rows: Vec<_> = self.rows.drain(..BATCH_ROWS.min(self.rows.len())).collect();
        if rows.is_empty() {
            return Ok(None);
        }
        let column = |(at, field): (usize, &iceberg::spec::NestedFieldRef)| {
            cell::array(&Vec::from_iter(rows.iter().map(|row| &row[at])), &field.field_type)
        };
        let all = plan.fields.iter().enumerate().map(column).collect::<Result<Vec<ArrayRef>>>()?;
        let columns = plan.sources.iter().map(|source| match source {
            Source::Column(output) => output.present(&all),
            _ => Err(err!(Internal, "a metadata table has no metadata columns")),
        });
        let positions = Vec::from_iter(self.position..self.position + rows.len() as i64);
        self.position += rows.len() as i64;
        Ok(Some(Rows { columns: columns.collect::<Result<_>>()?, file: 0, positions }))
    }
}
