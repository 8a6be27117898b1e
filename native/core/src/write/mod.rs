//! The write path: a plan made once, and writers that turn batches into durable files.
//!
//! ```text
//! input ─ conform ─ (latest change per key) ─ route ─ key map ─ fan-out ─ Parquet ─ pending files
//! ```

mod backlog;
mod changes;
mod conform;
mod convert;
mod fanout;
mod files;
mod indexed;
mod keys;
mod latest;
mod locations;
mod mapping;
mod options;
mod pending;
mod plan;
mod rewrite;
mod slots;
mod stage;
mod writer;

pub use changes::RowKind;
pub use options::Engine;
pub(crate) use options::flink_write_options;
pub use pending::Flushed;
pub(crate) use pending::{Pending, Stage};
pub use plan::{Distribution, Routing, WritePlan, WriteRequest};
pub(crate) use rewrite::{Rewriter, write_deletes};
pub use writer::{Writer, WriterSettings};
