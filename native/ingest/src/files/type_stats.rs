//! What the values of a column show of its type and its spelling.

use crate::records::date_time::{Order, ParsedDateTime};
use crate::records::number::{Digits, Style, is_identifier};
use crate::records::{Json, quote};
use frazil_base::definition::{Kind, Type};

/// The words that mean null in a column that is not text. The first three also do in a text column.
pub(super) const NULL_WORDS: [&str; 11] =
    ["NA", "NULL", "\\N", "null", "N/A", "n/a", "#N/A", "<NA>", "None", "na", "-"];

/// A value, and its file and line, for a message.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) place: String,
    pub(super) value: String,
}

/// Statistics of the values that parse as numbers with one particular decimal mark.
#[derive(Clone, Debug, Default)]
pub(super) struct Numbers {
    pub(super) count: u64,
    pub(super) is_grouped: bool,
    /// Whether any value contains the decimal mark.
    pub(super) is_marked: bool,
    is_real: bool,
    has_exponent: bool,
    exceeds_long: bool,
    pub(super) exceeds_int: bool,
    whole: usize,
    scale: usize,
    is_inexact: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct TypeStats {
    /// How many values are not null.
    pub(super) count: u64,
    /// The first sighting of each of [`NULL_WORDS`].
    pub(super) null_words: [Option<Sighting>; NULL_WORDS.len()],
    booleans: u64,
    /// With a decimal point, and with a decimal comma.
    pub(super) numbers: [Numbers; 2],
    /// NaN and the infinities, which count as numbers too.
    specials: u64,
    /// Whether any number looks like an identifier, such as one with a leading zero.
    has_identifier: bool,
    /// How many values are two capital letters, like country codes.
    codes: u64,
    times: u64,
    /// How many values are dates. `ordered` counts those that are valid under each [`Order`].
    dates: u64,
    ordered: [u64; 2],
    has_time: bool,
    has_zone: bool,
    /// Whether any date has slashes or dashes, and its year last.
    is_slashed: bool,
    pub(super) short_year: Option<Sighting>,
    pub(super) ambiguous_date: Option<Sighting>,
    pub(super) ambiguous_number: Option<Sighting>,
    /// The first value that is nothing but text.
    pub(super) text: Option<Sighting>,
}

impl Numbers {
    fn add(&mut self, plain: &[u8], digits: Digits, is_grouped: bool) {
        self.count += 1;
        self.is_grouped |= is_grouped;
        self.is_marked |= digits.fraction.is_some();
        self.has_exponent |= digits.has_exponent;
        self.whole = self.whole.max(digits.whole);
        self.scale = self.scale.max(digits.fraction.unwrap_or(0));
        self.is_inexact = self.is_inexact || !digits.fits_double(plain);
        if digits.fraction.is_some() || digits.has_exponent {
            self.is_real = true;
        } else if digits.whole > 9 {
            self.exceeds_long |= lexical_core::parse::<i64>(plain).is_err();
            self.exceeds_int |= lexical_core::parse::<i32>(plain).is_err();
        }
    }

    /// The type that holds all the numbers, or None if no numeric type does.
    fn ty(&self, has_specials: bool) -> Option<Type> {
        match self.is_real || has_specials {
            false => (!self.exceeds_long).then(|| Kind::Long.into()),
            true if !self.is_inexact => Some(Kind::Double.into()),
            true => (self.whole + self.scale <= 38 && !self.has_exponent && !has_specials)
                .then(|| Type { size: 38, scale: self.scale as u32, ..Kind::Decimal.into() }),
        }
    }
}

fn is_plainly_date(text: &[u8]) -> bool {
    ParsedDateTime::parse(text, None).is_some_and(|moment| moment.has_date() && !moment.is_short)
}

fn note(slot: &mut Option<Sighting>, text: &[u8], place: &dyn Fn() -> String) {
    slot.get_or_insert_with(|| Sighting { place: place(), value: quote(text) });
}

impl TypeStats {
    /// Takes one CSV cell. `nulls` are the user's words for null, which replace the default ones.
    pub(super) fn see_cell(
        &mut self,
        cell: &[u8],
        nulls: Option<&[String]>,
        format: Option<&str>,
        place: &dyn Fn() -> String,
    ) {
        let text = cell.trim_ascii();
        if text.is_empty()
            || nulls.is_some_and(|nulls| nulls.iter().any(|word| word.as_bytes() == text))
        {
            return;
        }
        if let Some(at) =
            NULL_WORDS.iter().position(|word| word.as_bytes() == text).filter(|_| nulls.is_none())
        {
            return note(&mut self.null_words[at], text, place);
        }
        self.count += 1;
        self.codes += u64::from(matches!(text, [b'A'..=b'Z', b'A'..=b'Z']));
        let is_formatted = format.is_some() && self.see_moment(text, format, true, place);
        if ["true", "false"].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text)) {
            self.booleans += 1;
        } else if !(self.see_number(text, place)
            || is_formatted
            || self.see_moment(text, None, true, place))
        {
            note(&mut self.text, text, place);
        }
    }

    /// Takes a JSON string, number or boolean. A string counts as text unless it is a date, a time,
    /// NaN or an infinity. Dates that are not in ISO 8601 are guessed only in top-level fields.
    pub(super) fn see_json(
        &mut self,
        value: Json,
        is_top: bool,
        format: Option<&str>,
        place: &dyn Fn() -> String,
    ) {
        self.count += 1;
        let text = value.raw().trim_matches('"').as_bytes();
        match value.raw().as_bytes()[0] {
            b't' | b'f' => self.booleans += 1,
            _ if matches!(text, b"NaN" | b"Infinity" | b"-Infinity") => {
                self.see_number(text, place);
            }
            b'"' if self.see_moment(text, format, is_top && is_plainly_date(text), place) => {}
            b'"' => note(&mut self.text, text, place),
            _ => Digits::of(text)
                .into_iter()
                .for_each(|digits| self.numbers[0].add(text, digits, false)),
        }
    }

    fn see_number(&mut self, text: &[u8], place: &dyn Fn() -> String) -> bool {
        if !matches!(
            text[0],
            b'0'..=b'9' | b'-' | b'+' | b'(' | 0xe2 | b'.' | b',' | b'n' | b'N' | b'i' | b'I'
        ) {
            return false;
        }
        if !text.iter().any(u8::is_ascii_digit) && lexical_core::parse::<f64>(text).is_ok() {
            self.specials += 1;
            self.numbers.iter_mut().for_each(|numbers| numbers.count += 1);
            return true;
        }
        let readings = [false, true].map(|comma| {
            let plain = Style { comma, groups: true }.plain(text)?;
            // With plain spaces and no fraction, it is more likely a phone number.
            let digits =
                Digits::of(&plain).filter(|d| d.fraction.is_some() || !text.contains(&b' '))?;
            self.numbers[usize::from(comma)].add(
                &plain,
                digits,
                plain.len() != text.len() || text.ends_with(b"-"),
            );
            Some(plain)
        });
        if matches!(&readings, [Some(one), Some(other)] if one != other) {
            note(&mut self.ambiguous_number, text, place);
        }
        let is_number = readings != [None, None];
        let is_code = || text.contains(&b'E') && text.iter().all(u8::is_ascii_alphanumeric);
        self.has_identifier |= is_number && (is_identifier(text) || is_code());
        is_number
    }

    fn see_moment(
        &mut self,
        text: &[u8],
        format: Option<&str>,
        is_lenient: bool,
        place: &dyn Fn() -> String,
    ) -> bool {
        let is_iso = || text.get(4) == Some(&b'-') && text[0].is_ascii_digit();
        let may_be = is_lenient || format.is_some() || is_iso();
        let Some(moment) = may_be.then(|| ParsedDateTime::parse(text, format)).flatten() else {
            return false;
        };
        if !moment.has_date() {
            self.times += u64::from(moment.offset.is_none() && text.len() >= 7);
            return true;
        }
        self.dates += 1;
        self.ordered = [0, 1].map(|at| self.ordered[at] + u64::from(moment.days[at].is_some()));
        self.has_time |= moment.nanos.is_some();
        self.has_zone |= moment.offset.is_some();
        self.is_slashed |= moment.separator.is_some_and(|separator| separator != b'.');
        if moment.is_short {
            note(&mut self.short_year, text, place);
        }
        if moment.is_ambiguous() {
            note(&mut self.ambiguous_date, text, place);
        }
        true
    }

    /// Whether every value is a number, with a decimal comma if `comma` and otherwise a point.
    pub(super) fn is_numeric(&self, comma: bool) -> bool {
        self.count > self.specials && self.numbers[usize::from(comma)].count == self.count
    }

    /// Whether the decimal mark is a comma. None if the values do not show it.
    pub(super) fn comma(&self) -> Option<bool> {
        let [point, comma] = &self.numbers;
        match point.count.cmp(&comma.count) {
            std::cmp::Ordering::Greater if point.is_marked || point.is_grouped => Some(false),
            // Groups alone may be an address such as 192.168.100.200.
            std::cmp::Ordering::Less if comma.is_marked => Some(true),
            _ => None,
        }
    }

    /// The order of day and month, if values show it.
    pub(super) fn order(&self) -> Option<Order> {
        match self.ordered.map(|count| count < self.dates) {
            // If both orders occur, the day comes first, and a date with the month first is
            // refused.
            [false, true] | [true, true] => Some(Order::Day),
            [true, false] => Some(Order::Month),
            [false, false] => None,
        }
    }

    pub(super) fn is_dotted(&self) -> bool {
        self.ambiguous_date.is_some() && !self.is_slashed
    }

    /// Whether JSON numbers or booleans are mixed with values of another type.
    pub(super) fn mixes_json(&self) -> bool {
        let numbers = self.numbers[0].count;
        (numbers > self.specials && numbers < self.count)
            || (1..self.count).contains(&self.booleans)
    }

    pub(super) fn is_codes(&self) -> bool {
        self.count > 0 && self.codes == self.count
    }

    /// Whether most values are of one type other than text.
    pub(super) fn is_nearly_typed(&self) -> bool {
        let counts = [self.numbers[0].count, self.numbers[1].count, self.dates, self.booleans];
        !self.has_identifier && counts.iter().any(|count| 2 * count > self.count)
    }

    /// The narrowest type that loses nothing. None means text.
    pub(super) fn ty(&self, comma: bool) -> Option<Type> {
        let kind = match self.count {
            0 => return None,
            all if all == self.booleans => Kind::Boolean,
            all if all == self.times => Kind::Time,
            all if all == self.dates && self.has_zone => Kind::Timestamptz,
            all if all == self.dates && self.has_time => Kind::Timestamp,
            all if all == self.dates => Kind::Date,
            _ if self.is_numeric(comma) && !self.has_identifier => {
                return self.numbers[usize::from(comma)].ty(self.specials > 0);
            }
            _ => return None,
        };
        Some(kind.into())
    }
}
