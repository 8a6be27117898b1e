//! The keys of a Z-order, which keeps rows together that are close in all of several columns.

use arrow_array::{Array, ArrayRef, BinaryArray};
use iceberg::spec::PrimitiveType;
use serde::{Deserialize, Serialize};

use frazil_base::columns::Values;
use frazil_base::error::Result;
use frazil_base::value::Value;

/// How long the keys are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ZOrder {
    /// How many bytes a string or a binary contributes. Any other type has eight.
    pub(crate) text_bytes: usize,
    /// The most bytes of a key.
    pub(crate) key_bytes: usize,
}

/// Bytes whose order is that of the values.
fn ordered(value: Value) -> Vec<u8> {
    const SIGN: u64 = 1 << 63;
    let float = |value: f64| match value.to_bits() {
        bits if bits & SIGN == 0 => bits | SIGN,
        bits => !bits,
    };
    let number = match value {
        Value::Bytes(bytes) => return bytes,
        Value::Bool(value) => u64::from(value) << 63,
        Value::Int(value) => i64::from(value) as u64 ^ SIGN,
        Value::Long(value) => value as u64 ^ SIGN,
        Value::Decimal(value) => float(value as f64),
        Value::Float(value) => float(value.into()),
        Value::Double(value) => float(value),
    };
    number.to_be_bytes().into()
}

impl ZOrder {
    /// Each row's key: the first bit of each column, then the second of each, and so on. A null has
    /// only zeros.
    pub(crate) fn keys(self, columns: &[(ArrayRef, &PrimitiveType)]) -> Result<BinaryArray> {
        let width = |ty: &PrimitiveType| match ty {
            PrimitiveType::String
            | PrimitiveType::Binary
            | PrimitiveType::Fixed(_)
            | PrimitiveType::Uuid => self.text_bytes,
            _ => 8,
        };
        let widths = Vec::from_iter(columns.iter().map(|(_, ty)| width(ty)));
        // For each bit of a key, the column and the bit that it comes from.
        let bits = (0..8 * widths.iter().max().unwrap_or(&0)).flat_map(|bit| {
            widths
                .iter()
                .enumerate()
                .filter(move |(_, width)| bit < 8 * **width)
                .map(move |(at, _)| (at, bit))
        });
        let bits = Vec::from_iter(bits.take(self.key_bytes.saturating_mul(8)));
        let values =
            columns.iter().map(|(array, _)| Values::of(array)).collect::<Result<Vec<_>>>()?;
        let key = |row: usize| {
            let parts =
                columns.iter().zip(&values).map(|((array, ty), values)| match array.is_null(row) {
                    true => Vec::new(),
                    false => ordered(values.value(row).typed(ty)),
                });
            let parts = Vec::from_iter(parts);
            let bit = |(at, bit): &(usize, usize)| {
                parts[*at].get(bit / 8).map_or(0, |byte| byte >> (7 - bit % 8) & 1)
            };
            Vec::from_iter(
                bits.chunks(8).map(|bits| bits.iter().fold(0, |byte, it| byte << 1 | bit(it))),
            )
        };
        Ok(BinaryArray::from_iter_values(
            (0..columns.first().map_or(0, |(it, _)| it.len())).map(key),
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int32Array;

    use super::*;

    #[test]
    fn a_grid_is_visited_quadrant_by_quadrant() {
        let grid = Vec::from_iter((-2..2).flat_map(|x| (-2..2).map(move |y| [x, y])));
        let columns = [0, 1].map(|at| {
            (
                Arc::new(Int32Array::from_iter_values(grid.iter().map(|it| it[at]))) as ArrayRef,
                &PrimitiveType::Int,
            )
        });
        let keys = ZOrder { text_bytes: 8, key_bytes: usize::MAX }.keys(&columns).unwrap();
        let mut rows = Vec::from_iter(0..grid.len());
        rows.sort_by_key(|row| keys.value(*row));
        let quadrants = Vec::from_iter(rows.iter().map(|row| grid[*row].map(|it| it >= 0)));
        assert!(quadrants.is_sorted());
        assert_eq!(
            Vec::from_iter(rows[..4].iter().map(|row| grid[*row])),
            [[-2, -2], [-2, -1], [-1, -2], [-1, -1]]
        );
    }
}
