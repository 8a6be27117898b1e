//! Turns one primitive array into storage form. An array that already has it is not copied.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Int32Array, Int64Array};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};
use iceberg::spec::PrimitiveType;
use uuid::Uuid;

use frazil_base::columns::{self, span};
use frazil_base::error::{Result, bail};
use frazil_base::truncate::is_continuation;
use frazil_base::value::decimal_max;
use frazil_format::parquet::write::vectorized;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Converts `array` to the storage form of `ty`. Only the values that are valid in `present` are
/// checked, or all values if it is none.
pub(super) fn primitive(
    array: &ArrayRef,
    ty: &PrimitiveType,
    present: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    use {DataType as A, PrimitiveType as P};
    let nulls = array.nulls().cloned();
    let ints = |values| Ok(Arc::new(Int32Array::new(values, nulls.clone())) as ArrayRef);
    let longs = |values| Ok(Arc::new(Int64Array::new(values, nulls.clone())) as ArrayRef);
    match (array.data_type(), ty) {
        (A::Boolean, P::Boolean)
        | (A::Int32, P::Int)
        | (A::Int64, P::Long)
        | (A::Float32, P::Float)
        | (A::Float64, P::Double) => Ok(array.clone()),
        (A::Int8, P::Int) => ints(widen::<i8, _>(array)),
        (A::Int16, P::Int) => ints(widen::<i16, _>(array)),
        (A::Date32, P::Date) => ints(numbers(array)),
        (A::Int8, P::Long) => longs(widen::<i8, _>(array)),
        (A::Int16, P::Long) => longs(widen::<i16, _>(array)),
        (A::Int32, P::Long) => longs(widen::<i32, _>(array)),
        (A::Float32, P::Double) => {
            Ok(Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from)))
        }
        (A::Time64(TimeUnit::Microsecond), P::Time) => {
            let times = numbers(array);
            if let Some(time) = outside(&times, 0, MICROS_PER_DAY - 1, present) {
                bail!(InvalidData, "{time} microseconds is not a time of day");
            }
            longs(times)
        }
        (A::Timestamp(unit, _), P::Timestamp | P::Timestamptz) if *unit != TimeUnit::Nanosecond => {
            longs(timestamps(array, nanos_in(*unit) / 1000, ty, present)?)
        }
        (A::Timestamp(unit, _), P::TimestampNs | P::TimestamptzNs) => {
            longs(timestamps(array, nanos_in(*unit), ty, present)?)
        }
        (A::Decimal64(_, from), P::Decimal { precision: precision @ 10..=18, scale })
            if i64::from(*from) == i64::from(*scale) =>
        {
            let (values, max) = (numbers(array), decimal_max(*precision) as i64);
            match outside(&values, -max, max, present) {
                None => longs(values),
                Some(_) => bail!(InvalidData, "a value overflows {ty}"),
            }
        }
        (A::Decimal32(_, from), P::Decimal { .. }) => {
            decimals(&numbers::<i32>(array), *from, ty, nulls, present)
        }
        (A::Decimal64(_, from), P::Decimal { .. }) => {
            decimals(&numbers::<i64>(array), *from, ty, nulls, present)
        }
        (A::Decimal128(_, from), P::Decimal { .. }) => {
            decimals(&numbers::<i128>(array), *from, ty, nulls, present)
        }
        (_, P::String | P::Binary | P::Fixed(_) | P::Uuid) => {
            bytes(as_binary(array, ty)?, ty, present)
        }
        (arrow, _) => bail!(InvalidArgument, "Arrow's {arrow} cannot be written as {ty}"),
    }
}

fn numbers<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widen<T: ArrowNativeType, Wide: ArrowNativeType + From<T>>(
    array: &ArrayRef,
) -> ScalarBuffer<Wide> {
    numbers::<T>(array).iter().map(|value| Wide::from(*value)).collect()
}

fn is_present(present: Option<&NullBuffer>, row: usize) -> bool {
    present.is_none_or(|present| present.is_valid(row))
}

/// The first present value outside a range.
fn outside<T: Copy + PartialOrd>(
    values: &[T],
    min: T,
    max: T,
    present: Option<&NullBuffer>,
) -> Option<T> {
    let any = vectorized(
        #[inline(always)]
        || values.iter().fold(false, |any, value| any | (*value < min) | (*value > max)),
    );
    let is_bad =
        |(row, value): &(usize, T)| (*value < min || *value > max) && is_present(present, *row);
    any.then(|| values.iter().copied().enumerate().find(is_bad))?.map(|(_, value)| value)
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn timestamps(
    array: &ArrayRef,
    factor: i64,
    ty: &PrimitiveType,
    present: Option<&NullBuffer>,
) -> Result<ScalarBuffer<i64>> {
    let values = numbers::<i64>(array);
    if factor == 1 {
        return Ok(values);
    }
    if outside(&values, i64::MIN / factor, i64::MAX / factor, present).is_some() {
        bail!(InvalidData, "a value overflows {ty}");
    }
    Ok(values.iter().map(|value| value.wrapping_mul(factor)).collect())
}

fn decimals<T: Copy + Into<i128>>(
    values: &[T],
    from_scale: i8,
    ty: &PrimitiveType,
    nulls: Option<NullBuffer>,
    present: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let (precision, factor) = match ty {
        PrimitiveType::Decimal { precision, scale }
            if (0..=i64::from(*scale)).contains(&from_scale.into()) =>
        {
            (*precision, decimal_max(scale - from_scale as u32) + 1)
        }
        _ => bail!(InvalidArgument, "a decimal of scale {from_scale} cannot be written as {ty}"),
    };
    let max = decimal_max(precision) / factor;
    let values = values.iter().map(|value| (*value).into());
    if values
        .clone()
        .enumerate()
        .any(|(row, value): (_, i128)| !(-max..=max).contains(&value) && is_present(present, row))
    {
        bail!(InvalidData, "a value overflows {ty}");
    }
    Ok(columns::decimals(values.map(|value: i128| value.wrapping_mul(factor)), precision, nulls))
}

fn as_binary(array: &ArrayRef, ty: &PrimitiveType) -> Result<BinaryArray> {
    Ok(match array.data_type() {
        DataType::Binary => array.as_binary().clone(),
        DataType::Utf8 => array.as_string::<i32>().clone().into(),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().collect(),
        DataType::Utf8View => array.as_string_view().iter().collect(),
        DataType::LargeBinary => array.as_binary::<i64>().iter().collect(),
        DataType::BinaryView => array.as_binary_view().iter().collect(),
        DataType::FixedSizeBinary(_) => array.as_fixed_size_binary().iter().collect(),
        arrow => bail!(InvalidArgument, "Arrow's {arrow} cannot be written as {ty}"),
    })
}

fn bytes(
    values: BinaryArray,
    ty: &PrimitiveType,
    present: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let mut counted =
        (0..values.len()).filter(|row| is_present(present, *row)).map(|row| values.value(row));
    let length = match ty {
        PrimitiveType::String
            if !is_all_utf8(&values) && counted.any(|value| str::from_utf8(value).is_err()) =>
        {
            bail!(InvalidData, "a value is not valid UTF-8");
        }
        PrimitiveType::Fixed(length) => Some(*length as usize),
        PrimitiveType::Uuid => Some(16),
        _ => None,
    };
    if let Some(value) = length.and_then(|length| counted.find(|value| value.len() != length)) {
        bail!(InvalidData, "a value of {} bytes does not fit {ty}", value.len());
    }
    Ok(Arc::new(values))
}

/// Turns strings into UUIDs.
pub(super) fn parse_uuids(array: &ArrayRef, present: Option<&NullBuffer>) -> Result<ArrayRef> {
    let values = as_binary(array, &PrimitiveType::Uuid)?;
    let parse = |row| match Uuid::try_parse_ascii(values.value(row)) {
        Ok(uuid) if values.is_valid(row) => Ok(Some(uuid.into_bytes())),
        _ if is_present(present, row) => bail!(InvalidData, "a value is not a UUID"),
        _ => Ok(None),
    };
    Ok(Arc::new((0..values.len()).map(parse).collect::<Result<BinaryArray>>()?))
}

/// Checks all values in one pass over their buffer.
fn is_all_utf8(values: &BinaryArray) -> bool {
    let (offsets, data) = (values.value_offsets(), values.value_data());
    let all = &data[span(offsets, 0..values.len())];
    let starts_a_character =
        |offset: &i32| data.get(*offset as usize).is_none_or(|byte| !is_continuation(*byte));
    all.is_ascii()
        || (simdutf8::basic::from_utf8(all).is_ok() && offsets.iter().all(starts_a_character))
}
