//! The path (`hadoop`) catalog: namespaces and tables are folders, and a commit creates the next
//! `metadata/vN.metadata.json` if nobody else has.
//! The newest version is the head.

use std::collections::BTreeMap;
use std::sync::Arc;

use iceberg::{TableRequirement, TableUpdate};

use crate::backend::{Backend, Changes, Outcome};
use crate::creation::Creation;
use crate::known_versions::{KnownVersions, Stamp};
use crate::path_heads::{self, ENDINGS, HINT, version_of};
use crate::path_race::wait_for_drafts;
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::{Name, Table, TableMetadata, metadata_file};
use frazil_io::storage::{self, Storage, join};

/// The head may be deleted between listing and reading it, by a writer that drops old versions.
const LOAD_ATTEMPTS: usize = 10;

const OWN_FOLDERS: [&str; 2] = ["data", "metadata"];

pub(super) struct PathCatalog {
    storage: Storage,
    /// Without one, a table's name is its path.
    warehouse: Option<String>,
    known: Arc<KnownVersions>,
}

impl PathCatalog {
    pub(super) fn new(warehouse: Option<&str>, properties: &Arc<Properties>) -> Result<Self> {
        let check =
            |location| storage::absolute(location).and_then(|l| Storage::check(&l).map(|()| l));
        Ok(Self {
            storage: Storage::new(properties)?,
            known: KnownVersions::shared(),

            warehouse: warehouse.map(check).transpose().map_err(|e| e.context("`warehouse`"))?,
        })
    }

    fn folder<'a>(&self, levels: impl IntoIterator<Item = &'a String>) -> Result<String> {
        let Some(warehouse) = &self.warehouse else {
            bail!(InvalidArgument, "a table at a path has no namespace");
        };
        levels.into_iter().try_fold(warehouse.clone(), |folder, level| {
            if matches!(level.as_str(), "" | "." | "..") || level.contains('/') {
                bail!(InvalidArgument, "{level:?} cannot name a folder of the hadoop catalog");
            }
            Ok(join(&folder, level))
        })
    }

    fn table_folder(&self, name: &Name) -> Result<String> {
        match self.warehouse {
            None => storage::absolute(name.table.trim_end_matches('/')),
            Some(_) => self.folder(name.namespace.iter().chain([&name.table])),
        }
    }

    /// The location of the newest metadata file of the table in `folder`.
    fn head(&self, folder: &str) -> Result<Option<String>> {
        path_heads::find(&self.storage, &join(folder, "metadata"))
    }

    /// The folders in a namespace that are tables, or those that are not.
    fn children(&self, namespace: &[String], tables: bool) -> Result<Vec<String>> {
        if !namespace.is_empty() {
            self.load_namespace(namespace)?;
        }
        let folder = self.folder(namespace)?;
        let mut names = Vec::new();
        for name in self.storage.list(&folder)?.folders {
            if self.head(&join(&folder, &name))?.is_some() == tables {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    /// Fails if a folder holds a table at any depth, which a table in that folder would hide, and delete
    /// with itself.
    fn require_no_table_inside(&self, name: &Name, folder: &str) -> Result<()> {
        let is_own = |child: &str| OWN_FOLDERS.contains(&child);
        let mut waiting = vec![folder.to_owned()];
        while let Some(next) = waiting.pop() {
            if next != folder && self.head(&next)?.is_some() {
                bail!(
                    InvalidArgument,
                    "the folder of {name} holds the table at {next}, and a table must have a folder to itself. If {name} is a namespace, name a table in it"
                );
            }
            // Partition folders may be many, and hold no tables.
            let children = self.storage.list(&next)?.folders.into_iter();
            let children =
                children.filter(|it| !(it.contains('=') || (next == folder && is_own(it))));
            waiting.extend(Vec::from_iter(children.map(|child| join(&next, &child))));
        }
        Ok(())
    }

    fn first_version(&self, name: &Name, creation: Creation) -> Result<TableMetadata> {
        let folder = self.table_folder(name)?;
        self.check_location(name, creation.location.as_deref())?;
        creation.into_metadata(folder)
    }

    fn check_location(&self, name: &Name, location: Option<&str>) -> Result<()> {
        let folder = self.table_folder(name)?;
        match location.filter(|location| location.trim_end_matches('/') != folder) {
            Some(other) => {
                bail!(
                    InvalidArgument,
                    "the hadoop catalog keeps table {name} at {folder}, not at {other}"
                )
            }
            None => Ok(()),
        }
    }

    /// Creates the table's first version. A conflict is reported as an `AlreadyExists` error.
    fn found(&self, name: &Name, metadata: &TableMetadata) -> Result<Outcome> {
        let folder = self.table_folder(name)?;
        let is_free = self.head(&folder)?.is_none();
        is_free.then(|| self.require_no_table_inside(name, &folder)).transpose()?;
        match is_free.then(|| self.publish(name, 1, metadata)).transpose()? {
            None | Some(Outcome::Conflicted(_)) => {
                bail!(AlreadyExists, "table {name} exists already")
            }
            Some(outcome) => Ok(outcome),
        }
    }

    /// Creates a version. Once the file may exist, nothing is an error: the outcome is unknown.
    fn publish(&self, name: &Name, version: u64, metadata: &TableMetadata) -> Result<Outcome> {
        let folder = join(&self.table_folder(name)?, "metadata");
        let (content, checksum, ending) = self.known.serialize(&folder, metadata)?;
        let spellings = ENDINGS.map(|ending| join(&folder, &format!("v{version}{ending}")));
        let file = join(&folder, &format!("v{version}{ending}"));
        let taken = || Outcome::Conflicted(format!("another writer created {file}"));
        if self.storage.missing(spellings.iter().map(String::as_str))?.len() < spellings.len() {
            return Ok(taken());
        }
        let checksum_now = || self.known.checksum(&folder, &self.storage, &file);
        let outcome = self.storage.create(&file, content).and_then(|created| {
            // If the request was retried, the existing file may be our own.
            if !created {
                match checksum_now()? {
                    Some(now) if now == checksum => {}
                    Some(_) => return Ok(taken()),
                    None => return Ok(Outcome::Unknown(format!("{file} is gone again"))),
                }
            }
            wait_for_drafts(&self.storage, &folder, &file)?;
            match checksum_now()? {
                // A third writer may have built on our file before it was replaced.
                Some(now) if now != checksum => {
                    Ok(Outcome::Unknown(format!("another writer replaced {file}")))
                }
                _ => self.confirm(name, &file, metadata),
            }
        });
        let outcome = outcome.unwrap_or_else(|error| Outcome::Unknown(error.to_string()));
        if matches!(outcome, Outcome::Committed) {
            self.write_hint(&folder, version);
            path_heads::settle(&folder, checksum);
        }
        Ok(outcome)
    }

    /// Checks that our new file is in the head's history. Where old versions are deleted, a slow
    /// writer can create one of them again, far behind the head.
    fn confirm(&self, name: &Name, file: &str, ours: &TableMetadata) -> Result<Outcome> {
        if self.head(&self.table_folder(name)?)?.as_deref() == Some(file) {
            return Ok(Outcome::Committed);
        }
        let head = self.load_table(name)?.metadata;
        let in_history = head.metadata_log().iter().any(|entry| {
            version_of(&entry.metadata_file) == version_of(file)
                && entry.timestamp_ms == ours.last_updated_ms()
        });
        let snapshot = ours.snapshots().max_by_key(|s| s.sequence_number());
        let has_snapshot = snapshot.is_none_or(|s| head.snapshot_by_id(s.snapshot_id()).is_some());
        Ok(match in_history && has_snapshot && head.uuid() == ours.uuid() {
            true => Outcome::Committed,
            false => {
                Outcome::Unknown(format!("{file} is not in the history of the newest version"))
            }
        })
    }

    fn write_hint(&self, folder: &str, version: u64) {
        // Hadoop's local file system would check the new hint against the old one's checksum.
        self.storage.discard([join(folder, ".version-hint.text.crc").as_str()]);
        let hint = join(folder, HINT);
        if let Err(error) = self.storage.write(&hint, version.to_string().into_bytes()) {
            tracing::warn!("the commit stands, but its version hint was not written: {error}");
        }
    }
}

impl Backend for PathCatalog {
    fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        self.children(parent, false)
    }

    fn load_namespace(&self, namespace: &[String]) -> Result<BTreeMap<String, String>> {
        let folder = self.folder(namespace)?;
        if !self.storage.folder_exists(&folder)? || self.head(&folder)?.is_some() {
            bail!(NoSuchNamespace, "namespace {} does not exist", namespace.join("."));
        }
        Ok(BTreeMap::from([("location".into(), folder)]))
    }

    fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        // Spark adds an owner by itself.
        if let Some(key) = properties.keys().find(|key| *key != "owner") {
            bail!(Unsupported, "the hadoop catalog cannot store the namespace property `{key}`");
        }
        let folder = self.folder(namespace)?;
        if self.storage.folder_exists(&folder)? {
            let kind = if self.head(&folder)?.is_some() { "a table named" } else { "namespace" };
            bail!(AlreadyExists, "{kind} {} exists already", namespace.join("."));
        }
        self.storage.create_folder(&folder)
    }

    fn alter_namespace(&self, _: &[String], _: &Changes) -> Result<()> {
        bail!(Unsupported, "the hadoop catalog cannot store namespace properties")
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.load_namespace(namespace)?;
        let folder = self.folder(namespace)?;
        let listing = self.storage.list(&folder)?;
        if let Some(name) = listing.folders.first().or(listing.files.first()) {
            bail!(NamespaceNotEmpty, "namespace {} still holds {name}", namespace.join("."));
        }
        self.storage.delete_folder(&folder)
    }

    fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.children(namespace, true)
    }

    fn load_table(&self, name: &Name) -> Result<Table> {
        let folder = self.table_folder(name)?;
        if self.warehouse.is_none() && metadata_file::is_named(&folder) {
            if !self.storage.exists(&folder)? {
                bail!(NoSuchTable, "the metadata file {folder} does not exist");
            }
            return metadata_file::parse(
                name,
                &self.storage,
                folder.clone(),
                &self.storage.read(&folder)?,
            );
        }
        let metadata = join(&folder, "metadata");
        for _ in 0..LOAD_ATTEMPTS {
            let Some(file) = self.head(&folder)? else {
                // A listing can miss both a new head and the old one that its writer deletes.
                if self.storage.exists(&join(&metadata, HINT))? {
                    continue;
                }
                bail!(
                    NoSuchTable,
                    "table {name} does not exist: there is no table metadata in {metadata}"
                );
            };
            let stamp = Stamp::if_local(&self.storage, &file)?;
            if let Some(table) =
                self.known.load(&metadata, (name, &self.storage), (&file, stamp))?
            {
                return Ok(Table { is_written_here: true, ..table });
            }
        }
        bail!(
            Corrupt,
            "table {name} has a version hint, but {metadata} has no vN.metadata.json. If its metadata files have other names, read it by the location of the newest"
        )
    }

    fn create_table(&self, name: &Name, creation: Creation) -> Result<()> {
        match self.found(name, &self.first_version(name, creation)?)? {
            Outcome::Unknown(cause) => {
                bail!(CommitStateUnknown, "table {name} may have been created: {cause}")
            }
            _ => Ok(()),
        }
    }

    fn stage_table(&self, name: &Name, creation: Creation) -> Result<String> {
        self.first_version(name, creation)?.to_json()
    }

    fn publish_table(&self, staged: &Table, updates: Vec<TableUpdate>) -> Result<Outcome> {
        self.found(&staged.name, &staged.apply(updates)?.0)
    }

    fn rename_table(&self, from: &Name, _: &Name) -> Result<()> {
        bail!(Unsupported, "the hadoop catalog cannot rename {from}, since its name is its folder")
    }

    /// The catalog finds tables by their folders, so it makes a copy of the file there.
    fn register_table(&self, name: &Name, file: &str) -> Result<()> {
        let table =
            metadata_file::parse(name, &self.storage, file.into(), &self.storage.read(file)?)?;
        match self.found(name, &table.metadata)? {
            Outcome::Unknown(cause) => {
                bail!(CommitStateUnknown, "table {name} may have been registered: {cause}")
            }
            _ => Ok(()),
        }
    }

    fn drop_table(&self, name: &Name, purge: bool) -> Result<()> {
        let folder = self.table_folder(name)?;
        if self.head(&folder)?.is_none() {
            bail!(NoSuchTable, "table {name} does not exist");
        }
        purge.then(|| self.require_no_table_inside(name, &folder)).transpose()?;
        self.storage.delete_folder(&if purge { folder } else { join(&folder, "metadata") })
    }

    fn stranger_in_folder(&self, name: &Name) -> Result<Option<String>> {
        let folder = self.table_folder(name)?;
        let listing = self.storage.list(&folder)?;
        let mut names = listing.folders.iter().chain(&listing.files);
        let stranger =
            names.find(|it| !OWN_FOLDERS.contains(&it.as_str()) && !it.starts_with(['.', '_']));
        Ok(stranger.map(|name| join(&folder, name)))
    }

    fn drop_deletes_folder(&self) -> bool {
        true
    }

    /// Ignores the requirements: the swap needs exactly the version of `base`, which is stricter.
    fn commit(
        &self,
        base: &Table,
        _: &[TableRequirement],
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        base.require_changeable()?;
        let name = &base.name;
        let (metadata, expired) = base.apply(updates)?;
        let moved = Some(metadata.location()).filter(|to| *to != base.metadata.location());
        self.check_location(name, moved)?;
        let version = version_of(&base.metadata_file)
            .ok_or_else(|| err!(Internal, "{} has no version", base.metadata_file))?;
        let folder = join(&self.table_folder(name)?, "metadata");
        if !path_heads::is_settled(&folder, base.checksum) {
            wait_for_drafts(&self.storage, &folder, &base.metadata_file)?;
        }
        let is_newest = self.head(&self.table_folder(name)?)?.as_ref() == Some(&base.metadata_file);
        // Iceberg Java may have put its own file of that version in place of the one that we read.
        let checksum = self.known.checksum(&folder, &self.storage, &base.metadata_file)?;
        if !is_newest || checksum != Some(base.checksum) {
            return Ok(Outcome::Conflicted(format!("version {version} is no longer the newest")));
        }
        let outcome = self.publish(name, version + 1, &metadata)?;
        if matches!(outcome, Outcome::Committed) {
            self.storage.discard(expired.iter().map(String::as_str));
        }
        Ok(outcome)
    }

    fn storage(&self, _: Option<(&Name, uuid::Uuid)>) -> Result<Storage> {
        Ok(self.storage.clone())
    }
}
