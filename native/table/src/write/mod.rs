//! The write path: a plan made once, and writers that turn batches into durable files.
//!
//! ```text
//! input ─ conform ─ (latest change per key) ─ route ─ key map ─ fan-out ─ Parquet ─ pending files
//! ```

mod backlog;
mod changes;
mod command;
mod conform;
mod convert;
mod deletions;
mod dirty;
mod dynamic;
mod fanout;
mod files;
mod forms;
mod indexed;
mod keys;
mod latest;
mod locations;
mod mapping;
mod messages;
mod options;
mod parcel;
mod pending;
mod plan;
mod rewrite;
mod routing;
mod screen;
mod slots;
mod stage;
mod sync;
mod table;
mod writer;

pub use command::RowMode;
pub use deletions::Deletions;
pub use dirty::{DirtyPlan, REJECTED, Record, Rejection};
pub use dynamic::{DynamicPlan, SinkPlan, Target};
pub use forms::{from_storage, to_storage};
pub use messages::{Decoded, MessageDecoder};
pub use options::{Purpose, merged_properties};
pub(crate) use parcel::{Destination, Parcel};
pub use parcel::{Flushed, Tally};
pub(crate) use pending::{Pending, Stage};
pub use plan::{LOAD_KEY, WritePlan, WriteRequest};
pub(crate) use rewrite::{Rewriter, write_deletes};
pub use routing::{Distribution, Routing, SortTerm};
pub use screen::Fault;
pub use sync::{evolves, require, stored};
pub use writer::{Writer, WriterSettings};
