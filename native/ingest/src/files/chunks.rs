//! Cuts a text file into runs of whole records, which any thread can then parse.

use std::io::{self, Read};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::input::{Count, Counted, Input, Packing, Stream, failed};
use super::syntax::Syntax;
use frazil_base::error::{Result, bail};
use frazil_base::interrupt::check_interrupt;
use frazil_io::storage::Storage;

pub(crate) const CHUNK_BYTES: usize = 512 << 10;

/// A position between records: how many bytes of UTF-8 and how many lines come before it. In a
/// Parquet file it is always the start or the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(crate) offset: u64,
    pub(crate) lines: u64,
}

/// How a file's bytes become records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Text {
    pub(super) packing: Packing,
    pub(super) encoding: String,
    pub(super) syntax: Syntax,
    pub(super) record_bytes: usize,
}

pub(crate) struct Chunk {
    pub(crate) bytes: Vec<u8>,
    pub(crate) start: Cursor,
}

pub(crate) struct Chunks {
    stream: Stream,
    count: Count,
    syntax: Syntax,
    record_bytes: usize,
    chunk_bytes: usize,
    most_lines: usize,
    is_growing: bool,
    /// Whether the range ends at a line break that was not known to end a record.
    is_cut: bool,
    rest: Vec<u8>,
    /// Whether the file's last record has been read, and had no line end.
    pub(crate) lacks_end: bool,
    pub(crate) cursor: Cursor,
}

impl Text {
    /// Whether offsets in the text are also offsets in the file: it is uncompressed UTF-8.
    pub(super) fn is_seekable(&self) -> bool {
        self.packing == Packing::Plain && self.encoding == UTF_8.name()
    }

    fn open(
        &self,
        input: &Input,
        storage: &Storage,
        range: Range<u64>,
        count: Count,
    ) -> Result<Stream> {
        if self.is_seekable() {
            return Ok(Box::new(Counted(
                input.raw(storage, range.start..range.end.min(input.found.size))?,
                count,
            )));
        }
        let encoding = Encoding::for_label(self.encoding.as_bytes()).unwrap_or(UTF_8);
        let mut text = input.text(storage, self.packing, encoding, count)?.take(range.end);
        io::copy(&mut (&mut text).take(range.start), &mut io::sink()).map_err(failed)?;
        Ok(Box::new(text))
    }

    /// The start of the first line at or after an offset of a seekable file.
    pub(super) fn align(&self, input: &Input, storage: &Storage, offset: u64) -> Result<u64> {
        let limit = offset + self.record_bytes as u64;
        let mut text =
            io::BufReader::new(self.open(input, storage, offset - 1..limit, Count::default())?);
        Ok(offset - 1
            + io::BufRead::skip_until(&mut text, self.syntax.newline).map_err(failed)? as u64)
    }

    /// The records from `from` to the offset `until`.
    pub(super) fn chunks(
        &self,
        input: &Input,
        storage: &Storage,
        from: Cursor,
        until: u64,
    ) -> Result<Chunks> {
        let count = Count::default();
        Ok(Chunks {
            stream: self.open(input, storage, from.offset..until, count.clone())?,
            count,
            syntax: self.syntax,
            record_bytes: self.record_bytes,
            chunk_bytes: CHUNK_BYTES,
            most_lines: usize::MAX,
            // A compressed file marks its own end, so its last line is complete.
            is_growing: input.is_growing && self.packing == Packing::Plain,
            is_cut: self.is_seekable() && until < input.found.size,
            rest: Vec::new(),
            lacks_end: false,
            cursor: from,
        })
    }
}

impl Chunks {
    /// Makes chunks smaller than usual, if `chunk_bytes` is.
    pub(crate) fn at_most(self, chunk_bytes: usize) -> Self {
        match chunk_bytes < CHUNK_BYTES {
            true => Self { chunk_bytes: chunk_bytes.min(self.chunk_bytes), ..self },
            false => self,
        }
    }

    /// Sizes chunks for so many columns. Each column of a chunk has a fixed cost, so a wide chunk needs
    /// more bytes. And even a short line takes memory in every column, so it may have fewer lines.
    pub(crate) fn for_columns(self, count: usize) -> Self {
        const BYTES_PER_COLUMN: usize = 1 << 10;
        const MOST_CELLS: usize = 4 << 20;
        let chunk_bytes = self.chunk_bytes.max(BYTES_PER_COLUMN * count);
        Self { chunk_bytes, most_lines: MOST_CELLS / count.max(1), ..self }
    }

    /// The length of the whole records at the start of `bytes` that a chunk takes.
    fn whole(&self, bytes: &[u8]) -> usize {
        let mut lines = self.most_lines;
        // Counting lines is only worth it if they could be far too many.
        while lines < bytes.len() / 8
            && let Some(end) = memchr::memchr_iter(self.syntax.newline, bytes).nth(lines)
        {
            match self.syntax.whole(&bytes[..=end]) {
                0 => lines = 2 * lines + 1,
                length => return length,
            }
        }
        self.syntax.whole(bytes)
    }

    /// How many bytes have been read from the file, counted before decompression.
    pub(crate) fn stored_bytes(&self) -> u64 {
        self.count.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Whether the end was reached, with the start of a record left over.
    pub(crate) fn has_rest(&self) -> bool {
        !self.rest.is_empty()
    }

    pub(crate) fn next(&mut self) -> Result<Option<Chunk>> {
        check_interrupt()?;
        let (mut bytes, mut wanted) = (std::mem::take(&mut self.rest), self.chunk_bytes);
        let line = self.cursor.lines + 1;
        let length = loop {
            wanted = wanted.min(self.record_bytes + 1);
            let missing = wanted.saturating_sub(bytes.len());
            bytes.reserve(missing);
            let read =
                (&mut self.stream).take(missing as u64).read_to_end(&mut bytes).map_err(failed)?;
            match self.whole(&bytes) {
                0 if read < missing && self.is_growing => break 0,
                0 if read < missing && self.is_cut && !bytes.is_empty() => bail!(
                    InvalidData,
                    "a quoted cell has a line break, so the file cannot be divided among tasks; set `multiline`"
                ),
                0 if read < missing => break bytes.len(),
                0 if wanted > self.record_bytes => bail!(
                    InvalidData,
                    "the record on line {line} has more than {} bytes; look for a quote that is not closed, or raise --max-record-size",
                    self.record_bytes
                ),
                0 => wanted *= 2,
                length => break length,
            }
        };
        self.rest = bytes.split_off(length);
        self.lacks_end |= bytes.last().is_some_and(|last| !b"\r\n".contains(last));
        let start = self.cursor;
        self.cursor = Cursor {
            offset: start.offset + length as u64,
            lines: start.lines + self.syntax.lines(&bytes),
        };
        Ok((length > 0).then_some(Chunk { bytes, start }))
    }
}
