//! The index itself: finds the rows that a run of changes supersedes.
//!
//! Changes are only logged as they come. They are resolved together, a part of the hashes at a
//! time: the part's keys go into a small hash table, and the buckets that they fall into stream
//! past it. So there is no random access, and a bucket on disk costs little more than one in memory.

use std::hash::BuildHasher;
use std::path::Path;

use foldhash::fast::RandomState;

use super::buckets::{Buckets, Place, records};
use frazil_base::error::Result;
use frazil_base::intern::Interner;
use frazil_base::interrupt::check_interrupt;
use frazil_base::key_rows::{KeyRows, RowPlace};

const PARTS: usize = 256;
const BUCKET_BYTES: usize = 32 << 10;
/// A guess at a record's size, before there is any.
const RECORD_BYTES: usize = 17;

/// A key may have several places. Those of deleted rows do no harm, and stay until a rewrite.
pub(super) struct Keys {
    hasher: RandomState,
    known: Buckets,
    changes: Buckets,
    limit: usize,
}

impl Keys {
    /// It holds about `limit` bytes in memory.
    pub(super) fn new(limit: usize, spill_directory: &Path) -> Self {
        let [known, changes] = [(); 2].map(|()| Buckets::new(PARTS, spill_directory));
        Self { hasher: RandomState::default(), known, changes, limit }
    }

    pub(super) fn len(&self) -> usize {
        self.known.records
    }

    pub(super) fn changes(&self) -> usize {
        self.changes.records
    }

    /// Whether a part of the changes is as large as may be read at once. A hot key's are all in one.
    pub(super) fn has_full_part(&self) -> bool {
        self.changes.bytes > self.limit / 4 && self.changes.largest() > self.limit / 4
    }

    pub(super) fn memory(&self) -> usize {
        self.known.memory() + self.changes.memory()
    }

    pub(super) fn spilled_bytes(&self) -> usize {
        self.known.spilled_bytes + self.changes.spilled_bytes
    }

    /// Notes a row that the table has.
    #[inline]
    pub(super) fn add(&mut self, key: &[u8], place: Place) {
        self.known.push(self.hasher.hash_one(key), key, place);
    }

    /// Notes a key's new row, or with a place of nowhere that the key is deleted.
    #[inline]
    pub(super) fn change(&mut self, key: &[u8], place: Place) {
        self.changes.push(self.hasher.hash_one(key), key, place);
    }

    pub(super) fn free_memory(&mut self) -> Result<()> {
        self.changes.keep_within(self.limit / 4)?;
        self.known.keep_within(self.limit / 4 * 3)
    }

    pub(super) fn spill(&mut self) -> Result<()> {
        self.known.keep_within(0)
    }

    /// Forgets the table's rows, and keeps the changes.
    pub(super) fn clear(&mut self) {
        self.known = self.known.renewed(PARTS);
    }

    /// Gives `supersede` the place of every row that a later change deletes, and says whether it was
    /// known before. With `upsert` a new row does so too. The places that are left become known.
    pub(super) fn resolve(
        &mut self,
        upsert: bool,
        mut supersede: impl FnMut(Place, bool),
    ) -> Result<()> {
        let fresh = self.changes.renewed(PARTS);
        let mut changes = std::mem::replace(&mut self.changes, fresh);
        let (mut part_bytes, mut bucket_bytes) = (Vec::new(), Vec::new());
        let (per_part, expected) = (self.known.count() / PARTS, changes.records / PARTS);
        for part in 0..PARTS {
            check_interrupt()?;
            let bytes = changes.read(part, &mut part_bytes)?;
            // Spare room keeps the probes that find nothing short.
            let mut numbers = Interner::with_capacity(2 * expected.min(1 << 16));
            let (mut keys, mut rows) = (Vec::new(), KeyRows::default());
            let mut touched = vec![false; per_part];
            for (key, place) in records(bytes) {
                let number = numbers.intern(bytes, key.clone());
                if number as usize == keys.len() {
                    keys.push((self.hasher.hash_one(&bytes[key.clone()]), key));
                }
                if !upsert && place != Place::NOWHERE {
                    rows.insert(number, place);
                } else if rows.replace(number, place, |earlier| supersede(earlier, false)) {
                    touched[self.known.number(keys[number as usize].0) % per_part] = true;
                }
            }
            for bucket in (0..per_part).filter(|bucket| touched[*bucket]) {
                let known = self.known.read(part * per_part + bucket, &mut bucket_bytes)?;
                let hits = records(known).filter(|(key, _)| {
                    numbers.get(known, key.clone()).is_some_and(|key| rows.was_replaced(key))
                });
                hits.for_each(|(_, place)| supersede(place, true));
            }
            for (number, place) in rows.into_rows() {
                let (hash, key) = &keys[number as usize];
                self.known.push(*hash, &bytes[key.clone()], place);
            }
            changes.release(part);
            self.free_memory()?;
        }
        Ok(())
    }

    /// The number of buckets that suits the index with `more` keys.
    fn wanted_buckets(&self, more: usize) -> usize {
        let record = self.known.bytes.checked_div(self.known.records).unwrap_or(RECORD_BYTES);
        let count = (self.known.bytes + more * record) / BUCKET_BYTES;
        // Each bucket must have room to gather a few records before it spills.
        count.min(self.limit / 2048).next_power_of_two().max(PARTS)
    }

    /// Whether its buckets are too few for `more` keys, or lie in too many pieces.
    pub(super) fn is_cramped(&self, more: usize) -> bool {
        self.wanted_buckets(more) > 2 * self.known.count()
            || self.known.segments > 8 * self.known.count()
    }

    /// Writes the index anew, with room for `more` keys, and only the places that `stay`.
    pub(super) fn rewrite(
        &mut self,
        more: usize,
        mut stays: impl FnMut(Place) -> bool,
    ) -> Result<()> {
        let renewed = self.known.renewed(self.wanted_buckets(more));
        let (mut old, mut scratch) = (std::mem::replace(&mut self.known, renewed), Vec::new());
        for bucket in 0..old.count() {
            if bucket % PARTS == 0 {
                check_interrupt()?;
            }
            let bytes = old.read(bucket, &mut scratch)?;
            records(bytes)
                .filter(|(_, place)| stays(*place))
                .for_each(|(key, place)| self.add(&bytes[key], place));
            old.release(bucket);
            self.known.keep_within(
                (self.limit / 4 * 3).saturating_sub(old.memory()).max(self.limit / 8),
            )?;
        }
        Ok(())
    }
}
