//! Sorts any number of rows in fixed memory: sorted runs spill to disk, and are merged.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Decimal128Array};
use arrow_row::RowConverter;
use arrow_schema::SortOptions;
use arrow_select::interleave::interleave;
use iceberg::spec::{
    NullOrder, PartitionField, PrimitiveType, Schema, SortDirection, SortField, Transform,
};

use crate::z_order::ZOrder;
use frazil_base::columns::{descend, row_count, row_size};
use frazil_base::error::{Result, bail};
use frazil_base::interrupt::check_interrupt;
use frazil_base::partition::Field;
use frazil_base::schema::positions;
use frazil_base::spill::{Segment, Spill};
use frazil_base::value::from_big_endian;

/// About how much of a run is in memory while it is merged.
const CHUNK_BYTES: usize = 256 << 10;

/// Rows, whose last column holds keys that compare as bytes.
type Batch = Vec<ArrayRef>;

/// The batch that a row is in, and its place there.
type Place = (usize, usize);

/// A sort field, and where its source column lies.
struct Term {
    field: Field,
    path: Vec<usize>,
    options: SortOptions,
}

/// Sorts rows within a memory limit, by spilling sorted runs and merging them.
pub struct Sorter {
    terms: Vec<Term>,
    /// If set, the terms are interleaved, and not compared one after the other.
    pub(crate) z_order: Option<ZOrder>,
    limit: usize,
    held: Vec<Batch>,
    held_bytes: usize,
    runs: VecDeque<Vec<Segment>>,
    spill: Spill,
}

fn keys(batch: &Batch) -> &BinaryArray {
    batch[batch.len() - 1].as_binary()
}

fn gather(batches: &[Batch], places: &[Place]) -> Result<Batch> {
    check_interrupt()?;
    let column =
        |at: usize| interleave(&Vec::from_iter(batches.iter().map(|b| b[at].as_ref())), places);
    Ok((0..batches[0].len()).map(column).collect::<Result<_, _>>()?)
}

impl Term {
    /// The values in a type that Arrow orders as Iceberg does.
    fn values(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        let values = self.field.apply_all(&descend(columns, &self.path)?)?;
        Ok(match (&self.field.result, values.as_binary_opt::<i32>()) {
            (PrimitiveType::Decimal { .. }, Some(bytes)) => Arc::new(
                bytes.iter().map(|value| value.map(from_big_endian)).collect::<Decimal128Array>(),
            ),
            // Every NaN is the greatest, whatever its sign.
            (PrimitiveType::Float, _) => Arc::new(
                values
                    .as_primitive::<Float32Type>()
                    .unary::<_, Float32Type>(|v| if v.is_nan() { v.abs() } else { v }),
            ),
            (PrimitiveType::Double, _) => Arc::new(
                values
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(|v| if v.is_nan() { v.abs() } else { v }),
            ),
            _ => values,
        })
    }
}

impl Sorter {
    /// A sorter for rows that start with the columns of `schema`. It holds about `limit` bytes.
    pub fn new(
        order: &[SortField],
        schema: &Schema,
        limit: usize,
        spill_directory: &Path,
    ) -> Result<Self> {
        let terms = order.iter().map(|&SortField { source_id, transform, direction, null_order }| {
            let Some(path) = positions(schema.as_struct().fields(), &[source_id]).pop() else {
                bail!(Unsupported, "the sort order has the field {source_id}, which is gone or in a list or map");
            };
            let field = PartitionField { source_id, field_id: 0, name: "sort order".into(), transform };
            let options = SortOptions {
                descending: direction == SortDirection::Descending,
                nulls_first: null_order == NullOrder::First,
            };
            Ok(Term { field: Field::bind(&field, schema)?, path, options })
        });
        let mut terms = terms.collect::<Result<Vec<_>>>()?;
        terms.retain(|term| term.field.transform != Transform::Void);
        Ok(Self {
            terms,
            z_order: None,
            limit,
            held: Vec::new(),
            held_bytes: 0,
            runs: VecDeque::new(),
            spill: Spill::new(spill_directory.into()),
        })
    }

    fn keys(&self, columns: &[ArrayRef]) -> Result<BinaryArray> {
        if let Some(z_order) = self.z_order {
            let terms = self
                .terms
                .iter()
                .map(|term| Ok((descend(columns, &term.path)?, &term.field.source)));
            return z_order.keys(&terms.collect::<Result<Vec<_>>>()?);
        }
        let values =
            self.terms.iter().map(|term| term.values(columns)).collect::<Result<Vec<_>>>()?;
        let fields = self.terms.iter().zip(&values).map(|(term, values)| {
            arrow_row::SortField::new_with_options(values.data_type().clone(), term.options)
        });
        Ok(match values.is_empty() {
            true => BinaryArray::from_iter_values(std::iter::repeat_n([], row_count(columns))),
            false => {
                RowConverter::new(fields.collect())?.convert_columns(&values)?.try_into_binary()?
            }
        })
    }

    /// Takes a batch.
    pub fn add(&mut self, mut columns: Vec<ArrayRef>) -> Result<()> {
        columns.push(Arc::new(self.keys(&columns)?));
        self.held_bytes +=
            columns.iter().map(|column| column.get_array_memory_size()).sum::<usize>()
                + row_count(&columns) * size_of::<(u128, u32, u32)>();
        self.held.push(columns);
        if self.held_bytes > self.limit { self.spill_held() } else { Ok(()) }
    }

    fn spill_held(&mut self) -> Result<()> {
        let (held, mut run) = (std::mem::take(&mut self.held), Vec::new());
        sort(&held, |chunk| self.spill.append_rows(chunk).map(|segment| run.push(segment)))?;
        self.runs.push_back(run);
        self.held_bytes = 0;
        Ok(())
    }

    /// Gives `emit` all the rows in order.
    pub fn finish(mut self, mut emit: impl FnMut(&[ArrayRef]) -> Result<()>) -> Result<()> {
        let mut emit = |chunk: Batch| emit(&chunk[..chunk.len() - 1]);
        if self.runs.is_empty() {
            return sort(&self.held, emit);
        }
        self.spill_held()?;
        let width = (self.limit / CHUNK_BYTES / 2).max(2);
        while self.runs.len() > width {
            let count = width.min(self.runs.len() - width + 1);
            let (runs, mut merged) = (self.runs.drain(..count).collect(), Vec::new());
            merge(runs, &mut self.spill, |chunk, spill| {
                spill.append_rows(chunk).map(|at| merged.push(at))
            })?;
            self.runs.push_back(merged);
        }
        merge(self.runs.into(), &mut self.spill, |chunk, _| emit(chunk))
    }
}

fn sort(batches: &[Batch], mut emit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
    let all: Vec<_> = batches.iter().map(keys).collect();
    // The start of a key decides most comparisons without a look at the key itself.
    let mut rows = Vec::with_capacity(all.iter().map(|keys| keys.len()).sum());
    for (batch, keys) in (0_u32..).zip(&all) {
        rows.extend((0..keys.len()).map(|row| {
            let (key, mut start) = (keys.value(row), [0; 16]);
            start[..key.len().min(16)].copy_from_slice(&key[..key.len().min(16)]);
            (u128::from_be_bytes(start), batch, row as u32)
        }));
    }
    let key =
        |&(_, batch, row): &(u128, u32, u32)| (all[batch as usize].value(row as usize), batch, row);
    rows.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a).cmp(&key(b))));
    let size = batches.iter().map(|batch| row_size(batch)).max().unwrap_or(1);
    for chunk in rows.chunks((CHUNK_BYTES / size).max(1)) {
        let places: Vec<_> =
            chunk.iter().map(|(_, batch, row)| (*batch as usize, *row as usize)).collect();
        emit(gather(batches, &places)?)?;
    }
    Ok(())
}

fn merge(
    runs: Vec<Vec<Segment>>,
    spill: &mut Spill,
    mut emit: impl FnMut(Batch, &mut Spill) -> Result<()>,
) -> Result<()> {
    let mut runs: Vec<_> = runs.into_iter().map(Vec::into_iter).collect();
    // Each run's chunk, and behind those the used-up chunks that `places` still refers to.
    let (mut chunks, mut heap) = (Vec::new(), BinaryHeap::new());
    runs.retain(|run| run.len() > 0);
    for segment in runs.iter_mut().filter_map(Iterator::next) {
        let chunk = spill.read_rows(segment)?;
        heap.push(Reverse((keys(&chunk).value(0).to_vec(), chunks.len(), 0)));
        chunks.push(chunk);
    }
    let mut sizes: Vec<_> = chunks.iter().map(|chunk| row_size(chunk)).collect();
    let (mut places, mut bytes) = (Vec::<Place>::new(), 0);
    while let Some(Reverse((mut key, run, mut row))) = heap.pop() {
        places.push((run, row));
        (row, bytes) = (row + 1, bytes + sizes[run]);
        if row == row_count(&chunks[run])
            && let Some(segment) = runs[run].next()
        {
            let used = std::mem::replace(&mut chunks[run], spill.read_rows(segment)?);
            places.iter_mut().filter(|(at, _)| *at == run).for_each(|(at, _)| *at = chunks.len());
            chunks.push(used);
            (row, sizes[run]) = (0, row_size(&chunks[run]));
        }
        if row < row_count(&chunks[run]) {
            key.clear();
            key.extend_from_slice(keys(&chunks[run]).value(row));
            heap.push(Reverse((key, run, row)));
        }
        if bytes >= CHUNK_BYTES || heap.is_empty() {
            emit(gather(&chunks, &std::mem::take(&mut places))?, spill)?;
            chunks.truncate(runs.len());
            bytes = 0;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow_array::Int64Array;
    use arrow_array::types::Int64Type;
    use iceberg::spec::NestedField;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(frazil_base::seeded!(24))]

        #[test]
        fn any_limit_gives_the_same_order(
            values in prop::collection::vec(prop::option::of(-50..50_i64), 0..3000),
            limit in 1..4_000_000_usize,
        ) {
            let column = NestedField::optional(1, "n", PrimitiveType::Long.into());
            let schema = Schema::builder().with_fields([column.into()]).build().unwrap();
            let order = frazil_format::filter::sql::sort_order("n DESC", &schema).unwrap();
            let mut sorter = Sorter::new(&order, &schema, limit, &std::env::temp_dir()).unwrap();
            for batch in values.chunks(97) {
                // The filler makes a run several chunks long.
                let filler = BinaryArray::from_iter_values(batch.iter().map(|_| [0; 5000]));
                sorter.add(vec![Arc::new(Int64Array::from(batch.to_vec())), Arc::new(filler)]).unwrap();
            }
            let mut sorted = Vec::new();
            let collect = |columns: &[ArrayRef]| {
                sorted.extend(columns[0].as_primitive::<Int64Type>());
                Ok(())
            };
            sorter.finish(collect).unwrap();
            let mut expected = values;
            expected.sort_by_key(|value| Reverse(*value));
            prop_assert_eq!(sorted, expected);
        }
    }
}
