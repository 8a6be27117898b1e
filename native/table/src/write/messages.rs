//! Input that is messages, which something else turns into rows.

use arrow_array::ArrayRef;

use super::{Record, Target};
use frazil_base::error::Result;
use frazil_catalog::{Address, Catalog, TableHandle};

/// A part of a decoded batch of messages. One table's rows keep their order among the parts.
pub enum Decoded {
    /// Rows for one table.
    Rows {
        /// Where the table is.
        address: Address,
        /// What the rows say of it.
        target: Target,
        /// The target's columns, and then one of the rows' kinds.
        columns: Vec<ArrayRef>,
    },
    /// A message that cannot be decoded.
    Bad(Record),
}

/// Turns messages into rows for a [`Writer`](super::Writer) with a dynamic plan.
pub trait MessageDecoder {
    /// Decodes a column of keys and one of values.
    fn decode(&mut self, catalog: &Catalog, messages: &[ArrayRef]) -> Result<Vec<Decoded>>;

    /// Is told that a table exists, before the writer's first rows for it. An error stops the writer.
    fn accept_table(&self, table: &TableHandle) -> Result<()>;
}
