//! Turns values that are written as JSON or as text into columns. Nothing is rounded.

mod builder;
pub(crate) mod date_time;
mod json;
pub(crate) mod number;
mod rules;
pub(crate) mod scalar;
pub(crate) mod shape;

pub(crate) use builder::{Builder, append_row};
pub(crate) use json::{Json, Members};
pub(crate) use rules::{Rules, hexadecimal, quote};
pub(crate) use shape::{Column, Encoding};
