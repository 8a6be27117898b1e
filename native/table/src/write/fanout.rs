//! Spreads rows over one file per partition, in bounded memory.
//!
//! A few busy partitions have an open file and are encoded as rows arrive. The rows of all others
//! wait in the backlog, and are encoded one partition at a time when the files are finished. Either
//! way a partition's rows reach its files in the order in which they were written.

use std::ops::Range;
use std::path::PathBuf;

use arrow_array::ArrayRef;

use super::backlog::Backlog;
use super::files::{FileKind, Files, OpenFile};
use frazil_base::columns::{row_count, take};
use frazil_base::error::Result;
use frazil_base::partition::Tuple;
use frazil_format::manifest::ContentFile;

/// A partition becomes busy at this many rows, if there is room.
const BUSY_ROWS: usize = 8192;
/// A busy partition that got none of the last this many rows may lose its open file to another.
const IDLE_ROWS: usize = 1 << 18;
/// What an open file is expected to need for the page and the dictionary of a column.
const MEMORY_PER_COLUMN: usize = 256 << 10;

pub(super) struct Fanout {
    kind: FileKind,
    lanes: Vec<Lane>,
    busy: Vec<usize>,
    max_busy: usize,
    backlog: Backlog,
    /// Many small buffers fragment the heap, so the backlog spills well before the budget is full.
    max_held: usize,
    /// How many rows have been written.
    clock: usize,
}

/// One partition.
#[derive(Default)]
struct Lane {
    is_busy: bool,
    open: Option<Box<OpenFile>>,
    finished: Vec<ContentFile>,
    last_used: usize,
    /// Scratch space for sorting a batch: first the lane's row count, then its next output index.
    cursor: u32,
}

/// What a fan-out shares with the rest of its writer.
pub(super) struct Context<'a> {
    pub(super) files: &'a mut Files,
    /// The values of each partition, by number.
    pub(super) tuples: &'a [Tuple],
    /// The most memory that one row group may take.
    pub(super) row_group_limit: usize,
}

impl Fanout {
    /// `share` is the memory for the open files. The backlog may take the same amount again.
    pub(super) fn new(
        kind: FileKind,
        share: usize,
        files: &Files,
        spill_directory: PathBuf,
    ) -> Self {
        let per_file = (kind.layout.column_count() * MEMORY_PER_COLUMN).max(files.part_bytes);
        Self {
            kind,
            lanes: Vec::new(),
            busy: Vec::new(),
            max_busy: (share / per_file).max(1),
            backlog: Backlog::new(spill_directory),
            max_held: share,
            clock: 0,
        }
    }

    pub(super) fn is_partitioned(&self) -> bool {
        self.kind.partitioning.active().next().is_some()
    }

    fn open_files(&self) -> impl Iterator<Item = (usize, &OpenFile)> {
        self.busy.iter().filter_map(|lane| Some((*lane, self.lanes[*lane].open.as_deref()?)))
    }

    pub(super) fn memory(&self) -> usize {
        let open: usize = self.open_files().map(|(_, file)| file.writer.memory()).sum();
        open + self.backlog.memory() + self.lanes.capacity() * size_of::<Lane>()
    }

    fn largest_row_group(&self) -> Option<(usize, usize)> {
        self.open_files().map(|(lane, file)| (file.writer.row_group_memory(), lane)).max()
    }

    /// The memory that [`free_memory`](Self::free_memory) would free.
    pub(super) fn freeable(&self) -> usize {
        self.backlog.held().max(self.largest_row_group().map_or(0, |(memory, _)| memory))
    }

    /// Spills the backlog or ends the largest row group, whichever frees more.
    pub(super) fn free_memory(&mut self, files: &mut Files) -> Result<()> {
        let largest = self.largest_row_group().filter(|(memory, _)| *memory > self.backlog.held());
        match largest.and_then(|(_, lane)| self.lanes[lane].open.as_mut()) {
            Some(file) => file.writer.end_row_group(&mut files.scratch),
            None => self.backlog.spill(),
        }
    }

    /// Writes the `rows` of a batch, which must ascend. `partitions` has the partition number of
    /// each.
    pub(super) fn write(
        &mut self,
        columns: &[ArrayRef],
        rows: &[u32],
        partitions: &[u32],
        context: &mut Context,
    ) -> Result<()> {
        self.lanes.resize_with(context.tuples.len(), Lane::default);
        self.clock += rows.len();
        let mut runs = Vec::new();
        for run in partitions.chunk_by(|a, b| a == b) {
            let lane = &mut self.lanes[run[0] as usize];
            if lane.cursor == 0 {
                runs.push((run[0] as usize, 0));
                lane.last_used = self.clock;
            }
            lane.cursor += run.len() as u32;
        }
        for (lane, length) in &mut runs {
            *length = std::mem::take(&mut self.lanes[*lane].cursor);
            let waiting = self.backlog.rows(*lane) + *length as usize;
            if !self.lanes[*lane].is_busy && (waiting >= BUSY_ROWS || !self.is_partitioned()) {
                self.promote(*lane, context)?;
            }
        }
        let (busy, quiet): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(|(lane, _)| self.lanes[*lane].is_busy);
        if let [(lane, length)] = busy[..]
            && length as usize == row_count(columns)
        {
            return self.encode(lane, columns, 0..length as usize, context);
        }
        let mut sorted = self.sort(rows, partitions, busy.iter().chain(&quiet));
        let quiet_rows = sorted.split_off(busy.iter().map(|(_, length)| *length as usize).sum());
        if !quiet.is_empty() {
            self.backlog.hold(take(columns, quiet_rows)?, quiet.into_iter());
        }
        if self.backlog.held() > self.max_held {
            self.backlog.spill()?;
        }
        if !busy.is_empty() {
            let (columns, mut start) = (take(columns, sorted)?, 0);
            for (lane, length) in busy {
                self.encode(lane, &columns, start..start + length as usize, context)?;
                start += length as usize;
            }
        }
        Ok(())
    }

    /// A stable counting sort of `rows` into the order of `runs`.
    fn sort<'a>(
        &mut self,
        rows: &[u32],
        partitions: &[u32],
        runs: impl Iterator<Item = &'a (usize, u32)> + Clone,
    ) -> Vec<u32> {
        let mut start = 0;
        for (lane, length) in runs.clone() {
            self.lanes[*lane].cursor = start;
            start += length;
        }
        let mut sorted = vec![0; rows.len()];
        for (row, partition) in rows.iter().zip(partitions) {
            let cursor = &mut self.lanes[*partition as usize].cursor;
            sorted[*cursor as usize] = *row;
            *cursor += 1;
        }
        runs.for_each(|(lane, _)| self.lanes[*lane].cursor = 0);
        sorted
    }

    /// Gives a partition an open file, if there is room or an idle partition's file can be closed.
    fn promote(&mut self, lane: usize, context: &mut Context) -> Result<()> {
        if self.busy.len() == self.max_busy {
            let is_idle = |lane: &usize| self.clock - self.lanes[*lane].last_used >= IDLE_ROWS;
            let Some(idle) = self.busy.iter().position(is_idle) else {
                return Ok(());
            };
            let idle = self.busy.swap_remove(idle);
            self.close(idle, context.files)?;
            self.lanes[idle].is_busy = false;
        }
        self.busy.push(lane);
        self.lanes[lane].is_busy = true;
        self.drain(lane, context)
    }

    fn drain(&mut self, lane: usize, context: &mut Context) -> Result<()> {
        while let Some(columns) = self.backlog.pop(lane)? {
            self.encode(lane, &columns, 0..row_count(&columns), context)?;
            if let Some(file) = &mut self.lanes[lane].open
                && file.writer.row_group_memory() > context.row_group_limit
            {
                file.writer.end_row_group(&mut context.files.scratch)?;
            }
        }
        Ok(())
    }

    fn encode(
        &mut self,
        lane: usize,
        columns: &[ArrayRef],
        mut rows: Range<usize>,
        context: &mut Context,
    ) -> Result<()> {
        while !rows.is_empty() {
            let file = match &mut self.lanes[lane].open {
                Some(file) => file,
                none => {
                    none.insert(Box::new(context.files.open(&self.kind, &context.tuples[lane])?))
                }
            };
            if file.write(columns, &mut rows, context.files)? {
                self.close(lane, context.files)?;
            }
        }
        Ok(())
    }

    fn close(&mut self, lane: usize, files: &mut Files) -> Result<()> {
        let lane = &mut self.lanes[lane];
        if let Some(file) = lane.open.take() {
            lane.finished.reserve_exact(1);
            lane.finished.push(files.finish(*file)?);
        }
        Ok(())
    }

    /// Finishes the files of busy partitions, which makes room for [`finish`](Self::finish).
    pub(super) fn close_busy(&mut self, files: &mut Files) -> Result<()> {
        std::mem::take(&mut self.busy).into_iter().try_for_each(|lane| self.close(lane, files))
    }

    /// Writes the backlog and finishes every file. Returns the files of each partition in order,
    /// and resets the fan-out.
    pub(super) fn finish(&mut self, context: &mut Context) -> Result<Vec<Vec<ContentFile>>> {
        self.close_busy(context.files)?;
        for lane in 0..self.lanes.len() {
            self.drain(lane, context)?;
            self.close(lane, context.files)?;
        }
        self.backlog.clear();
        Ok(std::mem::take(&mut self.lanes).into_iter().map(|lane| lane.finished).collect())
    }
}
