//! Finds snapshots by id, name and time, and the snapshots between two.

use iceberg::spec::Operation;

use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::{SnapshotRef, Table};

/// Marks an `overwrite` that only changes how deletes are stored.
pub(crate) const KEEPS_ROWS: &str = "frazil.keeps-rows";

/// What a snapshot does to the rows.
pub fn effect(snapshot: &SnapshotRef) -> &Operation {
    match snapshot.summary().additional_properties.contains_key(KEEPS_ROWS) {
        true => &Operation::Replace,
        false => &snapshot.summary().operation,
    }
}

pub(crate) fn by_id<'a>(table: &'a Table, id: i64, role: &str) -> Result<&'a SnapshotRef> {
    (table.metadata.snapshot_by_id(id)).ok_or_else(|| {
        err!(InvalidArgument, "the snapshot {id} of {role} does not exist; it may have expired")
    })
}

/// The snapshot that one of two options names, by id or by a branch or tag.
pub(super) fn named<'a>(
    table: &'a Table,
    options: &Properties,
    id_key: &str,
    ref_key: &str,
) -> Result<Option<&'a SnapshotRef>> {
    match (options.number(id_key)?, options.get(ref_key)) {
        (Some(_), Some(_)) => bail!(InvalidArgument, "set only one of `{id_key}` and `{ref_key}`"),
        (Some(id), _) => by_id(table, id, &format!("`{id_key}`")).map(Some),
        (_, Some(name)) => by_ref(table, name, ref_key),
        _ => Ok(None),
    }
}

/// Main is there even before its first snapshot.
fn by_ref<'a>(table: &'a Table, name: &str, key: &str) -> Result<Option<&'a SnapshotRef>> {
    match table.metadata.snapshot_for_ref(name) {
        None if name == iceberg::spec::MAIN_BRANCH => Ok(table.metadata.current_snapshot()),
        None => {
            bail!(InvalidArgument, "`{key}` names '{name}', and there is no such branch or tag")
        }
        found => Ok(found),
    }
}

/// The snapshot that the options choose, and whether it is read under its own schema, as all but
/// the head of a branch are.
pub(super) fn chosen<'a>(
    table: &'a Table,
    options: &Properties,
) -> Result<(Option<&'a SnapshotRef>, bool)> {
    let keys = ["snapshot-id", "as-of-timestamp", "tag", "branch", "versionAsOf"];
    let given: Vec<_> = keys.into_iter().filter_map(|key| Some((key, options.get(key)?))).collect();
    match given[..] {
        [] => Ok((table.metadata.current_snapshot(), false)),
        [(first, _), (second, _), ..] => {
            bail!(InvalidArgument, "set only one of `{first}` and `{second}`")
        }
        [(key @ "as-of-timestamp", _)] => {
            let millis: i64 = options.number(key)?.unwrap_or_default();
            let entry = table.metadata.history().iter().rfind(|entry| entry.timestamp_ms <= millis);
            let entry = entry.ok_or_else(|| {
                err!(InvalidArgument, "the table has no snapshot as old as {millis} ms")
            })?;
            Ok((Some(by_id(table, entry.snapshot_id, "that time")?), true))
        }
        [(key, text)]
            if key == "snapshot-id"
                || (key == "versionAsOf"
                    && text.parse().is_ok_and(|id| {
                        table.metadata.snapshot_by_id(id).is_some()
                            || table.metadata.reference(text).is_none()
                    })) =>
        {
            Ok((named(table, options, key, "")?, true))
        }
        [(key, name)] => Ok((
            by_ref(table, name, key)?,
            table.metadata.reference(name).is_some_and(|r| !r.is_branch()),
        )),
    }
}

/// The snapshots that follow `start` up to `end`, oldest first. Without a start, all that are left.
pub(super) fn after<'a>(
    table: &'a Table,
    start: Option<i64>,
    end: Option<&'a SnapshotRef>,
) -> Result<Vec<&'a SnapshotRef>> {
    let mut snapshots: Vec<_> =
        table.ancestry(end).take_while(|s| Some(s.snapshot_id()) != start).collect();
    snapshots.reverse();
    let reached = snapshots
        .first()
        .map_or(end.map(|end| end.snapshot_id()), |first| first.parent_snapshot_id());
    if let Some(start) = start.filter(|_| reached != start) {
        bail!(
            InvalidArgument,
            "the snapshot {start} is not in the history being read: snapshots after it have expired, or the table was rolled back"
        );
    }
    Ok(snapshots)
}
