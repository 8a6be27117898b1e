//! The rows that a writer's own file groups have superseded, so that it can drop their places without
//! reading the table's deletes while a checkpoint waits.
//!
//! A file group's data and deletes are committed together. So once one of its data files is in the table,
//! the rows that it superseded are deleted, provided that they were in the table before it.

use std::collections::{HashMap, HashSet};

use roaring::RoaringTreemap;

use super::USELESS_SHARE;
use super::sources::PATIENCE;

/// The rows that a file group deletes, if it is ever committed.
pub(super) struct Claim {
    pub(super) file_group: u64,
    /// One of the file group's data files.
    pub(super) marker_file: String,
    /// By file. The table had each of these before the file group ended.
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
    /// About how many useless places only the table's deletes can tell about.
    pub(super) doubtful: usize,
    /// The size of the index when those were last applied.
    checked: usize,
}

impl Superseded {
    /// Takes note of a file group that superseded this many places, some of which it may claim.
    pub(super) fn add(&mut self, places: usize, claim: Option<Claim>) {
        self.doubtful += places.saturating_sub(claim.as_ref().map_or(0, Claim::len));
        self.awaited.extend(claim);
    }

    /// Takes note of which files the table has.
    pub(super) fn observe(&mut self, live: &HashSet<&str>, file_group: u64) {
        // A file that is removed and added again has all its rows back.
        self.deleted.retain(|path, _| live.contains(&**path));
        for mut claim in std::mem::take(&mut self.awaited) {
            claim.rows.retain(|(path, _)| live.contains(&**path));
            if live.contains(&*claim.marker_file) {
                for (path, positions) in claim.rows {
                    *self.deleted.entry(path).or_default() |= positions;
                }
            } else if claim.file_group + PATIENCE < file_group {
                self.doubtful += claim.len();
            } else {
                self.awaited.push(claim);
            }
        }
    }

    /// Gives up on the claims that are still awaited.
    pub(super) fn distrust(&mut self) {
        self.doubtful += self.awaited.drain(..).map(|claim| claim.len()).sum::<usize>();
    }

    /// Whether to read the table's deletes for an index of this size. Others' deletes come unseen,
    /// so they are looked for whenever it has doubled.
    pub(super) fn needs_check(&self, size: usize) -> bool {
        self.doubtful * 2 * USELESS_SHARE > size || size > 2 * self.checked
    }

    /// Takes note that the index has this size with all of the table's deletes applied.
    pub(super) fn check(&mut self, size: usize) {
        (self.doubtful, self.checked) = (0, size);
    }
}
