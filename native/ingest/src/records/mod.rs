//! Turns values that are written as JSON or as text into columns. Nothing is rounded.

mod builder;
mod json;
pub(crate) mod moment;
pub(crate) mod number;
mod rules;
pub(crate) mod scalar;
pub(crate) mod shape;

pub(crate) use builder::{Builder, append_row};
pub(crate) use json::{Json, Members};
pub(crate) use rules::{Rules, hexadecimal, quote};
pub(crate) use shape::{Column, Encoding};
