//! How the progress of a branch's loads is stored in a table property.
//!
//! The property has the entries that changed last. Once those are many, all entries go into a file,
//! and the property starts anew as the difference to that file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use super::{Entry, LoadProgress};
use frazil_base::error::{Result, bail, err};
use frazil_base::state_format::Format;
use frazil_format::metadata::Table;
use frazil_table::commit::progress::{Head, PROGRESS_FORMAT, write_file};

const FILE: Format = Format { name: "file of a record of loads", magic: *b"FZLF", version: 1 };

const PROPERTY_BYTES: usize = 16 << 10;

/// Its encoding depends on the order of the fields.
#[derive(Serialize, Deserialize)]
struct Stored {
    head: Head,
    reset: i64,
    horizon: Option<i64>,
    /// The entries that follow those of the head's file.
    entries: Vec<Entry>,
    /// The ascending indexes of the file's entries that no longer hold.
    dropped: Vec<usize>,
}

/// A file's location and its entries.
#[derive(Clone, Debug)]
pub(super) struct RecordFile(String, Vec<Entry>);

pub(super) fn from_base64(format: &Format, text: &str) -> Result<Vec<u8>> {
    STANDARD_NO_PAD
        .decode(text)
        .map_err(|_| err!(Corrupt, "the table's {} is damaged", format.name))
}

fn parse(text: &str) -> Result<Stored> {
    PROGRESS_FORMAT.decode_migrating(&from_base64(&PROGRESS_FORMAT, text)?, |version_1| {
        let (uuid, version, reset, horizon, entries) = version_1.read()?;
        Ok(Stored { head: (uuid, version, None), reset, horizon, entries, dropped: Vec::new() })
    })
}

/// Reads the property `key`. Returns none if the table has inherited it from another.
pub(super) fn read(table: &Table, key: &str, text: &str) -> Result<Option<LoadProgress>> {
    let Stored { head: (uuid, version, location), reset, horizon, entries, dropped } = parse(text)?;
    if uuid != table.metadata.uuid() {
        return Ok(None);
    }
    let file = location.map(|location| match table.storage.read_if_present(&location)? {
        Some(content) => FILE.decode(&content).map(|entries| RecordFile(location, entries)),
        None => bail!(
            Corrupt,
            "{location} is gone, which said what loads have read. Another tool may have taken it for an orphan. Restore it, or unset the table property `{key}`; input whose snapshots have expired is then loaded again"
        ),
    });
    let file = file.transpose()?;
    let older = file.iter().flat_map(|RecordFile(_, entries)| entries).enumerate();
    let older = older.filter(|(at, _)| dropped.binary_search(at).is_err()).map(|(_, entry)| *entry);
    let entries = older.chain(entries).collect();
    Ok(Some(LoadProgress { version, reset, horizon, entries, file }))
}

/// The property's value, for the commit that gave `progress` its version.
pub(super) fn write(
    table: &Table,
    progress: &LoadProgress,
    written: &mut Vec<String>,
) -> Result<String> {
    let LoadProgress { version, reset, horizon, ref entries, ref file } = *progress;
    let text = |location, entries: &[Entry], dropped| {
        let head = (table.metadata.uuid(), version, location);
        let stored = Stored { head, reset, horizon, entries: entries.into(), dropped };
        PROGRESS_FORMAT.encode(&stored).map(|bytes| STANDARD_NO_PAD.encode(bytes))
    };
    // An entry that changes moves to the end, so the others are still in the file's order.
    let (mut kept, mut dropped) = (0, Vec::new());
    for (at, entry) in file.iter().flat_map(|RecordFile(_, entries)| entries).enumerate() {
        if entries.get(kept) == Some(entry) { kept += 1 } else { dropped.push(at) }
    }
    let short = match file.as_ref().filter(|_| kept > 0) {
        Some(RecordFile(location, _)) => text(Some(location.clone()), &entries[kept..], dropped)?,
        None => text(None, entries, Vec::new())?,
    };
    if short.len() <= PROPERTY_BYTES {
        return Ok(short);
    }
    text(Some(write_file(table, version, FILE.encode(entries)?, written)?), &[], Vec::new())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Cursor;
    use crate::load_progress::{ProgressUpdate, SourcePosition};

    /// The record and the update of a load of three lines, and then those of a copy.
    #[test]
    fn version_1_is_read() {
        let texts: Vec<_> =
            include_str!("../../../../tests/fixtures/v1/loads.txt").lines().collect();
        let reached = [0, 2].map(|at| {
            let (stored, mut replayed) = (parse(texts[at]).unwrap(), LoadProgress::default());
            replayed.apply(&ProgressUpdate::parse(texts[at + 1]).unwrap(), 1);
            assert_eq!((stored.head.1, &stored.entries), (1, &replayed.entries));
            stored.entries[0].reached
        });
        let end = Cursor { offset: 7, lines: 3 };
        assert!(
            matches!(reached[0], SourcePosition::File(seen) if seen.cursor == end && seen.is_done)
        );
        assert!(matches!(reached[1], SourcePosition::Snapshot(Some(_), 0)));
    }
}
