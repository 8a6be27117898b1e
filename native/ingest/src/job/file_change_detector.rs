//! Compares files with the table's load progress, to find what has not been loaded yet.
//!
//! A file is identified by its location or, once it is renamed, by its inode. It counts as the same
//! file as long as it still starts with the bytes that it had when it was loaded.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;
use std::io::Read;

use twox_hash::XxHash3_64;

use super::Observer;
use crate::files::{Cursor, Input};
use crate::load_progress::{Entry, FileFingerprint, LoadProgress, SourcePosition};
use frazil_base::error::{Result, bail};
use frazil_io::storage::Storage;

/// Files up to this size are hashed whole: the first limit is for local files, and the second for
/// object stores. Of a longer file, only the start and the end are hashed.
const WHOLE_BYTES: [u64; 2] = [256 << 20, 1 << 20];
const END_BYTES: u64 = 256 << 10;

/// How many entries the load progress keeps, besides those of the files that are listed now.
const KEPT: usize = 2000;

/// The offset of a file that is not seekable and cannot be resumed: an engine has read it, or its
/// last line had no end.
pub(super) const SOMEWHERE: u64 = u64::MAX;

pub(super) struct Candidate {
    pub(super) input: Input,
    pub(super) is_stream: bool,
}

pub(super) fn name_of(text: &str) -> u64 {
    XxHash3_64::oneshot(text.as_bytes())
}

impl Candidate {
    pub(super) fn name(&self) -> u64 {
        name_of(&self.input.name)
    }

    fn is_hashed_whole(&self, size: u64) -> bool {
        size <= WHOLE_BYTES[usize::from(!self.input.found.is_local())]
    }

    /// A hash of its first `size` bytes.
    pub(super) fn mark(&self, storage: &Storage, size: u64) -> Result<u64> {
        let parts = if self.is_hashed_whole(size) {
            [0..size, size..size]
        } else {
            [0..END_BYTES, size - END_BYTES..size]
        };
        let (mut hasher, mut buffer) = (XxHash3_64::new(), vec![0; 64 << 10]);
        for range in parts {
            let mut bytes = self.input.raw(storage, range)?;
            while let count @ 1.. = bytes.read(&mut buffer).map_err(crate::files::failed)? {
                hasher.write(&buffer[..count]);
            }
        }
        Ok(hasher.finish())
    }

    /// A hash of a pipe's first line, or of its first two unless it is JSON. None until they
    /// arrive.
    fn head(&self, storage: &Storage) -> Result<Option<u32>> {
        const MOST: u64 = 64 << 10;
        let bytes = self.input.bytes(storage, 0..self.input.found.size.min(MOST))?;
        let end = memchr::memchr_iter(b'\n', &bytes).nth(usize::from(!bytes.starts_with(b"{")));
        let end = end.or((bytes.len() as u64 == MOST).then_some(bytes.len()));
        Ok(end.map(|end| crc32fast::hash(&bytes[..end])))
    }
}

pub(super) struct FileChangeDetector<'a> {
    storage: &'a Storage,
    load_progress: &'a LoadProgress,
    observer: &'a dyn Observer,
    follows: bool,
    /// Whether the load upserts. A pipe that repeats an older input may then have to be loaded
    /// again.
    pub(super) is_keyed: bool,
    /// The name of a pipe that is left out while it may be repeating an earlier one.
    pub(super) waiting: Option<String>,
    /// Whether the user wants all files loaded, whatever may have been.
    is_forced: bool,
    /// The entries by the hash of their name, newest first.
    by_name: HashMap<u64, Vec<&'a Entry>>,
    by_inode: HashMap<u64, Vec<&'a Entry>>,
    marks: HashSet<(u64, u64)>,
    /// The inodes of the listed files. `claimed` has the ids of the entries matched to those files.
    inodes: HashSet<u64>,
    claimed: HashSet<u64>,
    /// The names of the files that have nothing new but the start of a record.
    pub(super) unended: Vec<String>,
}

fn seen_of(entry: &Entry) -> Option<&FileFingerprint> {
    match &entry.reached {
        SourcePosition::File(seen) => Some(seen),
        _ => None,
    }
}

impl<'a> FileChangeDetector<'a> {
    /// Entries that were last committed at or before the version `ignored` are left out.
    pub(super) fn new(
        storage: &'a Storage,
        load_progress: &'a LoadProgress,
        files: &[Candidate],
        ignored: Option<i64>,
        follows: bool,
        observer: &'a dyn Observer,
    ) -> Self {
        let (by_name, by_inode, marks, claimed, unended) = Default::default();
        let inodes =
            files.iter().map(|file| file.input.found.inode).filter(|inode| *inode != 0).collect();
        let mut detector = Self {
            storage,
            load_progress,
            observer,
            follows,
            is_keyed: false,
            waiting: None,
            is_forced: ignored.is_some(),
            by_name,
            by_inode,
            marks,
            inodes,
            claimed,
            unended,
        };
        for entry in load_progress.entries.iter().rev().filter(|entry| Some(entry.last) > ignored) {
            detector.by_name.entry(entry.name).or_default().push(entry);
            if let Some(seen) = seen_of(entry) {
                detector.marks.insert((seen.size, seen.mark));
                detector
                    .by_inode
                    .entry(seen.inode)
                    .or_default()
                    .extend((seen.inode != 0).then_some(entry));
            }
        }
        detector
    }

    /// Whether the file is new, or was written since it was last seen, so that it must be read.
    pub(super) fn is_touched(&self, file: &Candidate) -> bool {
        let (found, entries) = (&file.input.found, self.by_name.get(&file.name()));
        let seen = entries.and_then(|entries| seen_of(entries.first()?));
        seen.is_none_or(|seen| (seen.size, seen.modified) != (found.size, found.modified))
    }

    /// Finds the entry that an earlier load made for this file.
    fn earlier(&self, file: &Candidate) -> Result<Option<(&'a Entry, &'a FileFingerprint)>> {
        let found = &file.input.found;
        // Usually only the newest entry counts: content that returns after other content is new.
        let newest = [self.by_inode.get(&found.inode), self.by_name.get(&file.name())];
        let count = if file.is_stream && (self.follows || !self.is_keyed) { usize::MAX } else { 1 };
        let mut entries: Vec<&Entry> =
            newest.into_iter().flatten().flat_map(|all| all.iter().copied().take(count)).collect();
        if file.is_stream {
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.cursor().offset));
        }
        for entry in entries.into_iter().filter(|entry| !self.claimed.contains(&entry.id)) {
            let Some(seen) = seen_of(entry) else {
                bail!(
                    InvalidArgument,
                    "it was loaded before a rollback or into another branch, and the snapshots that would tell how much of it is there have expired; leave it out, or load all of it with --force"
                );
            };
            let is_untouched =
                (seen.inode, seen.size, seen.modified) == (found.inode, found.size, found.modified);
            let is_another = seen.inode != found.inode && self.inodes.contains(&seen.inode);
            let may_grow = self.follows || !file.is_stream;
            if !is_another
                && (seen.size == found.size || (may_grow && seen.size < found.size))
                && (is_untouched || file.mark(self.storage, seen.size)? == seen.mark)
            {
                if !(is_untouched
                    || self.follows
                    || seen.size < found.size
                    || file.is_hashed_whole(seen.size))
                {
                    bail!(
                        InvalidArgument,
                        "it has the size, the start and the end of what was loaded before, but was written since; if it differs, --force loads it"
                    );
                }
                return Ok(Some((entry, seen)));
            }
        }
        Ok(None)
    }

    /// Whether a followed pipe starts like an earlier input, and is still shorter than that was.
    fn is_catching_up(&self, file: &Candidate) -> Result<bool> {
        let entries = self.by_name.get(&file.name()).into_iter().flatten();
        let mut longer = entries
            .filter_map(|entry| seen_of(entry))
            .filter(|seen| seen.size > file.input.found.size);
        let head = file.head(self.storage)?;
        let is_open = file.input.is_growing;
        match longer.any(|seen| head.map_or(is_open, |head| Some(head) == seen.head)) {
            true if !is_open => bail!(
                InvalidArgument,
                "it starts as an earlier input did, and ends before the place that was reached in that; if it is new, --force loads it"
            ),
            waits => Ok(waits),
        }
    }

    /// The file's entry as it is now, with the cursor to read from. None if it has nothing new.
    pub(super) fn unread_range(&mut self, file: &Candidate) -> Result<Option<Entry>> {
        let (Input { found, name, is_growing }, mut entry) = (&file.input, Entry::new(file.name()));
        let mut cursor = Cursor::default();
        if let Some((earlier, seen)) = self.earlier(file)? {
            self.claimed.insert(earlier.id);
            if seen.size == found.size && seen.is_done && (*is_growing || !seen.has_rest) {
                self.unended.extend(seen.has_rest.then(|| name.clone()));
                return Ok(None);
            }
            let joins = || {
                Ok::<_, frazil_base::error::Error>(
                    file.input
                        .bytes(self.storage, seen.size - 1..seen.size + 1)?
                        .iter()
                        .all(|byte| !b"\r\n".contains(byte)),
                )
            };
            if seen.cursor.offset == SOMEWHERE
                || (seen.size < found.size
                    && seen.size > 0
                    && seen.cursor.offset == seen.size
                    && joins()?)
            {
                bail!(
                    InvalidArgument,
                    "it has grown since it was loaded, and not by whole lines that can be found; --force loads all of it"
                );
            }
            if !self.follows {
                self.observer.note(&format!("{name}: its start was loaded before, so only the rest is; --force loads all of it"));
            }
            (entry, cursor) = (Entry { name: file.name(), ..*earlier }, seen.cursor);
        } else if file.is_stream && self.follows && self.is_catching_up(file)? {
            self.waiting = Some(name.clone());
            return Ok(None);
        } else if !self.is_forced
            && self.load_progress.horizon.is_some_and(|horizon| found.modified <= horizon)
        {
            bail!(
                InvalidArgument,
                "the table no longer knows which files of its age it has; leave it out, or load it with --force"
            );
        }
        let head =
            if file.is_stream { Some(file.head(self.storage)?.unwrap_or_default()) } else { None };
        let seen = FileFingerprint {
            inode: found.inode,
            size: found.size,
            modified: found.modified,
            mark: file.mark(self.storage, found.size)?,
            head,
            cursor,
            is_done: false,
            has_rest: false,
        };
        if entry.first == 0 && found.size > 0 && !file.is_stream {
            if self.marks.contains(&(seen.size, seen.mark)) {
                self.observer.note(&format!("{name} has the content of another file that was loaded before, and is loaded too"));
            } else if self.by_name.contains_key(&entry.name) {
                self.observer.note(&format!(
                    "{name} has changed since it was loaded, and is loaded from its start"
                ));
            }
        }
        Ok(Some(Entry { reached: SourcePosition::File(seen), ..entry }))
    }

    /// The ids of the old entries to drop. Call this after `unread_range` has seen every file.
    pub(super) fn forgotten(&self) -> Vec<u64> {
        let others = self
            .load_progress
            .entries
            .iter()
            .rev()
            .filter(|entry| seen_of(entry).is_some() && !self.claimed.contains(&entry.id));
        others.skip(KEPT).map(|entry| entry.id).collect()
    }
}
