//! Reads Parquet files into storage form, by field id.
//!
//! The `parquet` crate decodes the pages. It is shown a schema without annotations, so that it
//! returns the physical values and does no conversion that would have to be undone.

mod batches;
mod file;
mod filter_first;
mod imported;
mod io;
mod leaf;
mod page_header;
mod plain;
mod projection;
mod prune;
mod shredded;
mod sizing;
mod thrift;
mod variant_encoding;
mod wide;

pub use batches::{Batch, Batches};
pub use file::ParquetFile;
pub(crate) use file::naming;
pub use io::Io;
pub use plain::{FINER_THAN_MICROS, Plain};
pub(crate) use projection::{Known, constant};
