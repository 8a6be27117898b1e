//! Numbers the partitions that a writer meets.

use arrow_array::{Array, ArrayRef};
use iceberg::spec::{NestedFieldRef, PrimitiveType, Transform};

use super::{Partitioning, Tuple, transform};
use crate::columns::{Values, descend};
use crate::error::{Result, bail, err};
use crate::intern::Interner;
use crate::row_key::Packed;
use crate::schema::path_to;
use crate::value::{Value, decimal_max};

/// Maps rows to partition numbers, which count from zero.
pub struct Router {
    partitioning: Partitioning,
    /// Where the source column of each active field lies.
    sources: Vec<Vec<usize>>,
    packed: Packed,
    numbers: Interner,
    tuples: Vec<Tuple>,
}

impl Router {
    /// A router for rows of `fields`.
    pub fn new(partitioning: Partitioning, fields: &[NestedFieldRef]) -> Result<Self> {
        let sources = partitioning.active().map(|field| {
            let path = path_to(fields, field.source_id).ok_or_else(|| {
                err!(
                    Unsupported,
                    "the source of partition field `{}` is in a list or map",
                    field.name
                )
            })?;
            Ok(path.iter().map(|(position, _)| *position).collect())
        });
        let mut router = Self {
            sources: sources.collect::<Result<_>>()?,
            partitioning,
            packed: Packed::default(),
            numbers: Interner::default(),
            tuples: Vec::new(),
        };
        router.clear();
        Ok(router)
    }

    /// Whether every row is in partition zero.
    pub(crate) fn is_single(&self) -> bool {
        self.sources.is_empty()
    }

    /// Forgets all partitions.
    pub fn clear(&mut self) {
        self.numbers = Interner::default();
        self.tuples =
            Vec::from_iter(self.is_single().then(|| vec![None; self.partitioning.fields.len()]));
    }

    /// The values of each partition, by number.
    pub fn tuples(&self) -> &[Tuple] {
        &self.tuples
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let tuple = size_of::<Tuple>() + self.partitioning.fields.len() * size_of::<Value>();
        2 * self.numbers.memory() + self.tuples.len() * tuple
    }

    /// The partition number of each of `rows`.
    pub fn route(&mut self, columns: &[ArrayRef], rows: &[u32]) -> Result<Vec<u32>> {
        if self.is_single() {
            return Ok(vec![0; rows.len()]);
        }
        let results = (self.partitioning.active().zip(&self.sources))
            .map(|(field, source)| transform::apply(field, &descend(columns, source)?));
        let results = results.collect::<Result<Vec<_>>>()?;
        self.packed.fill(&results, rows)?;
        let mut numbers = Vec::with_capacity(rows.len());
        for (range, row) in self.packed.ranges().zip(rows) {
            let number = self.numbers.intern(self.packed.data(), range);
            if number as usize == self.tuples.len() {
                self.tuples.push(tuple_at(&self.partitioning, &results, *row as usize)?);
            }
            numbers.push(number);
        }
        Ok(numbers)
    }
}

fn tuple_at(partitioning: &Partitioning, results: &[ArrayRef], row: usize) -> Result<Tuple> {
    let mut results = results.iter();
    let values = partitioning.fields.iter().map(|field| {
        let array = (field.transform != Transform::Void).then(|| results.next()).flatten();
        let Some(array) = array.filter(|array| array.is_valid(row)) else {
            return Ok(None);
        };
        let value = Values::of(array)?.value(row).typed(&field.result);
        if let (Value::Decimal(v), PrimitiveType::Decimal { precision, .. }) =
            (&value, &field.result)
            && v.unsigned_abs() > decimal_max(*precision) as u128
        {
            bail!(
                InvalidData,
                "a value of the partition field `{}` overflows {}",
                field.name,
                field.result
            );
        }
        Ok(Some(value))
    });
    values.collect()
}
