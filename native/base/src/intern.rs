//! Gives each distinct byte string a dense number: for dictionaries, partitions and upsert keys.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

const INLINE: usize = 16;

/// A string of up to [`INLINE`] bytes lies in `words`, padded with zeros, so that finding it
/// touches nothing else. For a longer one they hold its hash and its place in the arena.
struct Entry {
    words: [u64; 2],
    length: u32,
    id: u32,
}

/// Numbers byte strings from zero, in the order in which they are first seen.
#[derive(Default)]
pub struct Interner {
    table: HashTable<Entry>,
    arena: Vec<u8>,
    hasher: RandomState,
}

impl Interner {
    /// An empty set with room for `count` strings.
    pub fn with_capacity(count: usize) -> Self {
        Self { table: HashTable::with_capacity(count), ..Self::default() }
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        self.table.allocation_size() + self.arena.capacity()
    }

    /// The peak memory while `count` new strings, of `bytes` in total, are added.
    pub fn memory_with(&self, count: usize, bytes: usize) -> usize {
        let table_grows = self.table.len() + count > self.table.capacity();
        let arena_grows =
            !self.arena.is_empty() && self.arena.len() + bytes > self.arena.capacity();
        self.memory()
            + usize::from(table_grows) * 2 * self.table.allocation_size()
            + usize::from(arena_grows) * self.arena.capacity()
    }

    /// The number of `data[range]`. A new string gets the next one.
    ///
    /// Taking the surrounding buffer lets a short string be loaded as one word.
    #[inline(always)]
    pub fn intern(&mut self, data: &[u8], range: Range<usize>) -> u32 {
        match self.find(data, range.clone()) {
            Ok(id) => id,
            Err((hash, words)) => self.insert(hash, words, &data[range]),
        }
    }

    /// The number of the string `data[range]`, if it has one.
    #[inline(always)]
    pub fn get(&self, data: &[u8], range: Range<usize>) -> Option<u32> {
        self.find(data, range).ok()
    }

    /// A string's number, or else its hash and the words of its entry.
    #[inline(always)]
    fn find(&self, data: &[u8], range: Range<usize>) -> Result<u32, (u64, [u64; 2])> {
        let length = range.len();
        if length > INLINE {
            return self.find_long(&data[range]);
        }
        let padded = match data[range.start..].first_chunk() {
            Some(chunk) => u128::from_le_bytes(*chunk) & MASKS[length],
            None => pad(&data[range]),
        };
        let words = [padded as u64, (padded >> 64) as u64];
        let hash = self.hasher.hash_one(padded);
        let found = self.table.find(hash, |e| e.words == words && e.length == length as u32);
        found.map(|entry| entry.id).ok_or((hash, words))
    }

    fn find_long(&self, bytes: &[u8]) -> Result<u32, (u64, [u64; 2])> {
        let hash = self.hasher.hash_one(bytes);
        let same = |e: &Entry| {
            e.words[0] == hash
                && e.length as usize == bytes.len()
                && self.arena[e.words[1] as usize..].starts_with(bytes)
        };
        let found = self.table.find(hash, same);
        found.map(|entry| entry.id).ok_or((hash, [hash, self.arena.len() as u64]))
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, words: [u64; 2], bytes: &[u8]) -> u32 {
        if bytes.len() > INLINE {
            self.arena.extend_from_slice(bytes);
        }
        let length = bytes.len() as u32;
        let id = self.table.len() as u32;
        let rehash = |e: &Entry| match e.length as usize {
            ..=INLINE => {
                (self.hasher).hash_one(u128::from(e.words[0]) | u128::from(e.words[1]) << 64)
            }
            _ => e.words[0],
        };
        self.table.insert_unique(hash, Entry { words, length, id }, rehash);
        id
    }
}

const MASKS: [u128; INLINE + 1] = {
    let mut masks = [u128::MAX; INLINE + 1];
    let mut length = 0;
    while length < INLINE {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

#[cold]
fn pad(bytes: &[u8]) -> u128 {
    let mut padded = [0; INLINE];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!(64))]
        #[test]
        fn numbers_strings_as_a_map_does(strings in vec((0..40_usize, 0..2_u8, 0..3_u8), 0..300)) {
            let mut data = Vec::new();
            let mut ranges = Vec::new();
            for (length, filler, last) in strings {
                let start = data.len();
                data.extend((0..length).map(|i| if i + 1 == length { last } else { filler }));
                ranges.push(start..data.len());
            }
            let (mut interner, mut map) = (Interner::default(), HashMap::new());
            for range in ranges {
                let next = map.len() as u32;
                let expected = *map.entry(&data[range.clone()]).or_insert(next);
                prop_assert_eq!(interner.intern(&data, range), expected);
            }
        }
    }
}
