//! The rows that one file group supersedes.

use arrow_buffer::BooleanBufferBuilder;
use roaring::RoaringTreemap;

use super::buckets::Place;
use super::sources::{Sources, State};
use frazil_base::error::Result;

/// The marked rows of a source: a list, until a bit for each of its rows takes less memory.
enum Rows {
    Few(Vec<u32>),
    Many(BooleanBufferBuilder),
}

pub(super) struct Marks<'a> {
    sources: &'a Sources,
    /// For each source, 1 plus its index in `marked`, or zero.
    numbers: Vec<u32>,
    marked: Vec<(u32, Rows)>,
}

impl<'a> Marks<'a> {
    pub(super) fn new(sources: &'a Sources) -> Self {
        Self { sources, numbers: vec![0; sources.all.len()], marked: Vec::new() }
    }

    #[inline]
    pub(super) fn set(&mut self, Place { source, row }: Place) {
        let number = &mut self.numbers[source as usize];
        if *number == 0 {
            self.marked.push((source, Rows::Few(Vec::new())));
            *number = self.marked.len() as u32;
        }
        let (_, rows) = &mut self.marked[*number as usize - 1];
        match rows {
            Rows::Many(bits) => bits.set_bit(row as usize, true),
            Rows::Few(few) => {
                few.push(row);
                let count = self.sources.all[source as usize].rows();
                if few.len() > count / 256 + 8 {
                    let mut bits = BooleanBufferBuilder::new(count);
                    bits.append_n(count, false);
                    few.iter().for_each(|row| bits.set_bit(*row as usize, true));
                    *rows = Rows::Many(bits);
                }
            }
        }
    }

    /// The marked positions of each file that has any and is not gone, and the serial numbers of
    /// those in live files.
    pub(super) fn by_file(mut self) -> Result<(Vec<(String, RoaringTreemap)>, RoaringTreemap)> {
        let (mut by_file, mut live) = (Vec::new(), RoaringTreemap::new());
        self.marked.sort_by_key(|(source, _)| self.sources.all[*source as usize].first);
        for (source, rows) in self.marked {
            let mut rows = match rows {
                Rows::Few(rows) => rows,
                Rows::Many(mut bits) => bits.finish().set_indices_u32().collect(),
            };
            rows.sort_unstable();
            rows.dedup();
            let source = &self.sources.all[source as usize];
            for file in &source.files {
                let before = |end: u32| rows.partition_point(|row| *row < end);
                let own = rows[before(file.rows.start)..before(file.rows.end)].iter();
                if own.len() > 0
                    && let Some(path) = file.path()?
                {
                    // All these numbers ascend, so appending cannot fail.
                    let mut positions = RoaringTreemap::new();
                    drop(positions.append(own.clone().map(|row| u64::from(row - file.rows.start))));
                    by_file.push((path, positions));
                    if matches!(file.state, State::Live(_)) {
                        drop(live.append(own.map(|row| source.first + u64::from(*row))));
                    }
                }
            }
        }
        Ok((by_file, live))
    }
}
