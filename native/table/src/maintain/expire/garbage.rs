//! The files that expired snapshots leave behind.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::commit::progress;
use crate::maintain::Report;
use crate::maintain::reachable::{self, Missing};
use frazil_base::error::Result;
use frazil_format::manifest::Content;
use frazil_format::metadata::{SnapshotRef, Table};
use frazil_io::storage::Address;

/// The files to delete, by the result column that counts them. A file comes before the manifest or
/// list that refers to it, so that a second run can still find what the first has not deleted.
pub(super) struct Garbage([(&'static str, Vec<String>); 7]);

/// Identifies a file by its path, without scheme or authority. If two files are confused, the only
/// effect is that one is kept.
fn key(location: &str) -> String {
    Address::of(location).path
}

impl Garbage {
    /// The files that the `expired` snapshots of `before` refer to, and no other snapshot of
    /// `after` does.
    pub(super) fn find(
        before: &Table,
        after: &Table,
        expired: &BTreeSet<i64>,
        cutoff: i64,
    ) -> Result<Self> {
        let old: Vec<_> =
            before.metadata.snapshots().filter(|s| expired.contains(&s.snapshot_id())).collect();
        let live: Vec<_> =
            after.metadata.snapshots().filter(|s| !expired.contains(&s.snapshot_id())).collect();
        let kept = match old.is_empty() {
            true => Vec::new(),
            false => reachable::manifests(after, live.clone(), Missing::Fails)?,
        };
        let statistics = reachable::statistics(after).filter(|(id, _)| !expired.contains(id));
        let used: HashSet<_> = (kept.iter().map(|manifest| key(&manifest.path)))
            .chain(live.iter().filter_map(|snapshot| snapshot.manifest_list()).map(key))
            .chain(statistics.map(|(_, path)| key(path)))
            .collect();
        let is_unused = |path: &String| !used.contains(&key(path));

        let mut manifests = reachable::manifests(before, old.clone(), Missing::Passes)?;
        manifests.retain(|manifest| is_unused(&manifest.path));
        let mut files = HashMap::new();
        reachable::files(before, &manifests, Missing::Passes, |found| {
            files
                .extend(found.into_iter().map(|file| (key(&file.path), (file.content, file.path))));
            true
        })?;
        if !files.is_empty() {
            reachable::files(after, &kept, Missing::Fails, |found| {
                found.iter().for_each(|file| drop(files.remove(&key(&file.path))));
                !files.is_empty()
            })?;
        }
        let of = |content| {
            files
                .values()
                .filter(|(own, _)| *own == content)
                .map(|(_, path)| path.clone())
                .collect()
        };
        let statistics = reachable::statistics(before).filter(|(id, _)| expired.contains(id));
        Ok(Self([
            ("deleted_data_files_count", of(Content::Data)),
            ("deleted_position_delete_files_count", of(Content::PositionDeletes)),
            ("deleted_equality_delete_files_count", of(Content::EqualityDeletes)),
            (
                "deleted_statistics_files_count",
                statistics.map(|(_, path)| path.clone()).filter(is_unused).collect(),
            ),
            (
                "deleted_manifest_files_count",
                manifests.into_iter().map(|manifest| manifest.path).collect(),
            ),
            (
                "deleted_manifest_lists_count",
                old.iter()
                    .filter_map(|s| s.manifest_list().map(str::to_owned))
                    .filter(is_unused)
                    .collect(),
            ),
            (
                "deleted_metadata_files_count",
                [old_load_records(after, &old, &live)?, old_versions(after, cutoff)].concat(),
            ),
        ]))
    }

    pub(super) fn report(&self) -> Report {
        Report::of(self.0.iter().map(|(column, files)| (*column, files.len() as i64)))
    }

    /// Deletes the files. If one cannot be deleted, it goes on with the rest and then fails.
    pub(super) fn delete(&self, table: &Table) -> Result<()> {
        let [files @ .., (_, versions)] = &self.0;
        let deleted =
            table.storage.delete(files.iter().flat_map(|(_, files)| files).map(String::as_str));
        table.storage.discard(versions.iter().map(String::as_str));
        deleted
    }
}

/// The files of loads' records that are no newer than the `old` snapshots, and that neither the
/// `live` ones nor the table's properties refer to.
fn old_load_records(
    table: &Table,
    old: &[&SnapshotRef],
    live: &[&SnapshotRef],
) -> Result<Vec<String>> {
    let Some(last) = old.iter().map(|snapshot| snapshot.sequence_number()).max() else {
        return Ok(Vec::new());
    };
    let mut files = BTreeSet::from_iter(progress::files(table, old.iter().copied())?);
    if progress::is_recorded(table) {
        // Nothing names a file that a property has ceased to refer to. If the folder may not be
        // listed, such a file stays.
        let listed = table.load_records().unwrap_or_default().into_iter();
        files.extend(listed.filter(|(sequence, _)| *sequence <= last).map(|(_, file)| file));
    }
    let used = HashSet::<_>::from_iter(
        progress::files(table, live.iter().copied())?.iter().map(|it| key(it)),
    );
    // The summaries of a copied table still name the records of its source.
    let own = table.metadata_path("");
    files.retain(|file| file.starts_with(&own) && !used.contains(&key(file)));
    Ok(Vec::from_iter(files))
}

/// The metadata files that have left the metadata log and are older than `cutoff`, oldest first.
/// There are none unless `write.metadata.delete-after-commit.enabled` is set. They are found
/// through the logs of older versions, since the folder may hold other tables' files too.
fn old_versions(table: &Table, cutoff: i64) -> Vec<String> {
    let deletes = table.properties().flag("write.metadata.delete-after-commit.enabled", false);
    if !deletes.unwrap_or(false) {
        return Vec::new();
    }
    let mut seen: HashSet<_> =
        table.metadata.metadata_log().iter().map(|entry| key(&entry.metadata_file)).collect();
    seen.insert(key(&table.metadata_file));
    let mut find = || {
        let (mut oldest, mut found) = (table.metadata.metadata_log().first().cloned(), Vec::new());
        while let Some(version) =
            oldest.map(|entry| table.earlier(&entry.metadata_file)).transpose()?.flatten()
        {
            let log = version
                .metadata
                .metadata_log()
                .iter()
                .filter(|_| version.metadata.uuid() == table.metadata.uuid());
            let new: Vec<_> =
                log.filter(|entry| seen.insert(key(&entry.metadata_file))).cloned().collect();
            oldest = new.first().cloned();
            found.extend(
                new.into_iter()
                    .rev()
                    .filter(|entry| entry.timestamp_ms < cutoff)
                    .map(|entry| entry.metadata_file),
            );
        }
        let gone: HashSet<_> =
            table.storage.missing(found.iter().map(String::as_str))?.into_iter().collect();
        Ok::<_, frazil_base::error::Error>(
            found.iter().rev().filter(|file| !gone.contains(file.as_str())).cloned().collect(),
        )
    };
    // A catalog may deny its clients access to the metadata files.
    find().unwrap_or_else(|error| {
        tracing::warn!("the old metadata files of {} stay: {error}", table.name);
        Vec::new()
    })
}
