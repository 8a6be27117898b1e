//! Reads the values of databases that Iceberg's types do not hold: infinities, and those that are
//! stored as text.

use chrono::DateTime;
use num_bigint::{BigInt, Sign};

use super::json::Json;
use super::scalar;
use super::shape::Encoding;
use frazil_base::definition::Kind;
use frazil_base::error::{Result, err};

/// The most digits of a decimal that is stored as text. PostgreSQL's `numeric` has up to 147,455.
const MAX_DIGITS: usize = 150_000;

/// The microseconds that Debezium writes for PostgreSQL's `infinity` and `-infinity` in a `timestamp`.
const INFINITIES: [i64; 2] = [9_223_372_036_825_200_000, -9_223_372_036_832_400_000];

/// The days that it writes for them in a `date`, which have overflowed into the far past. The log has
/// the first of each. A snapshot has one of the others, depending on the connector's time zone.
const OVERFLOWED_DAYS: [&[&str]; 2] =
    [&["-2147472692", "-622191234", "-622191233"], &["-2147472691", "-625821272", "-625821271"]];

/// An infinity, as a value that sorts after or before the real ones of its kind.
#[inline]
pub(super) fn infinity(value: Json, kind: Kind) -> Option<i64> {
    let spellings: [&[&str]; 2] = match kind {
        Kind::Date => OVERFLOWED_DAYS,
        Kind::Timestamp | Kind::Timestamptz => [&["\"infinity\""], &["\"-infinity\""]],
        _ => return None,
    };
    let micros = INFINITIES[spellings.iter().position(|own| own.contains(&value.raw()))?];
    Some(if kind == Kind::Date { micros / 86_400_000_000 } else { micros })
}

/// The text of a value in an encoding that [is no text itself](Encoding::needs_spelling).
pub(super) fn text(value: Json, encoding: Encoding) -> Result<String> {
    match encoding {
        Encoding::VariableScale => {
            let parts = value.object()?;
            let part = |name| {
                parts.get(name).ok_or_else(|| err!(InvalidData, "a decimal lacks its `{name}`"))
            };
            let digits = part("value")?;
            match decimal(&scalar::binary(digits)?, scalar::integer(part("scale")?)?) {
                Some(text) => Ok(text),
                None => value.is_not("a decimal"),
            }
        }
        Encoding::Unscaled(scale) if value.is_string() => {
            decimal(&scalar::binary(value)?, scale.into())
                .map_or_else(|| value.is_not("a decimal"), Ok)
        }
        Encoding::TimeOfDay(unit) if !value.is_string() => {
            let (ticks, per_second) = (scalar::integer(value)?, (1_000_000_000 / unit) as u64);
            let (sign, seconds) =
                (if ticks < 0 { "-" } else { "" }, ticks.unsigned_abs() / per_second);
            let fraction = fraction(ticks.unsigned_abs() % per_second, per_second);
            let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
            Ok(format!("{sign}{hours:02}:{minutes:02}:{:02}{fraction}", seconds % 60))
        }
        Encoding::Timestamp(unit) if !value.is_string() => {
            let (ticks, per_second) = (scalar::integer(value)?, 1_000_000_000 / unit);
            let Some(time) = DateTime::from_timestamp(ticks.div_euclid(per_second), 0) else {
                return value.is_not("a time");
            };
            let fraction = fraction(ticks.rem_euclid(per_second) as u64, per_second as u64);
            Ok(format!("{}{fraction}", time.format("%FT%T")))
        }
        _ => value.text().map(Into::into),
    }
}

/// A point and as many digits as the unit has, so that texts sort as their times do.
fn fraction(ticks: u64, per_second: u64) -> String {
    format!(".{ticks:0width$}", width = per_second.ilog10() as usize)
}

/// A decimal of any size as text, from its unscaled value in two's complement. None if that has no
/// bytes, or the text would have too many digits.
pub(crate) fn decimal(unscaled: &[u8], scale: i64) -> Option<String> {
    // A byte is worth less than three digits.
    if !(1..=MAX_DIGITS / 2).contains(&unscaled.len()) || scale.unsigned_abs() > MAX_DIGITS as u64 {
        return None;
    }
    let (sign, digits) = BigInt::from_signed_bytes_be(unscaled).into_parts();
    let (mut text, places) = (digits.to_string(), scale.unsigned_abs() as usize);
    if scale > 0 {
        text.insert_str(0, &"0".repeat((places + 1).saturating_sub(text.len())));
        text.insert(text.len() - places, '.');
    } else if sign != Sign::NoSign {
        text.push_str(&"0".repeat(places));
    }
    Some(if sign == Sign::Minus { format!("-{text}") } else { text })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(frazil_base::seeded!(256))]

        #[test]
        fn a_large_decimal_is_spelt_as_a_small_one(digits in any::<i128>(), shift in 0..127, scale in 0..50_u32) {
            let digits = digits >> shift;
            let expected = frazil_base::display::decimal(digits, scale);
            prop_assert_eq!(decimal(&digits.to_be_bytes(), scale.into()), Some(expected));
        }
    }
}
