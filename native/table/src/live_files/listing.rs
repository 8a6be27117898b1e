//! The live files of one manifest, in a form that takes little memory and finds a file by its name.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::LiveEntry;
use super::deletes::only_path;
use super::files::scope;
use frazil_base::error::{Result, err};
use frazil_base::partition::Partitioning;
use frazil_base::spill::Spill;
use frazil_format::manifest::{
    Content, ContentFile, Entry, Manifest, Selection, Status, select_entries,
};

/// A hash of 128 bits that stands for a path or a partition.
pub(crate) type Name = [u64; 2];

pub(crate) fn name_of(bytes: impl AsRef<[u8]>) -> Name {
    let hash = murmur3::murmur3_x64_128(&mut bytes.as_ref(), 0).unwrap_or_default();
    [hash as u64, (hash >> 64) as u64]
}

/// What a file is looked up by. For position deletes that is their data file, or else their
/// partition. Equality deletes are left out of listings.
pub(super) fn subject(file: &ContentFile, partitioning: &Partitioning) -> Name {
    match file.content {
        Content::Data => name_of(&file.path),
        _ => only_path(file).map_or_else(|| name_of(scope(file, partitioning)), name_of),
    }
}

pub(super) type SharedSpill = Arc<Mutex<Spill>>;

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Encoded entries, one after the other.
enum Entries {
    Held(Box<[u8]>),
    /// They start at this offset.
    Spilled(SharedSpill, u64),
}

pub(crate) struct Listing {
    pub(crate) manifest: Manifest,
    partitioning: Arc<Partitioning>,
    /// For each file, its [`subject`] and where its entry ends.
    files: Box<[(Name, usize)]>,
    entries: Entries,
    /// How many deletion vectors it has in each Puffin file.
    pub(super) vectors: HashMap<Name, usize>,
}

impl Listing {
    /// Reads a manifest's `content`. The entries keep only the statistics of the sorted `columns`.
    pub(super) fn new(
        manifest: &Manifest,
        content: &[u8],
        partitioning: Arc<Partitioning>,
        columns: &[i32],
    ) -> Result<Self> {
        let found = RefCell::new((Vec::new(), Vec::new(), HashMap::new(), Ok(())));
        let encode = |Entry { status, snapshot_id, sequence, file_sequence, file }: &Entry| {
            let (files, bytes, vectors, result) = &mut *found.borrow_mut();
            if *status != Status::Deleted && file.content != Content::EqualityDeletes {
                let entry = (snapshot_id, sequence, file_sequence, file);
                match postcard::to_extend(&entry, std::mem::take(bytes)) {
                    Ok(longer) => *bytes = longer,
                    Err(e) => *result = Err(err!(Internal, "cannot encode {}: {e}", file.path)),
                }
                files.push((subject(file, &partitioning), bytes.len()));
                if file.is_deletion_vector() {
                    *vectors.entry(name_of(&file.path)).or_default() += 1;
                }
            }
            false
        };
        // A position delete file's bounds say which data files it is for.
        let columns = (!manifest.has_deletes).then_some(columns);
        select_entries(content, manifest, &partitioning, Selection { columns, keeps: &encode })?;
        let (files, bytes, vectors, result) = found.into_inner();
        let (manifest, entries) = (manifest.clone(), Entries::Held(bytes.into()));
        result.map(|()| Self { manifest, partitioning, files: files.into(), entries, vectors })
    }

    /// The bytes of entries that are in memory.
    pub(super) fn held_bytes(&self) -> usize {
        match &self.entries {
            Entries::Held(bytes) => bytes.len(),
            Entries::Spilled(..) => 0,
        }
    }

    pub(super) fn move_to(&mut self, spill: &SharedSpill) -> Result<()> {
        if let Entries::Held(bytes) = &self.entries {
            self.entries = Entries::Spilled(spill.clone(), lock(spill).append(bytes)?.0);
        }
        Ok(())
    }

    pub(crate) fn files(self: &Arc<Self>) -> impl Iterator<Item = Listed> {
        (0..self.files.len() as u32).map(|at| Listed { listing: self.clone(), at })
    }
}

/// One file of a listing.
#[derive(Clone)]
pub(crate) struct Listed {
    pub(super) listing: Arc<Listing>,
    at: u32,
}

impl Listed {
    /// For a data file, the [name](name_of) of its path.
    pub(crate) fn name(&self) -> Name {
        self.listing.files[self.at as usize].0
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.at == other.at && Arc::ptr_eq(&self.listing, &other.listing)
    }

    /// The entry lacks most statistics, so it must not be written to a manifest.
    pub(crate) fn entry(&self) -> Result<Arc<LiveEntry>> {
        let (Listing { files, entries, partitioning, .. }, at) = (&*self.listing, self.at as usize);
        let (start, end) = (files[..at].last().map_or(0, |(_, end)| *end), files[at].1);
        let mut read = Vec::new();
        let bytes = match entries {
            Entries::Held(bytes) => &bytes[start..end],
            Entries::Spilled(spill, offset) => {
                lock(spill).read((offset + start as u64, end - start), &mut read)?;
                &read
            }
        };
        let (snapshot_id, sequence, file_sequence, file) = postcard::from_bytes(bytes)
            .map_err(|e| err!(Internal, "cannot decode a manifest entry: {e}"))?;
        let entry = Entry { status: Status::Existing, snapshot_id, sequence, file_sequence, file };
        Ok(Arc::new(LiveEntry { entry, partitioning: partitioning.clone() }))
    }
}

/// The listings that `new` has more often than `old`.
pub(crate) fn added<'a>(old: &[Arc<Listing>], new: &'a [Arc<Listing>]) -> Vec<&'a Arc<Listing>> {
    let mut counts = HashMap::<_, isize>::new();
    old.iter().for_each(|listing| *counts.entry(Arc::as_ptr(listing)).or_default() += 1);
    let is_added = |listing: &&Arc<Listing>| {
        let count = counts.entry(Arc::as_ptr(listing)).or_default();
        *count -= 1;
        *count < 0
    };
    new.iter().filter(is_added).collect()
}
