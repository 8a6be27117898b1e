//! Merges small manifests, so that their number stays bounded.

use std::collections::BTreeMap;

use super::Attempt;
use crate::Result;
use crate::manifest::{Manifest, read_manifests};

/// Replaces the small manifests of each spec and content type, once there are enough of them.
/// Manifests from format version 1 that lack counts are rewritten too, since later versions need
/// them.
pub(super) fn merge(attempt: &mut Attempt, manifests: Vec<Manifest>) -> Result<Vec<Manifest>> {
    let (table, tuning) = (attempt.table, attempt.tuning);
    let is_small = |manifest: &Manifest| (manifest.length as usize) < tuning.manifest_bytes / 2;
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for manifest in manifests.into_iter().filter(Manifest::has_live_files) {
        groups.entry((manifest.has_deletes, manifest.spec_id)).or_default().push(manifest);
    }
    let mut result = Vec::new();
    for (kind, group) in groups {
        // The commit's own manifest counts too.
        let small = group.iter().filter(|manifest| is_small(manifest)).count();
        let due = small > 1 && tuning.merge_count.is_some_and(|count| small + 1 >= count);
        let (merged, kept): (Vec<_>, Vec<_>) =
            group.into_iter().partition(|m| (due && is_small(m)) || !m.has_counts());
        if !merged.is_empty() {
            result.extend(attempt.write_manifests(kind, |writer| {
                read_manifests(table, &merged).try_for_each(|contents| {
                    contents?.live().try_for_each(|entry| writer.keep(&entry))
                })
            })?);
        }
        result.extend(kept);
    }
    Ok(result)
}
