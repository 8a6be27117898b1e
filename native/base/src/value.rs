//! Single values of Iceberg's primitive types: partition values and bounds.

use std::cmp::Ordering;

use iceberg::spec::PrimitiveType;
use serde::{Deserialize, Serialize};

/// A value whose type is known from elsewhere. Dates, times and timestamps are their numbers,
/// decimals are unscaled, and strings are UTF-8.
///
/// Pending files store these, so the variants keep their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// A boolean.
    Bool(bool),
    /// An int or a date.
    Int(i32),
    /// A long, a time or a timestamp.
    Long(i64),
    /// A float.
    Float(f32),
    /// A double.
    Double(f64),
    /// The unscaled value of a decimal.
    Decimal(i128),
    /// A string, a binary or a UUID.
    Bytes(Vec<u8>),
}

impl Value {
    /// Converts a value as a file stores it to the type `ty`, which may be a decimal or a wider
    /// type.
    pub fn typed(self, ty: &PrimitiveType) -> Self {
        match (self, ty) {
            (Self::Int(v), PrimitiveType::Decimal { .. }) => Self::Decimal(v.into()),
            (Self::Long(v), PrimitiveType::Decimal { .. }) => Self::Decimal(v.into()),
            (Self::Bytes(v), PrimitiveType::Decimal { .. }) => Self::Decimal(from_big_endian(&v)),
            (Self::Int(v), PrimitiveType::Long) => Self::Long(v.into()),
            (Self::Float(v), PrimitiveType::Double) => Self::Double(v.into()),
            (value, _) => value,
        }
    }

    /// The spec's binary single-value serialisation.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Bool(v) => vec![u8::from(*v)],
            Self::Int(v) => v.to_le_bytes().into(),
            Self::Long(v) => v.to_le_bytes().into(),
            Self::Float(v) => v.to_le_bytes().into(),
            Self::Double(v) => v.to_le_bytes().into(),
            Self::Decimal(v) => v.to_be_bytes()[16 - shortest_length(*v)..].into(),
            Self::Bytes(v) => v.clone(),
        }
    }

    /// Reads the spec's single-value serialisation, also of a type that the field was promoted
    /// from.
    pub fn from_bytes(bytes: &[u8], ty: &PrimitiveType) -> Option<Self> {
        use PrimitiveType as P;
        let value = match (ty, bytes.len()) {
            (P::Boolean, 1) => Self::Bool(bytes != [0]),
            (P::Int | P::Date | P::Long, 4) => Self::Int(i32::from_le_bytes(*bytes.first_chunk()?)),
            (P::Float | P::Double, 4) => Self::Float(f32::from_le_bytes(*bytes.first_chunk()?)),
            (P::Double, 8) => Self::Double(f64::from_le_bytes(*bytes.first_chunk()?)),
            (
                P::Long
                | P::Time
                | P::Timestamp
                | P::Timestamptz
                | P::TimestampNs
                | P::TimestamptzNs,
                8,
            ) => Self::Long(i64::from_le_bytes(*bytes.first_chunk()?)),
            (P::String | P::Binary | P::Fixed(_) | P::Uuid, _) | (P::Decimal { .. }, 1..=16) => {
                Self::Bytes(bytes.into())
            }
            _ => return None,
        };
        Some(value.typed(ty))
    }

    /// Whether it is a float or a double that is not a number.
    #[inline]
    pub fn is_nan(&self) -> bool {
        match self {
            Self::Float(v) => v.is_nan(),
            Self::Double(v) => v.is_nan(),
            _ => false,
        }
    }

    /// Orders two values of one type. Negative zero comes before zero.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Long(a), Self::Long(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.total_cmp(b),
            (Self::Double(a), Self::Double(b)) => a.total_cmp(b),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            _ => Ordering::Equal,
        }
    }
}

/// The least and the greatest of some values.
#[derive(Clone, Debug)]
pub struct Bounds {
    /// No value is less than this.
    pub lower: Value,
    /// No value is greater than this.
    pub upper: Value,
}

impl Bounds {
    /// The bounds of a single value.
    pub fn of(value: Value) -> Self {
        Self { lower: value.clone(), upper: value }
    }

    /// Widens `bounds` to cover `other`.
    pub fn cover(bounds: &mut Option<Self>, other: Self) {
        let Some(bounds) = bounds else {
            *bounds = Some(other);
            return;
        };
        if other.lower.compare(&bounds.lower).is_lt() {
            bounds.lower = other.lower;
        }
        if other.upper.compare(&bounds.upper).is_gt() {
            bounds.upper = other.upper;
        }
    }
}

/// Reads a two's complement number. Bytes beyond the last 16 are ignored.
#[inline]
pub fn from_big_endian(bytes: &[u8]) -> i128 {
    let sign = bytes.first().map_or(0, |first| i128::from(*first as i8) >> 7);
    bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte))
}

/// The fewest bytes that hold a number in two's complement.
#[inline]
pub fn shortest_length(number: i128) -> usize {
    let magnitude = if number < 0 { !number } else { number };
    (128 - magnitude.leading_zeros() as usize) / 8 + 1
}

/// The greatest unscaled value of a decimal type.
pub fn decimal_max(precision: u32) -> i128 {
    10_i128.pow(precision.min(38)) - 1
}

/// The fixed size that Parquet and Avro give a decimal type.
pub fn decimal_length(precision: u32) -> usize {
    shortest_length(decimal_max(precision))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_serialise_to_the_shortest_twos_complement() {
        let cases: [(i128, &[u8]); 6] = [
            (0, &[0]),
            (127, &[0x7f]),
            (128, &[0, 0x80]),
            (-1, &[0xff]),
            (-128, &[0x80]),
            (-129, &[0xff, 0x7f]),
        ];
        for (number, bytes) in cases {
            assert_eq!(Value::Decimal(number).to_bytes(), bytes);
            assert_eq!(from_big_endian(bytes), number);
        }
        assert_eq!([9, 18, 19, 38].map(decimal_length), [4, 8, 9, 16]);
    }
}
