//! The bad rows of a batch: those that the driver rejected, and those that fail the writer's checks.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{Array, ArrayRef};
use serde::{Deserialize, Serialize};

use super::conform::conform;
use super::mapping::Mapping;
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::display;
use frazil_base::error::{Error, ErrorKind, Result, err};

/// Why the driver could not put a row into its batch. An engine's writer hands these over beside the
/// batch. A job's source, whose rows cross the engine first, puts each into its row, as JSON in the
/// column that the option `rejected_column` names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    /// The row's index in its batch.
    pub row: usize,
    /// The column with the bad value, if it is one column's fault. The batch has a null there.
    pub column: Option<String>,
    /// What is wrong, as a user reads it.
    pub reason: String,
    /// The record as text, if the batch has none of its values. The reason then names the column.
    pub content: Option<String>,
}

impl Rejection {
    /// The rejections in the column `name`, each with the index that its row has in this batch.
    pub(super) fn in_column(
        name: &str,
        fields: &[Field],
        columns: &[ArrayRef],
    ) -> Result<Vec<Self>> {
        let column =
            fields.iter().rposition(|field| field.name == name).and_then(|at| columns.get(at));
        let Some(texts) = column.filter(|column| column.null_count() < column.len()) else {
            return Ok(Vec::new());
        };
        let texts = super::to_storage(
            &[Field::new(name, Kind::String, true)],
            std::slice::from_ref(texts),
        )?;
        let parse = |(row, text): (usize, Option<&[u8]>)| {
            Some(match serde_json::from_slice(text?) {
                Ok(rejection) => Ok(Self { row, ..rejection }),
                Err(e) => Err(err!(InvalidArgument, "the column `{name}` is reserved: {e}")),
            })
        };
        texts[0].as_binary::<i32>().iter().enumerate().filter_map(parse).collect()
    }

    pub(super) fn error(&self) -> Error {
        let error = err!(InvalidData, "{}", self.reason);
        match (&self.column, &self.content) {
            (None, _) => error,
            (Some(column), None) => error.in_column(column),
            (Some(column), Some(_)) => error.of_column(column),
        }
    }
}

pub(super) fn slice(columns: &[ArrayRef], rows: Range<usize>) -> Vec<ArrayRef> {
    columns.iter().map(|column| column.slice(rows.start, rows.len())).collect()
}

/// Finds each row that fails `check` by halving `rows` repeatedly, and adds it to `bad`.
pub(super) fn bisect(
    rows: Range<usize>,
    check: &mut impl FnMut(Range<usize>) -> Result<()>,
    bad: &mut BTreeMap<usize, Error>,
) -> Result<()> {
    match check(rows.clone()) {
        Err(error) if error.kind() == ErrorKind::InvalidData && rows.len() == 1 => {
            bad.entry(rows.start).or_insert(error);
            Ok(())
        }
        Err(error) if error.kind() == ErrorKind::InvalidData && !rows.is_empty() => {
            let middle = rows.start + rows.len() / 2;
            bisect(rows.start..middle, check, bad)?;
            bisect(middle..rows.end, check, bad)
        }
        other => other,
    }
}

/// A copy of `field` that accepts every value of its Arrow type, so that bad values can be printed.
/// With `as_bytes`, strings and UUIDs become binary, which is not validated.
fn lenient(field: &Field, as_bytes: bool) -> Field {
    let children = field.ty.children.iter().map(|child| lenient(child, as_bytes)).collect();
    let ty = match field.ty.kind {
        Kind::Decimal => Type { size: 38, ..field.ty.clone() },
        Kind::String | Kind::Uuid if as_bytes => Kind::Binary.into(),
        Kind::Fixed => Kind::Binary.into(),
        _ => Type { children, ..field.ty.clone() },
    };
    Field::new(&field.name, ty, true)
}

/// Formats input rows as JSON, for the `dirty.table` and the log.
pub(super) struct RowJsonFormatter {
    fields: Vec<Field>,
    mappings: Vec<Mapping>,
}

impl RowJsonFormatter {
    pub(super) fn new(input: &[Field]) -> Result<Self> {
        let map = |(at, field): (usize, &Field)| {
            let field = lenient(field, true);
            Mapping::of(&field, at, &field.with_ids(&mut 0)?, "")
        };
        Ok(Self {
            fields: input.iter().map(|field| lenient(field, false)).collect(),
            mappings: input.iter().enumerate().map(map).collect::<Result<_>>()?,
        })
    }

    /// Returns a row's kind and its JSON. A value that fits no Iceberg type is printed as null.
    pub(super) fn row(&self, columns: &[ArrayRef], row: usize) -> (&'static str, String) {
        let one = slice(columns, row..row + 1);
        let value = |mapping| match conform(std::slice::from_ref(mapping), &one, 1, None) {
            Ok(mut values) => values.remove(0),
            Err(_) => arrow_array::new_null_array(&arrow_schema::DataType::Boolean, 1),
        };
        let mut content = String::new();
        let values: Vec<_> = self.mappings.iter().map(value).collect();
        display::object(&mut content, &self.fields, &values, 0);
        let kind =
            one.get(self.fields.len()).and_then(|kinds| kinds.as_primitive_opt::<Int8Type>());
        let kind = match kind.map_or(0, |kinds| kinds.value(0)) {
            1 => "UPDATE_BEFORE",
            2 => "UPDATE_AFTER",
            3 => "DELETE",
            _ => "INSERT",
        };
        (kind, content)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use frazil_base::error::bail;

    proptest! {
        #![proptest_config(frazil_base::seeded!(64))]

        #[test]
        fn exactly_the_bad_rows_are_found(is_bad in prop::collection::vec(prop::bool::weighted(0.2), 0..200)) {
            let mut check = |rows: Range<usize>| match is_bad[rows].contains(&true) {
                true => bail!(InvalidData, "bad"),
                false => Ok(()),
            };
            let mut bad = BTreeMap::new();
            bisect(0..is_bad.len(), &mut check, &mut bad).unwrap();
            prop_assert!(bad.into_keys().eq((0..is_bad.len()).filter(|row| is_bad[*row])));
        }
    }
}
