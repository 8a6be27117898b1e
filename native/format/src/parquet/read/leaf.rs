//! Turns a Parquet column's physical values into the storage form of the table's type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryArray, Float16Array, Int64Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use iceberg::spec::PrimitiveType;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use super::{FINER_THAN_MICROS, Plain};
use frazil_base::columns::{Values, decimals, storage_type};
use frazil_base::error::{Result, bail};
use frazil_base::value::{decimal_length, from_big_endian};

const NANOS_PER_DAY: i64 = 86_400_000_000_000;

/// How one stored column becomes one of the table's.
#[derive(Clone, Debug)]
pub(super) struct Leaf {
    /// Its number among the file's columns.
    pub(super) index: usize,
    pub(super) ty: PrimitiveType,
    pub(super) physical: Physical,
    /// For a time: the nanoseconds in one stored unit, and in one of the table's.
    units: [i64; 2],
    unsigned: bool,
    is_native: bool,
    /// Set for a plain file, where a conversion that would change a value fails: the column's name
    /// for the error, and how exact times must be.
    checked: Option<(String, Plain)>,
}

impl Leaf {
    pub(super) fn new(
        index: usize,
        column: &ColumnDescriptor,
        ty: &PrimitiveType,
        plain: Option<Plain>,
    ) -> Result<Self> {
        use {Physical as S, PrimitiveType as P};
        let physical = column.physical_type();
        let unit = match ty {
            P::Time | P::Timestamp | P::Timestamptz => 1000,
            _ => 1,
        };
        let is_time = unit > 1 || matches!(ty, P::TimestampNs | P::TimestamptzNs);
        let fits = match (ty, physical) {
            (
                P::Decimal { scale, .. },
                S::INT32 | S::INT64 | S::BYTE_ARRAY | S::FIXED_LEN_BYTE_ARRAY,
            ) => {
                column.converted_type() == ConvertedType::DECIMAL
                    && column.type_scale() == *scale as i32
            }
            (P::Boolean, S::BOOLEAN)
            | (P::Int | P::Date | P::Long, S::INT32)
            | (P::Long, S::INT64)
            | (P::Float | P::Double, S::FLOAT)
            | (P::Double, S::DOUBLE)
            | (
                P::String | P::Binary | P::Fixed(_) | P::Uuid,
                S::BYTE_ARRAY | S::FIXED_LEN_BYTE_ARRAY,
            ) => true,
            (P::Float | P::Double, S::FIXED_LEN_BYTE_ARRAY) => {
                column.logical_type_ref() == Some(&LogicalType::Float16)
            }
            (_, S::INT32 | S::INT64 | S::INT96) => is_time,
            _ => false,
        };
        if !fits {
            bail!(
                Corrupt,
                "its column {} is stored as {physical}, and the table has {ty}",
                column.path()
            );
        }
        let is_native = match (ty, physical) {
            (P::Decimal { precision, .. }, S::FIXED_LEN_BYTE_ARRAY) => {
                storage_type(ty) == DataType::Binary
                    && column.type_length() as usize == decimal_length(*precision)
            }
            (P::Decimal { .. }, _) => matches!(
                (storage_type(ty), physical),
                (DataType::Int32, S::INT32) | (DataType::Int64, S::INT64)
            ),
            _ => true,
        };
        Ok(Self {
            index,
            ty: ty.clone(),
            physical,
            units: [stored_unit(column).filter(|_| is_time).unwrap_or(unit), unit],
            unsigned: matches!(
                column.converted_type(),
                ConvertedType::UINT_32 | ConvertedType::UINT_64
            ),
            is_native,
            checked: plain.map(|plain| (column.path().string(), plain)),
        })
    }

    /// Whether the column's statistics have the same order and unit as the table's values.
    pub(super) fn has_comparable_statistics(&self) -> bool {
        let is_half = self.physical == Physical::FIXED_LEN_BYTE_ARRAY
            && matches!(self.ty, PrimitiveType::Float | PrimitiveType::Double);
        self.units[0] == self.units[1]
            && !self.unsigned
            && self.physical != Physical::INT96
            && !is_half
    }

    fn check(&self, array: &ArrayRef) -> Result<()> {
        let (Some((name, plain)), Some(longs), [from, to]) =
            (&self.checked, array.as_primitive_opt::<Int64Type>(), self.units)
        else {
            return Ok(());
        };
        let any = |is_bad: &dyn Fn(i64) -> bool| longs.iter().flatten().any(is_bad);
        if self.unsigned && any(&|value| value < 0) {
            bail!(InvalidData, "column `{name}`: an unsigned value overflows long");
        } else if from > to && any(&|time| time.checked_mul(from / to).is_none()) {
            bail!(InvalidData, "column `{name}`: a value overflows {}", self.ty);
        } else if from < to && *plain == Plain::Exact && any(&|time| time % (to / from) != 0) {
            bail!(InvalidData, "column `{name}`: a value {FINER_THAN_MICROS}");
        }
        Ok(())
    }

    pub(super) fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        let array: ArrayRef = match (array.data_type(), storage_type(&self.ty)) {
            (DataType::FixedSizeBinary(2), wide @ (DataType::Float32 | DataType::Float64)) => {
                type Half = <Float16Type as ArrowPrimitiveType>::Native;
                let (halves, _) = array.as_fixed_size_binary().value_data().as_chunks();
                let halves = halves.iter().map(|bytes| Half::from_le_bytes(*bytes)).collect();
                arrow_cast::cast(&Float16Array::new(halves, nulls.clone()), &wide)?
            }
            (DataType::FixedSizeBinary(length), _) => {
                let offsets = OffsetBuffer::from_repeated_length(*length as usize, array.len());
                Arc::new(BinaryArray::try_new(
                    offsets,
                    array.as_fixed_size_binary().values().clone(),
                    nulls.clone(),
                )?)
            }
            (DataType::Timestamp(..), _) => Arc::new(
                array.as_primitive::<TimestampMicrosecondType>().reinterpret_cast::<Int64Type>(),
            ),
            (DataType::Int32, DataType::Int64) => {
                let widen = |v: i32| if self.unsigned { i64::from(v as u32) } else { v.into() };
                Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(widen))
            }
            (DataType::Float32, DataType::Float64) => {
                Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
            }
            _ => array.clone(),
        };
        self.check(&array)?;
        let [from, to] = self.units;
        Ok(match (Values::of(&array)?, &self.ty) {
            (values, PrimitiveType::Decimal { precision, .. }) if !self.is_native => {
                let unscaled = (0..array.len()).map(|row| match values {
                    Values::Int(values) => values[row].into(),
                    Values::Long(values) => values[row].into(),
                    _ => from_big_endian(values.raw(row)),
                });
                decimals(unscaled, *precision, nulls)
            }
            (Values::Long(times), _) if from != to => {
                let rescale = |time: &i64| {
                    if from > to {
                        time.wrapping_mul(from / to)
                    } else {
                        time.div_euclid(to / from)
                    }
                };
                Arc::new(Int64Array::new(times.iter().map(rescale).collect(), nulls))
            }
            _ => array,
        })
    }
}

/// The nanoseconds in one unit of a stored date or time.
fn stored_unit(column: &ColumnDescriptor) -> Option<i64> {
    match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
        (Some(LogicalType::Time { unit, .. } | LogicalType::Timestamp { unit, .. }), ..)
            if *unit == TimeUnit::NANOS =>
        {
            Some(1)
        }
        (_, ConvertedType::TIME_MICROS | ConvertedType::TIMESTAMP_MICROS, _)
        | (.., Physical::INT96) => Some(1000),
        (_, ConvertedType::TIME_MILLIS | ConvertedType::TIMESTAMP_MILLIS, _) => Some(1_000_000),
        (_, ConvertedType::DATE, _) => Some(NANOS_PER_DAY),
        _ => None,
    }
}
