//! Tracks the rows that a writer's own file groups have superseded. The index can then drop their
//! places without reading the table's delete files while a checkpoint waits.
//!
//! A file group's data and deletes are committed together. So once one of its data files is in the
//! table, the rows that it superseded are deleted, provided that those were committed before it.

use roaring::RoaringTreemap;

use super::USELESS_SHARE;
use super::sources::{PATIENCE, Sources};
use crate::live_files::Name;

/// The rows that a file group deletes, if it is ever committed.
pub(super) struct Claim {
    pub(super) file_group: u64,
    /// One of the file group's data files, whose presence in the table proves the commit.
    pub(super) marker_file: Name,
    /// Their serial numbers. Their files were live when the file group ended.
    pub(super) rows: RoaringTreemap,
}

impl Claim {
    fn len(&self) -> usize {
        self.rows.len() as usize
    }
}

#[derive(Default)]
pub(super) struct Superseded {
    awaited: Vec<Claim>,
    /// The rows of the committed claims. A file that is removed and added again has all its rows
    /// back, and they have new serial numbers.
    pub(super) deleted: RoaringTreemap,
    /// About how many places may be useless, which only reading the table's deletes can confirm.
    pub(super) doubtful: usize,
    /// The size of the index when the table's deletes were last applied.
    checked: usize,
}

impl Superseded {
    /// Records that a file group superseded this many `places`. Those not in `claim` are doubtful.
    pub(super) fn add(&mut self, places: usize, claim: Option<Claim>) {
        self.doubtful += places.saturating_sub(claim.as_ref().map_or(0, Claim::len));
        self.awaited.extend(claim);
    }

    /// Confirms or gives up the awaited claims, once the sources have a new base.
    pub(super) fn observe(&mut self, sources: &Sources, file_group: u64) {
        for claim in std::mem::take(&mut self.awaited) {
            if sources.is_listed(claim.marker_file) {
                self.deleted |= &claim.rows;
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

    /// Whether to read the table's deletes for an index of this size. The index does not notice the
    /// deletes of other writers, so it also checks whenever its size has doubled.
    pub(super) fn needs_check(&self, size: usize) -> bool {
        self.doubtful * 2 * USELESS_SHARE > size || size > 2 * self.checked
    }

    /// Takes note that the index has this size with all of the table's deletes applied.
    pub(super) fn check(&mut self, size: usize) {
        (self.doubtful, self.checked) = (0, size);
    }
}
