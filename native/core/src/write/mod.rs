//! The write path: a plan made once, and writers that turn batches into durable files.
//!
//! ```text
//! input ─ conform ─ (latest change per key) ─ route ─ key map ─ fan-out ─ Parquet ─ pending files
//! ```

mod backlog;
mod changes;
mod conform;
mod convert;
mod dirty;
mod dynamic;
mod fanout;
mod files;
mod indexed;
mod keys;
mod latest;
mod locations;
mod mapping;
mod options;
mod parcel;
mod pending;
mod plan;
mod rewrite;
mod screen;
mod slots;
mod stage;
mod sync;
mod table;
mod writer;

pub use changes::RowKind;
pub(crate) use dirty::{DirtyPlan, Record};
pub use dynamic::{DynamicPlan, SinkPlan, Target};
pub use options::Engine;
pub(crate) use options::flink_write_options;
pub(crate) use parcel::{Destination, Parcel};
pub use parcel::{Flushed, Tally};
pub(crate) use pending::{Pending, Stage};
pub use plan::{Distribution, Routing, WritePlan, WriteRequest};
pub(crate) use rewrite::{Rewriter, write_deletes};
pub use screen::Fault;
pub use writer::{Writer, WriterSettings};
