//! Rows of quiet partitions, waiting as Arrow in memory or in a temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Schema};
use arrow_select::interleave::interleave;

use crate::columns::{fields_of, row_size};
use crate::error::err;
use crate::{Error, Result};

/// About how much is gathered at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// Each partition's rows come out in the order in which they went in.
pub(super) struct Backlog {
    directory: PathBuf,
    /// Batches sorted by partition, each with the size of an average row.
    batches: Vec<(Vec<ArrayRef>, usize)>,
    batch_memory: usize,
    partitions: Vec<Waiting>,
    /// It has no name, so it goes when it is dropped or the process dies.
    file: Option<File>,
    segments: usize,
}

#[derive(Default)]
struct Waiting {
    /// The offset and length of each spilled chunk. These rows are older than those in `runs`.
    segments: VecDeque<(u64, u64)>,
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
            directory,
            batches: Vec::new(),
            batch_memory: 0,
            partitions: Vec::new(),
            file: None,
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

    /// Keeps a batch that consists of `runs`: a partition and its number of rows, in turn.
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

    /// Takes some of a partition's oldest rows out.
    pub(super) fn pop(&mut self, partition: usize) -> Result<Option<Vec<ArrayRef>>> {
        let Some(waiting) = self.partitions.get_mut(partition) else {
            return Ok(None);
        };
        waiting.rows = 0;
        match (waiting.segments.pop_front(), &mut self.file) {
            (Some(segment), Some(file)) => {
                read_chunk(file, segment).map(Some).map_err(|e| self.failed(e))
            }
            _ => gather(&self.batches, &mut waiting.runs),
        }
    }

    /// Moves all rows from memory to the file.
    pub(super) fn spill(&mut self) -> Result<()> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => tempfile::tempfile_in(&self.directory).map_err(|e| self.failed(e.into()))?,
        };
        let mut offset = file.seek(SeekFrom::End(0)).map_err(|e| self.failed(e.into()))?;
        let mut out = BufWriter::with_capacity(256 << 10, &file);
        let mut encoded = Vec::new();
        for partition in 0..self.partitions.len() {
            while let Some(chunk) = gather(&self.batches, &mut self.partitions[partition].runs)? {
                encoded.clear();
                encode_chunk(chunk, &mut encoded)?;
                out.write_all(&encoded).map_err(|e| self.failed(e.into()))?;
                self.partitions[partition].segments.push_back((offset, encoded.len() as u64));
                offset += encoded.len() as u64;
                self.segments += 1;
            }
        }
        out.flush().map_err(|e| self.failed(e.into()))?;
        drop(out);
        self.file = Some(file);
        self.batches.clear();
        self.batch_memory = 0;
        Ok(())
    }

    /// Drops everything.
    pub(super) fn clear(&mut self) {
        *self = Self::new(std::mem::take(&mut self.directory));
    }

    fn failed(&self, error: ArrowError) -> Error {
        err!(Storage, "cannot spill rows to a file in {}: {error}", self.directory.display())
    }
}

/// Copies the first runs into one batch.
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

fn encode_chunk(columns: Vec<ArrayRef>, out: &mut Vec<u8>) -> Result<(), ArrowError> {
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields_of(&columns))), columns)?;
    let mut writer = StreamWriter::try_new(out, batch.schema_ref())?;
    writer.write(&batch)?;
    writer.finish()
}

fn read_chunk(file: &mut File, (offset, length): (u64, u64)) -> Result<Vec<ArrayRef>, ArrowError> {
    file.seek(SeekFrom::Start(offset))?;
    let batch = StreamReader::try_new(BufReader::new(file.take(length)), None)?.next();
    let batch = batch.ok_or_else(|| ArrowError::IpcError("the file ends early".into()))??;
    Ok(batch.columns().to_vec())
}
