//! Counts and bounds of a page, a chunk or a file, and the forms that Parquet gives them.

use iceberg::spec::PrimitiveType;
use parquet::basic::Type as Physical;
use parquet::data_type::ByteArray;
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::statistics::{Statistics as Footer, ValueStatistics};

use super::layout::Leaf;
use frazil_base::truncate;
use frazil_base::value::{Bounds, Value};

/// The footer leaves out longer bounds, as parquet-java does: some readers take them as exact.
const MAX_FOOTER_BYTES: usize = 4096;
const PAGE_INDEX_LENGTH: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Statistics {
    /// The number of values, including nulls and NaNs.
    pub(super) values: usize,
    pub(super) nulls: usize,
    pub(super) nans: usize,
    /// The bounds of the values that are neither null nor NaN.
    pub(super) bounds: Option<Bounds>,
}

impl Statistics {
    pub(super) fn add(&mut self, other: Self) {
        self.values += other.values;
        self.nulls += other.nulls;
        self.nans += other.nans;
        if let Some(bounds) = other.bounds {
            Bounds::cover(&mut self.bounds, bounds);
        }
    }

    /// The bounds, if every reader takes them alike. Iceberg Java orders UUIDs as signed numbers
    /// and other readers as bytes, so no range of several is right for all.
    pub(super) fn portable_bounds(&self, leaf: &Leaf) -> Option<&Bounds> {
        let is_portable = |b: &&Bounds| leaf.ty != PrimitiveType::Uuid || b.lower == b.upper;
        self.bounds.as_ref().filter(is_portable)
    }

    /// Parquet's bounds in plain encoding. With a NaN there are none, because engines sort it
    /// above every number and would skip it by mistake. A zero covers both signs.
    fn parquet_bounds(&self, leaf: &Leaf) -> Option<[Vec<u8>; 2]> {
        let Bounds { lower, upper } = self.portable_bounds(leaf).filter(|_| self.nans == 0)?;
        let plain = |value: &Value, zero: f32| match value {
            Value::Float(v) if *v == 0.0 => zero.to_le_bytes().into(),
            Value::Double(v) if *v == 0.0 => f64::from(zero).to_le_bytes().into(),
            Value::Decimal(v) => {
                v.to_be_bytes()[16 - leaf.descriptor.type_length() as usize..].into()
            }
            other => other.to_bytes(),
        };
        Some([plain(lower, -0.0), plain(upper, 0.0)])
    }

    pub(super) fn for_footer(&self, leaf: &Leaf) -> Footer {
        fn typed<T>(
            bounds: Option<[Vec<u8>; 2]>,
            nulls: usize,
            read: impl Fn(Vec<u8>) -> T,
        ) -> ValueStatistics<T> {
            let [min, max] =
                bounds.map_or([None, None], |bounds| bounds.map(|bound| Some(read(bound))));
            ValueStatistics::new(min, max, None, Some(nulls as u64), false)
        }
        fn number<T: bytemuck::Pod>(bytes: Vec<u8>) -> T {
            bytemuck::pod_read_unaligned(&bytes)
        }
        let bounds =
            self.parquet_bounds(leaf).filter(|[min, max]| min.len() + max.len() < MAX_FOOTER_BYTES);
        let nulls = self.nulls;
        match leaf.descriptor.physical_type() {
            Physical::BOOLEAN => Footer::Boolean(typed(bounds, nulls, |bytes| bytes == [1])),
            Physical::INT32 => Footer::Int32(typed(bounds, nulls, number)),
            Physical::INT64 => Footer::Int64(typed(bounds, nulls, number)),
            Physical::FLOAT => Footer::Float(typed(bounds, nulls, number)),
            Physical::DOUBLE => Footer::Double(typed(bounds, nulls, number)),
            Physical::BYTE_ARRAY => Footer::ByteArray(typed(bounds, nulls, ByteArray::from)),
            _ => Footer::FixedLenByteArray(typed(bounds, nulls, Into::into)),
        }
    }

    /// Adds these statistics of a page to its chunk's column index.
    pub(super) fn index_page(&self, leaf: &Leaf, index: &mut ColumnIndexBuilder) {
        let nulls = self.nulls as i64;
        match self.parquet_bounds(leaf) {
            Some([min, max]) if leaf.descriptor.physical_type() == Physical::BYTE_ARRAY => {
                let is_text = leaf.ty == PrimitiveType::String;
                let min = truncate::prefix(&min, PAGE_INDEX_LENGTH, is_text).into();
                let max = truncate::upper_bound(&max, PAGE_INDEX_LENGTH, is_text).unwrap_or(max);
                index.append(false, min, max, nulls);
            }
            Some([min, max]) => index.append(false, min, max, nulls),
            None if self.nulls == self.values => index.append(true, Vec::new(), Vec::new(), nulls),
            None => index.to_invalid(),
        }
    }
}
