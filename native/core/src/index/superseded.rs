//! The rows that a writer's own stages have superseded, so that it can drop their places without
//! reading the table's deletes while a checkpoint waits.
//!
//! A stage's data and deletes are committed together. So once one of its data files is in the table,
//! the rows that it superseded are deleted, provided that they were in the table before it.

use std::collections::{HashMap, HashSet};

use roaring::RoaringTreemap;

use super::sources::PATIENCE;

/// The rows that a stage deletes, if it is ever committed.
pub(super) struct Claim {
    pub(super) stage: u64,
    /// One of the stage's data files.
    pub(super) witness: String,
    /// By file. The table had each of these before the stage ended.
    pub(super) rows: Vec<(String, RoaringTreemap)>,
}

impl Claim {
    fn len(&self) -> usize {
        self.rows.iter().map(|(_, positions)| positions.len() as usize).sum()
    }
}

#[derive(Default)]
pub(super) struct Superseded {
    awaited: Vec<Claim>,
    /// The rows of the committed claims, by file.
    pub(super) deleted: HashMap<String, RoaringTreemap>,
    /// About how many superseded places only the table's deletes can tell about.
    pub(super) doubtful: usize,
}

impl Superseded {
    /// Takes note of a stage that superseded this many places, some of which it may claim.
    pub(super) fn add(&mut self, places: usize, claim: Option<Claim>) {
        self.doubtful += places.saturating_sub(claim.as_ref().map_or(0, Claim::len));
        self.awaited.extend(claim);
    }

    /// Takes note of which files the table has.
    pub(super) fn observe(&mut self, live: &HashSet<&str>, stage: u64) {
        for claim in std::mem::take(&mut self.awaited) {
            if live.contains(&*claim.witness) {
                for (path, positions) in claim.rows {
                    *self.deleted.entry(path).or_default() |= positions;
                }
            } else if claim.stage + PATIENCE < stage {
                self.doubtful += claim.len();
            } else {
                self.awaited.push(claim);
            }
        }
    }
}
