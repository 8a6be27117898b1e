//! Finds the partition specs whose rows must not move to another.
//!
//! An equality delete in a partitioned spec reaches only the rows of that spec, and Iceberg Java's
//! upsert sinks go on deleting in the spec that they started with. Rows that a rewrite took out of
//! it would stay beside their later versions. Frazil's own writers follow the table's specs.

use std::collections::{BTreeSet, HashMap};

use iceberg::spec::SnapshotRef;

use crate::catalog::Table;
use crate::error::err;
use crate::manifest::{Status, read_list, summary_count};
use crate::{Error, Result};

const EQUALITY: &str = "added-equality-deletes";

/// The partitioned specs in which other writers made their latest equality deletes.
pub(super) fn held_specs(table: &Table, head: Option<&SnapshotRef>) -> Result<BTreeSet<i32>> {
    let specs = table.metadata.partition_specs_iter();
    if specs.len() == 1 {
        return Ok(BTreeSet::new());
    }
    let partitioned = specs.filter(|spec| !spec.is_unpartitioned()).map(|spec| spec.spec_id());
    let partitioned = BTreeSet::from_iter(partitioned);
    // Each writer's latest snapshot that added files, if it has one. Only Flink tells writers apart.
    let mut latest = HashMap::new();
    for snapshot in table.ancestry(head) {
        let summary = &snapshot.summary().additional_properties;
        let (writer, deletes) = (summary.get("flink.operator-id"), adds(snapshot, EQUALITY));
        if !summary.contains_key("frazil-version") && (writer.is_some() || deletes) {
            let found = latest.entry(writer).or_insert(None);
            *found = found.or((deletes || adds(snapshot, "added-data-files")).then_some(snapshot));
        }
    }
    let mut held = BTreeSet::new();
    for snapshot in latest.into_values() {
        match snapshot {
            Some(snapshot) if adds(snapshot, EQUALITY) => {
                let manifests = read_list(&table.storage, snapshot)?.into_iter();
                let own = manifests.filter(|manifest| {
                    manifest.has_deletes
                        && manifest.snapshot_id == snapshot.snapshot_id()
                        && manifest.files[Status::Added as usize] != Some(0)
                });
                held.extend(own.map(|manifest| manifest.spec_id));
            }
            Some(_) => {}
            // An idle sink makes empty commits, which do not show its spec.
            None => held.extend(&partitioned),
        }
    }
    Ok(&held & &partitioned)
}

fn adds(snapshot: &SnapshotRef, key: &str) -> bool {
    summary_count(snapshot, key) > 0
}

pub(super) fn refusal(spec_id: i32) -> Error {
    err!(
        InvalidArgument,
        "its rows cannot leave partition spec {spec_id}: another writer makes equality deletes there, which would miss them. Restart that writer and let it commit, or stop it and expire its snapshots"
    )
}
