//! Reads, writes, alters and maintains Iceberg tables, for any engine.
//!
//! ```text
//! rows → Arrow batch → Writer ── at a checkpoint ──→ pending files → Committer → one catalog swap
//! rows ← Arrow batch ← Reader ←────── split ←────── Planner ← snapshot
//! ```
//!
//! A [`WritePlan`](write::WritePlan) checks a write against its table once. Each task's
//! [`Writer`](write::Writer) turns batches into durable files, and one
//! [`Committer`](commit::Committer) publishes them exactly once.

#![forbid(unsafe_code)]

mod added_defaults;
pub mod commit;
pub mod completeness;
pub mod ddl;
pub mod import;
pub mod index;
pub mod live_files;
pub mod maintain;
pub mod metadata_tables;
pub mod procedure;
pub mod query;
pub mod read;
mod relocate;
pub mod scan;
pub mod schema_evolution;
pub mod sort;
pub mod write;
mod z_order;
