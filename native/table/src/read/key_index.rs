//! An index of the keys in a group of equality delete files. It is a hash table, or an array if the
//! key is one integer whose values lie close together. If neither fits in memory, it lies on disk.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use iceberg::spec::NestedFieldRef;

use super::key_parts::Parts;
use super::spilled_keys::SpilledKeys;
use super::{Context, cache, looking_ahead};
use crate::live_files::{EqualityDeleteFile, EqualityDeleteGroup};
use frazil_base::budget::Share;
use frazil_base::columns::{Values, descend_all};
use frazil_base::error::{Result, bail};
use frazil_base::intern::Interner;
use frazil_base::row_key::Packed;
use frazil_base::schema::positions;
use frazil_base::spill::Spill;
use frazil_format::row_file::RowFile;

const NONE: u32 = u32::MAX;

pub(super) struct KeyIndex {
    pub(super) fields: Vec<NestedFieldRef>,
    paths: Vec<Vec<usize>>,
    store: Store,
}

enum Store {
    Held(HeldKeys),
    Spilled(SpilledKeys),
}

struct HeldKeys {
    keys: Interner,
    /// By key number: the last delete file that has the key or, if there is a `history`, the index
    /// of the key's newest entry there.
    last: Vec<u32>,
    /// For a changelog, every occurrence of a key: its file, and the index of the one before.
    history: Option<Vec<(u32, u32)>>,
    dense: Option<Dense>,
}

/// For each integer from `least` on: 1 plus the number of the last file that deletes it, or zero.
struct Dense {
    least: i64,
    files: Vec<u16>,
}

impl Dense {
    /// Calls `visit` with each row and its index in `files`. Nulls and values outside the bounds
    /// have no index, and their keys are in the hash table.
    fn places(
        (least, length): (i64, usize),
        column: &ArrayRef,
        mut visit: impl FnMut(u32, Option<usize>),
    ) -> Result<()> {
        let values: Cow<[i64]> = match Values::of(column)? {
            Values::Int(values) => values.iter().map(|value| i64::from(*value)).collect(),
            Values::Long(values) => values.into(),
            _ => bail!(Corrupt, "a split has integer bounds for a key of {}", column.data_type()),
        };
        let nulls = column.nulls();
        for (row, value) in values.iter().enumerate() {
            let at = value.wrapping_sub(least) as usize;
            let valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
            visit(row as u32, (valid && at < length).then_some(at));
        }
        Ok(())
    }

    fn extent(&self) -> (i64, usize) {
        (self.least, self.files.len())
    }
}

impl KeyIndex {
    /// The index of the group with this number.
    pub(super) fn of(context: &Context, number: usize) -> Result<Arc<Self>> {
        let mut in_use = context.indexes.borrow_mut();
        let index = match in_use.iter().position(|(own, _)| *own == number) {
            Some(at) => in_use.remove(at).1,
            None => {
                in_use.truncate(context.groups_per_file - 1);
                Self::cached(context, number)?
            }
        };
        in_use.insert(0, (number, index.clone()));
        Ok(index)
    }

    fn cached(context: &Context, number: usize) -> Result<Arc<Self>> {
        let (group, limit) = (&context.groups[number], context.index_limit());
        let name = *context.names[number].get_or_init(|| cache::name_of(group));
        cache::get(name, group.memory.min(limit), context.plan.budget.bytes(), || {
            let fields = group.fields()?;
            let paths = positions(&fields, &group.ids);
            let history = group.files.iter().any(|file| file.step > 0);
            let (size, store) = match HeldKeys::load(context, group, &fields, &paths, history)? {
                Some(held) => (held.memory(), Store::Held(held)),
                None => {
                    let parts = Parts::of_deletes(context, &group.files, &fields, &paths)?;
                    let spill = Spill::new(context.spill_directory.clone());
                    let spilled = SpilledKeys::new(parts, history, limit, spill)?;
                    // It counts for more than its memory, so that the cache keeps few files on disk.
                    (spilled.memory().max(limit / 4), Store::Spilled(spilled))
                }
            };
            Ok((Self { fields, paths, store }, size))
        })
    }

    /// Calls `hit` with each row whose key is in a delete file numbered `first_file` or higher, and
    /// with that file's number: the first such file in a changelog, and otherwise the last.
    pub(super) fn probe(
        &self,
        columns: &[ArrayRef],
        first_file: u32,
        packed: &mut Packed,
        hit: impl FnMut(usize, u32),
    ) -> Result<()> {
        let columns = descend_all(columns, &self.paths)?;
        match &self.store {
            Store::Held(held) => held.probe(&columns, first_file, packed, hit),
            Store::Spilled(spilled) => {
                packed.fill_all(&columns)?;
                spilled.probe(packed, first_file, hit)
            }
        }
    }
}

impl HeldKeys {
    fn memory(&self) -> usize {
        self.keys.memory()
            + 4 * self.last.capacity()
            + 2 * self.dense.as_ref().map_or(0, |dense| dense.files.len())
            + 8 * self.history.as_ref().map_or(0, Vec::capacity)
    }

    /// Returns none as soon as the keys outgrow the limit. The plan's estimate cannot tell, since it
    /// knows neither how long they are nor how often they repeat.
    fn load(
        context: &Context,
        group: &EqualityDeleteGroup,
        fields: &[NestedFieldRef],
        paths: &[Vec<usize>],
        history: bool,
    ) -> Result<Option<Self>> {
        let limit = context.index_limit();
        let span = group.span.as_ref().filter(|_| group.memory <= limit);
        let hashed = group.files.iter().filter(|_| span.is_none()).map(|file| file.records);
        let mut index = Self {
            keys: Interner::with_capacity(
                (hashed.max().unwrap_or(0) as usize)
                    .min(context.plan.budget.of(Share::FirstKeyTable) / context.groups_per_file),
            ),
            last: Vec::new(),
            history: history.then(Vec::new),
            dense: span.map(|span| Dense {
                least: *span.start(),
                files: vec![0; span.end().abs_diff(*span.start()) as usize + 1],
            }),
        };
        let mut packed = Packed::default();
        let expect =
            |file: &EqualityDeleteFile| RowFile::expect(&context.io, &file.path, file.size);
        for (number, file) in (0..).zip(looking_ahead(&group.files, expect)) {
            let mut batches =
                RowFile::open_deletes(&context.io, &file.path, file.size, file.records)?
                    .read_all(fields)?;
            while let Some(batch) = batches.next_batch()? {
                let columns = descend_all(&batch.columns, paths)?;
                if let Some(dense) = &mut index.dense {
                    let mut others = Vec::new();
                    Dense::places(dense.extent(), &columns[0], |row, place| match place {
                        Some(place) => dense.files[place] = number as u16 + 1,
                        None => others.push(row),
                    })?;
                    packed.fill(&columns, &others)?;
                } else {
                    packed.fill_all(&columns)?;
                }
                let peak = index.keys.memory_with(packed.len(), packed.data().len());
                if index.memory() - index.keys.memory() + peak > limit {
                    return Ok(None);
                }
                packed.ranges().for_each(|range| index.add(packed.data(), range, number));
            }
        }
        Ok(Some(index))
    }

    #[inline]
    fn add(&mut self, data: &[u8], range: std::ops::Range<usize>, file: u32) {
        let key = self.keys.intern(data, range) as usize;
        if key == self.last.len() {
            self.last.push(NONE);
        }
        self.last[key] = match &mut self.history {
            None => file,
            Some(links) => {
                links.push((file, self.last[key]));
                links.len() as u32 - 1
            }
        };
    }

    fn probe(
        &self,
        columns: &[ArrayRef],
        first_file: u32,
        packed: &mut Packed,
        mut hit: impl FnMut(usize, u32),
    ) -> Result<()> {
        let Some(dense) = &self.dense else {
            packed.fill_all(columns)?;
            self.probe_packed(packed, first_file, hit);
            return Ok(());
        };
        // No branch depends on what is looked up, so the cache misses of several rows overlap.
        let (mut files, mut others) = (vec![0; columns[0].len()], Vec::new());
        Dense::places(dense.extent(), &columns[0], |row, place| match place {
            Some(place) => files[row as usize] = u32::from(dense.files[place]),
            None if !self.last.is_empty() => others.push(row),
            None => {}
        })?;
        let hits = BooleanBuffer::collect_bool(files.len(), |row| files[row] > first_file);
        hits.set_indices().for_each(|row| hit(row, files[row] - 1));
        packed.fill(columns, &others)?;
        self.probe_packed(packed, first_file, |at, file| hit(others[at] as usize, file));
        Ok(())
    }

    fn probe_packed(&self, packed: &Packed, first_file: u32, mut hit: impl FnMut(usize, u32)) {
        // The lookups have a loop of their own, so that the cache misses of several rows overlap.
        let keys: Vec<_> = packed
            .ranges()
            .map(|range| self.keys.get(packed.data(), range).unwrap_or(NONE))
            .collect();
        for (row, key) in keys.into_iter().enumerate().filter(|(_, key)| *key != NONE) {
            let last = self.last[key as usize];
            let file = match &self.history {
                None => Some(last).filter(|file| *file >= first_file),
                Some(links) => std::iter::successors(links.get(last as usize), |(_, before)| {
                    links.get(*before as usize)
                })
                .map(|(file, _)| *file)
                .take_while(|file| *file >= first_file)
                .last(),
            };
            file.into_iter().for_each(|file| hit(row, file));
        }
    }
}
