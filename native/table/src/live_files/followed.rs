//! Follows a branch's live files from snapshot to snapshot, for index mode.
//!
//! A step costs what its manifests changed. Each manifest is read once in a process, and most of
//! what it says of a file waits on disk until that file is looked up.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashTable;
use uuid::Uuid;

use super::listing::{Listed, Listing, Name, SharedSpill, added, lock, name_of, subject};
use super::{DeleteAtStep, LiveEntry, LiveFiles, ManifestId, id_of, id_of_manifest};
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_base::spill::Spill;
use frazil_format::manifest::Manifest;
use frazil_format::metadata::Table;

/// The entries of data files, and those of delete files, stay in memory up to this size.
const HELD_BYTES: usize = 4 << 20;

/// A spill file is freed with the last listing in it, so each takes only this much.
const SPILL_BYTES: u64 = 64 << 20;

#[derive(Default)]
struct Cache {
    /// By manifest, and by the types that its partition values were given.
    listings: HashMap<(ManifestId, String), Weak<Listing>>,
    spill: Weak<Mutex<Spill>>,
}

/// The files of some listings, by name.
#[derive(Default)]
struct ByName {
    listings: Vec<Arc<Listing>>,
    files: HashTable<Listed>,
}

impl ByName {
    fn move_to(&mut self, listings: &[Arc<Listing>]) {
        let hash = |file: &Listed| file.name()[0];
        for file in added(listings, &self.listings).into_iter().flat_map(Listing::files) {
            drop(self.files.find_entry(hash(&file), |it| it.is(&file)).map(|it| it.remove()));
        }
        for file in added(&self.listings, listings).into_iter().flat_map(Listing::files) {
            self.files.insert_unique(hash(&file), file, hash);
        }
        self.listings = listings.into();
    }
}

/// What a process knows of one branch's manifests. Its key indexes and committers share it for as
/// long as any of them holds it.
#[derive(Default)]
pub(crate) struct FollowedFiles {
    /// The sorted ids of the columns whose statistics data files keep.
    keys: Vec<i32>,
    cache: Mutex<Cache>,
    /// The data files and the delete files that were last looked in.
    by_name: [Mutex<ByName>; 2],
}

type Branch = (Uuid, String, Vec<i32>);

static FOLLOWED: Mutex<BTreeMap<Branch, Weak<FollowedFiles>>> = Mutex::new(BTreeMap::new());

impl FollowedFiles {
    pub(crate) fn of(table: Uuid, branch: &str, keys: &[i32]) -> Arc<Self> {
        let mut all = lock(&FOLLOWED);
        all.retain(|_, followed| followed.strong_count() > 0);
        let known = all.entry((table, branch.into(), keys.into())).or_default();
        known.upgrade().unwrap_or_else(|| {
            let keys = BTreeSet::from_iter(keys).into_iter().copied().collect();
            let followed = Arc::new(Self { keys, ..Self::default() });
            *known = Arc::downgrade(&followed);
            followed
        })
    }

    /// The listing of each manifest in `list` that has deletes, or of each that has data.
    pub(crate) fn listings(
        &self,
        table: &Table,
        list: &[Manifest],
        has_deletes: bool,
        spill_directory: &Path,
    ) -> Result<Vec<Arc<Listing>>> {
        let own = list.iter().filter(|it| it.has_deletes == has_deletes && it.has_live_files());
        let mut specs = HashMap::new();
        for id in BTreeSet::from_iter(own.clone().map(|manifest| manifest.spec_id)) {
            let spec = table.partitioning(id)?;
            let types: String = spec.fields.iter().map(|field| field.result.to_string()).collect();
            specs.insert(id, (Arc::new(spec), types));
        }
        let key =
            |manifest: &Manifest| (id_of_manifest(manifest), specs[&manifest.spec_id].1.clone());
        let cache = &mut *lock(&self.cache);
        cache.listings.retain(|_, listing| listing.strong_count() > 0);
        let known = own.clone().map(|it| cache.listings.get(&key(it)).and_then(Weak::upgrade));
        let mut listings = Vec::from_iter(known);
        let mut held: usize = listings.iter().flatten().map(|listing| listing.held_bytes()).sum();
        let new = Vec::from_iter(own.zip(&mut listings).filter(|(_, known)| known.is_none()));
        let paths = Vec::from_iter(new.iter().map(|(manifest, _)| manifest.path.as_str()));
        for ((manifest, place), content) in new.into_iter().zip(table.storage.read_each(paths)) {
            check_interrupt()?;
            let spec = specs[&manifest.spec_id].0.clone();
            let mut listing = Listing::new(manifest, &content?, spec, &self.keys)?;
            if held + listing.held_bytes() > HELD_BYTES {
                listing.move_to(&cache.spill(spill_directory))?;
            }
            held += listing.held_bytes();
            cache.listings.insert(key(manifest), Arc::downgrade(place.insert(listing.into())));
        }
        Ok(listings.into_iter().flatten().collect())
    }

    /// The files of all of a snapshot's listings that have deletes, or of all that have data.
    pub(crate) fn files(&self, listings: Vec<Arc<Listing>>, has_deletes: bool) -> Files<'_> {
        Files { listings, by_name: &self.by_name[usize::from(has_deletes)] }
    }
}

impl Cache {
    fn spill(&mut self, directory: &Path) -> SharedSpill {
        let open = self.spill.upgrade().filter(|spill| lock(spill).size() < SPILL_BYTES);
        let spill = open.unwrap_or_else(|| Arc::new(Mutex::new(Spill::new(directory.into()))));
        self.spill = Arc::downgrade(&spill);
        spill
    }
}

/// The data files of one snapshot, or its position deletes.
pub(crate) struct Files<'a> {
    pub(crate) listings: Vec<Arc<Listing>>,
    by_name: &'a Mutex<ByName>,
}

impl Files<'_> {
    fn named(&self, names: impl Iterator<Item = Name>) -> Vec<Listed> {
        let mut by_name = lock(self.by_name);
        by_name.move_to(&self.listings);
        let find =
            |name: Name| by_name.files.iter_hash(name[0]).filter(move |it| it.name() == name);
        BTreeSet::from_iter(names).into_iter().flat_map(find).cloned().collect()
    }

    /// The data files whose paths have these names.
    pub(crate) fn at(&self, names: impl Iterator<Item = Name>) -> Result<Vec<Arc<LiveEntry>>> {
        self.named(names).iter().map(Listed::entry).collect()
    }

    /// The position deletes that may apply to these data files.
    pub(crate) fn deletes_of<'a>(
        &self,
        data: impl Iterator<Item = &'a Arc<LiveEntry>>,
    ) -> Result<Vec<DeleteAtStep>> {
        let names = data.flat_map(|file| [name_of(&file.entry.file.path), name_of(file.scope())]);
        self.named(names).iter().map(|file| Ok((0, file.entry()?))).collect()
    }

    /// All that the removal of these delete files needs to know: which manifests of `list` have
    /// them, and which of their Puffin files other deletion vectors go on using.
    pub(crate) fn around(
        &self,
        list: Vec<Manifest>,
        removed: &[Arc<LiveEntry>],
    ) -> Result<(LiveFiles, HashSet<String>)> {
        let ids = HashSet::<_>::from_iter(removed.iter().map(|file| id_of(&file.entry.file)));
        let (mut by_manifest, mut gone) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, usize>::new());
        let near = self.named(removed.iter().map(|it| subject(&it.entry.file, &it.partitioning)));
        for listed in &near {
            let file = listed.entry()?;
            if ids.contains(&id_of(&file.entry.file)) {
                *gone.entry(file.entry.file.path.clone()).or_default() += 1;
                by_manifest.entry(&listed.listing.manifest.path).or_default().push(file);
            }
        }
        gone.retain(|path, gone| {
            let name = name_of(path);
            self.listings.iter().filter_map(|it| it.vectors.get(&name)).sum::<usize>() > *gone
        });
        let with_files = |manifest: Manifest| {
            let files = by_manifest.get(&manifest.path).map_or(&[][..], Vec::as_slice).into();
            (manifest, files)
        };
        let manifests = list.into_iter().filter(Manifest::has_live_files).map(with_files);
        Ok((LiveFiles::of_some(manifests.collect()), gone.into_keys().collect()))
    }
}
