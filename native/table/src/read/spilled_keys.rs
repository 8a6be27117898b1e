//! The keys of equality deletes that do not fit in memory, as a hash table on disk.
//!
//! It is written once, and each lookup reads one small bucket. A Bloom filter in memory spares most
//! rows that are not deleted even that.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::key_parts::{Parts, range_of};
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_base::row_key::Packed;
use frazil_base::spill::Spill;

/// These hold while the filter and the buckets' offsets fit their limit.
const KEYS_PER_WORD: usize = 4;
const KEYS_PER_BUCKET: usize = 8;

/// Buckets that lie closer than this are read together, since a read costs more than their gap.
const GAP_BYTES: u64 = 2 << 10;
const READ_BYTES: u64 = 256 << 10;

pub(super) struct SpilledKeys {
    hasher: RandomState,
    filter: Vec<u64>,
    /// Where each bucket starts, and last where they end. A bucket has a record for each key: its
    /// length, the number of its delete files, its bytes, and those files in ascending order. The
    /// numbers have 32 bits.
    starts: Vec<u64>,
    spill: Spill,
}

/// The four bits that a key sets in its word of the filter.
#[inline]
fn mask(hash: u64) -> u64 {
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..4).fold(0, |mask, at| mask | 1 << (mixed >> (58 - 6 * at) & 63))
}

impl SpilledKeys {
    /// Writes the table, which then takes less than `limit` bytes of memory. Without `history` it
    /// keeps only the last file of each key.
    pub(super) fn new(mut parts: Parts, history: bool, limit: usize, spill: Spill) -> Result<Self> {
        let (keys, most) = (parts.rows() as usize, limit / 4 / size_of::<u64>());
        let per_part = ((keys / KEYS_PER_BUCKET).min(most) / parts.count()).max(1);
        let buckets = per_part * parts.count();
        let mut table = Self {
            hasher: parts.hasher.clone(),
            filter: vec![0; (keys / KEYS_PER_WORD).min(2 * most).max(1)],
            starts: Vec::with_capacity(buckets + 1),
            spill,
        };
        let (mut arena, mut records, mut end) = (Vec::new(), Vec::new(), 0);
        let mut found: Vec<(u64, Range<usize>, u32)> = Vec::new();
        for part in 0..parts.count() {
            check_interrupt()?;
            parts.drain(part, |bytes, key, file, _| {
                let (start, hash) = (arena.len(), table.hasher.hash_one(&bytes[key.clone()]));
                arena.extend_from_slice(&bytes[key]);
                found.push((hash, start..arena.len(), file as u32));
            })?;
            let order = |(_, key, file): &(u64, Range<usize>, u32)| (&arena[key.clone()], *file);
            found.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| order(a).cmp(&order(b))));
            for same in found.chunk_by(|a, b| a.0 == b.0 && order(a).0 == order(b).0) {
                let (hash, key) = (same[0].0, order(&same[0]).0);
                let word = range_of(hash, table.filter.len());
                table.filter[word] |= mask(hash);
                table.starts.resize(range_of(hash, buckets) + 1, end + records.len() as u64);
                let files = if history { same } else { &same[same.len() - 1..] };
                records.extend([key.len(), files.len()].map(|n| (n as u32).to_le_bytes()).concat());
                records.extend_from_slice(key);
                files.iter().for_each(|(.., file)| records.extend(file.to_le_bytes()));
            }
            end += table.spill.append(&records)?.1 as u64;
            arena.clear();
            records.clear();
            found.clear();
        }
        table.starts.resize(buckets + 1, end);
        Ok(table)
    }

    pub(super) fn memory(&self) -> usize {
        (self.filter.len() + self.starts.len()) * size_of::<u64>()
    }

    /// Calls `hit` with each row whose key is in a file numbered `first_file` or higher, and with
    /// the first such file that the table has kept.
    pub(super) fn probe(
        &self,
        packed: &Packed,
        first_file: u32,
        mut hit: impl FnMut(usize, u32),
    ) -> Result<()> {
        let mut candidates = Vec::new();
        for (row, key) in packed.ranges().map(|range| &packed.data()[range]).enumerate() {
            let hash = self.hasher.hash_one(key);
            if self.filter[range_of(hash, self.filter.len())] & mask(hash) == mask(hash) {
                let bucket = range_of(hash, self.starts.len() - 1);
                candidates.push((self.starts[bucket]..self.starts[bucket + 1], row, key));
            }
        }
        candidates.sort_unstable_by_key(|(bucket, ..)| (bucket.start, bucket.end));
        let mut bytes = Vec::new();
        let runs = candidates.chunk_by(|(a, ..), (b, ..)| {
            b.start <= a.end + GAP_BYTES && a.start / READ_BYTES == b.start / READ_BYTES
        });
        for run in runs {
            let (start, end) = (run[0].0.start, run[run.len() - 1].0.end);
            bytes.clear();
            self.spill.read((start, (end - start) as usize), &mut bytes)?;
            for (bucket, row, key) in run {
                let bucket = &bytes[(bucket.start - start) as usize..(bucket.end - start) as usize];
                let files = files_of(bucket, key).unwrap_or_default();
                let at = files.partition_point(|file| u32::from_le_bytes(*file) < first_file);
                files.get(at).into_iter().for_each(|file| hit(*row, u32::from_le_bytes(*file)));
            }
        }
        Ok(())
    }
}

/// The numbers of a key's delete files, if the bucket has the key.
fn files_of<'a>(mut bucket: &'a [u8], key: &[u8]) -> Option<&'a [[u8; 4]]> {
    loop {
        let (length, rest) = bucket.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let (own, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let (files, rest) = rest.split_at_checked(4 * u32::from_le_bytes(*count) as usize)?;
        if own == key {
            return Some(files.as_chunks().0);
        }
        bucket = rest;
    }
}
