//! One column of one row group.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use bytes::Bytes;
use parquet::basic::{Encoding, PageType};
use parquet::bloom_filter::Sbbf;
use parquet::column::page::Page;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};

use super::Settings;
use super::compress::{Codec, Compressor, Payload};
use super::layout::{Leaf, Step};
use super::levels::{Levels, Shredder};
use super::pages::Pages;
use super::statistics::Statistics;
use super::values::ValueEncoder;
use frazil_base::columns::{Values, span};
use frazil_base::error::Result;

/// After this many plain pages of strings, a trial shows whether a faster compression level does as
/// well. Shorter chunks skip the trial.
const TRIAL_PAGE: usize = 4;
/// A page that compresses to less than this is too small for the trial, so the next is tried.
const TRIAL_BYTES: usize = 16 << 10;

/// Working memory that all the files of a writer share.
#[derive(Default)]
pub struct Scratch {
    shredder: Shredder,
    compressor: Compressor,
    page: Vec<u8>,
    compressed: Vec<u8>,
}

impl Scratch {
    /// Compresses the page from `from` on.
    fn compress(&mut self, codec: Codec, payload: Payload, from: usize) -> Result<Bytes> {
        self.compressed.clear();
        self.compressed.extend_from_slice(&self.page[..from]);
        (self.compressor).compress(codec, payload, &self.page[from..], &mut self.compressed)?;
        Ok(Bytes::copy_from_slice(&self.compressed))
    }
}

pub(super) struct Chunk {
    levels: Levels,
    values: ValueEncoder,
    page_rows: usize,
    pages: Pages,
    /// The rows and size of each data page.
    page_sizes: Vec<(usize, usize)>,
    /// How many of the first data pages hold dictionary ids.
    indexed_pages: usize,
    /// The kind of strings in the plain pages, once the compression trial has shown it.
    strings: Option<Payload>,
    column_index: ColumnIndexBuilder,
    bloom_filter: Option<Sbbf>,
    statistics: Statistics,
}

/// A chunk that is ready to be copied into its file.
pub(super) struct Finished {
    pub(super) pages: Pages,
    pub(super) close: ColumnCloseResult,
    pub(super) statistics: Statistics,
}

impl Chunk {
    pub(super) fn new(leaf: &Leaf) -> Self {
        Self {
            levels: Levels::default(),
            values: ValueEncoder::new(leaf),
            page_rows: 0,
            pages: Pages::default(),
            page_sizes: Vec::new(),
            indexed_pages: 0,
            strings: None,
            column_index: ColumnIndexBuilder::new(leaf.descriptor.physical_type()),
            bloom_filter: (leaf.settings.bloom_filter)
                .map(|filter| Sbbf::new_with_num_of_bytes(filter.bytes)),
            statistics: Statistics::default(),
        }
    }

    /// About how large the chunk would be in the file. The page being filled counts uncompressed.
    pub(super) fn size(&self) -> usize {
        self.pages.size + self.levels.size() + self.values.size()
    }

    pub(super) fn memory(&self) -> usize {
        let bloom_filter = self.bloom_filter.as_ref().map_or(0, |filter| 32 * filter.num_blocks());
        self.pages.size + self.levels.memory() + self.values.memory() + bloom_filter
    }

    /// Adds rows of the leaf's top-level column.
    pub(super) fn write(
        &mut self,
        leaf: &Leaf,
        settings: &Settings,
        column: &dyn Array,
        mut rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let row_size =
            leaf_size(column, &leaf.steps, rows.clone())?.div_ceil(rows.len().max(1)).max(1);
        while !rows.is_empty() {
            let room = settings.page_bytes.saturating_sub(self.values.plain_size()) / row_size + 1;
            let count = rows.len().min(room).min(settings.page_rows - self.page_rows);
            let max_definition = leaf.descriptor.max_def_level() as u8;
            let (array, present) = (self.levels).append(
                column,
                &leaf.steps,
                max_definition,
                rows.start..rows.start + count,
                &mut scratch.shredder,
            );
            let values = Values::of(array)?;
            self.values.append(values, &present);
            if let Some(filter) = &mut self.bloom_filter {
                present.for_each(|row| filter.insert(values.raw(row)));
            }
            rows.start += count;
            self.page_rows += count;
            if self.page_rows == settings.page_rows
                || self.values.plain_size() + self.levels.size() >= settings.page_bytes
                || self.values.dictionary_exceeds(settings.dictionary_bytes)
            {
                self.end_page(leaf, settings, scratch)?;
            }
        }
        Ok(())
    }

    fn end_page(&mut self, leaf: &Leaf, settings: &Settings, scratch: &mut Scratch) -> Result<()> {
        let entries = self.levels.entries;
        let maxima = [leaf.descriptor.max_rep_level() as u8, leaf.descriptor.max_def_level() as u8];
        scratch.page.clear();
        let [repetitions, definitions] =
            self.levels.end_page(maxima, !settings.v2_pages, &mut scratch.page);
        let levels_size = scratch.page.len();
        let (payload, mut statistics) =
            self.values.end_page(settings.dictionary_bytes, &mut scratch.page);
        let payload = self.strings.filter(|_| payload == Payload::Bytes).unwrap_or(payload);
        statistics.nulls = entries - statistics.values;
        statistics.values = entries;
        let indexed = payload == Payload::DictionaryIds;
        let encoding = if indexed { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let page = if settings.v2_pages {
            let is_compressed = settings.codec != Codec::None && scratch.page.len() > levels_size;
            let codec = if is_compressed { settings.codec } else { Codec::None };
            Page::DataPageV2 {
                buf: scratch.compress(codec, payload, levels_size)?,
                num_values: entries as u32,
                encoding,
                num_nulls: statistics.nulls as u32,
                num_rows: self.page_rows as u32,
                def_levels_byte_len: definitions,
                rep_levels_byte_len: repetitions,
                is_compressed,
                statistics: None,
            }
        } else {
            Page::DataPage {
                buf: scratch.compress(settings.codec, payload, 0)?,
                num_values: entries as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            }
        };
        let from = if settings.v2_pages { levels_size } else { 0 };
        let shrunk = page.buffer().len() - from;
        if payload == Payload::Bytes
            && self.strings.is_none()
            && self.page_sizes.len() >= self.indexed_pages + TRIAL_PAGE
            && shrunk >= TRIAL_BYTES
        {
            let bytes = &scratch.page[from..];
            self.strings = Some(scratch.compressor.classify(settings.codec, bytes, shrunk)?);
        }
        let size = self.pages.add(page, scratch.page.len())?;
        self.page_sizes.push((std::mem::take(&mut self.page_rows), size));
        self.indexed_pages += usize::from(indexed);
        statistics.index_page(leaf, &mut self.column_index);
        self.statistics.add(statistics);
        Ok(())
    }

    /// Puts the dictionary page in front, and returns its size.
    fn add_dictionary(
        &mut self,
        settings: &Settings,
        scratch: &mut Scratch,
    ) -> Result<Option<usize>> {
        let Some(dictionary) = self.values.dictionary() else {
            return Ok(None);
        };
        scratch.page.clone_from(&dictionary.plain);
        let page = Page::DictionaryPage {
            buf: scratch.compress(settings.codec, self.values.payload(), 0)?,
            num_values: dictionary.count,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        self.pages.add(page, scratch.page.len()).map(Some)
    }

    pub(super) fn finish(
        mut self,
        leaf: &Leaf,
        settings: &Settings,
        scratch: &mut Scratch,
    ) -> Result<Finished> {
        if self.page_rows > 0 {
            self.end_page(leaf, settings, scratch)?;
        }
        let dictionary_size = self.add_dictionary(settings, scratch)?;
        let mut offset_index = OffsetIndexBuilder::new();
        let mut offset = dictionary_size.unwrap_or(0);
        for (rows, size) in &self.page_sizes {
            offset_index.append_row_count(*rows as i64);
            offset_index.append_offset_and_size(offset as i64, *size as i32);
            offset += size;
        }
        let page_counts = self.page_counts(settings);
        let encodings = page_counts.iter().map(|pages| pages.encoding).chain([Encoding::RLE]);
        let mut metadata = ColumnChunkMetaData::builder(leaf.descriptor.clone())
            .set_compression(settings.codec.in_footer())
            .set_encodings(encodings.collect())
            .set_page_encoding_stats(page_counts)
            .set_num_values(self.statistics.values as i64)
            .set_total_compressed_size(self.pages.size as i64)
            .set_total_uncompressed_size(self.pages.uncompressed_size as i64)
            .set_dictionary_page_offset(dictionary_size.map(|_| 0))
            .set_data_page_offset(dictionary_size.unwrap_or(0) as i64);
        if leaf.settings.statistics {
            metadata = metadata.set_statistics(self.statistics.for_footer(leaf));
        }
        if let (Some(filter), Some(wanted)) = (&mut self.bloom_filter, leaf.settings.bloom_filter) {
            filter.fold_to_target_fpp(wanted.false_positives);
        }
        let indexed = leaf.settings.statistics && self.column_index.valid();
        let close = ColumnCloseResult {
            bytes_written: self.pages.size as u64,
            rows_written: self.page_sizes.iter().map(|(rows, _)| *rows as u64).sum(),
            metadata: metadata.build()?,
            bloom_filter: self.bloom_filter,
            column_index: indexed.then(|| self.column_index.build()).transpose()?,
            offset_index: Some(offset_index.build()),
        };
        Ok(Finished { pages: self.pages, close, statistics: self.statistics })
    }

    /// The page counts by encoding, which tell readers whether the dictionary has every value.
    fn page_counts(&self, settings: &Settings) -> Vec<PageEncodingStats> {
        let data = if settings.v2_pages { PageType::DATA_PAGE_V2 } else { PageType::DATA_PAGE };
        [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, self.indexed_pages.min(1)),
            (data, Encoding::RLE_DICTIONARY, self.indexed_pages),
            (data, Encoding::PLAIN, self.page_sizes.len() - self.indexed_pages),
        ]
        .into_iter()
        .filter(|(.., count)| *count > 0)
        .map(|(page_type, encoding, count)| PageEncodingStats {
            page_type,
            encoding,
            count: count as i32,
        })
        .collect()
    }
}

/// The plain size of the leaf's values in some rows.
fn leaf_size(mut array: &dyn Array, steps: &[Step], mut rows: Range<usize>) -> Result<usize> {
    for step in steps {
        match step {
            Step::Optional => {}
            Step::Field(position) => array = array.as_struct().column(*position),
            Step::Elements => {
                let list = array.as_list::<i32>();
                rows = span(list.offsets(), rows);
                array = list.values();
            }
        }
    }
    Ok(Values::of(array)?.size(rows))
}
