//! Chooses how many rows of a row group are decoded at a time.
//!
//! A column's size in the file says little about its size in memory. A long string that repeats is
//! stored once, and a few very long ones hide in the mean. So this looks at the pages themselves.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::ByteArrayType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;

use super::ParquetFile;
use super::page_header::{Holding, headers};
use super::wide::page_reader;
use frazil_base::error::Result;

pub(super) const BATCH_ROWS: usize = 4096;
pub(super) const BATCH_BYTES: usize = 4 << 20;

/// A batch may have this much for each leaf, since an array costs about as much as decoding it.
const LEAF_BYTES: usize = 2 << 10;

/// Where values have to be measured one by one, this many rows are held at a time.
const MEASURED_ROWS: usize = 4;

/// Neighbouring rows of one column, and their bytes once decoded.
#[derive(Clone, Copy)]
struct Stretch {
    rows: usize,
    bytes: usize,
}

/// The pages of one column chunk that have been fetched.
struct Pages<'a> {
    chunk: &'a ColumnChunkMetaData,
    group_rows: usize,
    locations: &'a [PageLocation],
    /// Runs of whole pages in their order, each with its offset in the file.
    runs: &'a [(u64, &'a Bytes)],
}

/// Chooses the rows per batch for a row group. `data` has its pages, fetched from `ranges`.
pub(super) fn batch_rows(
    file: &ParquetFile,
    leaves: &[usize],
    ranges: &[Range<u64>],
    data: &[Bytes],
) -> Result<usize> {
    let mut runs = Vec::from_iter(ranges.iter().map(|range| range.start).zip(data));
    runs.sort_unstable_by_key(|(start, _)| *start);
    let runs_of = |chunk: &ColumnChunkMetaData| {
        let (start, length) = chunk.byte_range();
        let before = |offset| runs.partition_point(|(at, _)| *at < offset);
        &runs[before(start)..before(start + length)]
    };
    let metadata = file.reader.metadata();
    let mut groups = metadata.row_groups().iter().enumerate();
    let Some((index, group)) =
        groups.find(|(_, group)| !runs_of(group.column(leaves[0])).is_empty())
    else {
        return Ok(BATCH_ROWS);
    };
    let offsets = metadata.offset_index().and_then(|groups| groups.get(index));
    let (mut rows, mut row_bytes) = (BATCH_ROWS, 0);
    for &leaf in leaves {
        let chunk = group.column(leaf);
        let locations = offsets.and_then(|offsets| offsets.get(leaf));
        let pages = Pages {
            chunk,
            group_rows: group.num_rows() as usize,
            locations: locations.map_or(&[], |offsets| offsets.page_locations()),
            runs: runs_of(chunk),
        };
        let (most_rows, mean_bytes) = pages.demand()?;
        (rows, row_bytes) = (rows.min(most_rows), row_bytes + mean_bytes);
    }
    // Powers of two seldom differ from one row group to the next, and a change takes a new decoder.
    let bytes = BATCH_BYTES.max(LEAF_BYTES * leaves.len());
    Ok(1 << rows.min(bytes / row_bytes.max(1)).max(1).ilog2())
}

impl Pages<'_> {
    /// The most rows that the column allows in a batch, and the mean bytes of a row.
    fn demand(&self) -> Result<(usize, usize)> {
        let width = match self.chunk.column_type() {
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT | Physical::BYTE_ARRAY => 4,
            Physical::INT64 | Physical::DOUBLE | Physical::INT96 => 8,
            Physical::FIXED_LEN_BYTE_ARRAY => self.chunk.column_descr().type_length() as usize,
        };
        let is_text = self.chunk.column_type() == Physical::BYTE_ARRAY;
        if !is_text && self.chunk.column_descr().max_rep_level() == 0 {
            return Ok((BATCH_ROWS, width));
        }
        let (mut stretches, mut largest) = (Vec::new(), 0);
        let (mut mean_entry, mut longest_entry, mut is_uncertain) = (0, 0, false);
        for (start, run) in self.runs {
            for page in headers(run) {
                largest = largest.max(page.uncompressed_bytes);
                let rows = self.rows_of(start + page.offset as u64, page.values);
                let content = match page.holding {
                    Holding::Dictionary => {
                        mean_entry = page.uncompressed_bytes / page.values.max(1);
                        longest_entry = if is_text { self.longest_entry(run)? } else { 0 };
                        continue;
                    }
                    _ if !is_text => 0,
                    Holding::Whole => {
                        is_uncertain |= page.uncompressed_bytes > BATCH_BYTES;
                        page.uncompressed_bytes
                    }
                    Holding::Indices => {
                        is_uncertain |=
                            longest_entry * page.values.div_ceil(rows) > BATCH_BYTES / BATCH_ROWS;
                        mean_entry.saturating_mul(page.values)
                    }
                    Holding::Suffixes => {
                        is_uncertain = true;
                        0
                    }
                };
                stretches.push(Stretch { rows, bytes: content + width * page.values });
            }
        }
        if is_uncertain {
            stretches = self.measure()?;
            largest = stretches.iter().map(|stretch| stretch.bytes).max().unwrap_or(0);
        }
        let sum = |part: fn(&Stretch) -> usize| stretches.iter().map(part).sum::<usize>();
        let mean = sum(|stretch| stretch.bytes) / sum(|stretch| stretch.rows).max(1);
        // The largest page or value has to be held anyway, so it alone does not make batches small.
        Ok((most_rows(&stretches, BATCH_BYTES + largest), mean))
    }

    /// The number of rows in the page at an offset. Without a page index it is estimated.
    fn rows_of(&self, offset: u64, values: usize) -> usize {
        let rows = match self.locations.binary_search_by_key(&(offset as i64), |at| at.offset) {
            Ok(at) => {
                let end = self.locations.get(at + 1).map(|next| next.first_row_index as usize);
                let start = self.locations[at].first_row_index as usize;
                end.unwrap_or(self.group_rows).saturating_sub(start)
            }
            Err(_) => {
                values.saturating_mul(self.group_rows) / self.chunk.num_values().max(1) as usize
            }
        };
        rows.max(1)
    }

    fn reader(&self, pages: Bytes) -> Result<SerializedPageReader<Bytes>> {
        Ok(page_reader(self.chunk, pages, self.group_rows)?)
    }

    /// The length of the longest entry in the dictionary page that `pages` start with.
    fn longest_entry(&self, pages: &Bytes) -> Result<usize> {
        let page = self.reader(pages.clone())?.get_next_page()?;
        let (mut entries, mut longest) = (page.as_ref().map_or(&[][..], |p| &p.buffer()[..]), 0);
        while let Some((length, rest)) = entries.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            (entries, longest) = (rest.get(length..).unwrap_or_default(), longest.max(length));
        }
        Ok(longest)
    }

    /// Decodes all the values to measure their sizes. Dictionary entries are not copied.
    fn measure(&self) -> Result<Vec<Stretch>> {
        let pages = match self.runs {
            [(_, only)] => (*only).clone(),
            runs => Vec::from_iter(runs.iter().map(|(_, run)| &run[..])).concat().into(),
        };
        let mut reader = ColumnReaderImpl::<ByteArrayType>::new(
            self.chunk.column_descr_ptr(),
            Box::new(self.reader(pages)?),
        );
        let mut stretches = Vec::<Stretch>::new();
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            let levels = (Some(&mut definitions), Some(&mut repetitions));
            let (rows, _, levels) =
                reader.read_records(MEASURED_ROWS, levels.0, levels.1, &mut values)?;
            if rows == 0 {
                return Ok(stretches);
            }
            let bytes = 4 * levels + values.drain(..).map(|value| value.len()).sum::<usize>();
            definitions.clear();
            repetitions.clear();
            match stretches.last_mut().filter(|last| last.bytes + bytes < BATCH_BYTES / 16) {
                Some(last) => *last = Stretch { rows: last.rows + rows, bytes: last.bytes + bytes },
                None => stretches.push(Stretch { rows, bytes }),
            }
        }
    }
}

/// The most rows that hold no more than `limit` bytes, at whichever stretch they start.
fn most_rows(stretches: &[Stretch], limit: usize) -> usize {
    let mut most = BATCH_ROWS;
    for start in 0..stretches.len() {
        let (mut rows, mut room) = (0, limit);
        for stretch in &stretches[start..] {
            if stretch.bytes > room {
                most = most.min(rows + stretch.rows.saturating_mul(room) / stretch.bytes);
                break;
            }
            (rows, room) = (rows + stretch.rows, room - stretch.bytes);
            if rows >= most {
                break;
            }
        }
    }
    most
}
