//! The metadata tables whose rows are all in the metadata file.

use std::collections::{BTreeMap, HashSet};

use super::Row;
use super::cell::{Cell, map_of, optional, required, row};
use frazil_base::definition::Field;
use frazil_base::definition::Kind::{Boolean, Int, Long, String as Text, Timestamptz};
use frazil_format::metadata::{Retention, Table};

pub(super) fn snapshot_columns() -> Vec<Field> {
    vec![
        required("committed_at", Timestamptz),
        required("snapshot_id", Long),
        optional("parent_id", Long),
        optional("operation", Text),
        optional("manifest_list", Text),
        optional("summary", map_of(Text, Text)),
    ]
}

pub(super) fn snapshots(table: &Table) -> Vec<Row> {
    let mut all: Vec<_> = table.metadata.snapshots().collect();
    all.sort_by_key(|s| (s.sequence_number(), s.timestamp_ms(), s.snapshot_id()));
    let rows = all.into_iter().map(|snapshot| {
        let summary = BTreeMap::from_iter(&snapshot.summary().additional_properties);
        row![
            Cell::time(snapshot.timestamp_ms()),
            snapshot.snapshot_id(),
            snapshot.parent_snapshot_id(),
            snapshot.summary().operation.as_str(),
            snapshot.manifest_list(),
            Cell::list(summary.into_iter().map(|(key, value)| row![key.as_str(), value.as_str()])),
        ]
    });
    rows.collect()
}

pub(super) fn history_columns() -> Vec<Field> {
    vec![
        required("made_current_at", Timestamptz),
        required("snapshot_id", Long),
        optional("parent_id", Long),
        required("is_current_ancestor", Boolean),
    ]
}

pub(super) fn history(table: &Table) -> Vec<Row> {
    let ancestors = table.ancestry(table.metadata.current_snapshot());
    let ancestors: HashSet<_> = ancestors.map(|snapshot| snapshot.snapshot_id()).collect();
    let rows = table.metadata.history().iter().map(|entry| {
        let id = entry.snapshot_id;
        let parent = table.metadata.snapshot_by_id(id).and_then(|s| s.parent_snapshot_id());
        row![Cell::time(entry.timestamp_ms), id, parent, ancestors.contains(&id)]
    });
    rows.collect()
}

pub(super) fn reference_columns() -> Vec<Field> {
    vec![
        required("name", Text),
        required("type", Text),
        required("snapshot_id", Long),
        optional("max_reference_age_in_ms", Long),
        optional("min_snapshots_to_keep", Int),
        optional("max_snapshot_age_in_ms", Long),
    ]
}

pub(super) fn references(table: &Table) -> Vec<Row> {
    let rows = table.metadata.refs().map(|(name, reference)| {
        let retention = Retention::of(reference);
        row![
            name.as_str(),
            if reference.is_branch() { "BRANCH" } else { "TAG" },
            reference.snapshot_id,
            retention.max_ref_age_ms,
            retention.min_snapshots_to_keep,
            retention.max_snapshot_age_ms,
        ]
    });
    rows.collect()
}

pub(super) fn log_columns() -> Vec<Field> {
    vec![
        required("timestamp", Timestamptz),
        required("file", Text),
        optional("latest_snapshot_id", Long),
        optional("latest_schema_id", Int),
        optional("latest_sequence_number", Long),
    ]
}

pub(super) fn log(table: &Table) -> Vec<Row> {
    let metadata = &table.metadata;
    let earlier = metadata.metadata_log().iter().map(|e| (e.timestamp_ms, &e.metadata_file));
    let all = earlier.chain([(metadata.last_updated_ms(), &table.metadata_file)]);
    let rows = all.map(|(millis, file)| {
        let entry = metadata.history().iter().rfind(|entry| entry.timestamp_ms <= millis);
        let id = entry.map(|entry| entry.snapshot_id);
        let snapshot = id.and_then(|id| metadata.snapshot_by_id(id));
        let schema_id = snapshot.and_then(|snapshot| snapshot.schema_id());
        row![
            Cell::time(millis),
            file.as_str(),
            id,
            schema_id,
            snapshot.map(|s| s.sequence_number())
        ]
    });
    rows.collect()
}
