//! The folder of a partition, spelt as Iceberg Java spells it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use iceberg::spec::{PrimitiveType, Transform};
use uuid::Uuid;

use super::calendar::date_of;
use super::{Field, Partitioning, Tuple};
use crate::value::Value;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

impl Partitioning {
    /// One `name=value` for each field, escaped and joined by slashes.
    pub fn folder(&self, tuple: &Tuple) -> String {
        let escape =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let levels = self.fields.iter().zip(tuple).map(|(field, value)| {
            let value = value.as_ref().map_or("null".into(), |value| readable(field, value));
            format!("{}={}", escape(&field.name), escape(&value))
        });
        levels.collect::<Vec<_>>().join("/")
    }
}

/// A partition value as people read it, such as `2026-01` for a month.
pub fn readable(field: &Field, value: &Value) -> String {
    use PrimitiveType as P;
    match (value, field.transform, &field.result) {
        (Value::Int(years), Transform::Year, _) => format!("{:04}", 1970 + i64::from(*years)),
        (Value::Int(months), Transform::Month, _) => {
            format!("{:04}-{:02}", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1)
        }
        (Value::Int(hours), Transform::Hour, _) => {
            let (year, month, day) = date_of(hours.div_euclid(24).into());
            format!("{year:04}-{month:02}-{day:02}-{:02}", hours.rem_euclid(24))
        }
        (Value::Int(days), _, P::Date) => date((*days).into()),
        (Value::Long(micros), _, P::Time) => time(*micros),
        (Value::Long(micros), _, P::Timestamp) => timestamp(*micros, 1_000_000),
        (Value::Long(micros), _, P::Timestamptz) => timestamp(*micros, 1_000_000) + "+00:00",
        (Value::Long(nanos), _, P::TimestampNs) => timestamp(*nanos, NANOS_PER_SECOND),
        (Value::Long(nanos), _, P::TimestamptzNs) => timestamp(*nanos, NANOS_PER_SECOND) + "+00:00",
        (Value::Bool(v), ..) => v.to_string(),
        (Value::Int(v), ..) => v.to_string(),
        (Value::Long(v), ..) => v.to_string(),
        (Value::Float(v), ..) => float(&format!("{v:e}")),
        (Value::Double(v), ..) => float(&format!("{v:e}")),
        (Value::Decimal(v), _, P::Decimal { scale, .. }) => decimal(*v, *scale as usize),
        (Value::Decimal(v), ..) => v.to_string(),
        (Value::Bytes(v), _, P::String) => String::from_utf8_lossy(v).into_owned(),
        (Value::Bytes(v), _, P::Uuid) => Uuid::from_slice(v).unwrap_or_default().to_string(),
        (Value::Bytes(v), ..) => STANDARD.encode(v),
    }
}

fn date(days: i64) -> String {
    match date_of(days) {
        (year @ 0..=9999, month, day) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day) => format!("{year:+05}-{month:02}-{day:02}"),
    }
}

fn clock(seconds: i64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Seconds and their fraction appear only if needed, the fraction in groups of three digits.
fn time(micros: i64) -> String {
    let clock = clock(micros / 1_000_000);
    match micros % 1_000_000 {
        0 => clock.strip_suffix(":00").unwrap_or(&clock).to_owned(),
        fraction if fraction % 1000 == 0 => format!("{clock}.{:03}", fraction / 1000),
        fraction => format!("{clock}.{fraction:06}"),
    }
}

fn timestamp(ticks: i64, per_second: i64) -> String {
    let seconds = ticks.div_euclid(per_second);
    let nanos = ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second);
    let fraction = format!(".{nanos:09}");
    format!(
        "{}T{}{}",
        date(seconds.div_euclid(SECONDS_PER_DAY)),
        clock(seconds.rem_euclid(SECONDS_PER_DAY)),
        fraction.trim_end_matches('0').trim_end_matches('.'),
    )
}

/// Places the decimal point in `digits`, whose first digit stands for ten to the `exponent`.
fn positional(digits: &str, exponent: i64) -> String {
    match usize::try_from(exponent + 1) {
        Ok(whole) if whole >= digits.len() => format!("{digits:0<whole$}"),
        Ok(whole @ 1..) => format!("{}.{}", &digits[..whole], &digits[whole..]),
        _ => format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
    }
}

/// Java's spelling of a number that Rust has put in scientific notation.
fn float(scientific: &str) -> String {
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.replace("inf", "Infinity");
    };
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let digits = mantissa.replace(['-', '.'], "");
    let pointed = |text: String| if text.contains('.') { text } else { text + ".0" };
    match exponent.parse() {
        Ok(exponent @ -3..=6) => format!("{sign}{}", pointed(positional(&digits, exponent))),
        _ => format!("{}E{exponent}", pointed(mantissa.into())),
    }
}

fn decimal(unscaled: i128, scale: usize) -> String {
    let sign = if unscaled < 0 { "-" } else { "" };
    let digits = unscaled.unsigned_abs().to_string();
    match digits.len() as i64 - 1 - scale as i64 {
        exponent @ -6.. => format!("{sign}{}", positional(&digits, exponent)),
        exponent => format!("{sign}{}E{exponent}", positional(&digits, 0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelt_as_java_spells_them() {
        let cases = [
            (f64::MAX, "1.7976931348623157E308"),
            (1e7, "1.0E7"),
            (9_999_999.0, "9999999.0"),
            (-0.001, "-0.001"),
            (0.0001, "1.0E-4"),
            (-0.0, "-0.0"),
            (120.5, "120.5"),
            (f64::NEG_INFINITY, "-Infinity"),
            (f64::NAN, "NaN"),
        ];
        for (number, text) in cases {
            assert_eq!(float(&format!("{number:e}")), text);
        }
        assert_eq!([decimal(-5, 2), decimal(1200, 0), decimal(0, 2)], ["-0.05", "1200", "0.00"]);
        assert_eq!([decimal(12, 10), decimal(0, 10)], ["1.2E-9", "0E-10"]);
    }
}
