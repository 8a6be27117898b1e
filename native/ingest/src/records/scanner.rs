//! Walks through JSON text once, checks it, and allocates nothing.
//!
//! Numbers stay text, so that a decimal keeps its digits. `serde_json` can do that only by scanning
//! a value once to find its end and again to read it, and a nested value once for each level. Even to
//! split a flat row of TPC-H's `lineitem` into its members, it takes 1.8 times as long.

use std::borrow::Cow;

use super::json::Json;
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::schema::MAX_DEPTH;

/// Guards the stack. It is above [`MAX_DEPTH`], since an event's envelope and schema part add levels.
const STACK_DEPTH: usize = 4 * MAX_DEPTH;

/// The most values that the lists and maps of one record may hold, nulls included. An empty object
/// takes two bytes of text, and fills every field of its struct with a null.
pub(crate) const MAX_VALUES: usize = 16_000_000;

/// Counts the values in a record's lists and maps.
#[derive(Default)]
pub(crate) struct ValueCount(pub(crate) usize);

impl ValueCount {
    #[inline]
    pub(crate) fn add(&mut self, values: usize) -> Result<()> {
        self.0 += values;
        if self.0 > MAX_VALUES {
            bail!(InvalidData, "the record has more than {MAX_VALUES} values");
        }
        Ok(())
    }
}

/// Compares two names. One of a usual length takes two loads, which is less than a call of `memcmp`.
#[inline(always)]
pub(crate) fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            4..8 => ends::<4>(a) == ends(b),
            8..16 => ends::<8>(a) == ends(b),
            16..=32 => ends::<16>(a) == ends(b),
            _ => a == b,
        }
}

pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    /// What the whole text should be, for errors.
    expected: &'static str,
    pub(crate) values: ValueCount,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0, expected: "JSON", values: ValueCount::default() }
    }

    /// Starts at the brace of text that must be one object. It may follow a byte-order mark.
    pub(crate) fn of_object(bytes: &'a [u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = simdutf8::basic::from_utf8(bytes)
            .map_err(|_| err!(InvalidData, "this is no JSON object: it is not UTF-8"))?;
        let mut scanner = Self { expected: "JSON object", ..Self::new(text) };
        if scanner.peek() != b'{' {
            return Err(scanner.missed("`{`"));
        }
        Ok(scanner)
    }

    #[cold]
    fn missed(&self, wanted: &str) -> Error {
        let Self { expected, at, .. } = self;
        match *at < self.text.len() {
            true => err!(InvalidData, "this is no {expected}: expected {wanted} at byte {at}"),
            false => err!(InvalidData, "this is no {expected}: it ends where {wanted} should be"),
        }
    }

    /// The byte under the cursor, or zero at the end.
    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Moves to the next token, and returns its first byte.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, token: u8) -> bool {
        let is_there = self.peek() == token;
        self.at += usize::from(is_there);
        is_there
    }

    /// Moves past `text` if that comes next. The caller knows it to be well formed.
    #[inline(always)]
    pub(crate) fn take_text(&mut self, text: &str) -> bool {
        self.peek();
        let rest = &self.text.as_bytes()[self.at..];
        let is_there = rest.get(..text.len()).is_some_and(|next| is_same(next, text.as_bytes()));
        self.at += if is_there { text.len() } else { 0 };
        is_there
    }

    /// Reads the next value with `read`, and also returns it as text. It must be no string.
    pub(crate) fn spanning<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Json<'a>, T)> {
        self.peek();
        let start = self.at;
        read(self).map(|result| (Json::checked(&self.text[start..self.at], false), result))
    }

    /// Fails unless only white space is left.
    pub(crate) fn end(&mut self) -> Result<()> {
        self.peek();
        if self.at < self.text.len() { Err(self.missed("the end")) } else { Ok(()) }
    }

    /// Calls `item` for each member or element of the object or array that [`peek`](Self::peek) saw.
    #[inline(always)]
    pub(crate) fn each(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let (close, wanted) =
            if self.byte() == b'{' { (b'}', "`,` or `}`") } else { (b']', "`,` or `]`") };
        if self.depth == STACK_DEPTH {
            bail!(InvalidData, "the record is nested more than {MAX_DEPTH} levels deep");
        }
        self.at += 1;
        self.depth += 1;
        if !self.take(close) {
            loop {
                item(self)?;
                if !self.take(b',') {
                    break;
                }
            }
            if !self.take(close) {
                return Err(self.missed(wanted));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    pub(crate) fn name(&mut self) -> Result<Cow<'a, str>> {
        self.quoted_name()?.string()
    }

    /// Like [`name`](Self::name), but leaves the name as a JSON string.
    #[inline(always)]
    pub(crate) fn quoted_name(&mut self) -> Result<Json<'a>> {
        if self.peek() != b'"' {
            return Err(self.missed("a name in double quotes"));
        }
        let start = self.at;
        let has_escapes = self.string().ok_or_else(|| self.missed("the rest of a string"))?;
        let name = Json::checked(&self.text[start..self.at], has_escapes);
        if self.take(b':') { Ok(name) } else { Err(self.missed("`:`")) }
    }

    /// Reads a value of any type.
    #[inline(always)]
    pub(crate) fn value(&mut self) -> Result<Json<'a>> {
        let (first, start) = (self.peek(), self.at);
        let has_escapes = match first {
            b'"' => self.string().ok_or_else(|| self.missed("the rest of a string"))?,
            b'-' | b'0'..=b'9' => {
                let number = self.number().or_else(|| self.negative_infinity(start));
                number.map(|()| false).ok_or_else(|| self.missed("a digit"))?
            }
            _ => self.other().map(|()| false)?,
        };
        Ok(Json::checked(&self.text[start..self.at], has_escapes))
    }

    fn other(&mut self) -> Result<()> {
        match self.byte() {
            b'{' => self.each(|inner| inner.quoted_name().and_then(|_| inner.value()).map(drop)),
            b'[' => self.each(|inner| inner.value().map(drop)),
            _ if self.take_text("null") || self.take_text("true") || self.take_text("false") => {
                Ok(())
            }
            // JSON has no such numbers, but Python writes them.
            _ if self.take_text("NaN") || self.take_text("Infinity") => Ok(()),
            _ => Err(self.missed("a value")),
        }
    }

    #[cold]
    fn negative_infinity(&mut self, start: usize) -> Option<()> {
        const TEXT: &str = "-Infinity";
        self.text[start..].starts_with(TEXT).then(|| self.at = start + TEXT.len())
    }

    /// Moves past a string. Returns whether it has escapes, or None if it is malformed.
    #[inline(always)]
    fn string(&mut self) -> Option<bool> {
        let mut has_escapes = false;
        self.at += 1;
        loop {
            self.skip_plain_characters();
            match self.byte() {
                b'"' => break,
                b'\\' => has_escapes = self.escape().map(|()| true)?,
                _ => return None,
            }
        }
        self.at += 1;
        Some(has_escapes)
    }

    /// Moves to the next quote, backslash or control character, eight bytes at a time.
    #[inline(always)]
    fn skip_plain_characters(&mut self) {
        const EACH: u64 = u64::MAX / 255;
        // The lowest set bit is the top bit of the first byte that is less than `limit`.
        let below = |word: u64, limit: u64| word.wrapping_sub(EACH * limit) & !word & (EACH << 7);
        while let Some(chunk) = self.text.as_bytes()[self.at..].first_chunk() {
            let word = u64::from_le_bytes(*chunk);
            let equal = |byte: u8| below(word ^ (EACH * u64::from(byte)), 1);
            let found = equal(b'"') | equal(b'\\') | below(word, 0x20);
            if found != 0 {
                self.at += found.trailing_zeros() as usize / 8;
                return;
            }
            self.at += 8;
        }
        while !matches!(self.byte(), b'"' | b'\\' | ..0x20) {
            self.at += 1;
        }
    }

    fn escape(&mut self) -> Option<()> {
        self.at += match &self.text.as_bytes()[self.at + 1..] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
        Some(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<()> {
        let start = self.at;
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        (self.at > start).then_some(())
    }

    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        self.at += usize::from(self.byte() == b'-');
        match self.byte() {
            b'0' => self.at += 1,
            _ => self.digits()?,
        }
        if self.byte() == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::value::RawValue;

    use super::*;

    const TOKENS: [&str; 28] = [
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        " ",
        "\n",
        "\"a\":",
        "\"",
        "\"more than é eight\"",
        "\\",
        "\\\"",
        "\\u00e9",
        "\\u00",
        "\u{0}",
        "\u{1f}",
        "é",
        "0",
        "12",
        "-",
        ".",
        "e",
        "E+",
        "null",
        "true",
        "fals",
        "[1,{\"b\":\"\\n\"}]",
    ];

    proptest! {
        #![proptest_config(frazil_base::seeded!(20_000))]

        #[test]
        fn it_accepts_what_serde_json_accepts(picks in prop::collection::vec(0..TOKENS.len(), 0..6)) {
            let text: String = picks.iter().map(|pick| TOKENS[*pick]).collect();
            for text in [format!("[{text}]"), format!("{{{text}}}"), format!("\"{text}\""), text] {
                let theirs = serde_json::from_str::<&RawValue>(&text).ok().map(RawValue::get);
                let ours = Json::of(text.as_bytes()).ok();
                prop_assert_eq!(ours.map(Json::raw), theirs, "{}", text);
                prop_assert_eq!(
                    ours.and_then(|value| value.string().ok()).map(String::from),
                    serde_json::from_str::<String>(&text).ok()
                );
            }
        }
    }

    #[test]
    fn names_differ_by_any_one_byte() {
        for length in 0..40 {
            let name = vec![b'a'; length];
            assert!(is_same(&name, &name.clone()) && !is_same(&name, &vec![b'a'; length + 1]));
            for at in 0..length {
                let mut other = name.clone();
                other[at] = b'b';
                assert!(!is_same(&name, &other), "{at} of {length}");
            }
        }
    }

    #[test]
    fn deep_text_does_not_overflow_the_stack() {
        let error = Scanner::new(&"[".repeat(1_000_000)).value().map(drop).unwrap_err();
        assert!(error.message().contains("levels deep"), "{error}");
    }
}
