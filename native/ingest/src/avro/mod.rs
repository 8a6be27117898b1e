//! Decodes messages in Avro's binary encoding.
//!
//! Values go straight into the builders of the table's columns. `arrow-avro` is not used, since it
//! converts only by Avro's rules of schema resolution, and cannot take back a message that turns
//! out to be damaged halfway.

mod columns;
mod read;
mod schema;
mod schemas;
mod to_json;

pub(crate) use columns::columns_of;
pub(crate) use read::read_record;
pub(crate) use schema::{Node, Schema, Shape};
pub(crate) use schemas::Schemas;
pub(crate) use to_json::to_json;

use frazil_base::error::{ErrorKind, Result, bail};
use frazil_format::avro::Decoder;

/// Runs `read` on a message's bytes, which it must use up.
fn decode<T>(bytes: &[u8], read: impl FnOnce(&mut Decoder) -> Result<T>) -> Result<T> {
    let mut decoder = Decoder(bytes);
    let result = read(&mut decoder).map_err(|error| match error.kind() {
        ErrorKind::Corrupt => {
            error.with_kind(ErrorKind::InvalidData).context("this is no Avro of its schema")
        }
        _ => error,
    })?;
    match decoder.0.len() {
        0 => Ok(result),
        left => bail!(InvalidData, "this is no Avro of its schema: {left} bytes are left over"),
    }
}
