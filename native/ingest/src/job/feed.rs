//! Hands a work's rows to the threads in pieces, in input order, and tracks how far it has read.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ArrayRef;

use super::file_change_detector::SOMEWHERE;
use super::{Observer, Rows};
use crate::files::{Chunk, Chunks, Cursor, FilePlan, Groups};
use crate::load_progress::{Entry, SourcePosition};
use frazil_base::columns::row_count;
use frazil_base::error::Result;
use frazil_io::storage::Storage;
use frazil_table::read::{Position, Reader};

const RANGE_BYTES: u64 = 32 << 20;

/// Threads do not share a stream of fewer rows, since each would write a file of its own.
const SHARED_ROWS: u64 = 8192;

enum Batches {
    Groups(Box<Groups>),
    Split(Box<Reader>),
    Done,
}

/// A source of batches. Several threads share one only when no other piece is left.
#[derive(Clone)]
pub(super) struct Stream {
    batches: Arc<Mutex<Batches>>,
    rows: u64,
    bytes_per_row: f64,
}

impl Stream {
    fn new(batches: Batches, rows: u64, bytes_per_row: f64) -> Self {
        Self { batches: Arc::new(Mutex::new(batches)), rows, bytes_per_row }
    }

    pub(super) fn next(&self, observer: &dyn Observer) -> Result<Option<Vec<ArrayRef>>> {
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        let next = match &mut *batches {
            Batches::Groups(groups) => groups.next(),
            Batches::Split(reader) => reader.next_rows().map(|rows| rows.map(|rows| rows.columns)),
            Batches::Done => Ok(None),
        };
        match &next {
            Ok(Some(columns)) => {
                observer.advance((row_count(columns) as f64 * self.bytes_per_row) as u64)
            }
            _ => *batches = Batches::Done,
        }
        next
    }

    /// Whether a thread is still reading it.
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.batches) > 1
            && !self.batches.try_lock().is_ok_and(|batches| matches!(*batches, Batches::Done))
    }
}

pub(super) enum Piece {
    /// A chunk of text, and the number of its part.
    Chunk(usize, Chunk),
    Stream(Stream),
    Rows(Vec<ArrayRef>),
}

enum Open {
    Chunks(Box<Chunks>),
    Ranges(VecDeque<Range<u64>>),
}

pub(super) struct Feed<'a> {
    rows: &'a Rows,
    observer: &'a dyn Observer,
    /// Whether pieces must be written in order. Streams are then handed out one batch at a time.
    is_ordered: bool,
    chunk_bytes: usize,
    spill_directory: &'a Path,
    /// The number of the part or split that is open, or next.
    at: usize,
    open: Option<Open>,
    streams: Vec<Stream>,
    /// The load progress entry of each part. `moved` has the parts read since the last commit.
    entries: Vec<Entry>,
    moved: BTreeSet<usize>,
    /// The bytes of the open part that have been reported to the observer.
    told: u64,
    pub(super) count: u64,
}

impl<'a> Feed<'a> {
    pub(super) fn new(
        rows: &'a Rows,
        is_ordered: bool,
        chunk_bytes: usize,
        spill_directory: &'a Path,
        observer: &'a dyn Observer,
    ) -> Self {
        let entries = match rows {
            Rows::Files { entries, .. } => entries.clone(),
            Rows::Table { .. } => Vec::new(),
        };
        let (at, open, streams, moved, told, count) = Default::default();
        Self {
            rows,
            observer,
            is_ordered,
            chunk_bytes,
            spill_directory,
            at,
            open,
            streams,
            entries,
            moved,
            told,
            count,
        }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        match self.rows {
            Rows::Files { plan, .. } => self.at == plan.parts.len(),
            Rows::Table { splits, .. } => self.at == splits.len(),
        }
    }

    /// Returns the next piece, or None at the end. If a commit `is_due`, it also returns None at
    /// the first position that a load can resume from.
    pub(super) fn next(&mut self, is_due: bool) -> Result<Option<Piece>> {
        loop {
            if self.is_ordered
                && let Some(stream) = self.streams.last()
            {
                match stream.next(self.observer)? {
                    Some(columns) => return Ok(Some(Piece::Rows(columns))),
                    None => self.streams.clear(),
                }
            }
            let may_stop = !self.moved.is_empty()
                && match &self.open {
                    Some(Open::Chunks(chunks)) => !chunks.lacks_end,
                    open => open.is_none(),
                };
            self.streams.retain(Stream::is_held);
            if self.is_exhausted() || (is_due && may_stop) {
                self.streams.retain(|stream| stream.rows >= SHARED_ROWS);
                let first = self.streams.len().min(1);
                self.streams.rotate_left(first);
                return Ok(self.streams.last().cloned().map(Piece::Stream));
            }
            let piece = match self.rows {
                Rows::Files { plan, storage, .. } => self.next_of(plan, storage)?,
                Rows::Table { table, plan, splits, .. } => {
                    let split = &splits[self.at];
                    let reader = Reader::new(
                        table,
                        *plan.clone(),
                        &split.pieces.concat(),
                        Position::default(),
                        self.spill_directory,
                    )?;
                    self.at += 1;
                    Some(Piece::Stream(Stream::new(
                        Batches::Split(Box::new(reader)),
                        split.rows,
                        split.bytes as f64 / split.rows.max(1) as f64,
                    )))
                }
            };
            if let Some(Piece::Stream(stream)) = &piece {
                self.streams.push(stream.clone());
            }
            if piece.is_some() && !(self.is_ordered && matches!(piece, Some(Piece::Stream(_)))) {
                return Ok(piece);
            }
        }
    }

    /// Returns the current part's next piece. At the part's end it moves on, and returns None.
    fn next_of(&mut self, plan: &FilePlan, storage: &Storage) -> Result<Option<Piece>> {
        let (at, part) = (self.at, &plan.parts[self.at]);
        storage.expect(plan.parts[at..].iter().map(|part| &part.input.found));
        let mut open = match self.open.take() {
            Some(open) => open,
            None => match plan.chunks(storage, at)? {
                Some(chunks) => Open::Chunks(Box::new(chunks.at_most(self.chunk_bytes))),
                None => Open::Ranges(part.ranges(RANGE_BYTES).into()),
            },
        };
        let Range { start, end } = part.bytes();
        let (piece, cursor, has_rest) = match &mut open {
            Open::Chunks(chunks) => {
                let chunk = chunks.next().map_err(|error| part.input.naming(error))?;
                let done = if chunk.is_some() { chunks.stored_bytes() } else { end - start };
                self.observer.advance(done.saturating_sub(std::mem::replace(&mut self.told, done)));
                let mut cursor = chunks.cursor;
                if chunks.lacks_end && !part.is_seekable() {
                    cursor.offset = SOMEWHERE;
                }
                (chunk.map(|chunk| Piece::Chunk(at, chunk)), cursor, chunks.has_rest())
            }
            Open::Ranges(ranges) => {
                let groups =
                    ranges.pop_front().map(|bytes| plan.groups(storage, at, &bytes)).transpose()?;
                let stream = |groups: Groups| {
                    let (rows, bytes_per_row) = (groups.rows as u64, groups.bytes_per_row);
                    Piece::Stream(Stream::new(
                        Batches::Groups(Box::new(groups)),
                        rows,
                        bytes_per_row,
                    ))
                };
                // A text file with no record yet keeps its cursor, and is inspected again later.
                let cursor =
                    if part.is_parquet() { Cursor { offset: end, lines: 0 } } else { part.from };
                (groups.map(stream), cursor, !part.is_parquet() && part.input.is_growing)
            }
        };
        if let SourcePosition::File(seen) = &mut self.entries[at].reached {
            (seen.cursor, seen.is_done, seen.has_rest) =
                (cursor, piece.is_none() && part.until.is_none(), has_rest);
            self.moved.insert(at);
        }
        match piece {
            Some(_) => self.open = Some(open),
            None => (self.at, self.told) = (at + 1, 0),
        }
        Ok(piece)
    }

    /// Refreshes the open part's entry with the sequence numbers that the commit gave it. Returns
    /// false if another load has changed the entry.
    pub(super) fn stamp(&mut self, committed: &[Entry]) -> bool {
        let Some(own) = self.entries.get_mut(self.at).filter(|_| self.open.is_some()) else {
            return true;
        };
        let found =
            committed.iter().find(|entry| (entry.id, entry.reached) == (own.id, own.reached));
        found.map(|entry| *own = *entry).is_some()
    }

    /// Takes the entries that have advanced since the last commit, each with its part's number.
    pub(super) fn take_moved(&mut self) -> Vec<(usize, Entry)> {
        std::mem::take(&mut self.moved).into_iter().map(|at| (at, self.entries[at])).collect()
    }
}
