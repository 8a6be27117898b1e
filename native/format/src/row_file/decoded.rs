//! Takes the wanted rows from the batches that a library decodes.

use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::filter_record_batch;
use iceberg::spec::NestedFieldRef;

use super::columns::{Projection, StoredField};
use super::source::Source;
use crate::parquet::read::{Batch, Known, naming};
use frazil_base::error::{Result, bail};

/// The libraries know the size of rows only once they have decoded them, so batches are small.
pub(super) const BATCH_ROWS: usize = 1024;

pub(super) type Decoder = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Rows that can be decoded without those before them, and a function that starts to do so.
pub(super) type Part = (Range<usize>, Box<dyn FnOnce() -> Result<Decoder> + Send>);

/// An ORC or Avro file.
pub(super) trait Decodable {
    fn source(&self) -> &Source;

    fn fields(&self) -> &[StoredField];

    /// All the parts of the file, in order. They decode the top-level `columns`, which ascend.
    fn parts(&self, columns: &[usize]) -> Vec<Part>;
}

pub(super) struct DecodedBatches {
    location: String,
    projection: Projection,
    wanted: BooleanBuffer,
    parts: std::vec::IntoIter<Part>,
    /// The rows that remain of the current part, up to its last wanted one.
    ahead: Range<usize>,
    /// None if no stored column is needed.
    decoder: Option<Decoder>,
}

impl DecodedBatches {
    pub(super) fn new(
        file: &dyn Decodable,
        fields: &[NestedFieldRef],
        known: &Known,
        wanted: BooleanBuffer,
    ) -> Result<Self> {
        let Source { io, location, .. } = file.source();
        let mapping = io.name_mapping.as_deref();
        let projection =
            naming(location, || Projection::new(file.fields(), mapping, fields, known))?;
        let parts = file.parts(&projection.read).into_iter();
        Ok(Self {
            location: location.clone(),
            projection,
            wanted,
            parts,
            ahead: 0..0,
            decoder: None,
        })
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<Batch>> {
        naming(&self.location.clone(), || {
            while !self.ahead.is_empty() || self.start_part()? {
                let (stored, positions) = self.decode()?;
                if !positions.is_empty() {
                    let columns = self.projection.assemble(&stored, positions.len())?;
                    return Ok(Some(Batch { columns, positions }));
                }
            }
            Ok(None)
        })
    }

    /// Moves to the next part that has a wanted row. Returns false if there is none.
    fn start_part(&mut self) -> Result<bool> {
        for (rows, start) in self.parts.by_ref() {
            if let Some(last) = self.wanted.slice(rows.start, rows.len()).set_indices().last() {
                self.ahead = rows.start..rows.start + last + 1;
                self.decoder = (!self.projection.read.is_empty()).then(start).transpose()?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The wanted rows among the next batch, and their positions.
    fn decode(&mut self) -> Result<(Vec<ArrayRef>, Vec<i64>)> {
        let stored = match self.decoder.as_mut().map(Iterator::next) {
            Some(None) => bail!(Corrupt, "it holds fewer rows than its manifest says"),
            stored => stored.flatten().transpose()?,
        };
        let first = self.ahead.start;
        let count = stored.as_ref().map_or(BATCH_ROWS, RecordBatch::num_rows).min(self.ahead.len());
        self.ahead.start += count;
        let bits = self.wanted.slice(first, count);
        let positions = Vec::from_iter(bits.set_indices().map(|at| (first + at) as i64));
        let Some(stored) = stored else {
            return Ok((Vec::new(), positions));
        };
        let stored = filter_record_batch(&stored.slice(0, count), &BooleanArray::from(bits))?;
        Ok((stored.columns().into(), positions))
    }
}
