//! What an engine's sink writes with: rows as they are, or messages that are decoded first.

use arrow_array::ArrayRef;

use crate::messages::Decoder;
use frazil_base::error::{Result, err};
use frazil_catalog::TableHandle;
use frazil_table::write::{SinkPlan, Writer, WriterSettings};

/// The writer of one task of any sink.
pub struct SinkWriter {
    /// The writer that takes the rows, and that the caller flushes.
    pub writer: Writer,
    /// Set if the plan is for messages.
    pub(crate) decoder: Option<Decoder>,
}

impl SinkWriter {
    /// Opens a writer, as [`Writer::new`] does.
    pub fn new(table: &TableHandle, plan: SinkPlan, settings: &WriterSettings) -> Result<Self> {
        let decoder = match &plan {
            SinkPlan::Dynamic(plan) if plan.messages.is_some() => {
                Some(Decoder::new(table.catalog(), plan)?)
            }
            _ => None,
        };
        Ok(Self { writer: Writer::new(table, plan, settings)?, decoder })
    }

    /// Writes a batch of messages, which has the columns that the plan was made for.
    pub fn write_messages(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let decoder = self.decoder.as_mut();
        let decoder =
            decoder.ok_or_else(|| err!(InvalidArgument, "the plan is not for messages"))?;
        self.writer.write_messages(|rows| decoder.decode(columns, rows))
    }
}
