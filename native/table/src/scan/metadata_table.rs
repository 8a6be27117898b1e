//! Plans the read of a metadata table.

use super::{Planned, PlannedSplit, Work, split::SplitEncoder};
use crate::metadata_tables::{MetadataTable, Part};
use frazil_base::error::Result;
use frazil_format::metadata::{SnapshotRef, Table};

/// A split has manifests of about this size.
const SPLIT_BYTES: i64 = 2 << 20;

/// A split of `all_manifests` has this many snapshots.
const SPLIT_SNAPSHOTS: usize = 64;

/// A metadata table with a row for each file is split by manifests, and `all_manifests` by
/// snapshots. Any other is one split.
pub(super) fn plan(
    metadata_table: MetadataTable,
    table: &Table,
    snapshot: Option<&SnapshotRef>,
) -> Result<Planned> {
    let split = |work, rows, bytes| {
        Ok::<_, frazil_base::error::Error>(PlannedSplit {
            pieces: SplitEncoder::default().pieces(work)?,
            key: Vec::new(),
            rows,
            bytes,
            bucket: None,
            watermark: None,
        })
    };
    let mut planned = Planned::default();
    if metadata_table == MetadataTable::AllManifests {
        let ids = Vec::from_iter(table.metadata.snapshots().map(|it| it.snapshot_id()));
        for ids in ids.chunks(SPLIT_SNAPSHOTS) {
            planned.splits.push(split(
                Work::MetadataPart(Part::Snapshots(ids.into())),
                ids.len() as u64,
                0,
            )?);
        }
        return Ok(planned);
    }
    if !metadata_table.is_by_file() {
        planned.splits.push(split(
            Work::MetadataTable(0..usize::MAX),
            table.metadata.snapshots().len() as u64,
            0,
        )?);
        return Ok(planned);
    }
    let (manifests, mut start, mut rows, mut bytes) =
        (metadata_table.manifests(table, snapshot)?, 0, 0, 0);
    for (end, manifest) in (1..).zip(&manifests) {
        rows += match metadata_table {
            MetadataTable::PositionDeletes => manifest.live_rows(),
            _ => manifest.files.iter().flatten().sum(),
        };
        bytes += manifest.length;
        if bytes >= SPLIT_BYTES || end == manifests.len() {
            let part = Part::Manifests(manifests[start..end].into());
            planned.splits.push(split(Work::MetadataPart(part), rows as u64, bytes as u64)?);
            (start, rows, bytes) = (end, 0, 0);
        }
    }
    Ok(planned)
}
