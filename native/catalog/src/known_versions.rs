//! The version of each table with a long history that this process saw last.
//!
//! Each commit loads its table several times, and a streaming table's metadata has tens of
//! megabytes. A version is used again only if the file or the catalog shows that it is still the
//! same. Otherwise it lends its snapshots to the next, so that only the new ones are parsed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use uuid::Uuid;

use frazil_base::error::Result;
use frazil_format::metadata::{Name, Table, TableMetadata, metadata_file};
use frazil_io::storage::{Found, Storage};

/// A shorter history is quickly parsed again.
const LEAST_BYTES: usize = 128 << 10;
/// The limit of a process. The table that was used last stays, whatever its size.
const MOST_BYTES: usize = 128 << 20;
const IDLE: Duration = Duration::from_secs(1800);

static SHARED: Mutex<Weak<KnownVersions>> = Mutex::new(Weak::new());

/// What tells one metadata file from another without reading it.
#[derive(Clone, PartialEq)]
pub(crate) enum Stamp {
    /// A location that no other version will have.
    Unique(String),
    Local(Found),
}

#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) metadata: Arc<TableMetadata>,
    pub(crate) stamp: Option<Stamp>,
    checksum: u64,
}

struct Kept {
    table: String,
    version: Version,
    bytes: usize,
    used: Instant,
}

/// The least recently used comes first. All catalogs share it, and it goes with the last of them.
/// A `table` is any text that stays the same for a table: two may even share one.
#[derive(Default)]
pub(crate) struct KnownVersions(Mutex<Vec<Kept>>);

impl Stamp {
    /// None unless the file's name has a UUID, as in `00007-<UUID>.metadata.json`.
    pub(crate) fn if_unique(location: &str) -> Option<Self> {
        let (_, rest) = location.rsplit('/').next()?.split_once('-')?;
        Uuid::try_parse(rest.split('.').next()?).ok().map(|_| Self::Unique(location.into()))
    }
    /// None on an object store, whose times are too coarse to show that a file was replaced.
    pub(crate) fn if_local(storage: &Storage, location: &str) -> Result<Option<Self>> {
        Ok(storage.look_at_local(location)?.map(Self::Local))
    }
}

impl Version {
    pub(crate) fn table(&self, name: &Name, storage: &Storage, metadata_file: String) -> Table {
        Table {
            name: name.clone(),
            metadata: TableMetadata::clone(&self.metadata),
            metadata_file,
            checksum: self.checksum,
            storage: storage.clone(),
            is_written_here: false,
        }
    }
}

impl KnownVersions {
    pub(crate) fn shared() -> Arc<Self> {
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let known = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&known);
        known
    }

    fn all(&self) -> MutexGuard<'_, Vec<Kept>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self, table: &str) -> Option<Version> {
        let mut all = self.all();
        let own = all.iter().position(|kept| kept.table == table).map(|at| all.remove(at));
        all.retain(|kept| kept.used.elapsed() < IDLE);
        let own = own?;
        let version = own.version.clone();
        all.push(Kept { used: Instant::now(), ..own });
        Some(version)
    }

    fn keep(&self, table: &str, metadata: &TableMetadata, checksum: u64, stamp: Option<Stamp>) {
        let (bytes, mut all) = (metadata.history_bytes(), self.all());
        all.retain(|kept| kept.table != table);
        if bytes >= LEAST_BYTES {
            while !all.is_empty()
                && bytes + all.iter().map(|kept| kept.bytes).sum::<usize>() > MOST_BYTES
            {
                all.remove(0);
            }
            let version = Version { metadata: Arc::new(metadata.clone()), stamp, checksum };
            all.push(Kept { table: table.into(), version, bytes, used: Instant::now() });
        }
    }

    fn stamped(&self, table: &str, stamp: &Option<Stamp>) -> Option<Version> {
        self.get(table).filter(|known| stamp.is_some() && known.stamp == *stamp)
    }

    /// Parses a metadata file's content. Its `stamp` must have been taken before it was read.
    pub(crate) fn parse(
        &self,
        table: &str,
        (name, storage): (&Name, &Storage),
        (location, stamp): (String, Option<Stamp>),
        content: &[u8],
    ) -> Result<Table> {
        let parsed = match self.get(table) {
            Some(known) if known.checksum == metadata_file::checksum(content) => {
                known.table(name, storage, location)
            }
            known => {
                let earlier = known.as_ref().map(|known| &*known.metadata);
                metadata_file::parse_after(earlier, name, storage, location, content)?
            }
        };
        self.keep(table, &parsed.metadata, parsed.checksum, stamp);
        Ok(parsed)
    }

    /// Loads a metadata file. None if it does not exist.
    pub(crate) fn load(
        &self,
        table: &str,
        (name, storage): (&Name, &Storage),
        (location, stamp): (&str, Option<Stamp>),
    ) -> Result<Option<Table>> {
        if let Some(known) = self.stamped(table, &stamp) {
            return Ok(Some(known.table(name, storage, location.into())));
        }
        let parse =
            |content: Bytes| self.parse(table, (name, storage), (location.into(), stamp), &content);
        storage.read_if_present(location)?.map(parse).transpose()
    }

    /// The checksum that a metadata file has now. None if it does not exist.
    pub(crate) fn checksum(
        &self,
        table: &str,
        storage: &Storage,
        location: &str,
    ) -> Result<Option<u64>> {
        let stamp = Stamp::if_local(storage, location)?;
        if let Some(known) = self.stamped(table, &stamp) {
            return Ok(Some(known.checksum));
        }
        let checksum = storage.read_if_present(location)?.map(|it| metadata_file::checksum(&it));
        checksum.into_iter().for_each(|checksum| self.stamp(table, checksum, stamp.clone()));
        Ok(checksum)
    }

    /// Notes where the content with this checksum is stored.
    pub(crate) fn stamp(&self, table: &str, checksum: u64, stamp: Option<Stamp>) {
        let is_it = |kept: &&mut Kept| kept.table == table && kept.version.checksum == checksum;
        if let Some(kept) = self.all().iter_mut().find(is_it) {
            kept.version.stamp = stamp;
        }
    }

    /// The content of a new version's file, its checksum, and the end of its name.
    pub(crate) fn serialize(
        &self,
        table: &str,
        metadata: &TableMetadata,
    ) -> Result<(Bytes, u64, &'static str)> {
        let (content, ending) = metadata_file::serialize(metadata)?;
        let checksum = metadata_file::checksum(&content);
        self.keep(table, metadata, checksum, None);
        Ok((content.into(), checksum, ending))
    }
}
