//! Divides rows by the hash of their key, on disk if need be, so that each part can be merged alone.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use arrow_array::{Array, ArrayRef};
use arrow_select::concat::concat;
use foldhash::quality::FixedState;

use crate::write::backlog::Backlog;
use frazil_base::columns::{descend_all, take};
use frazil_base::error::Result;
use frazil_base::row_key::Packed;

/// The rows of each part stay in the order in which they came.
pub(super) struct Parts {
    count: usize,
    key_paths: Vec<Vec<usize>>,
    /// The most bytes that stay in memory.
    limit: usize,
    spill_directory: PathBuf,
    backlog: Backlog,
    keys: Packed,
}

impl Parts {
    pub(super) fn new(count: usize, key_paths: &[Vec<usize>], limit: usize, spill: &Path) -> Self {
        Self {
            count: count.max(1),
            key_paths: key_paths.into(),
            limit,
            spill_directory: spill.into(),
            backlog: Backlog::new(spill.into()),
            keys: Packed::default(),
        }
    }

    /// Empty parts that divide keys in the same way.
    pub(super) fn alike(&self) -> Self {
        Self::new(self.count, &self.key_paths, self.limit, &self.spill_directory)
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn add(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.keys.fill_all(&descend_all(columns, &self.key_paths)?)?;
        let part_of = |key| FixedState::default().hash_one(&self.keys.data()[key]) as usize;
        let parts = self.keys.ranges().map(|key| part_of(key) % self.count);
        let mut rows = Vec::from_iter(parts.zip(0_u32..));
        rows.sort_unstable();
        let runs = rows.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.len() as u32));
        self.backlog.hold(take(columns, rows.iter().map(|(_, row)| *row).collect())?, runs);
        if self.backlog.held() > self.limit { self.backlog.spill() } else { Ok(()) }
    }

    /// Removes and returns the next rows of a part.
    pub(super) fn next(&mut self, part: usize) -> Result<Option<Vec<ArrayRef>>> {
        self.backlog.pop(part)
    }

    /// Removes and returns all rows of a part, or None if it has none.
    pub(super) fn whole(&mut self, part: usize) -> Result<Option<Vec<ArrayRef>>> {
        let chunks = std::iter::from_fn(|| self.next(part).transpose());
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        let column = |at: usize| {
            let pieces = chunks.iter().map(|chunk| chunk[at].as_ref());
            Ok(concat(&pieces.collect::<Vec<&dyn Array>>())?)
        };
        chunks.first().map(|first| (0..first.len()).map(column).collect()).transpose()
    }
}
