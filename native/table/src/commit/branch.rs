//! Moves a branch to a new snapshot.

use iceberg::spec::{FormatVersion, Snapshot, SnapshotReference, SnapshotRetention, Summary};
use iceberg::{TableRequirement, TableUpdate};
use uuid::Uuid;

use frazil_base::error::{Result, bail};
use frazil_format::manifest::ListHeader;
use frazil_format::metadata::{self, ANCESTORS_KEY, Table};

/// How many commits a key index or a compaction can fall behind on a table that hides its history.
const ANCESTORS_KEPT: usize = 64;

/// The requirements of a commit that adds a snapshot to `branch` at this version of the table.
pub(super) fn requirements(table: &Table, branch: &str) -> Result<Vec<TableRequirement>> {
    if table.metadata.reference(branch).is_some_and(|reference| !reference.is_branch()) {
        bail!(CommitFailed, "'{branch}' is a tag, not a branch");
    }
    Ok(vec![
        TableRequirement::UuidMatch { uuid: table.metadata.uuid() },
        TableRequirement::RefSnapshotIdMatch {
            r#ref: branch.into(),
            snapshot_id: table.metadata.snapshot_for_ref(branch).map(|head| head.snapshot_id()),
        },
        TableRequirement::DefaultSpecIdMatch {
            default_spec_id: table.metadata.default_partition_spec_id(),
        },
    ])
}

pub(super) fn list_path(table: &Table, header: ListHeader) -> String {
    table.metadata_path(&format!("snap-{}-1-{}.avro", header.snapshot_id, Uuid::new_v4()))
}

/// Builds the snapshot for the manifest list at `list`, which assigned `assigned` row ids.
pub(super) fn snapshot(
    table: &Table,
    header: ListHeader,
    list: String,
    assigned: u64,
    mut summary: Summary,
) -> Snapshot {
    let parent = header.parent_id.and_then(|id| table.metadata.snapshot_by_id(id));
    summary.additional_properties.remove(ANCESTORS_KEY);
    if let Some(parent) = parent.filter(|_| table.hides_history()) {
        let ids = table.lineage(parent).take(ANCESTORS_KEPT).map(|id| id.to_string());
        summary.additional_properties.insert(ANCESTORS_KEY.into(), Vec::from_iter(ids).join(","));
    }
    let snapshot = Snapshot::builder()
        .with_snapshot_id(header.snapshot_id)
        .with_parent_snapshot_id(header.parent_id)
        .with_sequence_number(header.sequence)
        .with_timestamp_ms(table.next_timestamp())
        .with_manifest_list(list)
        .with_summary(summary)
        .with_schema_id(table.metadata.current_schema_id());
    match header.version >= FormatVersion::V3 {
        true => snapshot.with_row_range(header.first_row_id, assigned).build(),
        false => snapshot.build(),
    }
}

/// The manifest list header for the table's next snapshot, with a new snapshot id.
pub(super) fn header(table: &Table, parent: Option<&metadata::Snapshot>) -> ListHeader {
    let version = table.metadata.format_version();
    let has_sequence = version > FormatVersion::V1;
    ListHeader {
        version,
        snapshot_id: rand::random_range(1..i64::MAX),
        parent_id: parent.map(metadata::Snapshot::snapshot_id),
        sequence: table.metadata.last_sequence_number() + i64::from(has_sequence),
        first_row_id: table.metadata.next_row_id(),
    }
}

/// A snapshot with no files and no parent, for a branch of a table that has none yet.
pub(crate) fn empty_snapshot(table: &Table) -> Result<Snapshot> {
    let header = header(table, None);
    let list = list_path(table, header);
    frazil_format::manifest::write_list(&table.storage, &list, header, &mut [])?;
    let summary = super::Collector::default().finish(Default::default(), None, 0);
    Ok(snapshot(table, header, list, 0, summary))
}

pub(super) fn move_to(table: &Table, branch: &str, snapshot_id: i64) -> TableUpdate {
    let retention = (table.metadata.reference(branch))
        .map_or(SnapshotRetention::branch(None, None, None), |r| r.retention.clone());
    TableUpdate::SetSnapshotRef {
        ref_name: branch.into(),
        reference: SnapshotReference::new(snapshot_id, retention),
    }
}
