//! Tests a filter on its own columns, so that the others are decoded only for the rows that pass.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use iceberg::spec::NestedFieldRef;

use super::ParquetFile;
use super::projection::Known;
use crate::filter::Filter;
use frazil_base::error::Result;

/// So many rows are tested before the share that passes is judged.
const SAMPLE_ROWS: usize = 8192;

impl ParquetFile {
    /// Takes out of `wanted` rows that fail the filter. Some of those may stay: the filter's
    /// columns are decoded again for the rows that pass, so testing stops where many do.
    ///
    /// The other arguments are those of [`select`](Self::select).
    pub fn drop_failing(
        &self,
        wanted: BooleanBuffer,
        bytes: &Range<u64>,
        filter: &Filter,
        fields: &[NestedFieldRef],
        known: &Known,
    ) -> Result<BooleanBuffer> {
        // Statistics often show that every row passes, as for a time range or an `IS NOT NULL`.
        let doubtful = &wanted & &self.select(bytes, &filter.complement(), fields, known)?;
        if 2 * doubtful.count_set_bits() <= wanted.count_set_bits() {
            return Ok(wanted);
        }
        let mut kept = BooleanBufferBuilder::new(self.rows);
        let (mut batches, mut tested, mut passed) = (self.read(fields, known, doubtful)?, 0, 0);
        while (tested < SAMPLE_ROWS || 4 * passed <= tested)
            && let Some(batch) = batches.next_batch()?
        {
            let passes = filter.may_match_rows(fields, &batch.columns)?;
            (tested, passed) = (tested + passes.len(), passed + passes.count_set_bits());
            match batch.positions[..] {
                [first, .., last] if (last - first) as usize + 1 == passes.len() => {
                    kept.append_n(first as usize - kept.len(), true);
                    kept.append_buffer(&passes);
                }
                _ => batch.positions.iter().zip(&passes).for_each(|(position, passes)| {
                    kept.append_n(*position as usize - kept.len(), true);
                    kept.append(passes);
                }),
            }
        }
        kept.append_n(self.rows - kept.len(), true);
        Ok(&wanted & &kept.finish())
    }
}
