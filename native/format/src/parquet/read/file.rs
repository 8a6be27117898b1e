//! A Parquet file whose footer has been read.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::thrift::without_dremio_lists;
use super::{Io, Plain};
use frazil_base::error::{Error, ErrorKind, Result, bail, err};

/// Most footers fit into a first read of this size.
const TAIL_BYTES: u64 = 32 << 10;
/// On remote storage a request costs more than this many bytes, so a file up to it is read whole.
const WHOLE_BYTES: u64 = 1 << 20;

/// A Parquet file whose footer has been read.
#[derive(Clone)]
pub struct ParquetFile {
    pub(super) io: Io,
    pub(super) location: String,
    /// The file's own schema, with its annotations.
    pub(super) annotated: Arc<SchemaDescriptor>,
    pub(super) reader: ArrowReaderMetadata,
    pub(super) rows: usize,
    /// Set if this is a plain file, which belongs to no table.
    pub(super) plain: Option<Plain>,
    /// All its bytes, if it was read whole.
    whole: Option<Bytes>,
}

/// Runs work on a file's content. Damage, which can make a decoder panic, gives an error that names
/// the file.
pub(crate) fn naming<T>(location: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(err!(Corrupt, "it is damaged")));
    let name =
        |error: Error| error.context(format_args!("cannot read {location}")).of_file(location);
    result.map_err(|error| match error.kind() {
        ErrorKind::Interrupted | ErrorKind::Storage => error,
        ErrorKind::Internal => name(error.with_kind(ErrorKind::Corrupt)),
        _ => name(error),
    })
}

impl ParquetFile {
    /// Opens a file that its manifest says has `size` bytes. The page statistics are read only if it
    /// will be `filtered`.
    pub fn open(io: &Io, location: &str, size: u64, filtered: bool) -> Result<Self> {
        Self::read_footer(io, location, size, filtered, None)
    }

    /// Opens a file that is no table's, and so has no field ids.
    pub fn open_plain(io: &Io, location: &str, size: u64, plain: Plain) -> Result<Self> {
        Self::read_footer(io, location, size, false, Some(plain))
    }

    pub(super) fn read_footer(
        io: &Io,
        location: &str,
        size: u64,
        filtered: bool,
        plain: Option<Plain>,
    ) -> Result<Self> {
        naming(location, || {
            let (metadata, tail) = footer(io, location, size, filtered)?;
            let counts =
                metadata.row_groups().iter().map(|group| u64::try_from(group.num_rows()).ok());
            let rows = counts.sum::<Option<u64>>().ok_or_else(|| err!(Corrupt, "it is damaged"))?;
            Ok(Self {
                io: io.clone(),
                location: location.to_owned(),
                annotated: metadata.file_metadata().schema_descr_ptr(),
                reader: physical(metadata)?,
                rows: rows as usize,
                plain,
                whole: (tail.len() as u64 == size).then_some(tail),
            })
        })
    }

    /// Prefetches the bytes that [`open`](Self::open) reads first.
    pub fn expect(io: &Io, location: &str, size: u64) {
        io.expect(location, std::slice::from_ref(&(size - first_read(io, location, size)..size)));
    }

    pub(super) fn bytes(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let Some(whole) = &self.whole else {
            return self.io.read(&self.location, ranges);
        };
        Ok(ranges.iter().map(|at| whole.slice(at.start as usize..at.end as usize)).collect())
    }

    /// Starts to read ranges that [`bytes`](Self::bytes) will be asked for.
    pub(super) fn expect_bytes(&self, ranges: &[Range<u64>]) {
        if self.whole.is_none() {
            self.io.expect(&self.location, ranges);
        }
    }

    /// The number of rows in the whole file.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Forgets the row groups before and after those whose middles lie in `bytes`, so that a part
    /// of a large file takes no more memory than a small one. Returns the number of rows before.
    pub fn narrow(&mut self, bytes: &Range<u64>) -> Result<usize> {
        naming(&self.location, || {
            let all = self.reader.metadata().clone();
            let (groups, is_in) = (all.row_groups(), |group| bytes.contains(&middle(group)));
            let start = groups.iter().position(is_in).unwrap_or(0);
            let kept = &groups[start..groups.iter().rposition(is_in).map_or(0, |last| last + 1)];
            let rows =
                |groups: &[RowGroupMetaData]| groups.iter().map(|g| g.num_rows() as usize).sum();
            self.reader = physical(ParquetMetaData::new(all.file_metadata().clone(), kept.into()))?;
            self.rows = rows(kept);
            Ok(rows(&groups[..start]))
        })
    }
}

/// A row group's midpoint in the file. The split that contains it reads the row group.
pub(super) fn middle(group: &RowGroupMetaData) -> u64 {
    let start = group.columns().iter().map(|chunk| chunk.byte_range().0).min().unwrap_or(0);
    start + group.compressed_size() as u64 / 2
}

fn first_read(io: &Io, location: &str, size: u64) -> u64 {
    if size <= WHOLE_BYTES && io.is_remote(location) { size } else { TAIL_BYTES.min(size) }
}

/// The footer, and the bytes at the file's end that were read for it.
fn footer(io: &Io, location: &str, size: u64, filtered: bool) -> Result<(ParquetMetaData, Bytes)> {
    let statistics = if filtered { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
    let mut tail = first_read(io, location, size);
    loop {
        let mut reader = ParquetMetaDataReader::new()
            .with_offset_index_policy(PageIndexPolicy::Optional)
            .with_column_index_policy(statistics);
        let bytes = io.read_one(location, size - tail..size)?;
        if bytes.ends_with(b"PARE") {
            bail!(Unsupported, "it is encrypted, which is not supported");
        }
        match reader.try_parse_sized(&bytes, size) {
            Err(ParquetError::NeedMoreData(more)) if (tail + 1..=size).contains(&(more as u64)) => {
                tail = more as u64
            }
            Ok(()) => return Ok((reader.finish()?, bytes)),
            Err(error) => {
                let mended = footer_in(&bytes).and_then(without_dremio_lists).ok_or(error)?;
                return Ok((ParquetMetaDataReader::decode_metadata(&mended)?, bytes));
            }
        }
    }
}

/// The footer among a file's last bytes, where its length and four more bytes follow it.
fn footer_in(tail: &[u8]) -> Option<&[u8]> {
    let (rest, length) = tail.strip_suffix(b"PAR1")?.split_last_chunk()?;
    rest.get(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..)
}

fn physical(metadata: ParquetMetaData) -> Result<ArrowReaderMetadata> {
    let file = metadata.file_metadata();
    let has_int96 =
        file.schema_descr().columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96);
    let schema =
        Arc::new(SchemaDescriptor::new(unannotated(&file.schema_descr().root_schema_ptr())?));
    let file = FileMetaData::new(
        file.version(),
        // Some writers leave the total at 0, and the decoder would then return no rows.
        metadata.row_groups().iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add),
        None,
        None,
        schema,
        file.column_orders().cloned(),
    );
    let mut parts = metadata.into_builder();
    let mut groups = parts.take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        // Some writers give 0 for a chunk that has no dictionary.
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    let metadata = ParquetMetaData::new(file, groups)
        .into_builder()
        .set_column_index(parts.take_column_index())
        .set_offset_index(parts.take_offset_index());
    let reader =
        ArrowReaderMetadata::try_new(Arc::new(metadata.build()), ArrowReaderOptions::new())?;
    if !has_int96 {
        return Ok(reader);
    }
    let schema = Schema::new(reader.schema().fields().iter().map(in_micros).collect::<Fields>());
    Ok(ArrowReaderMetadata::try_new(
        reader.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema.into()),
    )?)
}

fn unannotated(node: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match node.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(unannotated).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info: info, physical_type, type_length, .. } => {
            Type::primitive_type_builder(info.name(), *physical_type)
                .with_repetition(info.repetition())
                .with_length(*type_length)
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
    }))
}

/// INT96 would be read as nanoseconds, which cover only the years 1677 to 2262.
fn in_micros(field: &FieldRef) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(in_micros).collect()),
        DataType::List(element) => DataType::List(in_micros(element)),
        DataType::Map(entries, sorted) => DataType::Map(in_micros(entries), *sorted),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}
