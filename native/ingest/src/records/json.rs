//! JSON values that have been checked, and are left as text until they are needed.

use std::borrow::Cow;

use super::scanner::Scanner;
use frazil_base::error::{Result, bail, err};
use frazil_base::schema::position_of;

/// One value that is known to be well formed.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    raw: &'a str,
    /// Whether it is a string with a backslash.
    has_escapes: bool,
}

/// An object's members, in their order.
#[derive(Default)]
pub(crate) struct Members<'a>(pub(crate) Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Members<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut scanner = Scanner::of_object(bytes)?;
        Self::read(&mut scanner).and_then(|members| scanner.end().map(|()| members))
    }

    /// Reads the object that the scanner has just seen the start of.
    pub(crate) fn read(scanner: &mut Scanner<'a>) -> Result<Self> {
        let mut members = Vec::with_capacity(16);
        scanner.each(|scanner| {
            members.push((scanner.name()?, scanner.value()?));
            Ok(())
        })?;
        Ok(Self(members))
    }

    /// None if it is missing or null.
    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Option<Json<'a>> {
        let found = self.0.iter().find(|(other, _)| other == name);
        found.map(|(_, value)| *value).filter(|value| !value.is_null())
    }

    /// The value of a column, whose name may differ in case, and may lead into objects by dots.
    pub(crate) fn column(&self, path: &str) -> Option<Json<'a>> {
        let find = |name| {
            let at = position_of(name, self.0.iter().map(|(name, _)| &**name))?;
            Some(self.0[at].1).filter(|value| !value.is_null())
        };
        find(path).or_else(|| {
            let (outer, rest) = path.split_once('.')?;
            find(outer)?.object().ok()?.column(rest)
        })
    }

    #[inline(always)]
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(other, _)| other == name)
    }

    #[inline(always)]
    pub(crate) fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.string().ok()
    }
}

impl<'a> Json<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Result<Self> {
        let text = simdutf8::basic::from_utf8(bytes)
            .map_err(|_| err!(InvalidData, "this is no JSON: it is not UTF-8"))?;
        let mut scanner = Scanner::new(text);
        scanner.value().and_then(|value| scanner.end().map(|()| value))
    }

    /// Wraps text that a scanner has checked.
    pub(crate) fn checked(raw: &'a str, has_escapes: bool) -> Self {
        Self { raw, has_escapes }
    }

    /// A string's content, and any other value as it is written.
    #[inline]
    pub(crate) fn text(self) -> Result<Cow<'a, str>> {
        if self.is_string() { self.string() } else { Ok(self.raw.into()) }
    }

    /// The value as it is written.
    pub(crate) fn raw(self) -> &'a str {
        self.raw
    }

    pub(crate) fn is_null(self) -> bool {
        self.raw.starts_with('n')
    }

    pub(crate) fn is_string(self) -> bool {
        self.raw.starts_with('"')
    }

    /// The content of a string that has no escapes.
    #[inline(always)]
    pub(crate) fn plain_string(self) -> Option<&'a str> {
        (self.is_string() && !self.has_escapes).then(|| &self.raw[1..self.raw.len() - 1])
    }

    /// The error for a value that is not what its column takes.
    #[cold]
    pub(crate) fn is_not<T>(self, expected: &str) -> Result<T> {
        let start: String = self.raw.chars().take(40).collect();
        bail!(InvalidData, "{start} is not {expected}")
    }

    #[inline(always)]
    pub(crate) fn string(self) -> Result<Cow<'a, str>> {
        self.plain_string().map_or_else(|| self.unescaped().map(Cow::Owned), |text| Ok(text.into()))
    }

    fn unescaped(self) -> Result<String> {
        serde_json::from_str(self.raw).or_else(|_| self.is_not("a string"))
    }

    pub(crate) fn object(self) -> Result<Members<'a>> {
        match self.raw.starts_with('{') {
            true => Members::read(&mut Scanner::new(self.raw)),
            false => self.is_not("an object"),
        }
    }

    pub(crate) fn array(self) -> Result<Vec<Self>> {
        if !self.raw.starts_with('[') {
            return self.is_not("an array");
        }
        let mut elements = Vec::new();
        Scanner::new(self.raw).each(|scanner| scanner.value().map(|value| elements.push(value)))?;
        Ok(elements)
    }
}
