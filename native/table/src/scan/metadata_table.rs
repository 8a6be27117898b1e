//! Plans the read of a metadata table.

use super::{Planned, PlannedSplit, Work, split::SplitEncoder};
use crate::metadata_tables::MetadataTable;
use frazil_base::error::Result;
use frazil_format::metadata::{SnapshotRef, Table};

/// A split has manifests of about this size.
const SPLIT_BYTES: i64 = 2 << 20;

/// A metadata table with a row for each file is split by ranges of manifests. Any other is one
/// split.
pub(super) fn plan(
    metadata_table: MetadataTable,
    table: &Table,
    snapshot: Option<&SnapshotRef>,
) -> Result<Planned> {
    let split = |range, rows, bytes| {
        Ok::<_, frazil_base::error::Error>(PlannedSplit {
            pieces: SplitEncoder::default().pieces(Work::MetadataTable(range))?,
            rows,
            bytes,
            bucket: None,
            watermark: None,
        })
    };
    let mut planned = Planned::default();
    if !metadata_table.is_by_file() {
        planned.splits.push(split(0..usize::MAX, table.metadata.snapshots().len() as u64, 0)?);
        return Ok(planned);
    }
    let (manifests, mut start, mut rows, mut bytes) =
        (metadata_table.manifests(table, snapshot)?, 0, 0, 0);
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
