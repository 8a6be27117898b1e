//! Reads the numbers, times and binaries of JSON messages. Nothing is rounded.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::date_time::{ParsedDateTime, iso_date};
use super::json::Json;
use super::number::Style;
use super::shape::Encoding;
use frazil_base::definition::Kind;

use frazil_base::error::{Result, bail};
use frazil_base::value::from_big_endian;

#[inline]
pub(crate) fn integer(value: Json) -> Result<i64> {
    value.raw().parse().or_else(|_| value.is_not("a whole number of 64 bits"))
}

/// An integer, which may also be written as `"12"`, `12.0` or `1.2e1`.
#[inline]
pub(crate) fn whole(value: Json) -> Result<i64> {
    value.raw().parse().or_else(|_| {
        let parsed = parse_decimal(value.plain_string().unwrap_or(value.raw()));
        let number = parsed.and_then(|(digits, scale)| rescale(digits, scale, 0)?.try_into().ok());
        number.map_or_else(|| value.is_not("a whole number of 64 bits"), Ok)
    })
}

/// Parses a float, also from a string, which is how Kafka Connect writes NaN and the infinities.
pub(crate) fn float<T: std::str::FromStr + Copy + Into<f64>>(value: Json) -> Result<T> {
    let text = value.raw().trim_matches('"');
    let number: T = text.parse().or_else(|_| value.is_not("a number"))?;
    if number.into().is_infinite() && text.ends_with(|last: char| last.is_ascii_digit()) {
        return value.is_not("within the range of its column");
    }
    Ok(number)
}

/// Like [`float`], but refuses a whole number that a double cannot tell from its neighbours.
pub(crate) fn double(value: Json) -> Result<f64> {
    let number: f64 = float(value)?;
    // Some programs print a large double with all its digits, and others pad it with zeros.
    let is_inexact = |whole: i128| whole != number as i128 && number.to_string() != value.raw();
    if number.abs() >= (1_u64 << 53) as f64 && value.raw().parse().is_ok_and(is_inexact) {
        return value.is_not("a number that a double holds");
    }
    Ok(number)
}

/// A hash or an id in hexadecimal digits is also Base64 for other bytes. Real Base64 of this length
/// has only such characters once in billions of values, apart from zero bytes, which are runs of `A`.
pub(crate) fn refuse_hexadecimal(value: Json) -> Result<()> {
    let text = value.string()?;
    let has_only = |letters: RangeInclusive<u8>| {
        text.bytes().all(|byte| byte.is_ascii_digit() || letters.contains(&byte))
    };
    if text.len() >= 16
        && (has_only(b'a'..=b'f') || (has_only(b'A'..=b'F') && !text.contains("AAA")))
    {
        return value.is_not("Base64, as a binary within JSON must be; it looks hexadecimal");
    }
    Ok(())
}

pub(crate) fn binary(value: Json) -> Result<Vec<u8>> {
    STANDARD.decode(&*value.string()?).or_else(|_| value.is_not("Base64"))
}

#[inline]
pub(crate) fn date(value: Json) -> Result<i64> {
    if let Some(days) = value.plain_string().and_then(|text| iso_date(text.as_bytes())) {
        return Ok(days.into());
    }
    if !value.is_string() {
        return integer(value);
    }
    let date = value.string()?.trim_end_matches('Z').parse::<NaiveDate>();
    date.map(|date| date.to_epoch_days().into()).or_else(|_| value.is_not("a date"))
}

/// A time or a timestamp, in the unit of its kind. `option` is the one that gives numbers a unit.
pub(crate) fn time(value: Json, kind: Kind, encoding: Encoding, option: &str) -> Result<i64> {
    let nanos = match encoding {
        _ if value.is_string() => match parse_time(&value.string()?, kind) {
            Some(nanos) => nanos,
            None => return value.is_not("an ISO 8601 time of its column's kind"),
        },
        Encoding::Ticks(unit) | Encoding::TimeOfDay(unit) | Encoding::Timestamp(unit) => {
            let number = parse_decimal(value.raw());
            let nanos = number.and_then(|(digits, scale)| rescale(digits, scale, unit.ilog10()));
            nanos.map_or_else(|| value.is_not("a time"), Ok)?
        }
        _ => {
            bail!(InvalidData, "nothing tells the unit of a time that is a number; set `{option}`")
        }
    };
    let unit = if matches!(kind, Kind::TimestampNs | Kind::TimestamptzNs) { 1 } else { 1000 };
    let ticks = i64::try_from(nanos / unit).ok().filter(|_| nanos % unit == 0);
    ticks.map_or_else(|| value.is_not("within the range and precision of its column"), Ok)
}

fn parse_time(text: &str, kind: Kind) -> Option<i128> {
    let nanos = |seconds: i64, nanos: u32| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    // A year past 9999 has a sign. The calendar repeats every 400 years, and the parsers end too soon.
    if let Some((year, rest)) = text.strip_prefix('+').and_then(|text| text.split_once('-')) {
        let year: u32 = year.parse().ok()?;
        let cycles = i64::from(year / 400) - 5;
        let near = parse_time(&format!("{}-{rest}", 2000 + year % 400), kind)?;
        return Some(near + nanos(cycles * 146_097 * 86_400, 0));
    }
    // The usual spellings are read the quick way. Flink writes a space in place of the `T`.
    if kind != Kind::Time
        && text.as_bytes().get(..10).and_then(iso_date).is_some()
        && let Some(ParsedDateTime { days: [Some(days), _], nanos: Some(time), offset, .. }) =
            ParsedDateTime::parse(text.as_bytes(), None)
    {
        let offset = match kind {
            Kind::Timestamp | Kind::TimestampNs => offset.is_none_or(|east| east == 0).then_some(0),
            _ => offset,
        };
        return Some(nanos(i64::from(days) * 86_400 - i64::from(offset?), 0) + i128::from(time));
    }
    let local = text.trim_end_matches('Z');
    let instant = match kind {
        Kind::Time => {
            let time: NaiveTime = local.parse().ok()?;
            return Some(nanos(time.num_seconds_from_midnight().into(), time.nanosecond()));
        }
        Kind::Timestamp | Kind::TimestampNs => local.parse::<NaiveDateTime>().ok()?.and_utc(),
        _ => text.parse::<DateTime<chrono::Utc>>().ok()?,
    };
    Some(nanos(instant.timestamp(), instant.timestamp_subsec_nanos()))
}

pub(crate) fn unscaled(value: Json) -> Result<i128> {
    match binary(value)? {
        bytes if (1..=16).contains(&bytes.len()) => Ok(from_big_endian(&bytes)),
        _ => value.is_not("a decimal of at most 38 digits"),
    }
}

pub(crate) fn rescale(digits: i128, from: i64, to: u32) -> Option<i128> {
    let power = |exponent: i64| 10_i128.checked_pow(exponent.try_into().ok()?);
    match i64::from(to) - from {
        _ if digits == 0 => Some(0),
        up @ 0.. => digits.checked_mul(power(up)?),
        down => power(-down).filter(|power| digits % power == 0).map(|power| digits / power),
    }
}

/// The digits of a number, and their scale.
pub(crate) fn parse_decimal(text: &str) -> Option<(i128, i64)> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, written) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let fraction = written.trim_end_matches('0');
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let add = |sum: i128, byte: u8| {
        (sum < i128::MAX / 10 && byte.is_ascii_digit()).then(|| 10 * sum + i128::from(byte - b'0'))
    };
    let digits = whole.bytes().chain(fraction.bytes()).try_fold(0, add)?;
    (whole.len() + written.len() > 0)
        .then_some((if number.starts_with('-') { -digits } else { digits }, scale))
}

/// A decimal, unscaled at `scale`.
#[inline]
pub(crate) fn decimal(value: Json, scale: u32, encoding: Encoding) -> Result<i128> {
    let is_base64 = matches!(encoding, Encoding::Unscaled(_));
    let text = value.plain_string().filter(|_| !is_base64).unwrap_or(value.raw());
    match Style::default().short(text.as_bytes(), scale) {
        Some(unscaled) => Ok(unscaled.into()),
        None => any_decimal(value, scale, encoding),
    }
}

fn any_decimal(value: Json, scale: u32, encoding: Encoding) -> Result<i128> {
    let (digits, from) = match encoding {
        Encoding::Unscaled(from) if value.is_string() => (unscaled(value)?, from.into()),
        _ => match parse_decimal(value.raw().trim_matches('"')) {
            Some(parsed) => parsed,
            None => return value.is_not("a decimal. For Debezium's events with no schema part, its `decimal.handling.mode` must be string or double"),
        },
    };
    rescale(digits, from, scale).map_or_else(|| value.is_not("within its column's scale"), Ok)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use frazil_base::display;

    proptest! {
        #![proptest_config(frazil_base::seeded!(256))]

        #[test]
        fn a_decimal_comes_back_from_its_text(digits in any::<i64>(), scale in 0..19_u32) {
            let (parsed, from) = parse_decimal(&display::decimal(digits.into(), scale)).unwrap();
            prop_assert_eq!(rescale(parsed, from, scale), Some(digits.into()));
            prop_assert_eq!(rescale(parsed * 10 + 1, i64::from(scale) + 1, scale), None);
        }
    }
}
