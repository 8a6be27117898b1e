//! The types of options' values.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::budget::MemoryBudget;
use crate::error::{Result, bail, err};
use crate::properties::Properties;

/// What an option's text is parsed into.
pub trait OptionValue: Sized {
    /// Parses the text of the option `key`, which an error names.
    fn parse(key: &str, text: &str) -> Result<Self>;

    /// Parses one of a list of words, in any case.
    fn choose(key: &str, text: &str, words: &[(&str, Self)]) -> Result<Self>
    where
        Self: Copy,
    {
        found(alone(key, text).choice(key, words)?)
    }
}

fn alone(key: &str, text: &str) -> Properties {
    Properties::from_iter([(key, text)])
}

fn found<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| err!(Internal, "an option has lost its value"))
}

/// Declares an enum whose values are given as words. The first is its default.
#[macro_export]
macro_rules! declare_words {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident { $first:ident = $word:literal, $($other:ident = $words:literal,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        $visibility enum $name {
            #[doc = concat!("`", $word, "`")]
            #[default]
            $first,
            $(#[doc = concat!("`", $words, "`")] $other,)*
        }

        impl $crate::options::OptionValue for $name {
            fn parse(key: &str, text: &str) -> $crate::error::Result<Self> {
                Self::choose(key, text, &[($word, Self::$first), $(($words, Self::$other),)*])
            }
        }
    };
}

pub use declare_words as words;

impl<T: OptionValue> OptionValue for Option<T> {
    fn parse(key: &str, text: &str) -> Result<Self> {
        T::parse(key, text).map(Some)
    }
}

impl OptionValue for String {
    fn parse(_: &str, text: &str) -> Result<Self> {
        Ok(text.into())
    }
}

/// Names separated by commas.
impl OptionValue for Vec<String> {
    fn parse(key: &str, text: &str) -> Result<Self> {
        Ok(alone(key, text).list(key))
    }
}

impl OptionValue for bool {
    fn parse(key: &str, text: &str) -> Result<Self> {
        alone(key, text).flag(key, false)
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {
        $(impl OptionValue for $number {
            fn parse(key: &str, text: &str) -> Result<Self> {
                found(alone(key, text).number(key)?)
            }
        })*
    };
}

numbers!(i32, i64, u64, usize);

/// A whole number above zero.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Positive(pub usize);

impl OptionValue for Positive {
    fn parse(key: &str, text: &str) -> Result<Self> {
        alone(key, text).positive(key, 1).map(Self)
    }
}

/// A number of bytes above zero, such as `256mb`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Size(pub usize);

impl OptionValue for Size {
    fn parse(key: &str, text: &str) -> Result<Self> {
        match found(alone(key, text).size(key)?)? {
            0 => bail!(InvalidArgument, "`{key}` must be above zero"),
            bytes => Ok(Self(bytes)),
        }
    }
}

impl OptionValue for MemoryBudget {
    fn parse(key: &str, text: &str) -> Result<Self> {
        let least = Self::LEAST >> 20;
        Self::new(found(alone(key, text).size(key)?)?)
            .ok_or_else(|| err!(InvalidArgument, "`{key}` must be at least {least}mb"))
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ratio(pub f64);

impl OptionValue for Ratio {
    fn parse(key: &str, text: &str) -> Result<Self> {
        let ratio = text.trim().parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
        (ratio.map(Self))
            .ok_or_else(|| err!(InvalidArgument, "`{key}` must be between 0 and 1, not '{text}'"))
    }
}

impl OptionValue for Duration {
    fn parse(key: &str, text: &str) -> Result<Self> {
        humantime::parse_duration(text)
            .map_err(|_| err!(InvalidArgument, "`{key}` must be a time such as 10m, not '{text}'"))
    }
}
