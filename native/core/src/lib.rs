//! Everything Iceberg in Frazil, for any engine.
//!
//! ```text
//! rows → Arrow batch → Writer ── at a checkpoint ──→ pending files → Committer → one catalog swap
//! rows ← Arrow batch ← Reader ←────── split ←────── Planner ← snapshot
//! ```
//!
//! A [`WritePlan`] checks a write against its table once. Each task's [`Writer`] turns batches
//! into durable files, and one [`Committer`] publishes them exactly once. Every call blocks, and
//! can be [interrupted](set_interrupt_check).
//!
//! This crate serves Frazil's own jars and programs. Its API makes no promise of stability.

#![forbid(unsafe_code)]

mod avro;
mod catalog;
mod clients;
mod columns;
mod commit;
mod debezium;
mod decode;
mod defaults;
mod definition;
#[cfg(test)]
mod documented;
mod encode;
mod error;
pub mod fail;
mod files;
mod filter;
mod host;
mod index;
mod intern;
mod inventory;
mod job;
mod key_rows;
mod listing;
mod maintain;
mod manifest;
mod net;
mod packed;
mod partition;
mod procedure;
mod properties;
mod puffin;
mod query;
mod rate;
mod read;
mod records;
mod runtime;
mod scan;
mod schema;
mod sort;
mod source;
pub mod spell;
mod spill;
mod storage;
mod stored;
mod table_properties;
mod text;
mod value;
mod write;

pub use catalog::{
    Catalog, Change, ColumnChange, DroppedFiles, Moved, Place, ReferenceChange, ReferenceKind,
    Retention, Staging, TableAddress, TableRef, own_properties, parse_partitioning,
    table_of_statement,
};
pub use commit::{Checkpoint, Committed, Committer, Removal, seal_part};
pub use debezium::route_event;
pub use definition::{Field, Kind, PartitionField, TableDefinition, Transform, Type};
pub use error::{Error, ErrorKind, Result};
pub use files::FileScan;
pub use filter::{Expression, Literal, Op, parse_time};
pub use host::{Host, set_host};
pub use index::{IndexMetrics, Owners};
pub use job::{Handover, Job, Mode, Observer, Origin, Run, Source, Work};
pub use listing::Listing;
pub use maintain::{
    Expiry, Health, Maintenance, ManifestRewrite, Operation, OrphanRemoval, Policy, Report,
    Rewriting, Schedule, Task, run_task,
};
pub use procedure::Call;
pub use properties::parse_size;
pub use query::Query;
pub use rate::RateLimit;
pub use read::{Position, Reader, Rows, release_caches};
pub use runtime::set_interrupt_check;
pub use scan::options::is_spark_read_option;
pub use scan::{
    Limits, Offset, Planned, PlannedSplit, Planner, Reading, ScanFacts, ScanPlan, ScanRequest,
    Sizing,
};
pub use source::{FileRange, SourcePlan, SourceReader};
pub use write::{
    Deletions, Distribution, DynamicPlan, Engine, Fault, Flushed, Purpose, Routing, RowKind,
    RowMode, SinkPlan, SortTerm, Tally, Target, WritePlan, WriteRequest, Writer, WriterSettings,
    is_spark_write_option,
};

/// Frazil's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

// Pages and keys take numbers as they lie in memory.
#[cfg(target_endian = "big")]
compile_error!("Frazil needs a little-endian processor");

/// Property tests that try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
