//! Reads JSON one level at a time, and leaves what lies inside as text.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use frazil_base::error::{Result, bail, err};

/// One value that is known to be well formed.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Json<'a>(#[serde(borrow)] &'a RawValue);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members, in their order.
#[derive(Default)]
pub(crate) struct Members<'a>(pub(crate) Vec<(Cow<'a, str>, Json<'a>)>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor)
    }
}

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Text(name), value)) = map.next_entry()? {
            members.push((name, value));
        }
        Ok(Members(members))
    }
}

impl<'a> Members<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        serde_json::from_slice(bytes).map_err(|e| err!(InvalidData, "this is no JSON object: {e}"))
    }

    /// None if it is missing or null.
    pub(crate) fn get(&self, name: &str) -> Option<Json<'a>> {
        let found = self.0.iter().find(|(other, _)| other == name);
        found.map(|(_, value)| *value).filter(|value| !value.is_null())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(other, _)| other == name)
    }

    pub(crate) fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.string().ok()
    }
}

impl<'a> Json<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map_err(|e| err!(InvalidData, "this is no JSON: {e}"))
    }

    /// A string's content, and any other value as it is written.
    pub(crate) fn text(self) -> Result<Cow<'a, str>> {
        if self.is_string() { self.string() } else { Ok(self.raw().into()) }
    }

    /// The value as it is written.
    pub(crate) fn raw(self) -> &'a str {
        self.0.get()
    }

    pub(crate) fn is_null(self) -> bool {
        self.raw() == "null"
    }

    pub(crate) fn is_string(self) -> bool {
        self.raw().starts_with('"')
    }

    /// The error for a value that is not what its column takes.
    pub(crate) fn is_not<T>(self, expected: &str) -> Result<T> {
        let start: String = self.raw().chars().take(40).collect();
        bail!(InvalidData, "{start} is not {expected}")
    }

    fn parse<T: Deserialize<'a>>(self, expected: &str) -> Result<T> {
        serde_json::from_str(self.raw()).or_else(|_| self.is_not(expected))
    }

    pub(crate) fn string(self) -> Result<Cow<'a, str>> {
        self.parse("a string").map(|Text(text)| text)
    }

    pub(crate) fn object(self) -> Result<Members<'a>> {
        self.parse("an object")
    }

    pub(crate) fn array(self) -> Result<Vec<Self>> {
        self.parse("an array")
    }
}
