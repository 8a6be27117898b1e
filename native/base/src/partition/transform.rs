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

#[cfg(test)]
mod tests {
    use iceberg::spec::PrimitiveType as P;

    use super::*;
    use crate::columns::single;
    use crate::value::Value::{self, Bytes, Decimal, Int, Long};

    /// 2017-11-16T22:31:08, the time of the spec's examples.
    const MICROS: i64 = 1_510_871_468_000_000;

    fn transformed(transform: Transform, source: &P, value: Value) -> Value {
        let result =
            if matches!(transform, Transform::Truncate(_)) { source.clone() } else { P::Int };
        let field = Field {
            id: 1000,
            name: "p".into(),
            source_id: 1,
            transform,
            source: source.clone(),
            result,
        };
        let column = apply(&field, &single(value, source)).unwrap();
        Values::of(&column).unwrap().value(0).typed(&field.result)
    }

    fn decimal(precision: u32) -> P {
        P::Decimal { precision, scale: 2 }
    }

    /// From Appendix B of the spec.
    #[test]
    fn buckets_follow_the_specs_hashes() {
        let uuid = 0xf79c3e09_677c_4bbd_a479_3f349cb785e7_u128.to_be_bytes();
        for (ty, value, hash) in [
            (P::Int, Int(34), 2017239379),
            (P::Long, Long(34), 2017239379),
            (decimal(9), Decimal(1420), -500754589),
            (decimal(18), Decimal(1420), -500754589),
            (decimal(38), Decimal(1420), -500754589),
            (P::Date, Int(17486), -653330422),
            (P::Time, Long(81_068_000_000), -662762989),
            (P::Timestamp, Long(MICROS), -2047944441),
            (P::Timestamptz, Long(MICROS + 1), -1207196810),
            (P::TimestampNs, Long(MICROS * 1000), -2047944441),
            (P::TimestamptzNs, Long(MICROS * 1000 + 1001), -1207196810),
            (P::String, Bytes("iceberg".into()), 1210000089),
            (P::Uuid, Bytes(uuid.into()), 1488055340),
            (P::Fixed(4), Bytes(vec![0, 1, 2, 3]), -188683207),
            (P::Binary, Bytes(vec![0, 1, 2, 3]), -188683207),
        ] {
            for count in [10, i32::MAX] {
                let bucket = transformed(Transform::Bucket(count as u32), &ty, value.clone());
                assert_eq!(bucket, Int((hash & i32::MAX) % count), "{ty}");
            }
        }
    }

    #[test]
    fn times_and_truncations_round_down() {
        use Transform::{Day, Hour, Month, Truncate, Year};
        for (transform, ty, value, expected) in [
            (Year, P::Date, Int(17486), Int(47)),
            (Month, P::Date, Int(17486), Int(574)),
            (Day, P::Timestamp, Long(MICROS), Int(17486)),
            (Hour, P::TimestampNs, Long(MICROS * 1000), Int(419_686)),
            (Year, P::Date, Int(-1), Int(-1)),
            (Month, P::Timestamptz, Long(-1), Int(-1)),
            (Day, P::TimestampNs, Long(-1), Int(-1)),
            (Hour, P::Timestamp, Long(-1), Int(-1)),
            (Truncate(10), P::Int, Int(1), Int(0)),
            (Truncate(10), P::Long, Long(-1), Long(-10)),
            (Truncate(10), P::Int, Int(i32::MIN), Int(i32::MAX - 1)),
            (Truncate(50), decimal(9), Decimal(1065), Decimal(1050)),
            (Truncate(50), decimal(38), Decimal(-1), Decimal(-50)),
            (Truncate(2), P::String, Bytes("é雪x".into()), Bytes("é雪".into())),
            (Truncate(2), P::Binary, Bytes("é雪x".into()), Bytes("é".into())),
        ] {
            assert_eq!(transformed(transform, &ty, value), expected, "{transform} of {ty}");
        }
    }
}
