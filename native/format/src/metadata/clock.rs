//! Chooses timestamps for commits that follow one made with a clock that ran ahead.
//!
//! Iceberg's libraries refuse metadata whose logs go back in time by more than a minute. If later
//! commits kept to the wrong time, their snapshots would never be old enough to expire. So the next
//! version corrects those log entries to the time when their metadata file was really written.

use std::borrow::Cow;

use iceberg::spec::FormatVersion;

use super::update::CLOCK_TOLERANCE_MS;
use super::{Snapshot, Table, TableMetadata};
use frazil_io::runtime;

/// A little less than the minute by which a log may go back.
const TOLERANCE_MS: i64 = CLOCK_TOLERANCE_MS - 1000;

/// Puts times before all sequence numbers. See [`TableMetadata::commit_order`].
const TIME_ORIGIN: i64 = -(1 << 62);

impl TableMetadata {
    /// A number that grows with the table's commits: its last sequence number. Format version 1 has
    /// none, so there the time of this version stands in. That is made negative, to keep the order
    /// through an upgrade.
    pub fn commit_order(&self) -> i64 {
        match self.format_version() {
            FormatVersion::V1 => TIME_ORIGIN.saturating_add(self.last_updated_ms()),
            _ => self.last_sequence_number(),
        }
    }
}

impl Snapshot {
    /// The greatest [`TableMetadata::commit_order`] that an ancestor may have, or none if it is known
    /// to have no ancestor.
    pub fn order_of_ancestors(&self) -> Option<i64> {
        match (self.sequence_number(), self.parent_snapshot_id()) {
            (0 | 1, None) => None,
            (0, _) => Some(TIME_ORIGIN.saturating_add(self.timestamp_ms())),
            // A missing parent id proves nothing here: PyIceberg clears the id when it expires the parent.
            (sequence, _) => Some(sequence - 1),
        }
    }
}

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
