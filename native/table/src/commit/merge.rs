//! Merges small manifests, so that their number stays bounded.

use std::collections::BTreeMap;

use super::Attempt;
use frazil_base::error::Result;
use frazil_format::manifest::{Manifest, read_manifests};

/// A merge reads no more entries than this, since a checkpoint may be waiting for it.
const MAX_ENTRIES: usize = 50_000;
/// A merge reads no more bytes than this, or than the target manifest size if that is greater.
const MAX_BYTES: usize = 8 << 20;

/// Merges small manifests of each spec and content type once there are enough of them.
/// Manifests from format version 1 that lack counts are rewritten too, since later versions need
/// them.
pub(super) fn merge(attempt: &mut Attempt, manifests: Vec<Manifest>) -> Result<Vec<Manifest>> {
    let (table, commit_options) = (attempt.table, attempt.commit_options);
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for manifest in manifests.into_iter().filter(Manifest::has_live_files) {
        groups.entry((manifest.has_deletes, manifest.spec_id)).or_default().push(manifest);
    }
    let share = |manifest: &Manifest| {
        let bytes = manifest.length as f64 / commit_options.manifest_bytes.max(MAX_BYTES) as f64;
        match (manifest.length as usize) < commit_options.manifest_bytes / 2 {
            true => bytes.max(manifest.live_files() as f64 / MAX_ENTRIES as f64),
            false => 1.0,
        }
    };
    let mut result = Vec::new();
    for (kind, group) in groups {
        let due = due(&Vec::from_iter(group.iter().map(share)), commit_options.merge_count);
        let mut due = due.into_iter();
        let (merged, kept): (Vec<_>, Vec<_>) =
            group.into_iter().partition(|m| due.next() == Some(true) || !m.has_counts());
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

/// Picks the smallest manifests that fit into one merge. `shares` has each manifest's size as a
/// fraction of a merge's limit. Only those under a half are candidates, so at least two fit.
fn due(shares: &[f64], merge_count: Option<usize>) -> Vec<bool> {
    let mut small = Vec::from_iter((0..shares.len()).filter(|at| shares[*at] < 0.5));
    let mut due = vec![false; shares.len()];
    // The commit's own manifest counts too.
    if small.len() > 1 && merge_count.is_some_and(|count| small.len() + 1 >= count) {
        small.sort_by(|a, b| shares[*a].total_cmp(&shares[*b]));
        let mut sum = 0.0;
        for at in small {
            sum += shares[at];
            due[at] = sum <= 1.0;
        }
    }
    due
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(frazil_base::seeded!(64))]

        #[test]
        fn each_merge_is_bounded_and_small_ones_stay_few(
            added in prop::collection::vec(0.0..0.7_f64, 300),
            scale in 0.001..1.0_f64,
            count in 3..30_usize,
        ) {
            let mut shares = Vec::new();
            for share in added {
                let mut due = due(&shares, Some(count)).into_iter();
                let merged: Vec<f64>;
                (merged, shares) = shares.into_iter().partition(|_| due.next() == Some(true));
                let sum: f64 = merged.iter().sum();
                prop_assert!(sum <= 1.000_001 && merged.len() != 1);
                shares.extend((!merged.is_empty()).then_some(sum));
                shares.push(share * scale);
                prop_assert!(shares.iter().filter(|share| **share < 0.5).count() <= count);
            }
        }
    }
}
