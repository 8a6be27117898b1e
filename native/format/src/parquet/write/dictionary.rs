//! The dictionary of a column chunk.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow_array::BinaryArray;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::levels::Selection;
use super::number::Number;
use frazil_base::columns::span;
use frazil_base::intern::Interner;

/// Numbers that span less than this are looked up by subtraction instead of hashing.
const MAX_WINDOW_SPAN: u64 = 1 << 15;
const UNSEEN: u32 = u32::MAX;

/// Distinct values, numbered as they first appear. One dictionary holds numbers or strings.
#[derive(Default)]
pub(super) struct Dictionary {
    /// The values in plain encoding: the content of the dictionary page.
    pub(super) plain: Vec<u8>,
    pub(super) count: u32,
    index: Index,
    /// Where each string starts in `plain`, at its length prefix.
    starts: Vec<u32>,
}

#[derive(Default)]
enum Index {
    #[default]
    Empty,
    /// The id of each key from `base` on.
    Window {
        base: i64,
        ids: Vec<u32>,
    },
    Hashed(HashTable<(i64, u32)>, RandomState),
    Strings(Interner),
}

impl Dictionary {
    pub(super) fn memory(&self) -> usize {
        let index = match &self.index {
            Index::Empty => 0,
            Index::Window { ids, .. } => 4 * ids.capacity(),
            Index::Hashed(table, _) => table.allocation_size(),
            Index::Strings(interner) => interner.memory(),
        };
        index + self.plain.capacity() + 4 * self.starts.capacity()
    }

    /// Frees the lookup structures, once no more values will be added.
    pub(super) fn freeze(&mut self) {
        self.index = Index::Empty;
        self.starts = Vec::new();
    }

    /// Where a value lies in `plain`. `width` is none for strings.
    pub(super) fn entry(&self, id: u32, width: Option<usize>) -> Range<usize> {
        let id = id as usize;
        match width {
            Some(width) => id * width..(id + 1) * width,
            None => {
                self.starts[id] as usize
                    ..self.starts.get(id + 1).map_or(self.plain.len(), |end| *end as usize)
            }
        }
    }

    /// Appends the ids of numbers. `keys` has the least and the greatest key, if they are known.
    pub(super) fn add_numbers<T: Number>(
        &mut self,
        values: &[T],
        keys: Option<[i64; 2]>,
        out: &mut Vec<u32>,
    ) {
        self.fit_index::<T>(keys);
        let Self { plain, count, .. } = self;
        let mut add = |value: &T| {
            plain.extend_from_slice(bytemuck::bytes_of(value));
            *count += 1;
            *count - 1
        };
        match &mut self.index {
            Index::Window { base, ids } => {
                let (base, ids) = (*base, ids.as_mut_slice());
                out.extend(values.iter().map(|value| {
                    let id = &mut ids[value.key().wrapping_sub(base) as usize];
                    if *id == UNSEEN {
                        *id = add(value);
                    }
                    *id
                }));
            }
            Index::Hashed(table, hasher) => out.extend(values.iter().map(|value| {
                let key = value.key();
                let entry =
                    table.entry(hasher.hash_one(key), |e| e.0 == key, |e| hasher.hash_one(e.0));
                entry.or_insert_with(|| (key, add(value))).get().1
            })),
            Index::Empty | Index::Strings(_) => {}
        }
    }

    /// Makes the index a window that covers `keys`. If it cannot, the index becomes a hash table,
    /// and stays one.
    fn fit_index<T: Number>(&mut self, keys: Option<[i64; 2]>) {
        match (&self.index, keys) {
            (Index::Hashed(..), _) => return,
            (Index::Window { base, ids }, Some([min, max]))
                if min >= *base && max.abs_diff(*base) < ids.len() as u64 =>
            {
                return;
            }
            _ => {}
        }
        let known = self
            .plain
            .chunks_exact(size_of::<T>())
            .map(|bytes| bytemuck::pod_read_unaligned::<T>(bytes).key());
        let covered = keys
            .map(|keys| known.clone().fold(keys, |[min, max], key| [min.min(key), max.max(key)]));
        self.index = match covered {
            Some([min, max]) if max.abs_diff(min) < MAX_WINDOW_SPAN => {
                let margin = (max - min) / 2 + 8;
                let base = min.saturating_sub(margin);
                let mut ids = vec![UNSEEN; (max - base + margin) as usize];
                known.zip(0..).for_each(|(key, id)| ids[(key - base) as usize] = id);
                Index::Window { base, ids }
            }
            _ => {
                let (mut table, hasher) = (HashTable::new(), RandomState::default());
                for (key, id) in known.zip(0..) {
                    table.insert_unique(hasher.hash_one(key), (key, id), |e: &(i64, u32)| {
                        hasher.hash_one(e.0)
                    });
                }
                Index::Hashed(table, hasher)
            }
        };
    }

    /// Appends the ids of strings.
    pub(super) fn add_strings(
        &mut self,
        values: &BinaryArray,
        rows: &Selection,
        out: &mut Vec<u32>,
    ) {
        if !matches!(self.index, Index::Strings(_)) {
            self.index = Index::Strings(Interner::default());
        }
        let Index::Strings(interner) = &mut self.index else {
            return;
        };
        let (offsets, data) = (values.value_offsets(), values.value_data());
        let mut count = self.count;
        let mut id_of = |range: Range<usize>| {
            let id = interner.intern(data, range.clone());
            if id == count {
                count += 1;
                self.starts.push(self.plain.len() as u32);
                self.plain.extend_from_slice(&(range.len() as u32).to_le_bytes());
                self.plain.extend_from_slice(&data[range]);
            }
            id
        };
        match rows {
            Selection::Range(rows) => {
                let pairs = offsets[rows.start..=rows.end].windows(2);
                out.extend(pairs.map(|pair| id_of(pair[0] as usize..pair[1] as usize)));
            }
            Selection::At(rows) => {
                out.extend(
                    rows.iter().map(|row| id_of(span(offsets, *row as usize..*row as usize + 1))),
                );
            }
        }
        self.count = count;
    }
}
