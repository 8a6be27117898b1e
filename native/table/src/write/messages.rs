//! The interface for input that arrives as encoded messages, such as change events.

use arrow_array::ArrayRef;

use super::{Record, Target};
use frazil_base::error::Result;
use frazil_catalog::{Address, Catalog, TableHandle};

/// A part of a decoded batch of messages. The rows of one table stay in order across the parts.
pub enum Decoded {
    /// Rows for one table.
    Rows {
        /// Where the table is.
        address: Address,
        /// The schema and key that the messages give for the table.
        target: Target,
        /// The target's columns, followed by a column of row kinds.
        columns: Vec<ArrayRef>,
    },
    /// A message that cannot be decoded.
    Bad(Record),
}

/// Turns messages into rows for a [`Writer`](super::Writer) with a dynamic plan.
pub trait MessageDecoder {
    /// Decodes a column of keys and one of values.
    fn decode(&mut self, catalog: &Catalog, messages: &[ArrayRef]) -> Result<Vec<Decoded>>;

    /// Checks a table, which exists by now, before the writer's first rows for it. An error fails
    /// the writer.
    fn accept_table(&self, table: &TableHandle) -> Result<()>;
}
