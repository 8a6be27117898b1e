//! The hook through which a driver records, in each commit, how far it has read its input.
//!
//! A plan asks for this with the option `progress`, whose value goes into the snapshot's summary.
//! The driver also keeps a record in a table property, and defines its content. This crate reads
//! only the start of that record, since expiry must keep track of the commit that wrote it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use iceberg::TableUpdate;
use uuid::Uuid;

use frazil_base::error::{Result, err};
use frazil_base::state_format::Format;
use frazil_format::metadata::Table;

/// The table property that holds a branch's record is this, followed by the branch's name.
pub const PROGRESS_PREFIX: &str = "frazil.commit.load.";

/// A record is stored in this format, in Base64. It starts with the table's UUID and the sequence
/// number of the commit that wrote it.
pub const PROGRESS_FORMAT: Format = Format { name: "record of loads", magic: *b"FZLL", version: 1 };

/// How far the driver will have read its input once a commit succeeds.
pub trait Progress: Send + Sync {
    /// Whether the commit replaces all of the branch's rows.
    fn replaces_rows(&self) -> bool;

    /// The update that sets the branch's record, for a commit with this sequence number. It is
    /// called on every attempt, and an error fails the commit.
    fn record(&self, table: &Table, branch: &str, sequence: i64) -> Result<TableUpdate>;
}

/// The summary key under which snapshots of the `dirty.table` repeat the progress entry of `table`.
/// The `dirty.table` is committed to first, so it may be ahead.
pub fn dirty_key(table: &str) -> String {
    format!("{}.for.{table}", crate::write::PROGRESS_KEY)
}

/// The sequence number of the commit that wrote each branch's record.
pub(super) fn sequences(table: &Table) -> Result<Vec<i64>> {
    let mut sequences = Vec::new();
    for (key, text) in table.metadata.properties() {
        if key.starts_with(PROGRESS_PREFIX) {
            let damaged = |_| err!(Corrupt, "the table's {} is damaged", PROGRESS_FORMAT.name);
            let bytes = STANDARD_NO_PAD.decode(text).map_err(damaged)?;
            let (uuid, sequence): (Uuid, i64) = PROGRESS_FORMAT.decode(&bytes)?;
            // A table that is made from another inherits its properties.
            if uuid == table.metadata.uuid() {
                sequences.push(sequence);
            }
        }
    }
    Ok(sequences)
}
