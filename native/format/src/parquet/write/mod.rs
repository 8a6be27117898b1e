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

pub use chunk::Scratch;
pub use file::FileWriter;
pub use layout::Layout;
pub use metrics::Modes;
pub use number::vectorized;
pub use settings::Settings;
