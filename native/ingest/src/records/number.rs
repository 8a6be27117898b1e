//! Numbers as people write them: with a decimal point or comma, and with groups of digits.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// The thousands separators, besides the point or comma that is not the decimal mark.
const SPACERS: [&str; 5] = ["'", "\u{2019}", "\u{a0}", "\u{202f}", " "];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Style {
    /// Whether the decimal mark is a comma.
    pub(crate) comma: bool,
    pub(crate) groups: bool,
}

impl Style {
    /// Rewrites a number with a decimal point and no thousands separators. Text that is not a
    /// number may be returned unchanged.
    #[inline]
    pub(crate) fn plain(self, text: &[u8]) -> Option<Cow<'_, [u8]>> {
        if self == Self::default() { Some(text.into()) } else { self.respell(text) }
    }

    /// The fast path for short numbers with at most `scale` decimals. Returns the unscaled value.
    #[inline(always)]
    pub(crate) fn short(self, text: &[u8], scale: u32) -> Option<i64> {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        if digits.len() > 18 || !digits.last()?.is_ascii_digit() {
            return None;
        }
        let (mark, mut sum, mut places) = (if self.comma { b',' } else { b'.' }, 0_i64, 0);
        for (at, byte) in digits.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ 0..=9 => sum = 10 * sum + i64::from(digit),
                _ if *byte == mark && places == 0 => places = digits.len() - at - 1,
                _ => return None,
            }
        }
        let sum = sum.checked_mul(10_i64.checked_pow(scale.checked_sub(places as u32)?)?)?;
        Some(if digits.len() < text.len() { -sum } else { sum })
    }

    fn respell(self, text: &[u8]) -> Option<Cow<'_, [u8]>> {
        if text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-') {
            return Some(text.into());
        }
        // Accountants' negatives. With no mark in it, (12) may as well be a footnote.
        let is_marked = text.iter().any(|byte| b".,".contains(byte));
        let unsigned = match text {
            [0xe2, 0x88, 0x92, rest @ ..] => Some(rest),
            [b'(', rest @ .., b')'] | [rest @ .., b'-'] if is_marked => Some(rest),
            _ => None,
        };
        if let Some(unsigned) = unsigned.filter(|rest| {
            self.groups
                && rest.first().is_some_and(u8::is_ascii_digit)
                && rest.last().is_some_and(u8::is_ascii_digit)
        }) {
            return Some([b"-", &*self.respell(unsigned)?].concat().into());
        }
        let (mark, other) = if self.comma { (b',', ".") } else { (b'.', ",") };
        let (whole, rest) = text.split_at(memchr::memchr(mark, text).unwrap_or(text.len()));
        let whole = str::from_utf8(whole).ok()?;
        let digits = whole.trim_start_matches(['-', '+']);
        let mut plain = Vec::with_capacity(text.len());
        match SPACERS.into_iter().chain([other]).find(|spacer| digits.contains(spacer)) {
            None => plain.extend(whole.bytes()),
            Some(spacer) => {
                let (first, later) = digits.split_once(spacer)?;
                let is_grouped = (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && later.split(spacer).all(|group| group.len() == 3)
                    && digits.split(spacer).flat_map(str::bytes).all(|byte| byte.is_ascii_digit());
                if !(self.groups && is_grouped) {
                    return None;
                }
                plain.extend(whole.split(spacer).flat_map(str::bytes));
            }
        }
        plain.extend(rest.first().map(|_| b'.'));
        plain.extend(rest.iter().skip(1));
        Some(plain.into())
    }
}

/// The form of a plain number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digits {
    pub(crate) whole: usize,
    /// The number of digits after the decimal point, if there is a point.
    pub(crate) fraction: Option<usize>,
    /// The number of digits from the first non-zero digit to the last.
    pub(crate) significant: usize,
    pub(crate) has_exponent: bool,
}

impl Digits {
    pub(crate) fn of(plain: &[u8]) -> Option<Self> {
        let unsigned = plain.strip_prefix(b"-").or(plain.strip_prefix(b"+")).unwrap_or(plain);
        let count = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let whole = count(unsigned);
        let fraction = unsigned[whole..].strip_prefix(b".").map(count);
        let (number, rest) = unsigned.split_at(whole + fraction.map_or(0, |digits| digits + 1));
        let has_exponent = !rest.is_empty();
        if whole + fraction.unwrap_or(0) == 0
            || (has_exponent && !lexical_core::parse(plain).is_ok_and(f64::is_finite))
        {
            return None;
        }
        let is_set = |byte: &u8| (b'1'..=b'9').contains(byte);
        let ends = number.iter().position(is_set).zip(number.iter().rposition(is_set));
        let significant = ends.map_or(0, |(first, last)| {
            number[first..=last].iter().filter(|byte| **byte != b'.').count()
        });
        Some(Self { whole, fraction, significant, has_exponent })
    }

    /// Whether the number survives a round trip through a double, with all its digits.
    pub(crate) fn fits_double(self, plain: &[u8]) -> bool {
        if self.significant == 0 || (self.significant <= 15 && !self.has_exponent) {
            return true;
        }
        let real = lexical_core::parse::<f64>(plain).unwrap_or_default();
        let digits = |text: &[u8]| {
            let digits = text
                .iter()
                .take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'))
                .filter(|byte| byte.is_ascii_digit());
            Vec::from_iter(
                digits.copied().skip_while(|digit| *digit == b'0').take(self.significant),
            )
        };
        // The shortest spelling of a double need not be the nearest of its length.
        let spellings = [format!("{real:e}"), format!("{real:.*e}", self.significant.min(100) - 1)];
        spellings.iter().any(|spelling| digits(spelling.as_bytes()) == digits(plain))
    }
}

/// Whether the text looks like a postcode, an account or a phone number, whose leading zero or plus
/// sign a number would lose.
#[inline]
pub(crate) fn is_identifier(text: &[u8]) -> bool {
    match text {
        [b'0', next, ..] => next.is_ascii_digit(),
        [b'+', digits @ ..] => digits.len() > 6 && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::scalar::{parse_decimal, rescale};
    use super::*;

    proptest! {
        #![proptest_config(frazil_base::seeded!(2048))]

        #[test]
        fn the_quick_way_agrees_with_the_other(text in "-?[0-9]{0,12}[.,]?[0-9.]{0,8}", scale in 0..20_u32, comma: bool) {
            let style = Style { comma, groups: true };
            if let Some(quick) = style.short(text.as_bytes(), scale) {
                let plain = style.plain(text.as_bytes()).unwrap();
                let (digits, from) = parse_decimal(str::from_utf8(&plain).unwrap()).unwrap();
                prop_assert_eq!(rescale(digits, from, scale), Some(quick.into()));
            }
        }
    }

    #[test]
    fn groups_have_three_digits() {
        let plain = |text: &str, comma| {
            let plain = Style { comma, groups: true }.plain(text.as_bytes())?;
            Digits::of(&plain).map(|_| String::from_utf8_lossy(&plain).into_owned())
        };
        for (text, as_point, as_comma) in [
            ("1,234", Some("1234"), Some("1.234")),
            ("-1.234.567,5", None, Some("-1234567.5")),
            ("1,5", None, Some("1.5")),
            ("0.125", Some("0.125"), None),
            ("1'234.5", Some("1234.5"), None),
            ("1\u{a0}234,5", None, Some("1234.5")),
            ("1,5e3", None, Some("1.5e3")),
            ("(1,234.50)", Some("-1234.50"), None),
            ("2,5-", None, Some("-2.5")),
            ("\u{2212}7", Some("-7"), Some("-7")),
            ("(12)", None, None),
            ("1,2,3", None, None),
            ("1.2.3", None, None),
            ("12e", None, None),
            ("-", None, None),
        ] {
            assert_eq!(plain(text, false).as_deref(), as_point, "{text}");
            assert_eq!(plain(text, true).as_deref(), as_comma, "{text}");
        }
    }
}
