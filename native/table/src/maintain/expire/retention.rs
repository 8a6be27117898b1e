//! Which snapshots and references stay, by the spec's retention policy.

use std::collections::{BTreeSet, HashSet};

use iceberg::spec::{FormatVersion, MAIN_BRANCH, Operation, SnapshotReference, SnapshotRetention};

use super::Expiry;
use frazil_base::error::{Result, bail};
use frazil_format::metadata::{SnapshotRef, Table};
use frazil_io::runtime;

const FIVE_DAYS: i64 = 5 * 24 * 3_600_000;

/// What expires.
pub(super) struct Expired {
    pub(super) refs: Vec<String>,
    pub(super) snapshots: BTreeSet<i64>,
    /// The time before which a snapshot is old, unless its branch says otherwise.
    pub(super) cutoff: i64,
}

pub(super) fn expired(table: &Table, expiry: &Expiry) -> Result<Expired> {
    let (properties, metadata, now) = (table.properties(), &table.metadata, runtime::now());
    let age = properties.number("history.expire.max-snapshot-age-ms")?.unwrap_or(FIVE_DAYS);
    let cutoff = expiry.older_than.unwrap_or(now.saturating_sub(age));
    let least = match expiry.retain_last {
        Some(count @ ..1) => {
            bail!(InvalidArgument, "`retain_last` must be at least 1, not {count}")
        }
        Some(count) => count as usize,
        None => properties.positive("history.expire.min-snapshots-to-keep", 1)?,
    };
    let ref_age = properties.number("history.expire.max-ref-age-ms")?.unwrap_or(i64::MAX);

    let (mut refs, mut kept, mut referenced) = (Vec::new(), HashSet::new(), HashSet::new());
    kept.extend(metadata.current_snapshot_id());
    for (name, SnapshotReference { snapshot_id, retention }) in metadata.refs() {
        let id = *snapshot_id;
        let (SnapshotRetention::Branch { max_ref_age_ms, .. }
        | SnapshotRetention::Tag { max_ref_age_ms }) = retention;
        let head = metadata.snapshot_by_id(id);
        let is_young =
            |head: &SnapshotRef| now - head.timestamp_ms() <= max_ref_age_ms.unwrap_or(ref_age);
        if name != MAIN_BRANCH && !head.is_some_and(is_young) {
            refs.push(name.to_owned());
            continue;
        }
        if expiry.snapshot_ids.contains(&id) {
            bail!(InvalidArgument, "the snapshot {id} cannot expire, since '{name}' refers to it");
        }
        kept.insert(id);
        referenced.insert(id);
        if let SnapshotRetention::Branch { min_snapshots_to_keep, max_snapshot_age_ms, .. } =
            retention
        {
            let cutoff = max_snapshot_age_ms.map_or(cutoff, |age| now.saturating_sub(age));
            let mut least = min_snapshots_to_keep.map_or(least, |count| count as usize);
            if expiry.routine {
                // The official sinks find their last commit only through its snapshot, so keep the
                // last write.
                let is_rewrite = |s: &&SnapshotRef| *crate::scan::effect(s) == Operation::Replace;
                least = least.max(table.ancestry(head).take_while(is_rewrite).count() + 1);
                if metadata.format_version() >= FormatVersion::V3
                    && table.ancestry(head).find(|s| !is_rewrite(s)).is_some_and(is_official_upsert)
                {
                    tracing::info!(
                        "'{name}' of {} keeps its snapshots for the official Flink sink",
                        table.name
                    );
                    least = usize::MAX;
                }
            }
            let young = table
                .ancestry(head)
                .enumerate()
                .take_while(|(at, s)| *at < least || s.timestamp_ms() >= cutoff);
            kept.extend(young.map(|(_, snapshot)| snapshot.snapshot_id()));
            referenced.extend(table.ancestry(head).map(|snapshot| snapshot.snapshot_id()));
        }
    }
    let goes = |snapshot: &&SnapshotRef| {
        let id = snapshot.snapshot_id();
        let stays =
            kept.contains(&id) || (!referenced.contains(&id) && snapshot.timestamp_ms() >= cutoff);
        !stays || expiry.snapshot_ids.contains(&id)
    };
    let snapshots =
        metadata.snapshots().filter(goes).map(|snapshot| snapshot.snapshot_id()).collect();
    Ok(Expired { refs, snapshots, cutoff })
}

/// Whether the official Flink sink committed deletes in this snapshot. Once any ancestor has
/// expired, that sink fails permanently at its next deletion vector.
fn is_official_upsert(snapshot: &SnapshotRef) -> bool {
    let has = |key| snapshot.summary().additional_properties.contains_key(key);
    has("flink.job-id") && has("added-delete-files") && !has("frazil-version")
}
