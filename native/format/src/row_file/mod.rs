//! Reads a table's data and delete files into storage form, whatever their format.
//!
//! Parquet has a reader of its own, which skips row groups and pages. ORC and Avro are decoded by
//! `orc-rust` and `arrow-avro`, and their columns are then matched to the table's fields.

mod avro;
mod columns;
mod decoded;
mod orc;
mod orc_stripe;
mod orc_values;
mod source;

use std::ops::Range;

use arrow_buffer::BooleanBuffer;
use iceberg::spec::NestedFieldRef;

use crate::filter::Filter;
use crate::parquet::read::{self as parquet, Batch, Io, Known, ParquetFile, naming};
use avro::AvroFile;
use decoded::DecodedBatches;
use frazil_base::error::{ErrorKind, Result, bail};
use orc::OrcFile;
use source::Source;

/// A data file or a delete file that has been opened.
pub struct RowFile(Opened);

enum Opened {
    Parquet(ParquetFile),
    Orc(OrcFile),
    Avro(AvroFile),
}

/// The batches of one read of a [`RowFile`].
pub struct Batches(Reading);

enum Reading {
    Parquet(Box<parquet::Batches>),
    Decoded(Box<DecodedBatches>),
}

impl RowFile {
    /// Opens a data file that its manifest says has `size` bytes and `rows` rows. Page statistics
    /// are read only if it will be `filtered`.
    pub fn open(io: &Io, location: &str, size: u64, rows: u64, filtered: bool) -> Result<Self> {
        let file = Self::open_any(io, location, size, rows, filtered)?;
        if file.rows() as u64 != rows {
            bail!(
                Corrupt,
                "cannot read {location}: it has {} rows, and its manifest's `record_count` is {rows}",
                file.rows()
            );
        }
        Ok(file)
    }

    /// Opens a delete file. All its rows count, even where its manifest has fewer than `rows`.
    pub fn open_deletes(io: &Io, location: &str, size: u64, rows: u64) -> Result<Self> {
        let mut file = Self::open_any(io, location, size, rows, false)?;
        if let Opened::Avro(file) = &mut file.0 {
            naming(location, || file.count_rows())?;
        }
        Ok(file)
    }

    /// Splits in savepoints do not say which format a file has, so a file that is not Parquet is
    /// known by its first bytes.
    fn open_any(io: &Io, location: &str, size: u64, rows: u64, filtered: bool) -> Result<Self> {
        let not_parquet = match ParquetFile::open(io, location, size, filtered) {
            Err(error) if error.kind() == ErrorKind::Corrupt && size >= 4 => error,
            opened => return opened.map(|file| Self(Opened::Parquet(file))),
        };
        let source = Source::new(io, location, size);
        let opened = match io.read_one(location, 0..4).as_deref() {
            Ok([b'O', b'R', b'C', _]) => Opened::Orc(naming(location, || OrcFile::open(source))?),
            Ok(b"Obj\x01") => Opened::Avro(naming(location, || AvroFile::open(source, rows))?),
            Ok(b"AGS1") => bail!(Unsupported, "{location} is encrypted, which is not supported"),
            _ => return Err(not_parquet),
        };
        Ok(Self(opened))
    }

    /// Prefetches the bytes that [`open`](Self::open) reads first.
    pub fn expect(io: &Io, location: &str, size: u64) {
        ParquetFile::expect(io, location, size);
    }

    /// The number of rows in the whole file.
    pub fn rows(&self) -> usize {
        match &self.0 {
            Opened::Parquet(file) => file.rows(),
            Opened::Orc(file) => file.rows(),
            Opened::Avro(file) => file.rows(),
        }
    }

    /// One bit for each row of the file: whether it belongs to this range of bytes, and may match
    /// the filter. `fields` has all that the filter tests.
    pub fn select(
        &self,
        bytes: &Range<u64>,
        filter: &Filter,
        fields: &[NestedFieldRef],
        known: &Known,
    ) -> Result<BooleanBuffer> {
        match &self.0 {
            Opened::Parquet(file) => file.select(bytes, filter, fields, known),
            Opened::Orc(file) => Ok(file.select(bytes)),
            Opened::Avro(file) => Ok(file.select(bytes)),
        }
    }

    /// Takes some of the rows that fail the filter out of `wanted`, where that saves decoding.
    pub fn drop_failing(
        &self,
        wanted: BooleanBuffer,
        bytes: &Range<u64>,
        filter: &Filter,
        fields: &[NestedFieldRef],
        known: &Known,
    ) -> Result<BooleanBuffer> {
        match &self.0 {
            Opened::Parquet(file) => file.drop_failing(wanted, bytes, filter, fields, known),
            _ => Ok(wanted),
        }
    }

    /// Reads the rows whose bit is set in `wanted`. `known` has the fields with one value in the
    /// whole file.
    pub fn read(
        &self,
        fields: &[NestedFieldRef],
        known: &Known,
        wanted: BooleanBuffer,
    ) -> Result<Batches> {
        let decoded = match &self.0 {
            Opened::Parquet(file) => {
                return Ok(Batches(Reading::Parquet(file.read(fields, known, wanted)?.into())));
            }
            Opened::Orc(file) => DecodedBatches::new(file, fields, known, wanted),
            Opened::Avro(file) => DecodedBatches::new(file, fields, known, wanted),
        };
        Ok(Batches(Reading::Decoded(decoded?.into())))
    }

    /// Reads these fields of every row.
    pub fn read_all(&self, fields: &[NestedFieldRef]) -> Result<Batches> {
        self.read(fields, &[], BooleanBuffer::new_set(self.rows()))
    }
}

impl Batches {
    /// The next batch. It is never empty.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        match &mut self.0 {
            Reading::Parquet(batches) => batches.next_batch(),
            Reading::Decoded(batches) => batches.next_batch(),
        }
    }
}
