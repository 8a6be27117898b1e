//! Turns plain files and change events into rows, records how far they have been read, and runs the
//! command's jobs.

#![forbid(unsafe_code)]

pub mod debezium;
pub mod files;
pub mod job;
pub mod load_progress;
pub mod records;
pub mod sink;
pub mod source;
