//! Partition transforms over whole columns in storage form.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, Int32Array, Int64Array};
use iceberg::spec::{PrimitiveType, Transform};

use super::Field;
use super::calendar::date_of;
use crate::columns::Values;
use crate::error::{Result, bail};
use crate::value::{from_big_endian, shortest_length};

const MICROS_PER_HOUR: i64 = 3_600_000_000;

/// Transforms a column. The result is in storage form too, and null where the source is.
pub(super) fn apply(field: &Field, source: &ArrayRef) -> Result<ArrayRef> {
    let values = Values::of(source)?;
    let nanos = matches!(field.source, PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs);
    let micros = |time: i64| if nanos { time.div_euclid(1000) } else { time };
    let of_days = |transform, days: i64| match transform {
        Transform::Year => (date_of(days).0 - 1970) as i32,
        Transform::Month => {
            let (year, month, _) = date_of(days);
            ((year - 1970) * 12 + i64::from(month) - 1) as i32
        }
        _ => days as i32,
    };
    let ints: Vec<i32> = match (field.transform, values) {
        (Transform::Identity, _) => return Ok(source.clone()),
        (Transform::Truncate(width), _) => return truncate(field, source, width),
        (Transform::Bucket(count), _) => {
            let hashes = hashes(&field.source, values, micros)?.into_iter();
            hashes.map(|hash| ((hash & 0x7fff_ffff) % count) as i32).collect()
        }
        (Transform::Hour, Values::Long(times)) => {
            times.iter().map(|time| micros(*time).div_euclid(MICROS_PER_HOUR) as i32).collect()
        }
        (
            transform @ (Transform::Year | Transform::Month | Transform::Day),
            Values::Long(times),
        ) => {
            let days = times.iter().map(|time| micros(*time).div_euclid(24 * MICROS_PER_HOUR));
            days.map(|days| of_days(transform, days)).collect()
        }
        (transform @ (Transform::Year | Transform::Month | Transform::Day), Values::Int(dates)) => {
            dates.iter().map(|days| of_days(transform, (*days).into())).collect()
        }
        (transform, _) => bail!(Unsupported, "{transform} does not apply to {}", field.source),
    };
    Ok(Arc::new(Int32Array::new(ints.into(), source.nulls().cloned())))
}

fn murmur(mut bytes: &[u8]) -> u32 {
    // Reading a slice cannot fail.
    murmur3::murmur3_32(&mut bytes, 0).unwrap_or_default()
}

fn hashes(ty: &PrimitiveType, values: Values, micros: impl Fn(i64) -> i64) -> Result<Vec<u32>> {
    let decimal = |v: i128| murmur(&v.to_be_bytes()[16 - shortest_length(v)..]);
    let is_decimal = matches!(ty, PrimitiveType::Decimal { .. });
    let number =
        |v: i64| if is_decimal { decimal(v.into()) } else { murmur(&micros(v).to_le_bytes()) };
    let bytes = |v: &[u8]| if is_decimal { decimal(from_big_endian(v)) } else { murmur(v) };
    Ok(match values {
        Values::Int(values) => values.iter().map(|v| number((*v).into())).collect(),
        Values::Long(values) => values.iter().map(|v| number(*v)).collect(),
        Values::Bytes(values) => (0..values.len()).map(|row| bytes(values.value(row))).collect(),
        _ => bail!(Unsupported, "bucket does not apply to {ty}"),
    })
}

/// The truncate transform. Integers near the minimum wrap around, as they do in Iceberg Java.
fn truncate(field: &Field, source: &ArrayRef, width: u32) -> Result<ArrayRef> {
    let nulls = source.nulls().cloned();
    let floor = |v: i64| v.wrapping_sub(v.rem_euclid(width.into()));
    let width = width as usize;
    Ok(match (Values::of(source)?, &field.source) {
        (Values::Int(values), _) => Arc::new(Int32Array::new(
            values.iter().map(|v| floor((*v).into()) as i32).collect(),
            nulls,
        )),
        (Values::Long(values), _) => {
            Arc::new(Int64Array::new(values.iter().map(|v| floor(*v)).collect(), nulls))
        }
        (Values::Bytes(values), PrimitiveType::Decimal { .. }) => {
            let floor = |v: i128| v.wrapping_sub(v.rem_euclid(width as i128)).to_be_bytes();
            Arc::new(
                values.iter().map(|v| v.map(from_big_endian).map(floor)).collect::<BinaryArray>(),
            )
        }
        (Values::Bytes(values), ty) => {
            let text = *ty == PrimitiveType::String;
            Arc::new(
                values
                    .iter()
                    .map(|v| v.map(|v| crate::truncate::prefix(v, width, text)))
                    .collect::<BinaryArray>(),
            )
        }
        (_, ty) => bail!(Unsupported, "truncate does not apply to {ty}"),
    })
}
