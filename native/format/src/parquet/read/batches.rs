//! Reads the chosen rows of a file, a batch at a time.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_select::concat::concat;
use arrow_select::filter::filter_record_batch;
use iceberg::spec::NestedFieldRef;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{RowSelection, RowSelectionPolicy};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};

use super::ParquetFile;
use super::file::naming;
use super::projection::{Known, Projection};
use super::sizing::{BATCH_BYTES, BATCH_ROWS, batch_rows};
use super::wide::{WIDE_LEAVES, WideDecoder};
use frazil_base::columns::size;
use frazil_base::error::{Result, bail};

/// If the decoder returns at most this many rows at a time, its batches are joined.
const SMALL_STEP: usize = 256;

/// A gap between wanted rows that is shorter than this many 64-row words is decoded and dropped,
/// which is cheaper than skipping it.
const SKIPPED_WORDS: usize = 2;

/// Rows in storage form, and the position of each in its file.
pub struct Batch {
    /// The columns that were asked for.
    pub columns: Vec<ArrayRef>,
    /// The position of each row in the file.
    pub positions: Vec<i64>,
}

enum Decoder {
    Usual(ParquetPushDecoder),
    Wide(WideDecoder),
}

/// The batches of one read of a file.
pub struct Batches {
    file: ParquetFile,
    projection: Projection,
    wanted: BooleanBuffer,
    /// The rows that the decoder has yet to return, wanted or not.
    ahead: VecDeque<Range<usize>>,
    /// None if no stored column is needed.
    decoder: Option<Decoder>,
    /// How many rows the decoder returns at a time.
    decoder_rows: usize,
}

impl ParquetFile {
    /// Reads the rows whose bit is set in `wanted`.
    pub fn read(
        &self,
        fields: &[NestedFieldRef],
        known: &Known,
        wanted: BooleanBuffer,
    ) -> Result<Batches> {
        naming(&self.location, || {
            let projection = Projection::new(self, fields, known)?;
            let ahead = spans(&wanted);
            let decoder = match projection.leaves.len() {
                0 => None,
                1..=WIDE_LEAVES => {
                    Some(Decoder::Usual(self.decoder(&projection.leaves, &ahead, BATCH_ROWS)?))
                }
                _ => Some(Decoder::Wide(WideDecoder::new(self, &projection.leaves)?)),
            };
            Ok(Batches {
                file: self.clone(),
                decoder,
                decoder_rows: BATCH_ROWS,
                projection,
                wanted,
                ahead,
            })
        })
    }

    /// Reads these fields of every row.
    pub fn read_all(&self, fields: &[NestedFieldRef]) -> Result<Batches> {
        self.read(fields, &[], BooleanBuffer::new_set(self.rows))
    }

    fn decoder(
        &self,
        leaves: &[usize],
        spans: &VecDeque<Range<usize>>,
        rows: usize,
    ) -> Result<ParquetPushDecoder> {
        let builder = ParquetPushDecoderBuilder::new_with_metadata(self.reader.clone())
            .with_projection(ProjectionMask::leaves(
                self.reader.parquet_schema(),
                leaves.iter().copied(),
            ))
            .with_batch_size(rows)
            .with_row_selection(RowSelection::from_consecutive_ranges(
                spans.iter().cloned(),
                self.rows,
            ))
            .with_row_selection_policy(RowSelectionPolicy::Selectors);
        Ok(builder.build()?)
    }
}

/// The column chunks to prefetch: those of the first row group after `ranges` that has wanted rows.
/// None if few of its rows are wanted, since then only some pages will be read.
fn next_group(
    file: &ParquetFile,
    leaves: &[usize],
    wanted: &BooleanBuffer,
    ranges: &[Range<u64>],
) -> Option<Vec<Range<u64>>> {
    let (mut first_row, read) = (0, ranges.iter().map(|range| range.end).max()?);
    for group in file.reader.metadata().row_groups() {
        let rows = group.num_rows() as usize;
        first_row += rows;
        let chunks = leaves.iter().map(|leaf| group.column(*leaf).byte_range());
        if chunks.clone().all(|(start, _)| start >= read) {
            let count = wanted.slice(first_row - rows, rows).count_set_bits();
            if count > 0 {
                let chunks = chunks.map(|(start, length)| start..start + length);
                return (2 * count >= rows).then(|| chunks.collect());
            }
        }
    }
    None
}

/// Ranges that cover every set bit, with no long gap inside.
fn spans(wanted: &BooleanBuffer) -> VecDeque<Range<usize>> {
    let mut spans: VecDeque<Range<usize>> = VecDeque::new();
    for (index, word) in
        wanted.bit_chunks().iter_padded().enumerate().filter(|(_, word)| *word != 0)
    {
        let (start, end) = (
            64 * index + word.trailing_zeros() as usize,
            64 * index + 64 - word.leading_zeros() as usize,
        );
        match spans.back_mut() {
            Some(last) if start - last.end < 64 * SKIPPED_WORDS => last.end = end,
            _ => spans.push_back(start..end),
        }
    }
    spans
}

impl Batches {
    /// The next batch. It is never empty.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        // A few large rows make the decoder take small steps through all of their row group.
        let (mut parts, mut rows, mut bytes) = (Vec::<Batch>::new(), 0, 0);
        while let Some(part) = self.next_part()? {
            let count = part.positions.len();
            if self.decoder_rows > SMALL_STEP && parts.is_empty() {
                return Ok(Some(part));
            }
            bytes += part.columns.iter().map(|column| size(column, 0..count)).sum::<usize>();
            rows += count;
            parts.push(part);
            if rows + self.decoder_rows > BATCH_ROWS / 4 || bytes > BATCH_BYTES / 4 {
                break;
            }
        }
        if parts.len() < 2 {
            return Ok(parts.pop());
        }
        let join =
            |at: usize| Ok(concat(&Vec::from_iter(parts.iter().map(|part| &*part.columns[at])))?);
        Ok(Some(Batch {
            columns: (0..parts[0].columns.len()).map(join).collect::<Result<_>>()?,
            positions: parts.iter().flat_map(|part| &part.positions).copied().collect(),
        }))
    }

    fn next_part(&mut self) -> Result<Option<Batch>> {
        let location = self.file.location.clone();
        naming(&location, || {
            while !self.ahead.is_empty() {
                let stored = self.decode()?;
                let (mask, positions) =
                    self.advance(stored.as_ref().map_or(BATCH_ROWS, RecordBatch::num_rows));
                let stored = match stored {
                    _ if positions.is_empty() => continue,
                    Some(stored) if positions.len() < stored.num_rows() => {
                        Some(filter_record_batch(&stored, &BooleanArray::from(mask))?)
                    }
                    all => all,
                };
                let columns = self
                    .projection
                    .assemble(stored.as_ref().map_or(&[], RecordBatch::columns), positions.len())?;
                return Ok(Some(Batch { columns, positions }));
            }
            Ok(None)
        })
    }

    fn decode(&mut self) -> Result<Option<RecordBatch>> {
        let (file, leaves) = (&self.file, &self.projection.leaves);
        let expect_next = |ranges: &[Range<u64>]| {
            next_group(file, leaves, &self.wanted, ranges)
                .iter()
                .for_each(|it| file.expect_bytes(it))
        };
        let decoder = match &mut self.decoder {
            None => return Ok(None),
            Some(Decoder::Wide(wide)) => {
                return wide.decode(file, leaves, &self.ahead, expect_next).map(Some);
            }
            Some(Decoder::Usual(decoder)) => decoder,
        };
        loop {
            match decoder.try_decode()? {
                DecodeResult::Data(batch) => return Ok(Some(batch)),
                DecodeResult::NeedsData(ranges) => {
                    let data = self.file.bytes(&ranges)?;
                    expect_next(&ranges);
                    // The decoder asks for data once per row group, so choose that group's batch
                    // size now.
                    let rows = batch_rows(&self.file, &self.projection.leaves, &ranges, &data)?;
                    if std::mem::replace(&mut self.decoder_rows, rows) != rows {
                        *decoder = self.file.decoder(&self.projection.leaves, &self.ahead, rows)?;
                    }
                    decoder.push_ranges(ranges, data)?;
                }
                DecodeResult::Finished => {
                    bail!(Corrupt, "its pages hold fewer rows than its footer says")
                }
            }
        }
    }

    /// Moves past up to `count` rows. Returns a mask of the wanted ones, and their positions.
    fn advance(&mut self, count: usize) -> (BooleanBuffer, Vec<i64>) {
        let (mut mask, mut positions) =
            (BooleanBufferBuilder::new(count), Vec::with_capacity(count));
        while mask.len() < count
            && let Some(span) = self.ahead.pop_front()
        {
            let length = span.len().min(count - mask.len());
            let bits = self.wanted.slice(span.start, length);
            match bits.count_set_bits() == length {
                true => positions.extend(span.start as i64..(span.start + length) as i64),
                false => positions.extend(bits.set_indices().map(|at| (span.start + at) as i64)),
            }
            mask.append_buffer(&bits);
            if length < span.len() {
                self.ahead.push_front(span.start + length..span.end);
            }
        }
        (mask.finish(), positions)
    }
}
