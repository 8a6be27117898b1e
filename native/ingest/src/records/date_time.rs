//! Dates and times in their common spellings.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Month, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

/// Which comes first in a date such as 01/02/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Order {
    Day,
    Month,
}

/// A date, a time of day, or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ParsedDateTime {
    /// The days since 1970 under each [`Order`]. Most spellings give the same under both.
    pub(crate) days: [Option<i32>; 2],
    /// The separator, if the date is three numbers with the year last.
    pub(crate) separator: Option<u8>,
    /// Whether the year has two digits, and so is taken to lie in 1970 to 2069.
    pub(crate) is_short: bool,
    pub(crate) nanos: Option<i64>,
    /// Seconds east of UTC.
    pub(crate) offset: Option<i32>,
}

/// What is left to read.
struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, word: &str) -> bool {
        let start = self.0.get(..word.len());
        let found = start.is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    fn number(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
        value(Some(self.take(u8::is_ascii_digit)).filter(|taken| digits.contains(&taken.len()))?)
    }

    /// Reads a word, or a number without its ordinal suffix such as `st`.
    fn part(&mut self) -> &'a [u8] {
        match self.take(u8::is_ascii_digit) {
            [] => self.take(u8::is_ascii_alphabetic),
            digits => {
                let _ = digits.len() <= 2 && ["st", "nd", "rd", "th"].iter().any(|e| self.skip(e));
                digits
            }
        }
    }

    fn gap(&mut self) -> &'a [u8] {
        self.take(|byte| b"-/., ".contains(byte))
    }

    fn date(&mut self) -> Option<ParsedDateTime> {
        let mut first = self.part();
        if str::from_utf8(first).is_ok_and(|word| word.parse::<chrono::Weekday>().is_ok()) {
            self.gap();
            first = self.part();
        }
        let (gap, second, next_gap, third) = (self.gap(), self.part(), self.gap(), self.part());
        let named =
            |word: &[u8]| Some(str::from_utf8(word).ok()?.parse::<Month>().ok()? as u32 + 1);
        let small = |digits: &[u8]| value(digits).filter(|_| digits.len() <= 2);
        let is_even = gap == next_gap && matches!(gap, b"-" | b"/" | b".");
        let is_short = first.len() != 4 && third.len() == 2;
        let year = || match (value(third)?, third.len()) {
            (year, 4) => Some(year),
            (year, 2) => Some(year + if year < 70 { 2000 } else { 1900 }),
            _ => None,
        };
        let mut separator = None;
        let days = match (named(first), named(second)) {
            (Some(month), _) => [days(year()?, month, small(second)?); 2],
            (_, month) if first.len() == 4 && is_even => {
                [days(value(first)?, month.or(small(second))?, small(third)?); 2]
            }
            (_, Some(month)) => [days(year()?, month, small(first)?); 2],
            // 1.2.10 is a version.
            _ if !is_even || (is_short && gap != b"/" && first.len() + second.len() < 4) => {
                return None;
            }
            _ => {
                separator = Some(gap[0]);
                let (first, second) = (small(first)?, small(second)?);
                [days(year()?, second, first), days(year()?, first, second)]
            }
        };
        (days != [None; 2]).then_some(ParsedDateTime {
            days,
            separator,
            is_short,
            ..ParsedDateTime::default()
        })
    }

    fn time(&mut self) -> Option<i64> {
        let mut hour = self.number(1..=2)?;
        let minute = self.skip(":").then(|| self.number(2..=2))??;
        let (mut second, mut nanos) = (0, 0);
        if self.skip(":") {
            second = self.number(2..=2)?;
            if self.skip(".") || self.skip(",") {
                let digits = self.take(u8::is_ascii_digit);
                nanos = value(digits)? * 10_u32.pow(9 - digits.len() as u32);
            }
        }
        let _ = self.skip(" ") || self.skip("\u{202f}");
        if let Some(half) = ["am", "pm"].iter().position(|word| self.skip(word)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as u32)?;
        }
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanos).map(nanos_of)
    }

    /// Reads the rest as a UTC offset. Returns None if it is malformed, and `Some(None)` if it is
    /// empty.
    fn offset(&mut self) -> Option<Option<i32>> {
        self.skip(" ");
        let is_named = ["z", "utc", "gmt"].iter().any(|word| self.skip(word));
        let Some(sign) = [("+", 1), ("-", -1)].into_iter().find(|(sign, _)| self.skip(sign)) else {
            return self.0.is_empty().then_some(is_named.then_some(0));
        };
        let (hours, minutes) = match self.take(u8::is_ascii_digit) {
            digits @ [_, _, _, _] => (value(&digits[..2])?, value(&digits[2..])?),
            digits if self.skip(":") => (value(digits)?, self.number(2..=2)?),
            digits => (value(digits)?, 0),
        };
        (self.0.is_empty() && hours <= 18 && minutes < 60)
            .then(|| Some(sign.1 * (3600 * hours + 60 * minutes) as i32))
    }
}

#[inline]
fn value(digits: &[u8]) -> Option<u32> {
    let add =
        |sum: u32, byte: &u8| byte.is_ascii_digit().then(|| 10 * sum + u32::from(byte - b'0'));
    (1..=9).contains(&digits.len()).then(|| digits.iter().try_fold(0, add))?
}

#[inline]
fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    NaiveDate::from_ymd_opt(year as i32, month, day).map(|date| date.to_epoch_days())
}

fn nanos_of(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * 1_000_000_000 + i64::from(time.nanosecond())
}

/// The days since 1970 of a date such as 2026-01-31.
#[inline]
pub(crate) fn iso_date(text: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else {
        return None;
    };
    let (year, month, day) = (value(&text[..4])?, value(&text[5..7])?, value(&text[8..])?);
    if !((1..=12).contains(&month) && (1..=28).contains(&day) && year > 0) {
        return days(year, month, day);
    }
    // In years that start in March, the leap day is the last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    Some(
        (365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day) as i32
            - 719_469,
    )
}

/// The seconds east of UTC of a zone such as `UTC` or `+01:00`.
pub(crate) fn offset(text: &str) -> Option<i32> {
    Text(text.as_bytes()).offset()?
}

impl ParsedDateTime {
    /// `format` is a pattern of `strftime`, which is tried first.
    pub(crate) fn parse(text: &[u8], format: Option<&str>) -> Option<Self> {
        if let Some(moment) = format.and_then(|format| Self::formatted(text, format)) {
            return Some(moment);
        }
        let (mut rest, mut moment) = (Text(text), Self::default());
        if let Some(days) = text.get(..10).and_then(iso_date) {
            (rest.0, moment.days) = (&text[10..], [Some(days); 2]);
        } else if !text.iter().take(3).any(|byte| *byte == b':') {
            moment = rest.date()?;
        }
        if moment.has_date() {
            if matches!(rest.0, b"" | b"Z") {
                return Some(moment);
            }
            (rest.skip("T") || rest.skip(", ") || rest.skip(" ")).then_some(())?;
        }
        Some(Self { nanos: Some(rest.time()?), offset: rest.offset()?, ..moment })
    }

    fn formatted(text: &[u8], format: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, StrftimeItems::new(format))
            .ok()?;
        if parsed.hour_mod_12().is_some() && parsed.minute().is_none() {
            parsed.set_minute(0).ok()?;
        }
        let nanos = parsed.hour_mod_12().map(|_| parsed.to_naive_time().map(nanos_of));
        Some(Self {
            days: [Some(parsed.to_naive_date().ok()?.to_epoch_days()); 2],
            nanos: nanos.transpose().ok()?,
            offset: parsed.offset(),
            ..Self::default()
        })
    }

    pub(crate) fn has_date(&self) -> bool {
        self.days != [None; 2]
    }

    pub(crate) fn is_ambiguous(&self) -> bool {
        matches!(self.days, [Some(one), Some(other)] if one != other)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(frazil_base::seeded!(256))]

        #[test]
        fn every_spelling_gives_the_moment(seconds in 0..3_000_000_000_i64) {
            let time = chrono::DateTime::from_timestamp(seconds, 0).unwrap();
            let (days, nanos) = ((seconds / 86_400) as i32, seconds % 86_400 * 1_000_000_000);
            for (date, order) in [
                ("%F", 0), ("%Y/%m/%d", 0), ("%-d.%-m.%Y", 0), ("%d/%m/%y", 0), ("%-m/%-d/%Y", 1),
                ("%m-%d-%Y", 1), ("%-d %B %Y", 1), ("%d-%b-%y", 0), ("%b %-d, %Y", 0),
                ("%a, %d %b %Y", 0), ("%d%b%Y", 0),
            ] {
                for (clock, offset) in [
                    (" %T", None), (" %-I:%M:%S %p", None), (" %T.000 UTC", Some(0)),
                    (" %T-0130", Some(-5400)), (" %T+02", Some(7200)),
                ] {
                    let text = time.format(&format!("{date}{clock}")).to_string();
                    let found = ParsedDateTime::parse(text.as_bytes(), None);
                    let found = found.map(|found| (found.days[order], found.nanos, found.offset));
                    prop_assert_eq!(found, Some((Some(days), Some(nanos), offset)), "{}", text);
                }
            }
        }
    }

    #[test]
    fn iso_dates_are_the_calendars() {
        for days in (-719_528..2_932_000).step_by(17) {
            let text = NaiveDate::from_epoch_days(days).unwrap().to_string();
            assert_eq!(iso_date(text.as_bytes()), Some(days), "{text}");
        }
    }

    #[test]
    fn what_only_looks_like_a_date_is_none() {
        for text in [
            "",
            "1.2.10",
            "10.0.0.1",
            "2026-02-30",
            "13/13/2026",
            "555-12-3456",
            "May",
            "May 2026",
            "24:00",
            "12:3",
            "2026-01-02 noon",
            "2026-01-02T03:04:05+99",
            "1-2-3",
            "3:04:05.",
        ] {
            assert_eq!(ParsedDateTime::parse(text.as_bytes(), None), None, "{text}");
        }
    }
}
