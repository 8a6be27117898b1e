//! String settings, read with errors that name the key.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail, err};

/// Table properties, catalog properties or options.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Properties(BTreeMap<String, String>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let owned = entries.into_iter().map(|(k, v)| (k.into(), v.into()));
        Self(owned.collect())
    }
}

impl Properties {
    /// The value of a property, as it was given.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Sets a property, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    /// All names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(k, v)| (k.as_str(), v.as_str()))
    }

    /// The entries whose key starts with `prefix`, less that prefix.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter_map(move |(k, v)| Some((k.strip_prefix(prefix)?, v)))
    }

    /// A property that must be a number, if it is set.
    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|_| {
                let kind = match text.trim().parse::<f64>() {
                    Err(_) => "a number",
                    Ok(number) if number.fract() != 0.0 => "a whole number",
                    Ok(number) if number < 0.0 && "-1".parse::<T>().is_err() => "0 or more",
                    Ok(_) if text.contains(['.', 'e', 'E']) => "a number in digits alone",
                    Ok(_) => "a number nearer to 0",
                };
                err!(InvalidArgument, "`{key}` must be {kind}, not '{text}'")
            })
        };
        self.get(key).map(parse).transpose()
    }

    /// A property that must be a whole number above zero.
    pub fn positive(&self, key: &str, default: usize) -> Result<usize> {
        match self.number(key)? {
            Some(0) => bail!(InvalidArgument, "`{key}` must be above zero"),
            number => Ok(number.unwrap_or(default)),
        }
    }

    /// A property that must be `true` or `false`.
    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        let chosen = self.choice(key, &[("true", true), ("false", false)])?;
        Ok(chosen.unwrap_or(default))
    }

    /// One of a list of words, in any case.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.get(key) else {
            return Ok(None);
        };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
            Some((_, value)) => Ok(Some(*value)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                let words = words.join(", ");
                bail!(InvalidArgument, "`{key}` must be one of {words}; not '{text}'")
            }
        }
    }

    /// Names separated by commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        let names = self.get(key).unwrap_or_default().split(',').map(str::trim);
        names.filter(|name| !name.is_empty()).map(Into::into).collect()
    }

    /// A size such as `256mb`, in units of 1024. A bare number counts bytes.
    pub fn size(&self, key: &str) -> Result<Option<usize>> {
        let parse = |text: &str| {
            parse_size(text).ok_or_else(|| {
                err!(InvalidArgument, "`{key}` must be a size such as 256mb, not '{text}'")
            })
        };
        self.get(key).map(parse).transpose()
    }
}

/// The bytes of a size such as `256mb`.
pub fn parse_size(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let shift = match text[digits..].trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    text[..digits].parse::<usize>().ok()?.checked_mul(1 << shift)
}

/// The known name that `name` is most likely a misspelling of.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance < candidate.len())
        .filter(|(distance, candidate)| *distance <= candidate.len().div_ceil(5).min(3))
        .min()
        .map(|(_, candidate)| candidate)
}

/// The end of a message about an unknown name: a suggestion, if there is one.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    closest(name, known).map_or_else(String::new, |close| format!("; did you mean `{close}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        assert_eq!(parse_size("256mb"), Some(256 << 20));
        assert_eq!(parse_size(" 2 G "), Some(2 << 30));
        assert_eq!(parse_size("17"), Some(17));
        for bad in ["", "mb", "-1", "1.5g", "3 parsecs", "99999999999999999g"] {
            assert_eq!(parse_size(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_wrong_number_is_told_what_is_wrong_with_it() {
        for (text, kind) in [
            ("x", "a number,"),
            ("1.5", "a whole number"),
            ("-1", "0 or more"),
            ("1e2", "a number in digits"),
            ("256", "a number nearer to 0"),
        ] {
            let error = Properties::from_iter([("n", text)]).number::<u8>("n").unwrap_err();
            assert!(error.message().starts_with(&format!("`n` must be {kind}")), "{error}");
        }
    }

    #[test]
    fn only_near_names_are_suggested() {
        let known = ["upsert-enabled", "branch"];
        assert_eq!(closest("upsert_enable", known), Some("upsert-enabled"));
        assert_eq!(closest("owner", known), None);
        assert_eq!(closest("w", ["v"]), None);
    }
}
