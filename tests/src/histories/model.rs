//! A replayable source of changes, and the rows that each of its prefixes leaves.

use std::collections::BTreeMap;

use rand::Rng;

const KEYS: i64 = 12;

/// The change at `offset`, which is also the value that it gives its key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Change {
    pub(super) key: i64,
    pub(super) offset: usize,
    pub(super) deletes: bool,
}

pub(super) struct Log {
    is_keyed: bool,
    changes: Vec<Change>,
}

impl Log {
    pub(super) fn new(is_keyed: bool) -> Self {
        Self { is_keyed, changes: Vec::new() }
    }

    /// Some changes from an offset on, or now and then none. They are made when first asked for.
    pub(super) fn read(&mut self, from: usize, random: &mut impl Rng) -> Vec<Change> {
        let end = from + random.random_range(0..9);
        for offset in self.changes.len()..end {
            let key = if self.is_keyed { random.random_range(0..KEYS) } else { offset as i64 };
            let deletes = self.is_keyed && random.random_ratio(1, 4);
            self.changes.push(Change { key, offset, deletes });
        }
        self.changes[from..end].to_vec()
    }

    /// The keys and values after the changes before `end`, in order.
    pub(super) fn rows(&self, end: usize) -> Vec<(i64, i64)> {
        let last: BTreeMap<_, _> = self.changes[..end].iter().map(|it| (it.key, it)).collect();
        last.values().filter(|it| !it.deletes).map(|it| (it.key, it.offset as i64)).collect()
    }
}
