//! Whether a commit whose snapshot has expired is still part of a branch, or was rolled back.
//!
//! The current metadata cannot answer this, since a branch's ancestry ends at the first expired
//! snapshot. Older metadata files can, for as long as they are kept. So each of Frazil's commits
//! and expiries "settles" the recorded commits that have newly left the branch's history: it looks
//! up what became of them, and keeps the answer in a table property. A recorded commit is one that
//! a commit marker or a progress record refers to.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use iceberg::TableUpdate;

use super::property;
use frazil_base::error::{ErrorKind, Result};
use frazil_format::metadata::{SnapshotRef, Table};

/// The property's key is this prefix, followed by the branch's name.
const PREFIX: &str = "frazil.commit.settled.";

/// How many older metadata files are followed the first time that a branch is settled. A table can
/// have thousands, each as slow to read as the table itself.
const FIRST_HOPS: usize = 2;

/// What became of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is among the branch's ancestors.
    Kept,
    /// It was rolled back, or it is another branch's.
    Undone,
    /// The metadata that would tell is gone.
    Unknown,
}

/// The recorded commits up to the sequence number `through` are part of the branch, except those in
/// `undone` and `unknown`. The stored form is `<through>:<undone>:<unknown>`, with commas in the
/// lists.
#[derive(Clone, Default, PartialEq)]
struct Settled {
    through: i64,
    undone: BTreeSet<i64>,
    unknown: BTreeSet<i64>,
}

impl Settled {
    fn of(table: &Table, branch: &str) -> Result<Option<Self>> {
        property::parse(table, &format!("{PREFIX}{branch}"), |content| {
            let [through, undone, unknown] = content.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let list = |text: &str| -> Option<_> {
                text.split_terminator(',').map(|number| number.parse().ok()).collect()
            };
            let through = through.parse().ok()?;
            Some(Self { through, undone: list(undone)?, unknown: list(unknown)? })
        })
    }

    fn text(&self) -> String {
        let list = |set: &BTreeSet<i64>| Vec::from_iter(set.iter().map(i64::to_string)).join(",");
        format!("{}:{}:{}", self.through, list(&self.undone), list(&self.unknown))
    }

    fn fate(&self, sequence: i64) -> Option<Fate> {
        (sequence <= self.through).then(|| match sequence {
            _ if self.undone.contains(&sequence) => Fate::Undone,
            _ if self.unknown.contains(&sequence) => Fate::Unknown,
            _ => Fate::Kept,
        })
    }
}

/// The sequence numbers of a branch's ancestors, including expired ones that older metadata files
/// still show.
pub struct Ancestors {
    sequences: HashSet<i64>,
    /// The history up to this sequence number was not traced, so the fate of its commits is
    /// unknown.
    unseen: i64,
    /// Whether a rollback would have undone the record of a commit too, so that the record is proof.
    trusts_records: bool,
}

impl Ancestors {
    /// Follows the branch back until it has passed the sequence number `floor`, or no older
    /// metadata is left.
    pub fn trace(table: &Table, branch: &str, floor: i64) -> Result<Self> {
        Self::trace_within(table, branch, floor, usize::MAX)
    }

    fn trace_within(table: &Table, branch: &str, floor: i64, mut hops: usize) -> Result<Self> {
        let trusts_records = table.hides_history();
        let mut traced = Self { sequences: HashSet::new(), unseen: i64::MAX, trusts_records };
        let (mut version, mut oldest) = (Cow::Borrowed(table), table.head(branch).cloned());
        while let Some(start) = oldest.take() {
            let start = version.metadata.snapshot_by_id(start.snapshot_id()).unwrap_or(&start);
            let mut last = start;
            for snapshot in version.ancestry(Some(start)) {
                traced.sequences.insert(snapshot.sequence_number());
                last = snapshot;
            }
            let last = last.clone();
            traced.unseen = last.sequence_number() - 1;
            if traced.unseen >= floor
                && hops > 0
                && let Some(earlier) = earliest_with(&version, &last)?
            {
                hops -= 1;
                // The version that added a snapshot still has its parent, if it ever had one.
                let is_first = earlier.metadata.last_sequence_number() == last.sequence_number()
                    && (earlier.metadata.snapshot_by_id(last.snapshot_id()))
                        .is_some_and(|own| own.parent_snapshot_id().is_none());
                traced.unseen = if is_first { 0 } else { traced.unseen };
                (version, oldest) = (Cow::Owned(earlier), Some(last).filter(|_| !is_first));
            }
        }
        Ok(traced)
    }

    /// What became of the commit with this sequence number.
    pub fn fate(&self, sequence: i64) -> Fate {
        match sequence {
            _ if self.sequences.contains(&sequence) => Fate::Kept,
            _ if sequence > self.unseen => Fate::Undone,
            _ if self.trusts_records => Fate::Kept,
            _ => Fate::Unknown,
        }
    }
}

/// The oldest readable version in the metadata log that is at least as new as `snapshot`.
fn earliest_with(table: &Table, snapshot: &SnapshotRef) -> Result<Option<Table>> {
    let log = table.metadata.metadata_log();
    // This binary search starts at the oldest entry, which is the answer unless the snapshot is
    // very new.
    let (mut candidates, mut at, mut found) = (0..log.len(), 0, None);
    while !candidates.is_empty() {
        let version = match table.earlier(&log[at].metadata_file) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            read => read.ok().flatten(),
        };
        match version.filter(|version| {
            version.metadata.uuid() == table.metadata.uuid()
                && version.metadata_file != table.metadata_file
                && version.metadata.last_sequence_number() >= snapshot.sequence_number()
        }) {
            Some(version) => (candidates.end, found) = (at, Some(version)),
            None => candidates.start = at + 1,
        }
        at = candidates.start + candidates.len() / 2;
    }
    Ok(found)
}

/// What became of the commit with a sequence number that is older than the branch's history.
pub fn fate(table: &Table, branch: &str, sequence: i64) -> Result<Fate> {
    let settled = Settled::of(table, branch)?;
    // Files that could not be read when the commit was settled may be readable now.
    if let Some(fate) = settled.as_ref().and_then(|settled| settled.fate(sequence))
        && fate != Fate::Unknown
    {
        return Ok(fate);
    }
    Ok(match Ancestors::trace(table, branch, sequence)?.fate(sequence) {
        // The release that made this commit did not settle commits, so its marker is trusted.
        Fate::Unknown if settled.is_none() => Fate::Kept,
        fate => fate,
    })
}

/// Settles the `recorded` commits that will be older than the branch's history once the snapshots
/// in `expiring` are gone. Returns the update of the property, if its value changes.
pub(super) fn settle(
    table: &Table,
    branch: &str,
    recorded: &BTreeSet<i64>,
    expiring: &BTreeSet<i64>,
) -> Result<Option<TableUpdate>> {
    let staying = table.ancestry(table.head(branch));
    let oldest = staying.take_while(|snapshot| !expiring.contains(&snapshot.snapshot_id())).last();
    let through = oldest.map_or(0, |oldest| (oldest.sequence_number() - 1).max(0));
    let old = Settled::of(table, branch)?;
    let known = |sequence: i64| old.as_ref().and_then(|old| old.fate(sequence));
    let floor = recorded.range(..=through).find(|sequence| known(**sequence).is_none());
    let hops = if old.is_some() { usize::MAX } else { FIRST_HOPS };
    let traced = floor.map(|floor| Ancestors::trace_within(table, branch, *floor, hops));
    let traced = traced.transpose()?;
    let mut new = Settled { through, ..Settled::default() };
    for &sequence in recorded.range(..=through) {
        match known(sequence).or(traced.as_ref().map(|traced| traced.fate(sequence))) {
            Some(Fate::Undone) => drop(new.undone.insert(sequence)),
            Some(Fate::Unknown) if old.is_some() => drop(new.unknown.insert(sequence)),
            _ => {}
        }
    }
    let entry = (format!("{PREFIX}{branch}"), property::value(table, &new.text()));
    Ok((old != Some(new)).then(|| TableUpdate::SetProperties { updates: HashMap::from([entry]) }))
}

/// The name and property key of each branch that has been settled, even if it no longer exists.
pub(super) fn settled_branches(table: &Table) -> impl Iterator<Item = (&str, &String)> {
    table.metadata.properties().keys().filter_map(|key| Some((key.strip_prefix(PREFIX)?, key)))
}
