//! The key store of the index, which finds the rows that a file group's changes supersede.
//!
//! Changes are only logged as they arrive. They are resolved together, one part of the hash range
//! at a time: the part's changed keys go into a small hash table, and the matching buckets of known
//! keys are scanned against it. So there is no random access, and a bucket on disk costs little
//! more than one in memory.

use std::hash::BuildHasher;
use std::path::Path;

use foldhash::fast::RandomState;

use super::buckets::{Buckets, Place, records};
use frazil_base::error::Result;
use frazil_base::intern::Interner;
use frazil_base::interrupt::check_interrupt;
use frazil_base::key_rows::{KeyRows, RowPlace};

const PARTS: usize = 256;
const BUCKET_BYTES: usize = 8 << 10;
/// A guess at a record's size, before there is any.
const RECORD_BYTES: usize = 17;

/// The known keys and the unresolved changes. A key may have several places. The places of deleted
/// rows do no harm, and stay until the next `rewrite`.
pub(super) struct Keys {
    hasher: RandomState,
    known: Buckets,
    changes: Buckets,
    limit: usize,
}

impl Keys {
    /// An empty store that keeps about `limit` bytes in memory, and spills the rest.
    pub(super) fn new(limit: usize, spill_directory: &Path) -> Self {
        let [known, changes] = [(); 2].map(|()| Buckets::new(PARTS, spill_directory));
        Self { hasher: RandomState::default(), known, changes, limit }
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    pub(super) fn len(&self) -> usize {
        self.known.records
    }

    pub(super) fn changes(&self) -> usize {
        self.changes.records
    }

    /// Whether one hash part of the changes has reached the size that can be read at once. This
    /// happens with a hot key, whose changes all fall into one part.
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

    /// Logs a key's new row, or the key's deletion if `place` is `NOWHERE`.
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

    /// Applies the logged changes. Calls `supersede` with the place of each row that a change
    /// deletes, and with whether that row was known before these changes. With `upsert`, a new row
    /// also deletes the earlier rows of its key. The new rows that survive become known.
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
            // Spare capacity keeps lookups of absent keys short.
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

    /// The number of buckets that suits the index once it has `more` additional keys.
    fn wanted_buckets(&self, more: usize) -> usize {
        let record = self.known.bytes.checked_div(self.known.records).unwrap_or(RECORD_BYTES);
        let count = (self.known.bytes + more * record) / BUCKET_BYTES;
        // Each bucket must have room to gather a few records before it spills.
        count.min(self.limit / 2048).next_power_of_two().max(PARTS)
    }

    /// Whether the buckets are too few for `more` additional keys, or too fragmented on disk.
    pub(super) fn is_cramped(&self, more: usize) -> bool {
        self.wanted_buckets(more) > 2 * self.known.count()
            || self.known.segments > 8 * self.known.count()
    }

    /// Rebuilds the buckets with room for `more` keys, and keeps only the places that pass `stays`.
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
