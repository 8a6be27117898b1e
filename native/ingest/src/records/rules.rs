//! How the values of one column of a file are spelt. Each error names the flag that settles it.

use serde::{Deserialize, Serialize};

use super::date_time::{Order, ParsedDateTime, iso_date};
use super::number::{Digits, Style, is_identifier};
use super::scalar::{parse_decimal, rescale};
use frazil_base::definition::{Kind, Type};
use frazil_base::display;
use frazil_base::error::{Error, Result, bail, err};

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// The column's name, if its type was guessed from the sample.
    pub(crate) guessed: Option<String>,
    /// Whether 007 is refused as a number.
    pub(crate) guards_zeros: bool,
    /// The words that mean null. An empty cell is always null.
    pub(crate) nulls: Vec<String>,
    /// Whether `NA` is refused, since it could be a code as well as a null.
    pub(crate) doubts_na: bool,
    /// Whether nothing has shown the decimal mark, so that 1.234 could be a thousand.
    pub(crate) doubts_mark: bool,
    pub(crate) is_csv: bool,
    /// Whether the spaces around a string are removed.
    pub(crate) trims: bool,
    pub(crate) style: Style,
    pub(crate) order: Option<Order>,
    pub(crate) format: Option<String>,
    /// The UTC offset, in seconds east, of timestamps that have no zone.
    pub(crate) offset: Option<i32>,
    /// The unit, in nanoseconds, of a number in a column of times.
    pub(crate) unit: Option<i64>,
    /// Whether a number in a column of dates counts days.
    pub(crate) counts_days: bool,
    pub(crate) truncates_nanos: bool,
}

/// The start of a value, for a message.
pub(crate) fn quote(text: &[u8]) -> String {
    let start = display::escaped(&text[..text.len().min(200)]);
    let more = if start.chars().count() > 40 { "..." } else { "" };
    format!("'{}{more}'", start.chars().take(40).collect::<String>())
}

/// Decodes hexadecimal digits, with or without `0x` or PostgreSQL's `\x` before them.
pub(crate) fn hexadecimal(text: &[u8]) -> Result<Vec<u8>> {
    let digits = text.strip_prefix(b"0x").or(text.strip_prefix(b"\\x")).unwrap_or(text);
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    let bytes =
        digits.chunks(2).map(|two| Some((digit(two.first())? << 4 | digit(two.get(1))?) as u8));
    bytes
        .collect::<Option<_>>()
        .ok_or_else(|| err!(InvalidData, "{} is not hexadecimal", quote(text)))
}

impl Rules {
    /// For each byte, whether a cell that starts with it needs [`is_null`](Self::is_null).
    pub(super) fn null_starts(&self) -> [bool; 256] {
        let mut starts = [false; 256];
        let words = self.nulls.iter().map(String::as_str).chain(self.doubts_na.then_some("NA"));
        words
            .filter_map(|word| word.bytes().next())
            .for_each(|byte| starts[usize::from(byte)] = true);
        starts
    }

    pub(super) fn is_null(&self, text: &[u8]) -> Result<bool> {
        let is_word = |word: &String| word.as_bytes() == text;
        if self.doubts_na && text == b"NA" {
            bail!(
                InvalidData,
                "'NA' may be a code or a missing value; give the column --type string to keep it, or pass --null NA"
            );
        }
        Ok(self.nulls.iter().any(is_word))
    }

    #[cold]
    fn refuse(&self, text: &[u8], kind: Kind) -> Error {
        let (value, ty) = (quote(text), format!("{kind:?}").to_lowercase());
        let has = |comma| {
            let plain = Style { comma, groups: true }.plain(text);
            plain.is_some_and(|plain| lexical_core::parse::<f64>(&plain).is_ok())
        };
        let is_numeric =
            matches!(kind, Kind::Int | Kind::Long | Kind::Float | Kind::Double | Kind::Decimal);
        let is_plain = !self.style.comma && lexical_core::parse::<f64>(text).is_ok();
        let is_whole = matches!(kind, Kind::Int | Kind::Long);
        let wider = match kind {
            Kind::Date if ParsedDateTime::parse(text, None).is_some_and(|m| m.has_date()) => {
                "timestamp"
            }
            _ if is_whole && (has(false) || has(true)) && !text.iter().all(u8::is_ascii_digit) => {
                "double"
            }
            _ => "string",
        };
        let advice = match &self.guessed {
            _ if self.is_csv
                && is_numeric
                && !is_whole
                && (has(false) || has(true))
                && !is_plain =>
            {
                "; it is not written as the first rows are: see --decimal and --sample-size".into()
            }
            Some(name) => format!(
                ", as the first rows are; pass --type '{name}={wider}' or --sample-size all, or name it in --null if it stands for no value"
            ),
            None if is_numeric || kind == Kind::Boolean => {
                "; if it stands for no value, name it in --null".into()
            }
            None => "; --date-format or --time-unit says how times are written".into(),
        };
        err!(InvalidData, "{value} is not of the type {ty}{advice}")
    }

    #[inline(always)]
    fn guard(&self, text: &[u8]) -> Result<()> {
        if self.doubts_mark || (self.guards_zeros && is_identifier(text)) {
            self.doubt(text)
        } else {
            Ok(())
        }
    }

    fn doubt(&self, text: &[u8]) -> Result<()> {
        if self.guards_zeros && is_identifier(text) {
            let name = self.guessed.as_deref().unwrap_or("COLUMN");
            bail!(
                InvalidData,
                "{} would lose its first character as a number; pass --type '{name}=string' to keep it, or a type of number to drop it",
                quote(text)
            );
        }
        if self.doubts_mark && matches!(text, [.., b'.' | b',', _, _, _]) {
            let read = |comma| {
                Style { comma, groups: true }
                    .plain(text)
                    .filter(|plain| Digits::of(plain).is_some())
            };
            if matches!([read(false), read(true)], [Some(one), Some(other)] if one != other) {
                bail!(
                    InvalidData,
                    "{} may have a decimal mark or a group of thousands; pass --decimal point or --decimal comma",
                    quote(text)
                );
            }
        }
        Ok(())
    }

    /// Parses a fixed-width value into an integer: the value itself, a float's bits, or a count of
    /// days or time units.
    #[inline(always)]
    pub(super) fn number(&self, text: &[u8], kind: Kind) -> Result<i64> {
        let usual = match kind {
            Kind::Long => self.guard(text).map(|()| self.style.short(text, 0))?,
            Kind::Date if self.format.is_none() => iso_date(text).map(i64::from),
            _ => None,
        };
        usual.map_or_else(|| self.any_number(text, kind), Ok)
    }

    fn any_number(&self, text: &[u8], kind: Kind) -> Result<i64> {
        let number = match kind {
            Kind::Long => self.guard(text).map(|()| self.whole(text))?,
            Kind::Int => {
                self.guard(text).map(|()| self.whole(text))?.filter(|n| i32::try_from(*n).is_ok())
            }
            Kind::Double => {
                self.guard(text).map(|()| self.real(text))?.map(|real| real.to_bits() as i64)
            }
            Kind::Float => {
                self.guard(text).map(|()| self.float(text))?.map(|float| float.to_bits().into())
            }
            Kind::Boolean => {
                let words = ["false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"];
                let at = words.iter().position(|word| word.as_bytes().eq_ignore_ascii_case(text));
                at.filter(|at| *at < 2 || self.guessed.is_none()).map(|at| at as i64 % 2)
            }

            _ => self.time(text, kind)?,
        };
        match number {
            Some(number) => Ok(number),
            // Spaces and apostrophes separate thousands under either decimal mark, so try again.
            None if self.guessed.is_none()
                && !self.style.groups
                && text.iter().any(|byte| b" '\xa0\xaf".contains(byte)) =>
            {
                Self { style: Style { groups: true, ..self.style }, ..self.clone() }
                    .number(text, kind)
            }
            None => Err(self.refuse(text, kind)),
        }
    }

    /// Parses an integer. A fraction of zeros is allowed, since some programs always write one.
    #[inline]
    fn whole(&self, text: &[u8]) -> Option<i64> {
        let plain = self.style.plain(text)?;
        let (number, length) = lexical_core::parse_partial(&plain).ok()?;
        match plain.split_at(length) {
            ([.., b'0'..=b'9'], []) => Some(number),
            ([.., b'0'..=b'9'], [b'.', zeros @ ..]) => {
                // Where no value showed the mark, 1.000 may be a thousand.
                let is_clear = zeros.len() != 3 || self.style.groups;
                (is_clear && zeros.iter().all(|byte| *byte == b'0')).then_some(number)
            }
            _ => None,
        }
    }

    #[inline]
    fn real(&self, text: &[u8]) -> Option<f64> {
        let plain = self.style.plain(text)?;
        let real: f64 = lexical_core::parse(&plain).ok()?;
        // Programs print doubles with up to 17 digits, and checking each of those would be slow.
        let is_doubtful =
            |digits: &Digits| digits.significant > 17 || digits.whole > 15 || real == 0.0;
        if self.guessed.is_some()
            && (text.len() > 15 || real == 0.0)
            && Digits::of(&plain)
                .filter(is_doubtful)
                .is_some_and(|digits| !digits.fits_double(&plain))
        {
            return None;
        }
        (real.is_finite() || !text.iter().any(u8::is_ascii_digit)).then_some(real)
    }

    /// Parses a float directly, since going through a double would round twice.
    fn float(&self, text: &[u8]) -> Option<f32> {
        let float: f32 = lexical_core::parse(&self.style.plain(text)?).ok()?;
        (float.is_finite() || !text.iter().any(u8::is_ascii_digit)).then_some(float)
    }

    /// A decimal, unscaled at `scale`.
    #[inline]
    pub(super) fn decimal(&self, text: &[u8], scale: u32) -> Result<i128> {
        self.guard(text)?;
        self.style
            .short(text, scale)
            .map_or_else(|| self.any_decimal(text, scale), |unscaled| Ok(unscaled.into()))
    }

    fn any_decimal(&self, text: &[u8], scale: u32) -> Result<i128> {
        let plain = self.style.plain(text);
        let parsed = plain.and_then(|plain| parse_decimal(str::from_utf8(&plain).ok()?));
        let (digits, from) = parsed.ok_or_else(|| self.refuse(text, Kind::Decimal))?;
        rescale(digits, from, scale).ok_or_else(|| {
            err!(InvalidData, "{} does not fit a decimal of scale {scale}; see --type", quote(text))
        })
    }

    fn time(&self, text: &[u8], kind: Kind) -> Result<Option<i64>> {
        let value = || quote(text);
        let nanos = match (ParsedDateTime::parse(text, self.format.as_deref()), self.unit) {
            (Some(moment), _) if moment.has_date() == (kind == Kind::Time) => return Ok(None),
            (Some(moment), _) => {
                // Dates with dots have the day first wherever they are used.
                let custom = (moment.separator == Some(b'.')).then_some(Order::Day);
                let days = match (self.order.or(custom), moment.days) {
                    (_, [None, None]) => 0,
                    (Some(order), days) => match days[order as usize] {
                        Some(days) => days,
                        None => bail!(
                            InvalidData,
                            "{} is no date with the {} first; see --date-order",
                            value(),
                            format!("{order:?}").to_lowercase()
                        ),
                    },
                    _ if moment.is_ambiguous() => bail!(
                        InvalidData,
                        "{} may have the day or the month first; pass --date-order day or --date-order month",
                        value()
                    ),
                    (_, [Some(days), _] | [_, Some(days)]) => days,
                };
                let is_instant = matches!(kind, Kind::Timestamptz | Kind::TimestamptzNs);
                let offset = match (is_instant, moment.offset, self.offset) {
                    (true, Some(offset), _) | (true, _, Some(offset)) => offset,
                    (true, ..) => bail!(
                        InvalidData,
                        "{} has no time zone, and the column holds instants; pass --time-zone UTC, or an offset such as +01:00",
                        value()
                    ),
                    (false, None, _) => 0,
                    (false, Some(0), None | Some(0)) if self.guessed.is_none() => 0,
                    (false, ..) => bail!(
                        InvalidData,
                        "{} has a time zone, and the type {} has none; give the column --type timestamptz, and pass --time-zone",
                        value(),
                        Type::from(kind)
                    ),
                };
                i128::from(days) * NANOS_PER_DAY + i128::from(moment.nanos.unwrap_or(0))
                    - i128::from(offset) * 1_000_000_000
            }
            (None, Some(unit)) => {
                let number = str::from_utf8(text).ok().and_then(parse_decimal);
                match number.and_then(|(digits, scale)| rescale(digits, scale, unit.ilog10())) {
                    Some(nanos) => nanos,
                    None => return Ok(None),
                }
            }
            (None, None) => return Ok(None),
        };
        let unit = match kind {
            Kind::Date if nanos % NANOS_PER_DAY != 0 => return Ok(None),
            Kind::Date => return Ok(i32::try_from(nanos / NANOS_PER_DAY).ok().map(i64::from)),
            Kind::Time if !(0..NANOS_PER_DAY).contains(&nanos) => return Ok(None),
            Kind::TimestampNs | Kind::TimestamptzNs => 1,
            _ => 1000,
        };
        if nanos % unit != 0 && !self.truncates_nanos {
            bail!(InvalidData, "{} {}", value(), frazil_format::parquet::read::FINER_THAN_MICROS);
        }
        Ok(nanos.div_euclid(unit).try_into().ok())
    }
}
