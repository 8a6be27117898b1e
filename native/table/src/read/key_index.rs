//! An in-memory index of the keys in a group of equality delete files. It is a hash table, or an
//! array if the key is one integer whose values lie close together.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use iceberg::spec::NestedFieldRef;

use super::{Context, cache, looking_ahead};
use crate::live_files::{EqualityDeleteFile, EqualityDeleteGroup};
use frazil_base::budget::Share;
use frazil_base::columns::{Values, descend_all};
use frazil_base::error::{Result, bail};
use frazil_base::intern::Interner;
use frazil_base::row_key::Packed;
use frazil_base::schema::positions;
use frazil_format::parquet::read::ParquetFile;

const NONE: u32 = u32::MAX;

pub(super) struct KeyIndex {
    pub(super) fields: Vec<NestedFieldRef>,
    paths: Vec<Vec<usize>>,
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
        let group = &context.groups[number];
        let name = *context.names[number].get_or_init(|| cache::name_of(group));
        cache::get(name, group.memory, context.plan.budget.bytes(), || {
            let index = Self::load(context, group)?;
            let size = index.keys.memory()
                + 4 * index.last.capacity()
                + 2 * index.dense.as_ref().map_or(0, |dense| dense.files.len())
                + 8 * index.history.as_ref().map_or(0, Vec::capacity);
            Ok((index, size))
        })
    }

    fn load(context: &Context, group: &EqualityDeleteGroup) -> Result<Self> {
        let fields = group.fields()?;
        let hashed = group.files.iter().filter(|_| group.span.is_none()).map(|file| file.records);
        let mut index = Self {
            paths: positions(&fields, &group.ids),
            fields,
            keys: Interner::with_capacity(
                (hashed.max().unwrap_or(0) as usize)
                    .min(context.plan.budget.of(Share::FirstKeyTable)),
            ),
            last: Vec::new(),
            history: group.files.iter().any(|file| file.step > 0).then(Vec::new),
            dense: group.span.as_ref().map(|span| Dense {
                least: *span.start(),
                files: vec![0; span.end().abs_diff(*span.start()) as usize + 1],
            }),
        };
        let mut packed = Packed::default();
        let expect =
            |file: &EqualityDeleteFile| ParquetFile::expect(&context.io, &file.path, file.size);
        for (number, file) in (0..).zip(looking_ahead(&group.files, expect)) {
            let mut batches =
                ParquetFile::open(&context.io, &file.path, file.size, file.records, false)?
                    .read_all(&index.fields)?;
            while let Some(batch) = batches.next_batch()? {
                let columns = descend_all(&batch.columns, &index.paths)?;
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
                packed.ranges().for_each(|range| index.add(packed.data(), range, number));
            }
        }
        Ok(index)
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

    /// Calls `hit` with each row whose key is in a delete file numbered `first_file` or higher, and
    /// with that file's number: the first such file if there is a history, and otherwise the last.
    pub(super) fn probe(
        &self,
        columns: &[ArrayRef],
        first_file: u32,
        packed: &mut Packed,
        mut hit: impl FnMut(usize, u32),
    ) -> Result<()> {
        let columns = descend_all(columns, &self.paths)?;
        let Some(dense) = &self.dense else {
            packed.fill_all(&columns)?;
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
        packed.fill(&columns, &others)?;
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
