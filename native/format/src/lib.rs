//! Reads and writes Iceberg's files: table metadata, manifests, Parquet and Puffin. Filters say
//! which parts of them a read can skip.

#![forbid(unsafe_code)]

pub mod avro;
pub mod filter;
pub mod manifest;
pub mod metadata;
pub mod parquet;
pub mod puffin;
pub mod row_file;
pub mod theta;
pub mod view;
