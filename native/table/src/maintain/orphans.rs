//! Deletes old files that a table does not refer to.
//!
//! The folder is listed before the table is loaded, so a file that is committed meanwhile is safe.
//! Only its age protects a file that is written and not yet committed.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use super::reachable::{self, Missing, require_gc};
use super::{Report, consistently};
use crate::commit::progress;
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::properties::Properties;
use frazil_catalog::TableHandle;
use frazil_format::metadata::{LOAD_RECORD, Table};
use frazil_io::runtime;
use frazil_io::storage::{Address, absolute, join};

const DAY: i64 = 24 * 3_600_000;

/// The arguments of `remove_orphan_files`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OrphanRemoval {
    /// Only files older than this time are deleted, in milliseconds since 1970. The default is
    /// three days ago.
    pub older_than: Option<i64>,
    /// Whether `older_than` may be within the last day, although such files may await their commit.
    pub allow_recent: bool,
    /// The folder to look in, if not the table's.
    pub location: Option<String>,
    /// Whether the files are only listed, and not deleted.
    pub dry_run: bool,
    /// The files to look at, each with the time of its last change, in place of a listing.
    pub file_list: Option<Vec<(String, i64)>>,
    /// Maps comma-separated URI schemes to the scheme that they are equivalent to.
    pub equal_schemes: BTreeMap<String, String>,
    /// Like `equal_schemes`, for buckets and hosts.
    pub equal_authorities: BTreeMap<String, String>,
    /// What to do with a file whose path the table has under another scheme or authority: `ERROR`,
    /// `IGNORE` or `DELETE`.
    pub prefix_mismatch_mode: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnMismatch {
    Fail,
    Keep,
    Delete,
}

/// An old file, and how the table refers to its path.
struct Candidate {
    location: String,
    address: Address,
    is_used: bool,
    elsewhere: Option<String>,
}

/// Normalizes locations into addresses that can be compared.
struct Resolver<'a> {
    removal: &'a OrphanRemoval,
    /// Caches each local folder's path with symbolic links resolved.
    real: HashMap<String, String>,
}

impl Resolver<'_> {
    fn address(&mut self, location: &str) -> Address {
        let mut address = Address::of(location);
        if matches!(address.scheme.as_str(), "" | "file")
            && let Some((folder, name)) = address.path.rsplit_once('/')
        {
            let real = self.real.entry(folder.into()).or_insert_with(|| {
                let real = std::fs::canonicalize(format!("/{folder}")).ok();
                real.and_then(|real| Some(Address::of(real.to_str()?).path))
                    .unwrap_or(folder.into())
            });
            address.path = join(real, name);
        }
        for (part, equal) in [
            (&mut address.scheme, &self.removal.equal_schemes),
            (&mut address.authority, &self.removal.equal_authorities),
        ] {
            if let Some((_, same)) =
                equal.iter().find(|(names, _)| names.split(',').any(|name| name.trim() == part))
            {
                *part = same.trim().into();
            }
        }
        address
    }
}

/// Whether an address in the table's metadata may mean the listed file. A missing scheme or
/// authority matches any.
fn agree(known: &Address, listed: &Address) -> bool {
    let fits = |known: &str, listed: &str| known.is_empty() || listed.is_empty() || known == listed;
    fits(&known.scheme, &listed.scheme) && fits(&known.authority, &listed.authority)
}

/// Whether a path is hidden by Hadoop's convention. Partition folders and the table's own records
/// of loads are not.
fn is_hidden(relative: &str, table: &Table) -> bool {
    let is_own =
        |level: &str| level.starts_with(&format!("{LOAD_RECORD}{}", table.metadata.uuid()));
    relative
        .split('/')
        .any(|level| level.starts_with(['_', '.']) && !level.contains('=') && !is_own(level))
}

impl OrphanRemoval {
    fn on_mismatch(&self) -> Result<OnMismatch> {
        let given: Properties =
            self.prefix_mismatch_mode.iter().map(|mode| ("prefix_mismatch_mode", mode)).collect();
        let modes = [
            ("ERROR", OnMismatch::Fail),
            ("IGNORE", OnMismatch::Keep),
            ("DELETE", OnMismatch::Delete),
        ];
        Ok(given.choice("prefix_mismatch_mode", &modes)?.unwrap_or(OnMismatch::Fail))
    }

    pub(super) fn need(&self, table: &Table) -> Result<Option<String>> {
        require_gc(table)?;
        self.on_mismatch()?;
        if !self.dry_run
            && !self.allow_recent
            && self.older_than.is_some_and(|time| time > runtime::now() - DAY)
        {
            bail!(
                InvalidArgument,
                "`older_than` must be at least 24 hours ago: a newer file may belong to a commit that is still to come"
            );
        }
        // A copy of a table's folder has metadata that still names the original's files.
        let mut resolver = Resolver { removal: self, real: HashMap::new() };
        let (file, own) =
            (resolver.address(&table.metadata_file), resolver.address(&table.metadata_path("_")));
        let is_inside = file.path.starts_with(own.path.trim_end_matches('_')) && agree(&file, &own);
        if !is_inside && self.location.is_none() && is_version(&table.metadata_file) {
            bail!(
                InvalidArgument,
                "the prefixes disagree: its location is {}, and its metadata is in {}. If it is no copy of another table, give the `location` to clean",
                table.metadata.location(),
                table.metadata_file
            );
        }
        Ok(Some("look for orphan files".into()))
    }

    pub(super) fn run(&self, target: &TableHandle, dry_run: bool) -> Result<Report> {
        let table = target.load()?;
        let root = absolute(self.location.as_deref().unwrap_or(table.metadata.location()))?;
        let (root, cutoff) =
            (root.trim_end_matches('/'), self.older_than.unwrap_or(runtime::now() - 3 * DAY));
        let listing = match &self.file_list {
            Some(files) => {
                let is_inside =
                    |at: &str| at.strip_prefix(root).is_some_and(|rest| rest.starts_with('/'));
                files.iter().filter(|(at, _)| is_inside(at)).cloned().collect()
            }
            None => table.storage.walk(root)?,
        };
        let mut resolver = Resolver { removal: self, real: HashMap::new() };
        let others = other_tables(&listing, &table, &mut resolver);
        let mut candidates = HashMap::new();
        for (location, _) in listing
            .iter()
            .filter(|(at, time)| *time < cutoff && !is_hidden(&at[root.len()..], &table))
        {
            if others.iter().all(|folder| !location.starts_with(folder)) {
                let address = resolver.address(location);
                let candidate = Candidate {
                    location: location.clone(),
                    address,
                    is_used: false,
                    elsewhere: None,
                };
                candidates.insert(candidate.address.path.clone(), candidate);
            }
        }
        consistently(target, |now| {
            if now.metadata.uuid() != table.metadata.uuid() {
                bail!(CommitFailed, "it was replaced meanwhile");
            }
            each_location(now, |location| {
                let address = resolver.address(location);
                match candidates.get_mut(&address.path) {
                    Some(candidate) if agree(&address, &candidate.address) => {
                        candidate.is_used = true
                    }
                    Some(candidate) => candidate.elsewhere = Some(location.into()),
                    None => {}
                }
            })
        })?;
        let mut files = Vec::new();
        for Candidate { location, elsewhere, .. } in
            candidates.into_values().filter(|file| !file.is_used)
        {
            match (elsewhere, self.on_mismatch()?) {
                (Some(known), OnMismatch::Fail) => bail!(
                    InvalidArgument,
                    "the prefixes disagree: the listing has {location}, and the table {known}. If they are one file, say so in `equal_schemes` or `equal_authorities`; else set `prefix_mismatch_mode`"
                ),
                (Some(_), OnMismatch::Keep) => {}
                _ => files.push(location),
            }
        }
        // If the catalog does not name the current metadata file, no metadata file is safe to
        // delete.
        files.retain(|file| is_version(&table.metadata_file) || !is_version(file));
        files.sort();
        if self.location.is_none() {
            require_alone(&table, &listing, &mut resolver)?;
        }
        if !dry_run && !self.dry_run {
            table.storage.delete(files.iter().map(String::as_str))?;
        }
        Ok(Report { counts: [("orphan_files_count", files.len() as i64)].into(), files })
    }
}

fn is_version(location: &str) -> bool {
    location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz")
}

/// Fails if the table's folder holds another table's metadata, as happens when a table is renamed
/// and its name is reused. The files in a version's metadata log belong to the same table, so few
/// need to be read.
fn require_alone(table: &Table, listing: &[(String, i64)], resolver: &mut Resolver) -> Result<()> {
    let folder = resolver.address(&table.metadata_path("_")).path;
    let mut versions: Vec<_> =
        listing.iter().filter(|(location, _)| is_version(location)).collect();
    versions.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
    let (mut own, mut vouching) = (HashSet::new(), Some(table.clone()));
    for (location, _) in versions {
        if let Some(version) = vouching.take() {
            let log = version.metadata.metadata_log().iter().map(|entry| &entry.metadata_file);
            own.extend(log.chain([&version.metadata_file]).map(|file| resolver.address(file).path));
        }
        let path = resolver.address(location).path;
        if path.starts_with(folder.trim_end_matches('_')) && !own.contains(&path) {
            vouching = match table.earlier(location) {
                Err(error) if error.kind() == ErrorKind::Corrupt => None,
                version => version?,
            };
        }
        if vouching.as_ref().is_some_and(|version| version.metadata.uuid() != table.metadata.uuid())
        {
            bail!(
                InvalidArgument,
                "{location} belongs to another table, whose files would be deleted. If that one has been dropped, give the `location` to clean"
            );
        }
    }
    Ok(())
}

/// The folders of other tables in a listing: those with a `metadata` folder of their own that holds
/// metadata files.
fn other_tables(
    listing: &[(String, i64)],
    table: &Table,
    resolver: &mut Resolver,
) -> HashSet<String> {
    let own = resolver.address(&join(table.metadata.location(), "_")).path;
    let versions = listing.iter().filter(|(location, _)| is_version(location));
    let folders =
        versions.filter_map(|(location, _)| location.rsplit_once('/')?.0.strip_suffix("/metadata"));
    let mut folders: HashSet<_> = folders.map(|folder| format!("{folder}/")).collect();
    folders.retain(|folder| resolver.address(&join(folder, "_")).path != own);
    folders
        .iter()
        .for_each(|folder| tracing::warn!("{folder} holds another table, and is left alone"));
    folders
}

fn each_location(table: &Table, mut visit: impl FnMut(&str)) -> Result<()> {
    let metadata = &table.metadata;
    visit(&table.metadata_file);
    visit(&join(metadata.location(), "metadata/version-hint.text"));
    visit(&table.metadata_path("version-hint.text"));
    metadata.metadata_log().iter().for_each(|entry| visit(&entry.metadata_file));
    progress::files(table, metadata.snapshots())?.iter().for_each(|file| visit(file));
    reachable::statistics(table).for_each(|(_, path)| visit(path));
    metadata.snapshots().filter_map(|snapshot| snapshot.manifest_list()).for_each(&mut visit);
    let manifests = reachable::manifests(table, metadata.snapshots().collect(), Missing::Fails)?;
    manifests.iter().for_each(|manifest| visit(&manifest.path));
    reachable::files(table, &manifests, Missing::Fails, |files| {
        files.iter().for_each(|file| visit(&file.path));
        true
    })
}
