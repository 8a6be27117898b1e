//! The data files that the index has places in.
//!
//! A source is one data file of the table, or all the files of one partition in a file group that
//! this writer wrote. When a row is written, only its number in the partition is known, and not yet
//! which file it ends up in.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;

use super::buckets::Place;
use crate::live_files::{Listed, Listing, Name, added, name_of};
use frazil_base::error::{Result, bail};
use frazil_base::key_rows::RowPlace;

/// A written file is forgotten if it has not appeared in the table after this many more file
/// groups. If it appears later, it is read like any other new file.
pub(super) const PATIENCE: u64 = 8;

/// A file of this writer's that has not been seen in the table yet.
pub(super) struct Written {
    path: String,
    /// The number of its file group, or none once it is not waited for.
    file_group: Option<u64>,
}

pub(super) enum State {
    Pending(Box<Written>),
    Live(Listed),
    Gone,
}

pub(super) struct File {
    /// The range of the source's row numbers that this file holds.
    pub(super) rows: Range<u32>,
    pub(super) state: State,
    /// How many times the base snapshot lists it.
    count: u32,
}

impl File {
    fn name(&self) -> Name {
        match &self.state {
            State::Pending(written) => name_of(&written.path),
            State::Live(listed) => listed.name(),
            State::Gone => Name::default(),
        }
    }

    /// None if it is gone.
    pub(super) fn path(&self) -> Result<Option<String>> {
        Ok(match &self.state {
            State::Pending(written) => Some(written.path.clone()),
            State::Live(listed) => Some(listed.entry()?.entry.file.path.clone()),
            State::Gone => None,
        })
    }

    pub(super) fn is_gone(&self) -> bool {
        matches!(self.state, State::Gone)
    }

    pub(super) fn is_pending_in(&self, file_group: u64) -> bool {
        matches!(&self.state, State::Pending(written) if written.file_group == Some(file_group))
    }
}

#[derive(Default)]
pub(super) struct Source {
    pub(super) files: Box<[File]>,
    /// How many places the index has in it.
    pub(super) places: usize,
    /// The serial number of its first row. Unlike a place, such a number is never used again.
    pub(super) first: u64,
}

impl Source {
    pub(super) fn rows(&self) -> usize {
        self.files.last().map_or(0, |file| file.rows.end as usize)
    }
}

/// The number of a source, and of a file in it.
type At = (u32, u32);

fn file(all: &[Source], (source, file): At) -> &File {
    &all[source as usize].files[file as usize]
}

#[derive(Default)]
pub(super) struct Sources {
    /// The sources by number. The number of a source whose files are all gone is reused.
    pub(super) all: Vec<Source>,
    free: Vec<u32>,
    /// The files that are not gone.
    by_name: HashTable<At>,
    /// Those of them that the base snapshot may not have.
    unlisted: Vec<At>,
    /// The data manifests of the base snapshot.
    pub(super) listings: Vec<Arc<Listing>>,
    next_serial: u64,
}

impl Sources {
    /// A new source, whose files are not known yet.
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

    /// Gives a source files with these numbers of rows. They count as gone until they are `set`.
    pub(super) fn fill(&mut self, number: u32, counts: impl Iterator<Item = u32>) {
        let (source, mut end) = (&mut self.all[number as usize], 0);
        let file = |count| {
            end += count;
            File { rows: end - count..end, state: State::Gone, count: 0 }
        };
        source.files = counts.map(file).collect();
        source.first = self.next_serial;
        self.next_serial += u64::from(end);
    }

    pub(super) fn set(&mut self, at: At, state: State) {
        self.file_mut(at).state = state;
        let hash = |at: &At| file(&self.all, *at).name()[0];
        self.by_name.insert_unique(hash(&at), at, hash);
        self.unlisted.push(at);
    }

    pub(super) fn set_written(&mut self, at: At, path: String, file_group: u64) {
        self.set(at, State::Pending(Written { path, file_group: Some(file_group) }.into()));
    }

    fn file_mut(&mut self, (source, file): At) -> &mut File {
        &mut self.all[source as usize].files[file as usize]
    }

    fn find(&self, name: Name) -> Option<At> {
        self.by_name.find(name[0], |at| file(&self.all, *at).name() == name).copied()
    }

    pub(super) fn has(&self, name: Name) -> bool {
        self.find(name).is_some()
    }

    /// Whether the base snapshot has this file.
    pub(super) fn is_listed(&self, name: Name) -> bool {
        self.find(name).is_some_and(|at| file(&self.all, at).count > 0)
    }

    /// The paths of this writer's files that have not been seen in the table.
    pub(super) fn pending(&self) -> Vec<String> {
        let path = |at: &At| match &file(&self.all, *at).state {
            State::Pending(written) => Some(written.path.clone()),
            _ => None,
        };
        self.unlisted.iter().filter_map(path).collect()
    }

    /// Has the pending files forgotten unless the next snapshot has them.
    pub(super) fn stop_waiting(&mut self) {
        for at in self.unlisted.clone() {
            if let State::Pending(written) = &mut self.file_mut(at).state {
                written.file_group = None;
            }
        }
    }

    pub(super) fn memory(&self) -> usize {
        // Each file also has its name in a listing.
        self.all.capacity() * size_of::<Source>()
            + self.by_name.allocation_size()
            + self.by_name.len() * (size_of::<File>() + size_of::<(Name, usize)>())
    }

    /// Makes the snapshot with these data manifests the base. Returns about how many places have
    /// become useless because their files are gone.
    pub(super) fn observe(&mut self, listings: Vec<Arc<Listing>>, file_group: u64) -> usize {
        let before = std::mem::take(&mut self.listings);
        // File groups are committed in order. Once one has appeared, a missing file of that group
        // or an earlier one has been removed again.
        let mut awaited = file_group.saturating_sub(PATIENCE);
        for listed in added(&before, &listings).into_iter().flat_map(Listing::files) {
            if let Some(file) = self.find(listed.name()).map(|at| self.file_mut(at)) {
                file.count += 1;
                if let State::Pending(it) = std::mem::replace(&mut file.state, State::Live(listed))
                {
                    awaited = awaited.max(it.file_group.map_or(0, |last| last + 1));
                }
            }
        }
        let mut doubtful = std::mem::take(&mut self.unlisted);
        for listed in added(&listings, &before).into_iter().flat_map(Listing::files) {
            if let Some(at) = self.find(listed.name()) {
                let file = self.file_mut(at);
                file.count = file.count.saturating_sub(1);
                doubtful.extend((file.count == 0).then_some(at));
            }
        }
        self.listings = listings;
        let mut useless = 0;
        for at in doubtful {
            let (source, file) = (&self.all[at.0 as usize], file(&self.all, at));
            match &file.state {
                _ if file.count > 0 || file.is_gone() => {}
                State::Pending(it) if it.file_group >= Some(awaited) => self.unlisted.push(at),
                _ => {
                    useless += source.places * file.rows.len() / source.rows().max(1);
                    self.remove(at);
                }
            }
        }
        useless
    }

    fn remove(&mut self, at: At) {
        let hash = file(&self.all, at).name()[0];
        drop(self.by_name.find_entry(hash, |it| *it == at).map(|it| it.remove()));
        self.file_mut(at).state = State::Gone;
    }

    /// Forgets all files but those of the current file group. The index must have no place in them.
    pub(super) fn clear(&mut self, file_group: u64) {
        for at in Vec::from_iter(self.by_name.iter().copied()) {
            if !file(&self.all, at).is_pending_in(file_group) {
                self.remove(at);
            }
        }
        self.unlisted.retain(|at| !file(&self.all, *at).is_gone());
        self.listings.clear();
        self.forget_gone();
    }

    /// Frees the numbers of the sources whose files are gone. The index must have no place in them.
    pub(super) fn forget_gone(&mut self) {
        for (number, source) in (0..).zip(&mut self.all) {
            if !source.files.is_empty() && source.files.iter().all(File::is_gone) {
                *source = Source::default();
                self.free.push(number);
            }
        }
    }
}
