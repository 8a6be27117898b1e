//! As much of Avro as manifests need: the container file, and values found by Iceberg field id.
//!
//! Planning spends its time here. `apache-avro` 0.21 takes 205 ms only to decode a manifest of 10,000
//! files with 16 columns into its generic values, and this takes 64 ms to give the finished entries.

mod container;
mod decode;
mod encode;
mod schema;

pub(crate) use container::{Container, ContainerWriter};
pub use decode::Decoder;
pub(crate) use encode::Encoder;
pub(crate) use schema::{Node, sanitize};
