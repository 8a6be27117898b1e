//! The files that snapshots refer to.

use std::collections::HashSet;

use frazil_base::error::{Result, bail};
use frazil_base::interrupt::check_interrupt;
use frazil_format::manifest::{ContentFile, Manifest, Status, parse_list, read_entries, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

/// What a missing file means. For a live snapshot it must be an error: treating its manifest as
/// empty would make live files look unused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Missing {
    Fails,
    /// The file is skipped, since another run may be deleting the same files.
    Passes,
}

pub(super) fn require_gc(table: &Table) -> Result<()> {
    table.require_changeable()?;
    if !table.properties().flag("gc.enabled", true)? {
        bail!(InvalidArgument, "its `gc.enabled` is false, so other tables may share its files");
    }
    if table.metadata.properties().contains_key("encryption.key-id") {
        bail!(Unsupported, "encryption (`encryption.key-id`) is not supported");
    }
    Ok(())
}

/// Reads each item's file, and calls `visit` with the content until it returns false.
fn each<'a, T>(
    table: &Table,
    items: &'a [T],
    location: impl Fn(&'a T) -> &'a str,
    missing: Missing,
    mut visit: impl FnMut(&T, &[u8]) -> Result<bool>,
) -> Result<()> {
    for (item, (location, content)) in
        items.iter().zip(table.storage.read_each_if_present(items.iter().map(location)))
    {
        check_interrupt()?;
        match content? {
            Some(content) if !visit(item, &content)? => break,
            None if missing == Missing::Fails => bail!(Corrupt, "{location} does not exist"),
            _ => {}
        }
    }
    Ok(())
}

/// The distinct manifests of the snapshots, starting with those of the newest snapshot.
pub(super) fn manifests(
    table: &Table,
    mut snapshots: Vec<&SnapshotRef>,
    missing: Missing,
) -> Result<Vec<Manifest>> {
    snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.sequence_number()));
    let (mut seen, mut manifests) = (HashSet::new(), Vec::new());
    let (snapshots, unlisted): (Vec<_>, Vec<_>) =
        snapshots.into_iter().partition(|snapshot| snapshot.manifest_list().is_some());
    each(
        table,
        &snapshots,
        |snapshot| snapshot.manifest_list().unwrap_or_default(),
        missing,
        |snapshot, list| {
            let list = parse_list(list, snapshot)?.into_iter();
            manifests.extend(list.filter(|manifest| seen.insert(manifest.path.clone())));
            Ok(true)
        },
    )?;
    for snapshot in unlisted {
        let named = snapshot.manifests().iter().map(String::as_str);
        if missing == Missing::Passes && !table.storage.missing(named)?.is_empty() {
            continue;
        }
        let list = read_list(&table.storage, snapshot)?.into_iter();
        manifests.extend(list.filter(|manifest| seen.insert(manifest.path.clone())));
    }
    Ok(manifests)
}

/// Calls `visit` with the live files of one manifest after another, until it returns false.
pub(super) fn files(
    table: &Table,
    manifests: &[Manifest],
    missing: Missing,
    mut visit: impl FnMut(Vec<ContentFile>) -> bool,
) -> Result<()> {
    let manifests: Vec<_> = manifests.iter().filter(|manifest| manifest.has_live_files()).collect();
    each(
        table,
        &manifests,
        |manifest| &manifest.path,
        missing,
        |manifest, content| {
            let entries = read_entries(content, manifest, &table.partitioning(manifest.spec_id)?)?
                .into_iter();
            Ok(visit(
                entries
                    .filter(|entry| entry.status != Status::Deleted)
                    .map(|entry| entry.file)
                    .collect(),
            ))
        },
    )
}

/// The statistics files, each with its snapshot.
pub(super) fn statistics(table: &Table) -> impl Iterator<Item = (i64, &String)> {
    let of_partitions = table
        .metadata
        .partition_statistics_iter()
        .map(|file| (file.snapshot_id, &file.statistics_path));
    table
        .metadata
        .statistics_iter()
        .map(|file| (file.snapshot_id, &file.statistics_path))
        .chain(of_partitions)
}
