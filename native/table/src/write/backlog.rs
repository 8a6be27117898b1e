//! Buffers the rows of partitions that have no open file, in memory or in a spill file.

use std::collections::VecDeque;
use std::path::PathBuf;

use arrow_array::{Array, ArrayRef};
use arrow_select::interleave::interleave;

use frazil_base::columns::row_size;
use frazil_base::error::Result;
use frazil_base::spill::{Segment, Spill};

/// About how many bytes of a partition's rows are copied into one chunk.
const CHUNK_BYTES: usize = 1 << 20;

/// Each partition's rows come out in the order in which they went in.
pub(super) struct Backlog {
    /// Batches sorted by partition, each with the size of an average row.
    batches: Vec<(Vec<ArrayRef>, usize)>,
    batch_memory: usize,
    partitions: Vec<Waiting>,
    file: Spill,
    segments: usize,
}

#[derive(Default)]
struct Waiting {
    /// The spilled chunks. These rows are older than those in `runs`.
    segments: VecDeque<Segment>,
    runs: VecDeque<Run>,
    rows: usize,
}

#[derive(Clone, Copy)]
struct Run {
    batch: u32,
    start: u32,
    length: u32,
}

impl Backlog {
    pub(super) fn new(directory: PathBuf) -> Self {
        Self {
            batches: Vec::new(),
            batch_memory: 0,
            partitions: Vec::new(),
            file: Spill::new(directory),
            segments: 0,
        }
    }

    /// The memory that [`spill`](Self::spill) frees.
    pub(super) fn held(&self) -> usize {
        self.batch_memory
    }

    pub(super) fn memory(&self) -> usize {
        self.batch_memory + self.partitions.capacity() * size_of::<Waiting>() + 32 * self.segments
    }

    pub(super) fn rows(&self, partition: usize) -> usize {
        self.partitions.get(partition).map_or(0, |waiting| waiting.rows)
    }

    /// Keeps a batch that is sorted by partition. `runs` has each partition and its row count, in
    /// the batch's order.
    pub(super) fn hold(
        &mut self,
        columns: Vec<ArrayRef>,
        runs: impl Iterator<Item = (usize, u32)>,
    ) {
        let (batch, mut start) = (self.batches.len() as u32, 0);
        for (partition, length) in runs {
            if self.partitions.len() <= partition {
                self.partitions.resize_with(partition + 1, Waiting::default);
            }
            let waiting = &mut self.partitions[partition];
            waiting.runs.push_back(Run { batch, start, length });
            waiting.rows += length as usize;
            start += length;
            self.batch_memory += 2 * size_of::<Run>();
        }
        self.batch_memory +=
            columns.iter().map(|column| column.get_array_memory_size()).sum::<usize>();
        let row_size = row_size(&columns);
        self.batches.push((columns, row_size));
    }

    /// Removes and returns a chunk of a partition's oldest rows.
    pub(super) fn pop(&mut self, partition: usize) -> Result<Option<Vec<ArrayRef>>> {
        let Some(waiting) = self.partitions.get_mut(partition) else {
            return Ok(None);
        };
        waiting.rows = 0;
        match waiting.segments.pop_front() {
            Some(segment) => self.file.read_rows(segment).map(Some),
            None => gather(&self.batches, &mut waiting.runs),
        }
    }

    /// Moves all rows from memory to the file.
    pub(super) fn spill(&mut self) -> Result<()> {
        for waiting in &mut self.partitions {
            while let Some(chunk) = gather(&self.batches, &mut waiting.runs)? {
                waiting.segments.push_back(self.file.append_rows(chunk)?);
                self.segments += 1;
            }
        }
        self.batches.clear();
        self.batch_memory = 0;
        Ok(())
    }

    /// Drops everything.
    pub(super) fn clear(&mut self) {
        *self = Self::new(self.file.directory().into());
    }
}

/// Removes runs from the front of `runs`, up to about `CHUNK_BYTES`, and copies them into one
/// batch.
fn gather(
    batches: &[(Vec<ArrayRef>, usize)],
    runs: &mut VecDeque<Run>,
) -> Result<Option<Vec<ArrayRef>>> {
    let (mut sources, mut rows, mut bytes) = (Vec::new(), Vec::new(), 0);
    while bytes < CHUNK_BYTES
        && let Some(run) = runs.pop_front()
    {
        let (columns, row_size) = &batches[run.batch as usize];
        rows.extend((run.start..run.start + run.length).map(|row| (sources.len(), row as usize)));
        sources.push(columns);
        bytes += row_size * run.length as usize;
    }
    if runs.is_empty() {
        *runs = VecDeque::new();
    }
    let column = |at: usize| {
        interleave(&sources.iter().map(|columns| columns[at].as_ref()).collect::<Vec<_>>(), &rows)
    };
    let columns =
        sources.first().map(|first| (0..first.len()).map(column).collect::<Result<_, _>>());
    Ok(columns.transpose()?)
}
