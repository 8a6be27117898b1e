//! Deletes the files of a table that has been dropped.

use std::collections::{BTreeMap, BTreeSet};

use frazil_base::error::Result;
use frazil_format::manifest::{read_list, read_manifests};
use frazil_format::metadata::Table;

/// Every file that the table refers to.
pub(super) fn files(table: &Table) -> Result<BTreeSet<String>> {
    let metadata = &table.metadata;
    let mut files = BTreeSet::from([table.metadata_file.clone()]);
    files.extend(metadata.metadata_log().iter().map(|entry| entry.metadata_file.clone()));
    files.extend(metadata.statistics_iter().map(|file| file.statistics_path.clone()));
    files.extend(metadata.partition_statistics_iter().map(|file| file.statistics_path.clone()));
    // A catalog may not allow its clients to list files.
    files.extend(table.load_records().unwrap_or_default().into_iter().map(|(_, file)| file));
    let mut manifests = BTreeMap::new();
    for snapshot in metadata.snapshots() {
        files.extend(snapshot.manifest_list().map(str::to_owned));
        manifests
            .extend(read_list(&table.storage, snapshot)?.into_iter().map(|m| (m.path.clone(), m)));
    }
    for contents in read_manifests(table, manifests.values()) {
        files.extend(contents?.entries.into_iter().map(|entry| entry.file.path));
    }
    files.extend(manifests.into_keys());
    Ok(files)
}
