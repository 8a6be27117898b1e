//! The data files that the index has places in.
//!
//! A source is one data file of the table, or all the files of one partition in a file group that
//! this writer wrote. When a row is written, only its number in the partition is known, and not yet
//! which file it ends up in.

use std::collections::HashSet;
use std::ops::Range;

use arrow_buffer::BooleanBufferBuilder;
use roaring::RoaringTreemap;

use super::buckets::Place;
use frazil_base::error::{Result, bail};
use frazil_base::key_rows::RowPlace;

/// A written file is forgotten if it has not appeared in the table after this many more file
/// groups. If it appears later, it is read like any other new file.
pub(super) const PATIENCE: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Written in the file group with this number, and not yet seen in the table.
    Pending(u64),
    Live,
    Gone,
}

pub(super) struct File {
    pub(super) path: String,
    /// The range of the source's row numbers that this file holds.
    pub(super) rows: Range<usize>,
    pub(super) state: State,
}

#[derive(Default)]
pub(super) struct Source {
    pub(super) files: Vec<File>,
    /// How many places the index has in it.
    pub(super) places: usize,
}

impl Source {
    pub(super) fn rows(&self) -> usize {
        self.files.last().map_or(0, |file| file.rows.end)
    }
}

#[derive(Default)]
pub(super) struct Sources {
    /// The sources by number. The number of a source whose files are all gone is reused.
    pub(super) all: Vec<Source>,
    free: Vec<u32>,
}

impl Sources {
    pub(super) fn open(&mut self) -> Result<u32> {
        if let Some(number) = self.free.pop() {
            return Ok(number);
        }
        if self.all.len() == Place::NOWHERE.source as usize {
            bail!(Unsupported, "the key index cannot follow more than {} files", self.all.len());
        }
        self.all.push(Source::default());
        Ok(self.all.len() as u32 - 1)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        self.all.iter().flat_map(|source| &source.files).filter(|file| file.state != State::Gone)
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut File> {
        self.all.iter_mut().flat_map(|source| &mut source.files)
    }

    /// Updates each file's state from the table's `live` paths. Returns about how many places have
    /// become useless because their files are gone.
    pub(super) fn observe(&mut self, live: &HashSet<&str>, file_group: u64) -> usize {
        // File groups are committed in order. Once one has appeared, a missing file of that group
        // or an earlier one has been removed again.
        let appeared = self.files().filter(|file| live.contains(&*file.path)).filter_map(|file| {
            match file.state {
                State::Pending(file_group) => Some(file_group),
                _ => None,
            }
        });
        let (awaited, mut useless) =
            (appeared.max().map_or(0, |last| last + 1).max(file_group.saturating_sub(PATIENCE)), 0);
        for source in &mut self.all {
            let share = source.places as f64 / source.rows().max(1) as f64;
            for file in source.files.iter_mut().filter(|file| file.state != State::Gone) {
                match file.state {
                    _ if live.contains(&*file.path) => file.state = State::Live,
                    State::Pending(file_group) if file_group >= awaited => {}
                    _ => {
                        file.state = State::Gone;
                        useless += (share * file.rows.len() as f64) as usize;
                    }
                }
            }
        }
        useless
    }

    /// Frees the numbers of the sources whose files are gone. The index must have no place in them.
    pub(super) fn forget_gone(&mut self) {
        for (number, source) in (0..).zip(&mut self.all) {
            if !source.files.is_empty() && source.files.iter().all(|file| file.state == State::Gone)
            {
                *source = Source::default();
                self.free.push(number);
            }
        }
    }
}

/// A bitmap of marked rows for each source.
pub(super) struct Marks(Vec<Option<BooleanBufferBuilder>>);

impl Marks {
    pub(super) fn new(sources: &Sources) -> Self {
        Self(sources.all.iter().map(|_| None).collect())
    }

    #[inline]
    pub(super) fn set(&mut self, sources: &Sources, place: Place) {
        let marks = self.0[place.source as usize].get_or_insert_with(|| {
            let mut marks = BooleanBufferBuilder::new(0);
            marks.append_n(sources.all[place.source as usize].rows(), false);
            marks
        });
        marks.set_bit(place.row as usize, true);
    }

    /// The marked positions of each file that has any and is not gone.
    pub(super) fn by_file(self, sources: &Sources) -> Vec<(String, RoaringTreemap)> {
        let mut result = Vec::new();
        for (marks, source) in self.0.into_iter().zip(&sources.all) {
            let Some(marks) = marks.map(|mut marks| marks.finish()) else {
                continue;
            };
            for file in source.files.iter().filter(|file| file.state != State::Gone) {
                let positions =
                    crate::read::positions_of(&marks.slice(file.rows.start, file.rows.len()));
                result.extend((!positions.is_empty()).then(|| (file.path.clone(), positions)));
            }
        }
        result
    }
}
