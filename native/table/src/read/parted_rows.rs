//! Rows that are divided into parts and wait on disk, each part in the order of arrival.

use std::collections::VecDeque;
use std::path::Path;

use arrow_array::ArrayRef;
use arrow_select::interleave::interleave;

use frazil_base::columns::{row_count, size};
use frazil_base::error::Result;
use frazil_base::spill::{Segment, Spill};

const BATCH_ROWS: usize = 4096;

#[derive(Clone, Default)]
struct Part {
    spilled: VecDeque<Segment>,
    /// The batch and the row of each of its rows that is still in memory.
    waiting: Vec<(usize, usize)>,
}

pub(super) struct PartedRows {
    parts: Vec<Part>,
    batches: Vec<Vec<ArrayRef>>,
    /// The memory that `batches` take, and may take.
    bytes: usize,
    limit: usize,
    spill: Spill,
}

impl PartedRows {
    pub(super) fn new(count: usize, limit: usize, spill_directory: &Path) -> Self {
        let (parts, spill) = (vec![Part::default(); count], Spill::new(spill_directory.into()));
        Self { parts, batches: Vec::new(), bytes: 0, limit, spill }
    }

    /// Adds a batch. A row that has no part is dropped.
    pub(super) fn add(&mut self, columns: Vec<ArrayRef>, parts: &[Option<usize>]) -> Result<()> {
        for (row, part) in parts.iter().enumerate().filter_map(|(row, part)| Some((row, (*part)?)))
        {
            self.parts[part].waiting.push((self.batches.len(), row));
        }
        let rows = row_count(&columns);
        self.bytes += columns.iter().map(|column| size(column, 0..rows)).sum::<usize>();
        self.bytes += rows * size_of::<(usize, usize)>();
        self.batches.push(columns);
        if self.bytes > self.limit { self.flush() } else { Ok(()) }
    }

    /// Moves all rows to disk. Only those can be taken.
    pub(super) fn flush(&mut self) -> Result<()> {
        let width = self.batches.first().map_or(0, Vec::len);
        let column = |at: usize| Vec::from_iter(self.batches.iter().map(|batch| &*batch[at]));
        let columns = Vec::from_iter((0..width).map(column));
        for part in &mut self.parts {
            for rows in std::mem::take(&mut part.waiting).chunks(BATCH_ROWS) {
                let batch = columns.iter().map(|batches| interleave(batches, rows));
                part.spilled.push_back(self.spill.append_rows(batch.collect::<Result<_, _>>()?)?);
            }
        }
        (self.batches, self.bytes) = (Vec::new(), 0);
        Ok(())
    }

    /// The next batch of a part, or none at its end.
    pub(super) fn take(&mut self, part: usize) -> Result<Option<Vec<ArrayRef>>> {
        self.parts[part].spilled.pop_front().map(|at| self.spill.read_rows(at)).transpose()
    }
}
