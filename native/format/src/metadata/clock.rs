//! Chooses timestamps for commits that follow one made with a clock that ran ahead.
//!
//! Iceberg's libraries refuse metadata whose logs go back in time by more than a minute. If later
//! commits kept to the wrong time, their snapshots would never be old enough to expire. So the next
//! version corrects those log entries to the time when their metadata file was really written.

use std::borrow::Cow;

use super::update::CLOCK_TOLERANCE_MS;
use super::{Table, TableMetadata};
use frazil_io::runtime;

/// A little less than the minute by which a log may go back.
const TOLERANCE_MS: i64 = CLOCK_TOLERANCE_MS - 1000;

impl Table {
    fn newest_time(&self) -> i64 {
        let logged = self.metadata.history().last().map(|entry| entry.timestamp_ms);
        self.metadata.last_updated_ms().max(logged.unwrap_or_default())
    }

    /// The time when this version's file was really written, if the version claims to be later than
    /// both this machine's clock and the storage's. Checking both keeps a slow clock on this
    /// machine from changing a correct history.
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
            // The catalog's logs cannot be corrected, so each commit goes back by the tolerance.
            Some(time) => time.max(self.newest_time() - TOLERANCE_MS),
        })
    }

    /// The metadata to build the next version on, with timestamps from the future corrected.
    pub(super) fn rightly_dated(&self) -> Cow<'_, TableMetadata> {
        let Some(time) = self.true_time() else {
            return Cow::Borrowed(&self.metadata);
        };
        let mut metadata = self.metadata.clone();
        metadata.last_updated_ms = time;
        let snapshots = metadata.snapshot_log.iter_mut().map(|entry| &mut entry.timestamp_ms);
        let files = metadata.metadata_log.iter_mut().map(|entry| &mut entry.timestamp_ms);
        for logged in snapshots.chain(files).filter(|logged| **logged > time + TOLERANCE_MS) {
            *logged = time;
        }
        Cow::Owned(metadata)
    }
}
