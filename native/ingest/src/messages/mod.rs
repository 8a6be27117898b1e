//! The sink's side of `message.format`: turns keys and values into rows of tables.
//!
//! ```text
//! batch ─ (route by key) ─ find the table ─ decode into its columns ─ a dynamic plan's writer
//! ```
//!
//! A table's columns are known only once its messages arrive, so every such write has a
//! [`DynamicPlan`], also if it is for one table.

mod batch;
mod events;
mod key;
mod mirror;
mod plain;
mod plan;
mod route;
mod run;
mod settings;
mod tables;
mod tombstone;
mod upstream;

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::ArrayRef;

pub(crate) use batch::fingerprint;
pub use plan::{SinkRequest, plan_dynamic};
pub use route::{EVERY_WRITER, Router};
pub use settings::OPTIONS;

use batch::Batch;
use events::Events;
use frazil_base::display;
use frazil_base::error::{Error, ErrorKind, Result};
use frazil_catalog::Catalog;
use frazil_table::write::{DecodedRows, DynamicPlan, IDLE_FLUSHES, Record};
use mirror::Output;
use plain::Plain;
use settings::Settings;
use tables::Tables;

/// Rows are written once so many values have been decoded, so that wide rows take no more memory.
const BATCH_VALUES: usize = 256 << 10;

/// How much of a dirty message is also stored as text.
const CONTENT_BYTES: usize = 1 << 20;

/// One writer's decoder.
pub(crate) struct Decoder {
    settings: Settings,
    tables: Tables,
    format: Format,
    /// The [fingerprints](fingerprint) of the messages that the `dirty.table` has already.
    pub(crate) stored_dirty: Arc<HashSet<u64>>,
}

enum Format {
    Plain(Plain),
    Events(Box<Events>),
}

impl Decoder {
    pub(crate) fn new(catalog: &Catalog, plan: &DynamicPlan) -> Result<Self> {
        let settings = Settings::of_plan(plan)?;
        let format = match settings.is_debezium {
            true => Format::Events(Events::new(&settings)?.into()),
            false => Format::Plain(Plain::new(&settings)?),
        };
        Ok(Self { tables: Tables::new(catalog), format, settings, stored_dirty: Arc::default() })
    }

    pub(crate) fn decode(&mut self, columns: &[ArrayRef], rows: DecodedRows) -> Result<()> {
        let batch = Batch::new(&self.settings, columns, &self.stored_dirty)?;
        let flushes = rows.flushes();
        self.tables.retain(|mirror| flushes - mirror.last_flush <= IDLE_FLUSHES / 2);
        let mut output = Output { batch: &batch, rows, values: 0, has_failed: false };
        for row in 0..batch.len() {
            // The number of the message's table is set as soon as it is known.
            let (tables, mut table) = (&mut self.tables, None);
            let result = batch.check_size(row).and_then(|()| match &mut self.format {
                Format::Plain(plain) => plain.add(row, tables, &mut table, &mut output),
                Format::Events(events) => events.add(row, tables, &mut table, &mut output),
            });
            match result {
                Err(error) if error.kind() == ErrorKind::InvalidData && !output.has_failed => {
                    let table = table.or_else(|| tables.only(&batch));
                    let table = table.map(|at| tables.mirrors[at].table.to_string());
                    output.rows.set_aside(dirty_record(&batch, row, table, error))?
                }
                result => result?,
            }
            if output.values > BATCH_VALUES {
                tables.mirrors.iter_mut().try_for_each(|mirror| mirror.write(&mut output))?;
                output.values = 0;
            }
        }
        self.tables.mirrors.iter_mut().try_for_each(|mirror| mirror.end_batch(&mut output))
    }
}

#[cold]
fn dirty_record(batch: &Batch, row: usize, table: Option<String>, mut error: Error) -> Record {
    let (message, value) = (batch.message(row), batch.value(row).unwrap_or_default());
    if let (Some(partition), Some(offset)) = (message.partition, message.offset) {
        let topic =
            message.topic.as_ref().map(|name| format!("topic {name}, ")).unwrap_or_default();
        error = error.context(format_args!("{topic}partition {partition}, offset {offset}"));
    }
    let content = display::escaped(&value[..value.len().min(CONTENT_BYTES)]);
    Record { table, kind: None, content, error, message: Some(message) }
}
