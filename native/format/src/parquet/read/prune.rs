//! Chooses a file's rows: those of a byte range's row groups that a filter cannot rule out.

use std::collections::HashMap;
use std::ops::Range as Span;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use iceberg::spec::{NestedFieldRef, PrimitiveType};
use parquet::basic::{ColumnOrder, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;

use super::ParquetFile;
use super::file::{middle, naming};
use super::leaf::Leaf;
use super::projection::{Column, Known, Projection, Shape};
use crate::filter::{Filter, Op, Predicate, Range};
use frazil_base::error::Result;
use frazil_base::value::Value;

impl ParquetFile {
    /// One bit for each row of the file. A row group belongs to the range that has its midpoint.
    /// `fields` has all that the filter tests.
    pub fn select(
        &self,
        bytes: &Span<u64>,
        filter: &Filter,
        fields: &[NestedFieldRef],
        known: &Known,
    ) -> Result<BooleanBuffer> {
        naming(&self.location, || {
            let mut leaves = HashMap::new();
            collect(fields, &Projection::new(self, fields, known)?.columns, &mut leaves);
            let mut selected = BooleanBufferBuilder::new(self.rows);
            for (index, group) in self.reader.metadata().row_groups().iter().enumerate() {
                let judge = Judge { file: self, index, group, leaves: &leaves };
                let rows = group.num_rows() as usize;
                match bytes.contains(&middle(group)) {
                    true => selected.append_buffer(&judge.rows(filter)?),
                    false => selected.append_n(rows, false),
                }
            }
            Ok(selected.finish())
        })
    }

    /// What the footer says of a leaf's values in each row group.
    pub(super) fn ranges(&self, leaf: &Leaf) -> Vec<Range> {
        let (groups, leaves) = (self.reader.metadata().row_groups().iter(), &HashMap::new());
        let range = |(index, group): (usize, &RowGroupMetaData)| {
            Judge { file: self, index, group, leaves }.chunk_range(leaf, group.column(leaf.index))
        };
        groups.enumerate().map(range).collect()
    }
}

/// The stored leaves outside lists whose statistics can be used, by field id.
pub(super) fn collect(
    fields: &[NestedFieldRef],
    columns: &[Column],
    leaves: &mut HashMap<i32, Leaf>,
) {
    for (field, column) in fields.iter().zip(columns) {
        match (column, field.field_type.as_ref()) {
            (Column::Stored(_, Shape::Leaf(leaf)), _) if leaf.has_comparable_statistics() => {
                leaves.insert(field.id, leaf.clone());
            }
            (Column::Stored(_, Shape::Struct(columns)), iceberg::spec::Type::Struct(inner)) => {
                collect(inner.fields(), columns, leaves)
            }
            _ => {}
        }
    }
}

/// Tests a filter on one row group.
struct Judge<'a> {
    file: &'a ParquetFile,
    index: usize,
    group: &'a RowGroupMetaData,
    leaves: &'a HashMap<i32, Leaf>,
}

impl Judge<'_> {
    fn every(&self, value: bool) -> BooleanBuffer {
        let rows = self.group.num_rows() as usize;
        if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
    }

    fn rows(&self, filter: &Filter) -> Result<BooleanBuffer> {
        match filter {
            Filter::All(parts) => {
                parts.iter().try_fold(self.every(true), |rows, part| match rows.count_set_bits() {
                    0 => Ok(rows),
                    _ => Ok(&rows & &self.rows(part)?),
                })
            }
            Filter::Any(parts) => {
                parts.iter().try_fold(self.every(false), |rows, part| Ok(&rows | &self.rows(part)?))
            }
            Filter::Transformed(..) => Ok(self.every(true)),
            Filter::Test(predicate) => {
                let Some(leaf) = self.leaves.get(&predicate.id) else {
                    return Ok(self.every(true));
                };
                let chunk = self.group.column(leaf.index);
                if !self.chunk_range(leaf, chunk).may_match(predicate)
                    || !self.passes_bloom_filter(leaf, chunk, predicate)?
                {
                    return Ok(self.every(false));
                }
                Ok(self.pages(leaf, predicate).unwrap_or_else(|| self.every(true)))
            }
        }
    }

    /// Converts statistics to a range. Bounds of byte arrays are ignored if the file states no
    /// column order, since such writers compared bytes as signed.
    fn range(
        &self,
        leaf: &Leaf,
        nulls: Option<u64>,
        values: bool,
        bounds: [Option<&[u8]>; 2],
    ) -> Range {
        let counts = Range { nulls: nulls != Some(0), values, ..Range::default() };
        let is_bytes =
            matches!(leaf.physical, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let order = self.file.reader.metadata().file_metadata().column_order(leaf.index);
        match &leaf.ty {
            _ if is_bytes && !matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)) => counts,
            // A decimal of varying length may have been cut short.
            PrimitiveType::Decimal { .. } if leaf.physical == Physical::BYTE_ARRAY => counts,
            PrimitiveType::Decimal { .. }
                if is_bytes
                    && bounds.iter().flatten().any(|b| {
                        b.len() as i32 != self.file.annotated.column(leaf.index).type_length()
                    }) =>
            {
                counts
            }
            PrimitiveType::Decimal { .. } if !is_bytes => {
                let mut range = counts.bounded(bounds, &PrimitiveType::Long);
                range.lower = range.lower.map(|bound| bound.typed(&leaf.ty));
                range.upper = range.upper.map(|bound| bound.typed(&leaf.ty));
                range
            }
            ty => counts.bounded(bounds, ty),
        }
    }

    fn chunk_range(&self, leaf: &Leaf, chunk: &ColumnChunkMetaData) -> Range {
        let Some(statistics) = chunk.statistics() else {
            return Range::default();
        };
        let nulls = statistics.null_count_opt();
        let bounds = [statistics.min_bytes_opt(), statistics.max_bytes_opt()];
        let is_number =
            !matches!(leaf.physical, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let bounds =
            bounds.map(|bound| bound.filter(|_| is_number || !statistics.is_min_max_deprecated()));
        self.range(leaf, nulls, nulls != Some(chunk.num_values() as u64), bounds)
    }

    fn pages(&self, leaf: &Leaf, predicate: &Predicate) -> Option<BooleanBuffer> {
        let metadata = self.file.reader.metadata();
        let index = metadata.column_index()?.get(self.index)?.get(leaf.index)?;
        let pages = metadata.offset_index()?.get(self.index)?.get(leaf.index)?.page_locations();
        if matches!(index, ColumnIndexMetaData::NONE) || index.num_pages() != pages.len() as u64 {
            return None;
        }
        let mut rows = BooleanBufferBuilder::new(self.group.num_rows() as usize);
        let ends =
            pages.iter().skip(1).map(|page| page.first_row_index).chain([self.group.num_rows()]);
        for (page, end) in ends.enumerate() {
            let count = usize::try_from(end)
                .ok()
                .filter(|_| end <= self.group.num_rows())?
                .checked_sub(rows.len())?;
            let nulls = index.null_count(page).and_then(|count| count.try_into().ok());
            let is_null_page = index.is_null_page(page);
            // parquet-java also calls a page null when it has kept no statistics of it (GH-3457).
            if is_null_page && nulls != Some(count as u64) {
                return None;
            }
            let range = self.range(leaf, nulls, !is_null_page, page_bounds(index, page));
            rows.append_n(count, range.may_match(predicate));
        }
        Some(rows.finish())
    }

    fn passes_bloom_filter(
        &self,
        leaf: &Leaf,
        chunk: &ColumnChunkMetaData,
        predicate: &Predicate,
    ) -> Result<bool> {
        let (Op::In, Some(offset), Some(length)) =
            (predicate.op, chunk.bloom_filter_offset(), chunk.bloom_filter_length())
        else {
            return Ok(true);
        };
        let plain = |value: &Value| {
            let (number, length) = match (value, leaf.physical) {
                (Value::Bytes(bytes), _) => return Some(bytes.clone()),
                (Value::Decimal(v), Physical::FIXED_LEN_BYTE_ARRAY) => {
                    let length = usize::try_from(chunk.column_descr().type_length()).ok()?;
                    return Some(v.to_be_bytes()[16_usize.checked_sub(length)?..].into());
                }
                (Value::Int(v), _) => (i128::from(*v), leaf.physical),
                (Value::Long(v), _) => (i128::from(*v), leaf.physical),
                (Value::Decimal(v), _) => (*v, leaf.physical),
                _ => return None,
            };
            match length {
                Physical::INT32 => Some((number as i32).to_le_bytes().into()),
                Physical::INT64 => Some((number as i64).to_le_bytes().into()),
                _ => None,
            }
        };
        let Some(values) = predicate.values.iter().map(plain).collect::<Option<Vec<Vec<u8>>>>()
        else {
            return Ok(true);
        };
        let range = offset as u64..offset as u64 + length as u64;
        let bytes = self.file.bytes(std::slice::from_ref(&range))?.pop().unwrap_or_default();
        let filter = Sbbf::from_bytes(&bytes)?;
        Ok(values.iter().any(|value| filter.check(value.as_slice())))
    }
}

fn page_bounds(index: &ColumnIndexMetaData, page: usize) -> [Option<&[u8]>; 2] {
    macro_rules! numbers {
        ($index:ident) => {
            [$index.min_value(page), $index.max_value(page)]
                .map(|bound| bound.map(bytemuck::bytes_of))
        };
    }
    match index {
        ColumnIndexMetaData::INT32(index) => numbers!(index),
        ColumnIndexMetaData::INT64(index) => numbers!(index),
        ColumnIndexMetaData::FLOAT(index) => numbers!(index),
        ColumnIndexMetaData::DOUBLE(index) => numbers!(index),
        ColumnIndexMetaData::BYTE_ARRAY(index)
        | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => {
            [index.min_value(page), index.max_value(page)]
        }
        _ => [None, None],
    }
}
