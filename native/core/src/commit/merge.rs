//! Merges small manifests, so that their number stays bounded.

use std::collections::BTreeMap;

use super::Tuning;
use crate::Result;
use crate::catalog::Table;
use crate::manifest::{ListHeader, Manifest, ManifestWriter, Status, read_entries};

/// Replaces the small manifests of each spec and content type, once there are enough of them.
/// Manifests from format version 1 that lack counts are rewritten too, since later versions need
/// them. The locations of new manifests are added to `written`.
pub(super) fn merge(
    table: &Table,
    snapshot: ListHeader,
    manifests: Vec<Manifest>,
    tuning: &Tuning,
    written: &mut Vec<String>,
) -> Result<Vec<Manifest>> {
    let is_small = |manifest: &Manifest| (manifest.length as usize) < tuning.manifest_bytes / 2;
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for manifest in manifests.into_iter().filter(Manifest::has_live_files) {
        groups.entry((manifest.has_deletes, manifest.spec_id)).or_default().push(manifest);
    }
    let mut result = Vec::new();
    for ((has_deletes, spec_id), group) in groups {
        // The commit's own manifest counts too.
        let small = group.iter().filter(|manifest| is_small(manifest)).count();
        let due = small > 1 && tuning.merge_count.is_some_and(|count| small + 1 >= count);
        let (merged, kept): (Vec<_>, Vec<_>) =
            group.into_iter().partition(|m| (due && is_small(m)) || !m.has_counts());
        if !merged.is_empty() {
            let partitioning = table.partitioning(spec_id)?;
            let mut writer = ManifestWriter::new(
                table,
                snapshot,
                &partitioning,
                has_deletes,
                tuning.manifest_bytes,
            );
            let contents = table.storage.read_each(merged.iter().map(|m| m.path.as_str()));
            for (manifest, content) in merged.iter().zip(contents) {
                let entries = read_entries(&content?, manifest, &partitioning)?;
                entries
                    .iter()
                    .filter(|entry| entry.status != Status::Deleted)
                    .try_for_each(|entry| writer.keep(entry))?;
            }
            let new = writer.finish()?;
            written.extend(new.iter().map(|manifest| manifest.path.clone()));
            result.extend(new);
        }
        result.extend(kept);
    }
    Ok(result)
}
