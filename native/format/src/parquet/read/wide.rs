//! Decodes files of very many columns.
//!
//! The `parquet` crate's decoder keeps a codec of about 100 KB for each column, and searches all the
//! fetched ranges for each page. At 10,000 columns that is a gigabyte, and most of the time. Here a
//! small column chunk is decompressed at once, and its codec dropped.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::ParquetFile;
use super::sizing::batch_rows;
use frazil_base::error::{Result, err};

/// A read of more leaves than this is wide.
pub(super) const WIDE_LEAVES: usize = 512;

/// Up to this size a chunk takes less memory decompressed than with its codec.
const SMALL_CHUNK: i64 = 96 << 10;

/// Reads the pages of a column chunk from `bytes`, which start with one of them.
pub(super) fn page_reader(
    chunk: &ColumnChunkMetaData,
    bytes: Bytes,
    rows: usize,
) -> ParquetResult<SerializedPageReader<Bytes>> {
    let chunk = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
        .set_compression(chunk.compression())
        .set_total_compressed_size(bytes.len() as i64)
        .build()?;
    SerializedPageReader::new(Arc::new(bytes), &chunk, rows, None)
}

pub(super) struct WideDecoder {
    levels: FieldLevels,
    /// The reader of the current row group.
    reader: Option<ParquetRecordBatchReader>,
}

impl WideDecoder {
    pub(super) fn new(file: &ParquetFile, leaves: &[usize]) -> Result<Self> {
        let (schema, types) = (file.reader.parquet_schema(), file.reader.schema().fields());
        let mask = ProjectionMask::leaves(schema, leaves.iter().copied());
        Ok(Self { levels: parquet_to_arrow_field_levels(schema, mask, Some(types))?, reader: None })
    }

    /// Decodes the first of the rows `ahead`. `fetched` is told the ranges of each row group.
    pub(super) fn decode(
        &mut self,
        file: &ParquetFile,
        leaves: &[usize],
        ahead: &VecDeque<Range<usize>>,
        fetched: impl Fn(&[Range<u64>]),
    ) -> Result<RecordBatch> {
        if let Some(batch) = self.reader.as_mut().and_then(Iterator::next) {
            return Ok(batch?);
        }
        self.reader = None;
        let too_few = || err!(Corrupt, "its pages hold fewer rows than its footer says");
        let (metadata, first, mut end) = (file.reader.metadata(), ahead[0].start, 0);
        let group = metadata.row_groups().iter().find(|group| {
            end += group.num_rows() as usize;
            first < end
        });
        let group = group.ok_or_else(too_few)?;
        let chunks = leaves.iter().map(|leaf| group.column(*leaf).byte_range());
        let ranges = Vec::from_iter(chunks.map(|(start, length)| start..start + length));
        let data = file.bytes(&ranges)?;
        fetched(&ranges);
        let (rows, start) =
            (batch_rows(file, leaves, &ranges, &data)?, end - group.num_rows() as usize);
        let spans = ahead.iter().take_while(|span| span.start < end);
        let spans = spans.map(|span| span.start - start..span.end.min(end) - start);
        let selection = RowSelection::from_consecutive_ranges(spans, end - start);
        let group = Group { metadata, group, data: leaves.iter().copied().zip(data).collect() };
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &group,
            rows,
            Some(selection),
        )?;
        Ok(self.reader.insert(reader).next().ok_or_else(too_few)??)
    }
}

/// One row group, with the bytes of the leaves that are read.
struct Group<'a> {
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    data: HashMap<usize, Bytes>,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let (chunk, bytes) = (self.group.column(leaf), self.data.get(&leaf).cloned());
        let pages = page_reader(chunk, bytes.unwrap_or_default(), self.num_rows())?;
        Ok(Box::new(OneChunk(Some(match chunk.uncompressed_size() <= SMALL_CHUNK {
            true => Box::new(Decompressed(pages.collect::<ParquetResult<_>>()?)),
            false => Box::new(pages),
        }))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

struct Decompressed(VecDeque<Page>);

impl Iterator for Decompressed {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.pop_front().map(Ok)
    }
}

impl PageReader for Decompressed {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.pop_front())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.0.front().map(|page| PageMetadata {
            num_rows: match page {
                Page::DataPageV2 { num_rows, .. } => Some(*num_rows as usize),
                _ => None,
            },
            num_levels: page.is_data_page().then(|| page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
