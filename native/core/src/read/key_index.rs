//! The keys of a group of equality delete files, for probing by hash.

use std::sync::Arc;

use arrow_array::ArrayRef;
use iceberg::spec::NestedFieldRef;

use super::{Context, cache};
use crate::Result;
use crate::columns::descend_all;
use crate::decode::ParquetFile;
use crate::error::err;
use crate::intern::Interner;
use crate::packed::Packed;
use crate::scan::KeyGroup;
use crate::schema::positions;

const NONE: u32 = u32::MAX;

pub(super) struct KeyIndex {
    pub(super) fields: Vec<NestedFieldRef>,
    paths: Vec<Vec<usize>>,
    keys: Interner,
    /// By key number: the last file that has it or, with a history, its newest link.
    last: Vec<u32>,
    /// For a changelog, every occurrence of a key: its file, and the link to the one before.
    history: Option<Vec<(u32, u32)>>,
}

impl KeyIndex {
    pub(super) fn of(context: &Context, group: &KeyGroup) -> Result<Arc<Self>> {
        let name = postcard::to_stdvec(group).map_err(|e| err!(Internal, "{e}"))?;
        let expected = 32 * group.files.iter().map(|file| file.records as usize).sum::<usize>();
        cache::get(&name, expected, context.plan.budget, || {
            let index = Self::load(context, group)?;
            let size = index.keys.memory()
                + 4 * index.last.capacity()
                + 8 * index.history.as_ref().map_or(0, Vec::capacity);
            Ok((index, size))
        })
    }

    fn load(context: &Context, group: &KeyGroup) -> Result<Self> {
        let fields: Vec<NestedFieldRef> = serde_json::from_str(&group.schema)
            .map_err(|e| err!(Corrupt, "cannot read a split's key: {e}"))?;
        let mut index = Self {
            paths: positions(&fields, &group.ids),
            fields,
            keys: Interner::with_capacity(
                group
                    .files
                    .iter()
                    .map(|file| file.records as usize)
                    .max()
                    .unwrap_or(0)
                    .min(context.plan.budget / 64),
            ),
            last: Vec::new(),
            history: group.files.iter().any(|file| file.step > 0).then(Vec::new),
        };
        let mut packed = Packed::default();
        for (number, file) in (0..).zip(&group.files) {
            let mut batches =
                ParquetFile::open(&context.io, &file.path, file.size, file.records, false)?
                    .read_all(&index.fields)?;
            while let Some(batch) = batches.next()? {
                packed.fill_all(&descend_all(&batch.columns, &index.paths)?)?;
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

    /// Calls `hit` with each row whose key is in a file from `first_file` on, and with such a file:
    /// the first if there is a history, else the last.
    pub(super) fn probe(
        &self,
        columns: &[ArrayRef],
        first_file: u32,
        packed: &mut Packed,
        mut hit: impl FnMut(usize, u32),
    ) -> Result<()> {
        packed.fill_all(&descend_all(columns, &self.paths)?)?;
        // In two loops the cache misses of several rows overlap.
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
        Ok(())
    }
}
