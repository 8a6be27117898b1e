//! What an engine's sink writes with: rows as they are, or change events that are decoded first.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;

use crate::debezium::{Decoder, Settings};
use frazil_base::error::Result;
use frazil_base::properties::Properties;
use frazil_catalog::Catalog;
use frazil_table::write::{DynamicPlan, Writer};

/// Checks the options of a write whose records name their tables, `debezium.*` among them.
pub fn plan_dynamic(
    catalog: &Catalog,
    mut options: BTreeMap<String, String>,
) -> Result<DynamicPlan> {
    let decoding: Properties =
        options.extract_if(.., |key, _| key.starts_with("debezium.")).collect();
    Settings::new(decoding.clone())?;
    DynamicPlan::new(catalog, options, decoding)
}

/// The writer of one task of any sink.
pub struct SinkWriter {
    /// The writer that takes the rows, and that the caller flushes.
    pub writer: Writer,
    /// Made for the first batch of events.
    decoder: Option<Decoder>,
}

impl SinkWriter {
    /// Wraps a writer.
    pub fn new(writer: Writer) -> Self {
        Self { writer, decoder: None }
    }

    /// Under a dynamic plan, writes Debezium's change events: a column of keys and one of values.
    pub fn write_events(&mut self, events: &[ArrayRef]) -> Result<()> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => {
                let settings = Settings::new(self.writer.dynamic_plan()?.decoding.clone())?;
                none.insert(Decoder::new(settings)?)
            }
        };
        self.writer.write_messages(decoder, events)
    }
}
