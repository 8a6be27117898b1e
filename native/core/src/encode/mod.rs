//! Writes Parquet files from rows in storage form.
//!
//! Pages are encoded here, a column of a batch at a time, and the `parquet` crate assembles them
//! into a file. Values are plain or dictionary encoded, which every Iceberg reader supports.

mod chunk;
mod compress;
mod dictionary;
mod file;
mod layout;
mod levels;
mod metrics;
mod number;
mod pages;
mod rle;
mod settings;
mod statistics;
mod values;

pub(crate) use chunk::Scratch;
pub(crate) use file::FileWriter;
pub(crate) use layout::Layout;
pub(crate) use metrics::{Modes, is_metrics_mode};
pub(crate) use number::vectorized;
pub(crate) use settings::Settings;
