//! Finds the partition specs whose rows must not move to another.
//!
//! An equality delete in a partitioned spec applies only to the rows of that spec, and Iceberg
//! Java's upsert sinks go on deleting in the spec that they started with. Rows that a rewrite moved
//! to another spec would escape those deletes, and become duplicates. Frazil's own writers follow
//! the table's specs.

use std::collections::{BTreeSet, HashMap};

use frazil_base::error::{Error, Result, err};
use frazil_format::manifest::{Status, read_list, summary_count};
use frazil_format::metadata::{SnapshotRef, Table};

const EQUALITY: &str = "added-equality-deletes";

/// What the history shows of one writer.
#[derive(Default)]
struct OtherWriter<'a> {
    has_deleted: bool,
    /// Its latest snapshot that added files.
    latest: Option<&'a SnapshotRef>,
}

/// The partitioned specs in which other writers that make equality deletes last added files.
pub(super) fn held_specs(table: &Table, head: Option<&SnapshotRef>) -> Result<BTreeSet<i32>> {
    let specs = table.metadata.partition_specs_iter();
    if specs.len() == 1 {
        return Ok(BTreeSet::new());
    }
    let partitioned = specs.filter(|spec| !spec.is_unpartitioned()).map(|spec| spec.spec_id());
    let partitioned = BTreeSet::from_iter(partitioned);
    // Only Flink's snapshots identify their writer. All other writers count as one.
    let mut writers = HashMap::<_, OtherWriter>::new();
    for snapshot in table.ancestry(head) {
        let summary = &snapshot.summary().additional_properties;
        let (id, deletes) = (summary.get("flink.operator-id"), adds(snapshot, EQUALITY));
        if !summary.contains_key("frazil-version") && (id.is_some() || deletes) {
            let writer = writers.entry(id).or_default();
            let adds_files = deletes || adds(snapshot, "added-data-files");
            writer.has_deleted |= deletes;
            writer.latest = writer.latest.or(adds_files.then_some(snapshot));
        }
    }
    // A sink with a key deletes as soon as an update arrives, even if it has only inserted so far.
    let has_key = table.metadata.current_schema().identifier_field_ids().len() > 0;
    let mut held = BTreeSet::new();
    for writer in writers.into_values() {
        match writer.latest {
            Some(snapshot) if writer.has_deleted || has_key => {
                let manifests = read_list(&table.storage, snapshot)?.into_iter();
                let own = manifests.filter(|manifest| {
                    manifest.snapshot_id == snapshot.snapshot_id()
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
