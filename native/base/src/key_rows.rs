//! Tracks the live rows of each key as changes arrive, for both upsert modes.

use std::collections::HashMap;

use roaring::RoaringBitmap;

/// Where a row lies.
pub trait RowPlace: Copy + Eq {
    /// Stands for the row of a key that has none.
    const NOWHERE: Self;
}

/// The live rows of keys. Keys are numbered from 0, in the order in which they first come.
pub struct KeyRows<P> {
    last: Vec<P>,
    /// The rows before the last, of the few keys that were inserted more than once.
    earlier: HashMap<u32, Vec<P>>,
    earlier_rows: usize,
    /// The keys that have only been inserted, so that their rows in the table stay.
    only_inserted: RoaringBitmap,
}

impl<P> Default for KeyRows<P> {
    fn default() -> Self {
        let (last, earlier, earlier_rows, only_inserted) = Default::default();
        Self { last, earlier, earlier_rows, only_inserted }
    }
}

impl<P: RowPlace> KeyRows<P> {
    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        // A vector starts with room for four items, and then doubles.
        let lists = self.earlier.capacity() * (size_of::<(u32, Vec<P>)>() + 4 * size_of::<P>());
        (self.last.capacity() + 2 * self.earlier_rows) * size_of::<P>() + lists
    }

    /// Whether adding this many keys would make its vector grow, which doubles its memory.
    pub fn grows_with(&self, keys: usize) -> bool {
        self.last.len() + keys > self.last.capacity()
    }

    /// Adds a row beside those that the key has.
    #[inline]
    pub fn insert(&mut self, key: u32, place: P) {
        let Some(last) = self.last.get_mut(key as usize) else {
            self.last.push(place);
            self.only_inserted.insert(key);
            return;
        };
        let old = std::mem::replace(last, place);
        if old != P::NOWHERE {
            self.earlier.entry(key).or_default().push(old);
            self.earlier_rows += 1;
        }
    }

    /// Passes all the key's rows to `delete`, and makes `place` its only row, or none if `NOWHERE`.
    /// Returns true the first time for each key: its rows in the table must then be deleted too.
    #[inline]
    pub fn replace(&mut self, key: u32, place: P, mut delete: impl FnMut(P)) -> bool {
        let Some(last) = self.last.get_mut(key as usize) else {
            self.last.push(place);
            return true;
        };
        let old = std::mem::replace(last, place);
        if old != P::NOWHERE {
            delete(old);
        }
        if self.earlier_rows > 0
            && let Some(earlier) = self.earlier.remove(&key)
        {
            self.earlier_rows -= earlier.len();
            earlier.into_iter().for_each(delete);
        }
        !self.only_inserted.is_empty() && self.only_inserted.remove(key)
    }

    /// Whether the key has been replaced or deleted.
    pub fn was_replaced(&self, key: u32) -> bool {
        !self.only_inserted.contains(key)
    }

    /// Every live row, with its key.
    pub fn into_rows(self) -> impl Iterator<Item = (u32, P)> {
        let earlier = self.earlier.into_iter();
        let earlier = earlier.flat_map(|(key, places)| places.into_iter().map(move |at| (key, at)));
        (0..).zip(self.last).filter(|(_, place)| *place != P::NOWHERE).chain(earlier)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    impl RowPlace for usize {
        const NOWHERE: Self = usize::MAX;
    }

    proptest! {
        #![proptest_config(crate::seeded!(200))]

        /// A change is a key, and 0 for an insert, 1 for an update or 2 for a delete.
        #[test]
        fn it_keeps_the_rows_that_a_list_would(changes in prop::collection::vec((0..4_u32, 0..3), 0..30)) {
            let (mut rows, mut keys) = (KeyRows::default(), 0);
            let (mut live, mut replaced) = (Vec::<(u32, usize)>::new(), Vec::new());
            for (row, (key, kind)) in changes.into_iter().enumerate() {
                let key = key.min(keys);
                keys = keys.max(key + 1);
                if kind == 0 {
                    rows.insert(key, row);
                } else {
                    let (mut deleted, place) = (Vec::new(), if kind == 1 { row } else { usize::MAX });
                    let is_first = rows.replace(key, place, |old| deleted.push((key, old)));
                    deleted.sort_unstable();
                    prop_assert_eq!(deleted, Vec::from_iter(live.extract_if(.., |(own, _)| *own == key)));
                    prop_assert_eq!(is_first, !replaced.contains(&key));
                    replaced.push(key);
                }
                live.extend((kind < 2).then_some((key, row)));
                prop_assert_eq!(rows.was_replaced(key), replaced.contains(&key));
            }
            let mut left = Vec::from_iter(rows.into_rows());
            left.sort_unstable_by_key(|(_, row)| *row);
            prop_assert_eq!(left, live);
        }
    }
}
