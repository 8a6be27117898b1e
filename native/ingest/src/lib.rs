//! Turns plain files and messages into rows, records how far they have been read, and runs the
//! command's jobs.

#![forbid(unsafe_code)]

mod avro;
pub mod debezium;
pub mod files;
pub mod job;
pub mod load_progress;
pub mod messages;
pub mod records;
pub mod sink;
pub mod source;
