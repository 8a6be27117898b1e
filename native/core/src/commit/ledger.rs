//! What loads and copies have put into a branch: how far each file was read, or which snapshot.
//!
//! A load's snapshot has its [`Delta`] in the summary. The same swap folds that into a table
//! property, which outlives the snapshot. After a rollback the summaries that are left decide.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use iceberg::TableUpdate;
use iceberg::spec::MAIN_BRANCH;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::catalog::Table;
use crate::error::{bail, err};
use crate::files::Cursor;
use crate::stored::Format;

const LEDGER: Format = Format { name: "record of loads", magic: *b"FZLL", version: 1 };
const DELTA: Format = Format { name: "record of a load", magic: *b"FZLD", version: 1 };

const PROPERTY_PREFIX: &str = "frazil.commit.load.";
/// The summary key of a delta.
pub(crate) const LOAD_KEY: &str = "frazil.load";

/// The summary key under which a `dirty.table`, which is committed to first, has the same delta.
pub(crate) fn dirty_key(table: &str) -> String {
    format!("{LOAD_KEY}.for.{table}")
}

/// One version of a file, as it was last seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) inode: u64,
    pub(crate) size: u64,
    pub(crate) modified: i64,
    /// A hash of its first and last bytes, and one of its first two lines.
    pub(crate) mark: u64,
    pub(crate) head: u32,
    pub(crate) cursor: Cursor,
    /// Whether nothing of `size` is left to read.
    pub(crate) is_done: bool,
    /// Whether the start of a record was left, since its end was not there yet.
    pub(crate) has_rest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reached {
    File(Seen),
    /// A snapshot of a table, or none of an empty one, and the schema that it was read with.
    Snapshot(Option<i64>, i32),
    /// It was rolled back to a place that only an expired snapshot knew.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: u64,
    /// A hash of the file's location, or of the table's UUID.
    pub(crate) name: u64,
    pub(crate) reached: Reached,
    /// The sequence numbers of its first commit and its last. Zero until they are made.
    pub(crate) first: i64,
    pub(crate) last: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    table_uuid: Uuid,
    /// The sequence number of the last load.
    pub(crate) version: i64,
    /// A file that was last changed by this time may have had an entry that is gone.
    pub(crate) horizon: Option<i64>,
    /// The most recently changed come last.
    pub(crate) entries: Vec<Entry>,
}

/// What one commit changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Delta {
    /// The version that the load was planned on.
    pub(crate) base: i64,
    /// Whether it replaces all rows, and so all entries.
    pub(crate) resets: bool,
    pub(crate) entries: Vec<Entry>,
    pub(crate) forgotten: Vec<u64>,
}

fn decode<T: DeserializeOwned>(format: &Format, text: &str) -> Result<T> {
    format.decode(
        &STANDARD_NO_PAD
            .decode(text)
            .map_err(|_| err!(Corrupt, "the table's {} is damaged", format.name))?,
    )
}

impl Entry {
    pub(crate) fn new(name: u64) -> Self {
        Self { id: rand::random(), name, reached: Reached::Unknown, first: 0, last: 0 }
    }

    pub(crate) fn cursor(&self) -> Cursor {
        match self.reached {
            Reached::File(seen) => seen.cursor,
            _ => Cursor::default(),
        }
    }
}

impl Delta {
    pub(crate) fn to_text(&self) -> Result<String> {
        Ok(STANDARD_NO_PAD.encode(DELTA.encode(self)?))
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        decode(&DELTA, text)
    }

    /// The property that records it, unless another load got there first.
    pub(super) fn record(&self, table: &Table, branch: &str, sequence: i64) -> Result<TableUpdate> {
        let mut ledger = Ledger::of(table, branch)?;
        let own: HashSet<_> =
            self.entries.iter().flat_map(|entry| [entry.id, entry.name]).collect();
        let is_taken = |entry: &Entry| {
            entry.last > self.base && (own.contains(&entry.id) || own.contains(&entry.name))
        };
        let ids: HashSet<_> = ledger.entries.iter().map(|entry| entry.id).collect();
        let is_lost = |entry: &Entry| entry.first > 0 && !ids.contains(&entry.id);
        if !self.resets
            && (ledger.version < self.base
                || ledger.entries.iter().any(is_taken)
                || self.entries.iter().any(is_lost))
        {
            bail!(
                CommitFailed,
                "another load has taken the same input meanwhile, or the table was overwritten or rolled back; run this one again"
            );
        }
        ledger.apply(self, sequence);
        let text = STANDARD_NO_PAD.encode(LEDGER.encode(&ledger)?);
        Ok(TableUpdate::SetProperties {
            updates: HashMap::from([(format!("{PROPERTY_PREFIX}{branch}"), text)]),
        })
    }
}

impl Ledger {
    pub(crate) fn of(table: &Table, branch: &str) -> Result<Self> {
        let mut ledger = Self { table_uuid: table.metadata.uuid(), ..Self::default() };
        // A new branch starts from main.
        let text = [branch, MAIN_BRANCH]
            .map(|branch| table.metadata.properties().get(&format!("{PROPERTY_PREFIX}{branch}")));
        let stored = text
            .into_iter()
            .flatten()
            .next()
            .map(|text| decode::<Self>(&LEDGER, text))
            .transpose()?;
        let history: Vec<_> = table.ancestry(table.head(branch)).collect();
        let (Some(stored), Some(oldest)) =
            (stored.filter(|stored| stored.table_uuid == ledger.table_uuid), history.last())
        else {
            return Ok(ledger);
        };
        // Nothing tells what became of the commits up to this one.
        let unseen = oldest.sequence_number() - 1;
        let deltas = history.iter().filter_map(|snapshot| {
            Some((
                snapshot.sequence_number(),
                snapshot.summary().additional_properties.get(LOAD_KEY)?,
            ))
        });
        if deltas
            .clone()
            .next()
            .map_or(stored.version <= unseen, |(sequence, _)| sequence == stored.version)
        {
            return Ok(stored);
        }
        let old = stored.entries.into_iter().filter(|entry| entry.first <= unseen);
        let settled = |entry: Entry| {
            if entry.last <= unseen {
                entry
            } else {
                Entry { reached: Reached::Unknown, last: entry.first, ..entry }
            }
        };
        ledger.horizon = stored.horizon;
        ledger.entries = old.map(settled).collect();
        ledger.version = ledger.entries.iter().map(|entry| entry.last).max().unwrap_or(0);
        for (sequence, text) in deltas.rev() {
            ledger.apply(&Delta::parse(text)?, sequence);
        }
        Ok(ledger)
    }

    fn apply(&mut self, delta: &Delta, sequence: i64) {
        let forgotten: HashSet<_> = delta.forgotten.iter().collect();
        let times = self.entries.iter().filter_map(|entry| match entry.reached {
            Reached::File(seen) if seen.head == 0 && forgotten.contains(&entry.id) => {
                Some(seen.modified)
            }
            _ => None,
        });
        self.horizon = times.max().max(self.horizon).filter(|_| !delta.resets);
        let gone: HashSet<_> =
            delta.entries.iter().map(|entry| &entry.id).chain(&delta.forgotten).collect();
        self.entries.retain(|entry| !delta.resets && !gone.contains(&entry.id));
        let stamp = |entry: &Entry| Entry {
            first: if entry.first > 0 { entry.first } else { sequence },
            last: sequence,
            ..*entry
        };
        self.entries.extend(delta.entries.iter().map(stamp));
        self.version = sequence;
    }
}
