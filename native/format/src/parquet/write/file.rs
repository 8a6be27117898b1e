//! One Parquet file.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::Chunk;
use super::statistics::Statistics;
use super::{Layout, Scratch, metrics};
use crate::manifest::{ContentFile, Metrics};
use frazil_base::columns::{row_count, row_size};
use frazil_base::error::Result;
use frazil_io::storage::{Storage, Storing, Upload};

/// At least this many rows are written between checks of the file's and the row group's size.
const MIN_STEP: usize = 100;

/// What the footer holds for one column of a finished row group, roughly.
const FOOTER_BYTES_PER_CHUNK: usize = 1024;

/// A file being written. Dropping it leaves nothing behind.
pub struct FileWriter {
    layout: Arc<Layout>,
    file: SerializedFileWriter<Upload>,
    /// The open row group. It is empty until there is a row.
    chunks: Vec<Chunk>,
    /// The size and statistics of each column in the finished row groups.
    totals: Vec<(usize, Statistics)>,
    split_offsets: Vec<i64>,
    rows: usize,
}

/// What a manifest needs to know of a finished file.
pub struct Written {
    pub rows: usize,
    pub size: usize,
    pub metrics: Metrics,
    pub split_offsets: Vec<i64>,
    pub storing: Storing,
}

impl FileWriter {
    /// Writes a whole file from batches, durably, and returns what a manifest would say of it.
    pub fn write_all(
        storage: &Storage,
        location: &str,
        layout: Layout,
        batches: impl IntoIterator<Item = Result<Vec<ArrayRef>>>,
    ) -> Result<ContentFile> {
        let mut writer = Self::new(layout.into(), Upload::new(storage, location, 0)?)?;
        let mut scratch = Scratch::default();
        for columns in batches {
            let columns = columns?;
            writer.write(&columns, &mut (0..row_count(&columns)), usize::MAX, &mut scratch)?;
        }
        let Written { rows, size, metrics, split_offsets, storing } =
            writer.finish(&mut scratch)?;
        storing.wait(storage)?;
        Ok(ContentFile {
            path: location.into(),
            format: ContentFile::PARQUET.into(),
            records: rows as i64,
            size: size as i64,
            metrics,
            split_offsets,
            ..ContentFile::default()
        })
    }
    /// Starts a file with no rows.
    pub fn new(layout: Arc<Layout>, upload: Upload) -> Result<Self> {
        Ok(Self {
            file: SerializedFileWriter::new(upload, layout.message.clone(), layout.footer.clone())?,
            chunks: Vec::new(),
            totals: vec![Default::default(); layout.leaves.len()],
            split_offsets: Vec::new(),
            rows: 0,
            layout,
        })
    }

    /// About how large the file would be if it ended now.
    pub fn size(&self) -> usize {
        self.file.bytes_written() + self.row_group_size()
    }

    fn row_group_size(&self) -> usize {
        self.chunks.iter().map(Chunk::size).sum()
    }

    /// The memory that [`end_row_group`](Self::end_row_group) frees.
    pub fn row_group_memory(&self) -> usize {
        self.chunks.iter().map(Chunk::memory).sum()
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let footer = self.split_offsets.len() * self.totals.len() * FOOTER_BYTES_PER_CHUNK;
        self.row_group_memory() + self.file.inner().memory() + footer
    }

    /// Writes rows until none is left or the file has reached `target_size`. Advances `rows`.
    pub fn write(
        &mut self,
        columns: &[ArrayRef],
        rows: &mut Range<usize>,
        target_size: usize,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let row_size = row_size(columns);
        let layout = self.layout.clone();
        let settings = &layout.settings;
        while rows.start < rows.end {
            if self.chunks.is_empty() {
                self.chunks = layout.leaves.iter().map(Chunk::new).collect();
            }
            let to_target = target_size.saturating_sub(self.file.bytes_written());
            let room =
                to_target.min(settings.row_group_bytes).saturating_sub(self.row_group_size());
            let step = rows.start..rows.end.min(rows.start + (room / row_size).max(MIN_STEP));
            for (chunk, leaf) in self.chunks.iter_mut().zip(&layout.leaves) {
                chunk.write(leaf, settings, &columns[leaf.column], step.clone(), scratch)?;
            }
            self.rows += step.len();
            rows.start = step.end;
            if self.row_group_size() >= settings.row_group_bytes {
                self.end_row_group(scratch)?;
            }
            if self.size() >= target_size {
                break;
            }
        }
        Ok(())
    }

    /// Writes the rows so far as a row group, which frees their memory.
    pub fn end_row_group(&mut self, scratch: &mut Scratch) -> Result<()> {
        if self.chunks.is_empty() {
            return Ok(());
        }
        self.split_offsets.push(self.file.bytes_written() as i64);
        let mut row_group = self.file.next_row_group()?;
        for ((chunk, leaf), (size, statistics)) in
            self.chunks.drain(..).zip(&self.layout.leaves).zip(&mut self.totals)
        {
            let finished = chunk.finish(leaf, &self.layout.settings, scratch)?;
            *size += finished.pages.size;
            statistics.add(finished.statistics);
            row_group.append_column(&finished.pages, finished.close)?;
        }
        row_group.close()?;
        Ok(())
    }

    /// Writes the last row group and the footer.
    pub fn finish(mut self, scratch: &mut Scratch) -> Result<Written> {
        self.end_row_group(scratch)?;
        self.file.finish()?;
        let mut file_metrics = Metrics::default();
        for (leaf, (size, statistics)) in self.layout.leaves.iter().zip(&self.totals) {
            metrics::record(&mut file_metrics, leaf, *size, statistics);
        }
        Ok(Written {
            rows: self.rows,
            size: self.file.bytes_written(),
            metrics: file_metrics,
            split_offsets: self.split_offsets,
            storing: self.file.inner_mut().finish()?,
        })
    }
}
