//! A handle on a table: its catalog and its name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use iceberg::{TableRequirement, TableUpdate};
use serde::Deserialize;
use uuid::Uuid;

use crate::backend::Outcome;
use crate::catalog::{Address, Catalog};
use crate::creation::Creation;
use crate::dedupe_updates::reusing;
use crate::staged::{Plan, Staged};
use crate::{name_mapping, purge};
use frazil_base::definition::TableDefinition;
use frazil_base::error::{Error, ErrorKind, Result, bail};
use frazil_format::metadata::{Name, SnapshotRef, Table};
use frazil_io::storage::Storage;

/// Where to find a table.
#[derive(Clone, Default, Deserialize)]
pub struct TableAddress {
    /// The catalog's properties, or for a table at a path those of its storage.
    pub properties: BTreeMap<String, String>,
    /// The namespace, or none for a table at a path.
    pub namespace: Option<Vec<String>>,
    /// The table's name, or its path.
    pub name: String,
    /// What [`TableHandle::stage`] gave, to see the table as it will be.
    pub staged: Option<String>,
    /// Entries for the summary of each snapshot that a procedure commits.
    #[serde(default)]
    pub summary: BTreeMap<String, String>,
}

/// What happens to a table's files when it is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DroppedFiles {
    /// They stay, except in the path catalog, where a table is its folder.
    Keep,
    /// They are deleted if the table owns them.
    DeleteOwn,
    /// They are deleted, and the drop is refused if the table does not own them.
    Purge,
}

/// A table in its catalog. It need not exist. Cheap to clone.
#[derive(Clone)]
pub struct TableHandle {
    pub(super) catalog: Catalog,
    pub(super) name: Name,
    pub(super) is_path: bool,
    pub(super) staged: Option<Arc<Staged>>,
    /// The table's UUID, if it was to be staged, and was created at once for want of that.
    pub(super) created_early: Option<Uuid>,
    summary: Arc<BTreeMap<String, String>>,
}

impl Catalog {
    /// The table at an address. It need not exist.
    pub fn table(&self, address: &Address) -> Result<TableHandle> {
        let catalog = match address.namespace {
            Some(_) => self.clone(),
            None => Self::paths_under(self.properties.clone())?,
        };
        let namespace = address.namespace.clone().unwrap_or_default();
        let name = Name { namespace, table: address.name.clone() };
        Ok(TableHandle {
            catalog,
            name,
            is_path: address.namespace.is_none(),
            staged: None,
            created_early: None,
            summary: Arc::default(),
        })
    }
}

impl TableHandle {
    /// Opens the table's catalog.
    pub fn open(address: &TableAddress) -> Result<Self> {
        let catalog = match &address.namespace {
            Some(_) => Catalog::open(&address.properties)?,
            None => Catalog::of_paths(&address.properties)?,
        };
        let namespace = address.namespace.clone().unwrap_or_default();
        let name = Name { namespace, table: address.name.clone() };
        let (staged, created_early) =
            match address.staged.as_deref().map(Plan::parse).transpose()? {
                Some(Plan::Created(uuid)) => (None, Some(uuid)),
                Some(Plan::Staged(change)) => (Some(Staged::new(change)), None),
                None => (None, None),
            };
        let (is_path, summary) = (address.namespace.is_none(), Arc::new(address.summary.clone()));
        Ok(Self { catalog, name, is_path, staged, created_early, summary })
    }

    /// The entries of [`TableAddress::summary`].
    pub fn summary(&self) -> &BTreeMap<String, String> {
        &self.summary
    }

    /// Its catalog.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Where it is in its catalog.
    pub fn address(&self) -> Address {
        let namespace = (!self.is_path).then(|| self.name.namespace.clone());
        Address { namespace, name: self.name.table.clone() }
    }

    /// Whether the handle shows the table as it will be once it has been created or replaced.
    pub fn is_staged(&self) -> bool {
        self.staged.is_some()
    }

    /// Creates any missing levels of the table's namespace.
    pub fn ensure_namespace(&self) -> Result<()> {
        // Some catalogs fail the loser of a race, so after a failure check again whether it exists.
        for end in 1..=self.name.namespace.len() {
            let namespace = &self.name.namespace[..end];
            let exists = || self.catalog.load_namespace(namespace).map(|found| found.is_some());
            if !exists()?
                && let Err(error) = self.catalog.create_namespace(namespace, &BTreeMap::new())
                && !exists()?
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Creates the namespace and the table, unless they exist.
    pub fn ensure(&self, definition: &TableDefinition) -> Result<()> {
        self.ensure_namespace()?;
        match self.exists()? {
            true => Ok(()),
            false => {
                self.create(definition).or_else(|error| self.exists()?.then_some(()).ok_or(error))
            }
        }
    }

    /// Whether there is such a table.
    pub fn exists(&self) -> Result<bool> {
        match self.load() {
            Err(error) if error.kind() == ErrorKind::NoSuchTable => Ok(false),
            loaded => loaded.map(|_| true),
        }
    }

    /// Whether the table has a branch or tag of that name.
    pub fn has_reference(&self, name: &str) -> Result<bool> {
        Ok(self.load()?.metadata.reference(name).is_some())
    }

    /// The table's current definition.
    pub fn describe(&self) -> Result<TableDefinition> {
        self.load()?.definition()
    }

    /// Gives this name to the table that a metadata file describes.
    pub fn register(&self, metadata_file: &str) -> Result<()> {
        let registered = self.catalog.backend()?.register_table(&self.name, metadata_file);
        registered.map_err(|e| e.context(format_args!("cannot register table {}", self.name)))
    }

    /// Creates the table.
    pub fn create(&self, definition: &TableDefinition) -> Result<()> {
        self.catalog.backend()?.create_table(&self.name, self.creation(definition)?)
    }

    /// Creates the table and, unless they exist, its namespaces. A wrong definition creates neither.
    pub fn create_with_namespace(&self, definition: &TableDefinition) -> Result<()> {
        let creation = self.creation(definition)?;
        self.ensure_namespace()?;
        self.catalog.backend()?.create_table(&self.name, creation)
    }

    fn creation(&self, definition: &TableDefinition) -> Result<Creation> {
        Creation::new(definition, &self.catalog.properties)
            .and_then(|creation| creation.with_index_mode().with_defaults(definition))
            .map_err(|e| e.context(format_args!("cannot create table {}", self.name)))
    }

    /// Gives the table another name in its catalog. Its files stay where they are.
    pub fn rename(&self, namespace: Vec<String>, table: String) -> Result<()> {
        self.catalog.backend()?.rename_table(&self.name, &Name { namespace, table })
    }

    /// Whether any drop deletes the table's folder, as it does in the path catalog.
    pub fn is_its_folder(&self) -> Result<bool> {
        Ok(self.catalog.backend()?.drop_deletes_folder())
    }

    /// If it [is its folder](Self::is_its_folder): the location of something there that is no part of a
    /// table, and that a drop would delete.
    pub fn stranger_in_folder(&self) -> Result<Option<String>> {
        self.catalog.backend()?.stranger_in_folder(&self.name)
    }

    /// Drops the table. No data file is deleted if its `gc.enabled` is false, which says that other
    /// tables may use them.
    pub fn drop_table(&self, files: DroppedFiles) -> Result<()> {
        let backend = self.catalog.backend()?;
        if files == DroppedFiles::Keep && !backend.drop_deletes_folder() {
            return backend.drop_table(&self.name, false);
        }
        let table = match self.load() {
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported) => {
                tracing::warn!("the data files of {self} stay, since they may be shared: {error}");
                return backend.drop_table(&self.name, false);
            }
            loaded => loaded?,
        };
        table.require_changeable()?;
        let owns_files = table.properties().flag("gc.enabled", true)?;
        if files == DroppedFiles::Purge && !owns_files {
            bail!(
                InvalidArgument,
                "cannot purge {self}: its `gc.enabled` is false, so other tables may use its files. Drop it without PURGE"
            );
        }
        // A table's properties may put its files outside its folder.
        let is_spread = [
            "write.data.path",
            "write.metadata.path",
            "write.object-storage.path",
            "write.folder-storage.path",
        ]
        .iter()
        .any(|key| table.metadata.properties().contains_key(*key));
        let purges = owns_files && files != DroppedFiles::Keep;
        let outside = (purges && is_spread && backend.drop_deletes_folder())
            .then(|| purge::files(&table))
            .transpose()?;
        match backend.drop_table(&self.name, owns_files) {
            // The official Spark connector deletes the files itself, and Flink's leaves them.
            Err(error) if owns_files && error.kind() == ErrorKind::Unsupported => {
                let all =
                    (files == DroppedFiles::Purge).then(|| purge::files(&table)).transpose()?;
                backend.drop_table(&self.name, false)?;
                let deleted = table.storage.delete(all.iter().flatten().map(String::as_str));
                return deleted.map_err(|e| e.context(format_args!("{self} has been dropped")));
            }
            dropped => dropped?,
        }
        table.storage.discard(outside.iter().flatten().map(String::as_str));
        Ok(())
    }

    /// The storage for a task. `granted_to` is the table's UUID if the catalog must be asked for the
    /// settings, as [`Storage::from_server`] said of the table.
    pub fn storage(&self, granted_to: Option<Uuid>) -> Result<Storage> {
        let Some(uuid) = granted_to else {
            return self.catalog.own_storage();
        };
        let backend = self.catalog.backend()?;
        match self.staged.as_ref().map(|staged| staged.unborn(backend, &self.name)).transpose()? {
            Some(Some(table)) => Ok(table.storage),
            _ => backend.storage(Some((&self.name, uuid))),
        }
    }

    /// Loads the current version of the table.
    pub fn load(&self) -> Result<Table> {
        match &self.staged {
            Some(staged) => staged.load(self.catalog.backend()?, &self.name),
            None => self.catalog.backend()?.load_table(&self.name),
        }
    }

    /// Whether a read failed because one of these snapshots has expired in the meantime.
    pub fn lost_to_expiry<'a>(
        &self,
        snapshots: impl IntoIterator<Item = &'a SnapshotRef>,
        error: &Error,
    ) -> bool {
        error.kind() == ErrorKind::Corrupt
            && self.load().is_ok_and(|now| {
                snapshots
                    .into_iter()
                    .any(|s| now.metadata.snapshot_by_id(s.snapshot_id()).is_none())
            })
    }

    pub(crate) fn commit(
        &self,
        base: &Table,
        requirements: &[TableRequirement],
        mut updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        for update in &updates {
            if let TableUpdate::AddSchema { schema } = update {
                base.metadata.require_own_types(schema)?;
            }
        }
        match &self.staged {
            Some(staged) => staged.commit(self.catalog.backend()?, &self.name, base, updates),
            None => {
                updates.extend(name_mapping::update(&base.metadata, &updates));
                self.catalog.backend()?.commit(base, requirements, reusing(&base.metadata, updates))
            }
        }
    }
}

impl fmt::Display for TableHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
