//! Keys with the places of their rows, divided by hash into buckets that spill to disk.
//!
//! A bucket is a log that is only appended to and read whole. Keys are stored in full, so a hash
//! decides where to look and never what matches.

use std::ops::Range;
use std::path::Path;

use frazil_base::error::Result;
use frazil_base::key_rows::RowPlace;
use frazil_base::spill::{Segment, Spill};

/// A record starts with 32 bits of row, 24 of source and 8 of key length. A length of 255 means
/// that the real length follows in 32 bits.
const HEADER: usize = 8;
const LONG: usize = u8::MAX as usize;
const WRITE_BYTES: usize = 1 << 20;

/// Where a row is: the number of its source (see `sources`), and its row number in that source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) source: u32,
    pub(super) row: u32,
}

impl RowPlace for Place {
    /// No source has this number.
    const NOWHERE: Self = Self { source: (1 << 24) - 1, row: 0 };
}

#[derive(Clone, Default)]
struct Bucket {
    spilled: Vec<Segment>,
    tail: Vec<u8>,
}

pub(super) struct Buckets {
    buckets: Vec<Bucket>,
    spill: Spill,
    tails: usize,
    pub(super) segments: usize,
    pub(super) spilled_bytes: usize,
    pub(super) records: usize,
    /// The size of all records, wherever they are.
    pub(super) bytes: usize,
}

/// Parses a bucket's bytes into records: the byte range of each key, and its place.
pub(super) fn records(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Place)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let header = u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?);
        let mut length = (header >> 56) as usize;
        at += HEADER;
        if length == LONG {
            length = u32::from_le_bytes(*bytes[at..].first_chunk()?) as usize;
            at += size_of::<u32>();
        }
        at += length;
        Some((
            at - length..at,
            Place { source: (header >> 32) as u32 & Place::NOWHERE.source, row: header as u32 },
        ))
    })
}

impl Buckets {
    pub(super) fn new(count: usize, spill_directory: &Path) -> Self {
        let (buckets, spill) = (vec![Bucket::default(); count], Spill::new(spill_directory.into()));
        Self { buckets, spill, tails: 0, segments: 0, spilled_bytes: 0, records: 0, bytes: 0 }
    }

    /// Makes `count` empty buckets that spill to the same directory.
    pub(super) fn renewed(&self, count: usize) -> Self {
        Self::new(count, self.spill.directory())
    }

    pub(super) fn count(&self) -> usize {
        self.buckets.len()
    }

    /// The bucket of a hash. Each bucket covers a contiguous range of hashes, so a bucket of a
    /// small set corresponds to consecutive buckets of a larger set.
    #[inline]
    pub(super) fn number(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }

    pub(super) fn memory(&self) -> usize {
        self.tails
            + self.buckets.len() * size_of::<Bucket>()
            + 2 * self.segments * size_of::<Segment>()
    }

    #[inline]
    pub(super) fn push(&mut self, hash: u64, key: &[u8], place: Place) {
        let number = self.number(hash);
        let (tail, most) = (&mut self.buckets[number].tail, HEADER + size_of::<u32>() + key.len());
        if tail.capacity() - tail.len() < most {
            self.tails -= tail.capacity();
            tail.reserve_exact(most + (tail.len() / 4).max(128));
            self.tails += tail.capacity();
        }
        let (before, length) = (tail.len(), key.len().min(LONG) as u64);
        tail.extend_from_slice(
            &(length << 56 | u64::from(place.source) << 32 | u64::from(place.row)).to_le_bytes(),
        );
        if key.len() >= LONG {
            tail.extend_from_slice(&(key.len() as u32).to_le_bytes());
        }
        tail.extend_from_slice(key);
        self.bytes += tail.len() - before;
        self.records += 1;
    }

    /// Moves all records to disk if they take more memory than `limit`. A failure loses no record.
    pub(super) fn keep_within(&mut self, limit: usize) -> Result<()> {
        if self.memory() <= limit || self.tails < limit / 4 {
            return Ok(());
        }
        let (mut buffer, mut first) = (Vec::new(), 0);
        for last in 0..self.buckets.len() {
            buffer.extend_from_slice(&self.buckets[last].tail);
            if buffer.is_empty() || (buffer.len() < WRITE_BYTES && last + 1 < self.buckets.len()) {
                continue;
            }
            let (mut offset, _) = self.spill.append(&buffer)?;
            for bucket in self.buckets[first..=last].iter_mut().filter(|b| !b.tail.is_empty()) {
                let tail = std::mem::take(&mut bucket.tail);
                bucket.spilled.push((offset, tail.len()));
                offset += tail.len() as u64;
                self.tails -= tail.capacity();
                self.segments += 1;
            }
            self.spilled_bytes += buffer.len();
            first = last + 1;
            buffer.clear();
        }
        Ok(())
    }

    /// The size of the largest bucket.
    pub(super) fn largest(&self) -> usize {
        let size = |bucket: &Bucket| {
            bucket.tail.len() + bucket.spilled.iter().map(|(_, length)| length).sum::<usize>()
        };
        self.buckets.iter().map(size).max().unwrap_or_default()
    }

    /// The records of a bucket, in insertion order. `scratch` is the buffer for a spilled bucket.
    pub(super) fn read<'a>(
        &'a mut self,
        number: usize,
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let Bucket { spilled, tail } = &self.buckets[number];
        if spilled.is_empty() {
            return Ok(tail);
        }
        scratch.clear();
        spilled.iter().try_for_each(|segment| self.spill.read(*segment, scratch))?;
        scratch.extend_from_slice(tail);
        Ok(scratch)
    }

    /// Frees the memory of a bucket that will not be read again.
    pub(super) fn release(&mut self, number: usize) {
        self.tails -= std::mem::take(&mut self.buckets[number]).tail.capacity();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_spill_that_fails_keeps_its_records() {
        let folder = tempfile::tempdir().unwrap();
        let later = folder.path().join("later");
        let mut buckets = Buckets::new(1, &later);
        buckets.push(0, b"key", Place::NOWHERE);
        assert!(buckets.keep_within(0).is_err());
        std::fs::create_dir(&later).unwrap();
        buckets.keep_within(0).unwrap();
        assert_eq!(records(buckets.read(0, &mut Vec::new()).unwrap()).count(), 1);
        assert_eq!((buckets.largest(), buckets.tails), (HEADER + 3, 0));
    }

    proptest! {
        #![proptest_config(frazil_base::seeded!(32))]

        #[test]
        fn records_come_back_in_order_from_memory_and_disk(
            given in prop::collection::vec((any::<u64>(), 0..300_usize, any::<u32>()), 0..400),
            limit in 0..20_000_usize,
        ) {
            let mut buckets = Buckets::new(4, &std::env::temp_dir());
            let mut expected = vec![Vec::new(); 4];
            for (hash, length, row) in given {
                let (key, place) = (vec![row as u8; length], Place { source: row >> 8, row });
                buckets.push(hash, &key, place);
                buckets.keep_within(limit).unwrap();
                expected[(hash >> 62) as usize].push((key, place));
            }
            for (number, expected) in expected.into_iter().enumerate() {
                let mut scratch = Vec::new();
                let bytes = buckets.read(number, &mut scratch).unwrap();
                let found: Vec<_> = records(bytes).map(|(key, place)| (bytes[key].to_vec(), place)).collect();
                prop_assert_eq!(found, expected);
            }
        }
    }
}
