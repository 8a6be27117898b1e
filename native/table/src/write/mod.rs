//! The write path: a plan made once, and writers that turn batches into durable files.
//!
//! ```text
//! input ─ conform ─ (latest change per key) ─ route ─ key map ─ fan-out ─ Parquet ─ pending files
//! ```

mod arrow_convert;
mod backlog;
mod bad_rows;
mod change_log;
mod changes;
mod command;
mod conform;
mod convert;
mod deletions;
mod dirty;
mod dynamic;
mod fanout;
mod file_group;
mod files;
mod flush_result;
mod indexed;
mod keys;
mod latest;
mod locations;
mod mapping;
mod merged_rows;
mod merging;
mod messages;
mod options;
mod packer;
mod plan;
mod rewrite;
mod routing;
mod schema_sync;
mod slots;
mod table;
mod write_result;
mod writer;

pub use arrow_convert::{from_storage, to_standard, to_storage};
pub use bad_rows::Rejection;
pub use command::RowMode;
pub use deletions::Deletions;
pub use dirty::{DirtyPlan, Record};
pub use dynamic::{DynamicPlan, DynamicRequest, MessageInput, SinkPlan, Target};
pub(crate) use flush_result::{Destination, FlushResult};
pub use flush_result::{Flushed, RecordCounts};
pub(crate) use merging::Merge;
pub use messages::{DecodedRows, Input, Message};
pub use options::Purpose;
pub use packer::Packer;
pub use plan::{PROGRESS_KEY, WritePlan, WriteRequest};
pub(crate) use rewrite::{Rewriter, write_deletes, write_grouped_deletes};
pub use routing::{Distribution, Routing, SortTerm};
pub use schema_sync::{require, stored};
pub(crate) use write_result::{FileGroup, SourceNews, WriteResult};
pub use writer::{IDLE_FLUSHES, Writer, WriterSettings};
