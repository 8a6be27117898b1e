//! Parquet data and delete files.

pub mod read;
pub mod write;
