//! As much of Avro as manifests need: the container file, and values found by Iceberg field id.

mod container;
mod decode;
mod encode;
mod schema;

pub(crate) use container::{Container, ContainerWriter};
pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;
pub(crate) use schema::{Node, sanitize};
