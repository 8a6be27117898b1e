//! Remembers where each key's rows are, so that a later change can delete them by position.

use roaring::RoaringTreemap;

use super::changes::Action;
use frazil_base::intern::Interner;
use frazil_base::key_rows::{KeyRows, RowPlace};
use frazil_base::row_key::Packed;
use frazil_format::manifest::ContentFile;

/// A row, by its partition and its number among that partition's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    partition: u32,
    ordinal: u32,
}

impl RowPlace for Place {
    const NOWHERE: Self = Self { partition: u32::MAX, ordinal: 0 };
}

/// One bit for each row of a partition, set if the row has been replaced or deleted.
#[derive(Default)]
struct Rows {
    dead: Vec<u64>,
    count: u32,
}

/// The keys of one file group.
#[derive(Default)]
pub(super) struct KeyMap {
    numbers: Interner,
    places: KeyRows<Place>,
    /// By partition number.
    partitions: Vec<Rows>,
    rows: usize,
}

impl KeyMap {
    pub(super) fn memory(&self) -> usize {
        self.numbers.memory() + self.own_memory()
    }

    fn own_memory(&self) -> usize {
        self.places.memory() + self.partitions.capacity() * size_of::<Rows>() + self.rows / 4
    }

    /// Whether the map stays within `limit` while it takes the keys of `batch`.
    pub(super) fn has_room(&self, batch: &Packed, limit: usize) -> bool {
        let count = batch.len();
        let grows = self.places.grows_with(count);
        let peak = self.numbers.memory_with(count, batch.data().len())
            + self.own_memory() * (1 + usize::from(grows));
        self.rows == 0 || (peak <= limit && self.rows + count < u32::MAX as usize)
    }

    /// Applies changes in order: each has its key in `batch`, an action and a partition. The first
    /// time that a key is replaced or deleted, calls `delete_stored` with that change's index,
    /// since the key's rows in earlier file groups and commits need an equality delete.
    pub(super) fn apply(
        &mut self,
        batch: &Packed,
        changes: impl Iterator<Item = (Action, u32)>,
        mut delete_stored: impl FnMut(usize),
    ) {
        for (index, (range, (action, partition))) in batch.ranges().zip(changes).enumerate() {
            let place = if action.writes() { self.next_place(partition) } else { Place::NOWHERE };
            let key = self.numbers.intern(batch.data(), range);
            let delete = |Place { partition, ordinal }| {
                self.partitions[partition as usize].dead[ordinal as usize / 64] |=
                    1 << (ordinal % 64);
            };
            if action == Action::Add {
                self.places.insert(key, place);
            } else if self.places.replace(key, place, delete) {
                delete_stored(index);
            }
        }
        self.rows += batch.len();
    }

    #[inline]
    fn next_place(&mut self, partition: u32) -> Place {
        if self.partitions.len() <= partition as usize {
            self.partitions.resize_with(partition as usize + 1, Rows::default);
        }
        let rows = &mut self.partitions[partition as usize];
        let ordinal = rows.count;
        if ordinal.is_multiple_of(64) {
            rows.dead.push(0);
        }
        rows.count += 1;
        Place { partition, ordinal }
    }

    /// Frees the keys, and keeps which rows are dead.
    pub(super) fn into_dead_rows(self) -> DeadRows {
        DeadRows(self.partitions)
    }
}

pub(super) struct DeadRows(Vec<Rows>);

impl DeadRows {
    /// The positions to delete in each data file that has any, given each partition's files.
    pub(super) fn by_file<'a>(
        &self,
        files: &'a [Vec<ContentFile>],
    ) -> Vec<(&'a ContentFile, RoaringTreemap)> {
        let mut deletes = Vec::new();
        for (rows, files) in self.0.iter().zip(files) {
            let ordinals = arrow_buffer::bit_iterator::BitIndexIterator::new(
                bytemuck::cast_slice(&rows.dead),
                0,
                rows.count as usize,
            );
            let (mut ordinals, mut start) = (ordinals.peekable(), 0);
            for file in files {
                let end = start + file.records as usize;
                let positions = std::iter::from_fn(|| ordinals.next_if(|ordinal| *ordinal < end));
                let mut bitmap = RoaringTreemap::new();
                // Ordinals ascend, so appending cannot fail.
                if bitmap
                    .append(positions.map(|ordinal| (ordinal - start) as u64))
                    .is_ok_and(|count| count > 0)
                {
                    deletes.push((file, bitmap));
                }
                start = end;
            }
        }
        deletes
    }
}
