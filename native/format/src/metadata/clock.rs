//! Dates the commits that follow one from a clock that ran ahead.
//!
//! Iceberg's libraries refuse metadata whose logs go back in time by more than a minute. If later
//! commits kept to the wrong time, their snapshots would never be old enough to expire. So the next
//! version's logs date the wrong entries to when their file was really written.

use iceberg::spec::TableMetadata;

use super::Table;
use frazil_base::error::{Result, err};
use frazil_io::runtime;

/// A little less than the minute by which a log may go back.
const TOLERANCE_MS: i64 = 59_000;

impl Table {
    fn newest_time(&self) -> i64 {
        let logged = self.metadata.history().last().map(|entry| entry.timestamp_ms);
        self.metadata.last_updated_ms().max(logged.unwrap_or_default())
    }

    /// When this version was written, if it claims a later time than both this machine's clock and
    /// the storage's allow. Asking both keeps a slow clock here from changing a right history.
    fn true_time(&self) -> Option<i64> {
        let is_ahead_of = |time: &i64| self.newest_time() > time + TOLERANCE_MS;
        if !is_ahead_of(&runtime::now()) {
            return None;
        }
        let file = self.storage.look_at(&self.metadata_file).ok()??;
        Some(file.modified / 1_000_000).filter(is_ahead_of)
    }

    /// The timestamp of the next snapshot.
    pub fn next_timestamp(&self) -> i64 {
        runtime::now().max(match self.true_time() {
            None => self.metadata.last_updated_ms(),
            Some(time) if self.is_written_here => time,
            // The catalog keeps its logs, so each commit can only take one step back.
            Some(time) => time.max(self.newest_time() - TOLERANCE_MS),
        })
    }

    /// The metadata to build the next version on.
    pub(super) fn rightly_dated(&self) -> Result<TableMetadata> {
        let Some(time) = self.true_time() else {
            return Ok(self.metadata.clone());
        };
        let failed = |e| err!(Internal, "cannot correct the times of table {}: {e}", self.name);
        let mut json = serde_json::to_value(&self.metadata).map_err(failed)?;
        json["last-updated-ms"] = time.into();
        for log in ["snapshot-log", "metadata-log"] {
            for entry in json.get_mut(log).and_then(|log| log.as_array_mut()).into_iter().flatten()
            {
                if entry["timestamp-ms"].as_i64() > Some(time + TOLERANCE_MS) {
                    entry["timestamp-ms"] = time.into();
                }
            }
        }
        serde_json::from_value(json).map_err(failed)
    }
}
