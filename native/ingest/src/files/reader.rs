//! Reads the parts of a plan: a chunk or a range for the local engine, and a split for the others.

use std::ops::Range;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::DataType;
use once_cell::unsync::OnceCell;

use super::chunks::{Chunk, Chunks, Cursor};
use super::collector::{Collector, positions};
use super::input::Input;
use super::plan::{Content, FilePlan, FileScan, Task};
use super::{cells, lines};
use frazil_base::columns::row_count;
use frazil_base::definition::Field;
use frazil_base::error::{Error, ErrorKind, Result};
use frazil_format::filter::Filter;
use frazil_format::parquet::read::{Batches, Io, ParquetFile, Plain};
use frazil_io::storage::Storage;
use frazil_table::read::{Position, Rows};

const READ_AHEAD_BYTES: usize = 64 << 20;

impl Input {
    /// Adds the file's name to an error, unless the error has it already.
    pub(crate) fn naming(&self, error: Error) -> Error {
        match error.kind() == ErrorKind::Interrupted || error.file() == Some(&self.name) {
            true => error,
            false => error.context(&self.name).of_file(&self.name),
        }
    }
}

impl FilePlan {
    fn sized(&self, chunks: Chunks) -> Chunks {
        fn count(fields: &[Field]) -> usize {
            fields.iter().map(|field| 1 + count(&field.ty.children)).sum()
        }
        chunks.for_columns(count(&self.columns))
    }

    /// The chunks of a whole part. None if the part is not text.
    pub(crate) fn chunks(&self, storage: &Storage, part: usize) -> Result<Option<Chunks>> {
        let part = &self.parts[part];
        let open = |text: &super::chunks::Text| {
            text.chunks(&part.input, storage, part.from, part.until.unwrap_or(u64::MAX))
        };
        part.text()
            .map(open)
            .map(|chunks| chunks.map(|chunks| self.sized(chunks)))
            .transpose()
            .map_err(|error| part.input.naming(error))
    }

    /// The columns and the [extras](Self::extras) of a chunk's rows, in storage form. `lines` is
    /// called for a bad record, and returns the number of earlier lines that the chunk's cursor
    /// does not count.
    pub(crate) fn decode(
        &self,
        number: usize,
        chunk: &Chunk,
        lines: &dyn Fn() -> Result<u64>,
    ) -> Result<Vec<ArrayRef>> {
        let (part, mut collector) = (&self.parts[number], Collector::new(self));
        let reject = |collector: &mut Collector, rows, error, record: &[u8], line| {
            collector.reject(
                rows,
                error,
                record,
                &part.input.name,
                lines()? + chunk.start.lines + line,
            )
        };
        let read = match &part.content {
            Content::Csv { text, places, header, .. } => {
                cells::read(&mut collector, &chunk.bytes, text.syntax, places, header, &reject)
            }
            Content::Lines(text) => lines::read(
                &mut collector,
                &chunk.bytes,
                text.syntax,
                &self.columns,
                self.events.as_ref(),
                &reject,
            ),
            Content::Empty | Content::Parquet => Ok(()),
        };
        read.and_then(|()| collector.finish(number, chunk.start.offset))
            .map_err(|error| part.input.naming(error))
    }

    /// The row groups of a Parquet file whose middles lie in a range.
    pub(crate) fn groups(
        &self,
        storage: &Storage,
        part: usize,
        bytes: &Range<u64>,
    ) -> Result<Groups> {
        let (io, found, mut last_id) =
            (Io::new(storage.clone(), None, READ_AHEAD_BYTES), &self.parts[part].input.found, 0);
        let fields = self
            .columns
            .iter()
            .map(|column| column.with_ids(&mut last_id))
            .collect::<Result<Vec<_>>>()?;
        let plain = if self.truncates_nanos { Plain::TruncatesNanos } else { Plain::Exact };
        let mut file = ParquetFile::open_plain(&io, &found.location, found.size, plain)?;
        file.name(&fields)?;
        let bytes_per_row = found.size as f64 / file.rows().max(1) as f64;
        let first_row = file.narrow(bytes)? as i64;
        let wanted = file.select(bytes, &Filter::TRUE, &[], &[])?;
        Ok(Groups {
            rows: wanted.count_set_bits(),
            batches: file.read(&fields, &[], wanted)?,
            first_row,
            part,
            sets_aside: self.sets_aside,
            bytes_per_row,
        })
    }
}

pub(crate) struct Groups {
    batches: Batches,
    first_row: i64,
    part: usize,
    sets_aside: bool,
    pub(crate) rows: usize,
    pub(crate) bytes_per_row: f64,
}

impl Groups {
    /// The next batch, as [`FilePlan::decode`] gives one.
    pub(crate) fn next(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        Ok(self.batches.next_batch()?.map(|mut batch| {
            batch.columns.extend(
                self.sets_aside.then(|| new_null_array(&DataType::Binary, batch.positions.len())),
            );
            let rows = batch.positions.into_iter().map(|row| self.first_row + row);
            batch.columns.push(positions(self.part, rows));
            batch.columns
        }))
    }
}

enum Open {
    Groups(Box<Groups>),
    /// The chunks, their start offset, and the number of lines before it, counted at the first
    /// error.
    Chunks(Chunks, u64, OnceCell<u64>),
}

/// The rows of a split. A row's position is its index within its task.
pub(crate) struct FileRows {
    scan: FileScan,
    storage: Storage,
    tasks: Vec<Task>,
    at: Position,
    /// How many rows of the task have been read.
    passed: i64,
    open: Option<Open>,
    pub(crate) bytes_read: u64,
}

impl FileRows {
    pub(crate) fn new(
        scan: FileScan,
        storage: Storage,
        split: &[u8],
        at: Position,
    ) -> Result<Self> {
        Ok(Self {
            tasks: scan.tasks(split)?,
            scan,
            storage,
            at,
            passed: 0,
            open: None,
            bytes_read: 0,
        })
    }

    fn open(&self, Task { part: number, bytes }: &Task) -> Result<Open> {
        let (plan, storage) = (&self.scan.plan, &self.storage);
        let part = &plan.parts[*number];
        part.input.check(storage)?;
        let Some(text) = part.text() else {
            return Ok(Open::Groups(Box::new(plan.groups(storage, *number, bytes)?)));
        };
        let from = match bytes.start == part.bytes().start {
            true => part.from,
            false => Cursor { offset: text.align(&part.input, storage, bytes.start)?, lines: 0 },
        };
        let until = match bytes.end == part.bytes().end {
            true => part.until.unwrap_or(u64::MAX),
            false => text.align(&part.input, storage, bytes.end)?,
        };
        Ok(Open::Chunks(
            plan.sized(text.chunks(&part.input, storage, from, until)?),
            from.offset,
            OnceCell::new(),
        ))
    }

    fn read(&mut self, task: &Task) -> Result<Option<Vec<ArrayRef>>> {
        let (plan, open) = (&self.scan.plan, self.open.take());
        let part = &plan.parts[task.part];
        let open =
            open.map_or_else(|| self.open(task), Ok).map_err(|error| part.input.naming(error))?;
        let (chunks, start, lines) = match self.open.insert(open) {
            Open::Groups(groups) => return groups.next(),
            Open::Chunks(chunks, start, lines) => (chunks, *start, lines),
        };
        let count = || {
            let mut earlier =
                plan.chunks(&self.storage, task.part)?.filter(|_| start > part.from.offset);
            while let (Some(chunk), Some(text)) =
                (earlier.as_mut().map(Chunks::next).transpose()?.flatten(), part.text())
            {
                if let Some(before) = chunk.bytes.get(..(start - chunk.start.offset) as usize) {
                    return Ok(chunk.start.lines + text.syntax.lines(before));
                }
            }
            Ok(0)
        };
        let chunk = chunks.next().map_err(|error| part.input.naming(error))?;
        chunk
            .map(|chunk| plan.decode(task.part, &chunk, &|| lines.get_or_try_init(count).copied()))
            .transpose()
    }

    pub(crate) fn next(&mut self) -> Result<Option<Rows>> {
        while let Some(task) = self.tasks.get(self.at.file).cloned() {
            let Some(all) = self.read(&task)? else {
                self.bytes_read += task.bytes.end - task.bytes.start;
                (self.open, self.passed, self.at) =
                    (None, 0, Position { file: self.at.file + 1, row: 0 });
                continue;
            };
            let first = self.passed;
            self.passed += row_count(&all) as i64;
            let positions: Vec<_> = (first.max(self.at.row)..self.passed).collect();
            if let Some(start) = positions.first() {
                let all: Vec<_> = all
                    .iter()
                    .map(|column| column.slice((start - first) as usize, positions.len()))
                    .collect();
                let columns = self
                    .scan
                    .outputs
                    .iter()
                    .map(|output| output.present(&all))
                    .collect::<Result<_>>()?;
                return Ok(Some(Rows { columns, file: self.at.file, positions }));
            }
        }
        Ok(None)
    }
}
