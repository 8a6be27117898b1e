//! Plain files as a source of rows: Parquet, CSV, JSON lines and Debezium's change events.
//!
//! ```text
//! files ─ infer ─ plan ─ splits ─ reader ─ rows
//! ```
//!
//! Inference from the files' starts fixes all that could be guessed: their formats, their columns,
//! and how values are spelt. Readers guess nothing, so every engine gets the same rows.

mod cells;
mod chunks;
mod collector;
mod columns;
mod csv_value_format;
mod header;
mod infer;
mod input;
mod lines;
mod members;
mod plan;
mod reader;
mod settings;
mod start;
mod syntax;
mod type_stats;

pub(crate) use chunks::{CHUNK_BYTES, Chunk, Chunks, Cursor};
pub(crate) use columns::find_column;
pub(crate) use infer::{Inference, Sink, Wanted};
pub(crate) use input::{Input, failed};
pub use plan::FileScan;
pub(crate) use plan::REJECTED;
pub(crate) use plan::{FilePlan, POSITION};
pub(crate) use reader::{FileRows, Groups};
pub use settings::OPTIONS;
pub(crate) use settings::Settings;
