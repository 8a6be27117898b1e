//! Catalogs: where tables are found, created and changed.
//!
//! A catalog is a blocking trait that takes requirements and updates, as the REST spec does.

mod config;
mod creation;
mod evolve;
mod java;
mod jdbc;
mod metadata_file;
mod path;
mod purge;
mod rest;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use iceberg::spec::SnapshotRef;
use iceberg::{TableRequirement, TableUpdate};
use serde::{Deserialize, Serialize};

pub use config::own_properties;
pub(crate) use evolve::evolve;
pub(crate) use table::Table;

use crate::error::bail;
use crate::properties::Properties;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result, TableDefinition};
use creation::Creation;

/// How a swap ended. An error instead means that it was not sent.
#[derive(Debug)]
pub(crate) enum Outcome {
    Committed,
    /// The table changed first, and the swap never will be applied. A proxy that repeats a request
    /// can make a swap conflict with itself, so look before deleting its files.
    Conflicted(String),
    /// The swap may have been applied, or may be yet.
    Unknown(String),
}

/// A table's name in a catalog.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub(crate) namespace: Vec<String>,
    pub(crate) table: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|level| write!(f, "{level}."))?;
        f.write_str(&self.table)
    }
}

/// One kind of catalog.
trait Backend: Send + Sync {
    fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>>;
    fn load_namespace(&self, namespace: &[String]) -> Result<BTreeMap<String, String>>;
    fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()>;
    fn drop_namespace(&self, namespace: &[String]) -> Result<()>;
    fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>>;
    fn load_table(&self, name: &Name) -> Result<Table>;
    fn create_table(&self, name: &Name, creation: Creation) -> Result<()>;
    fn drop_table(&self, name: &Name, purge: bool) -> Result<()>;

    /// Applies the updates atomically, if the requirements hold. They do hold for `base`.
    fn commit(
        &self,
        base: &Table,
        requirements: &[TableRequirement],
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome>;

    /// The storage of the catalog's own properties, which needs no request. Given a table, it is
    /// what the catalog's server says of that one's storage.
    fn storage(&self, ask_about: Option<&Name>) -> Result<Storage>;
}

/// An open catalog. Cheap to clone.
#[derive(Clone)]
pub struct Catalog {
    backend: Arc<dyn Backend>,
    properties: Arc<Properties>,
}

impl Catalog {
    /// Checks the properties, which have the official connectors' names. It contacts nothing.
    pub fn open(properties: &BTreeMap<String, String>) -> Result<Self> {
        let properties = Arc::new(properties.iter().collect());
        Ok(Self { backend: config::backend(&properties)?, properties })
    }

    /// The names of the namespaces directly under `parent`, which is empty for the top.
    pub fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        self.backend.list_namespaces(parent)
    }

    /// A namespace's properties, or none if there is no such namespace.
    pub fn load_namespace(&self, namespace: &[String]) -> Result<Option<BTreeMap<String, String>>> {
        match self.backend.load_namespace(named(namespace)?) {
            Err(error) if error.kind() == ErrorKind::NoSuchNamespace => Ok(None),
            loaded => loaded.map(Some),
        }
    }

    /// Creates a namespace.
    pub fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.backend.create_namespace(named(namespace)?, properties)
    }

    /// Drops an empty namespace.
    pub fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.backend.drop_namespace(named(namespace)?)
    }

    /// The names of the tables in a namespace.
    pub fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.backend.list_tables(namespace)
    }

    /// Tables at paths, on the storage that these properties describe.
    fn of_paths(properties: Arc<Properties>) -> Result<Self> {
        Ok(Self { backend: Arc::new(path::PathCatalog::new(None, &properties)?), properties })
    }

    pub(crate) fn table(&self, address: &Address) -> Result<TableRef> {
        let catalog = match address.namespace {
            Some(_) => self.clone(),
            None => Self::of_paths(self.properties.clone())?,
        };
        let namespace = address.namespace.clone().unwrap_or_default();
        let name = Name { namespace, table: address.name.clone() };
        Ok(TableRef { catalog, name, is_path: address.namespace.is_none() })
    }
}

/// Where a table is in a catalog that is known otherwise. Stored formats hold it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    /// None for a table at a path.
    pub(crate) namespace: Option<Vec<String>>,
    pub(crate) name: String,
}

impl Address {
    /// Names joined by dots. Beside another table it may be a bare name, or a path.
    pub(crate) fn parse(text: &str, beside: Option<&Self>) -> Result<Self> {
        let levels = |text: &str| text.split('.').map(Into::into).collect();
        let (namespace, name) = match (beside.map(|other| &other.namespace), text.rsplit_once('.'))
        {
            (Some(_), _) if text.contains('/') => (None, text),
            (Some(None), _) => {
                bail!(InvalidArgument, "beside a table at a path, '{text}' must be a path too")
            }
            (_, Some((namespace, name))) => (Some(levels(namespace)), name),
            (Some(namespace), None) => (namespace.clone(), text),
            (None, None) => {
                bail!(InvalidArgument, "the table '{text}' needs a namespace: db.{text}")
            }
        };
        Ok(Self { namespace, name: name.into() })
    }
}

fn named(namespace: &[String]) -> Result<&[String]> {
    if namespace.is_empty() {
        bail!(InvalidArgument, "a namespace needs a name");
    }
    Ok(namespace)
}

/// Where to find a table.
#[derive(Clone, Deserialize)]
pub struct TableAddress {
    /// The catalog's properties, or for a table at a path those of its storage.
    pub properties: BTreeMap<String, String>,
    /// The namespace, or none for a table at a path.
    pub namespace: Option<Vec<String>>,
    /// The table's name, or its path.
    pub name: String,
}

/// A table in its catalog. It need not exist. Cheap to clone.
#[derive(Clone)]
pub struct TableRef {
    catalog: Catalog,
    name: Name,
    is_path: bool,
}

impl TableRef {
    /// Opens the table's catalog.
    pub fn open(address: &TableAddress) -> Result<Self> {
        let catalog = match &address.namespace {
            Some(_) => Catalog::open(&address.properties)?,
            None => Catalog::of_paths(Arc::new(address.properties.iter().collect()))?,
        };
        let namespace = address.namespace.clone().unwrap_or_default();
        let name = Name { namespace, table: address.name.clone() };
        Ok(Self { catalog, name, is_path: address.namespace.is_none() })
    }

    /// Its catalog.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn address(&self) -> Address {
        let namespace = (!self.is_path).then(|| self.name.namespace.clone());
        Address { namespace, name: self.name.table.clone() }
    }

    /// Creates the table and its namespaces, where nobody else has.
    pub(crate) fn ensure(&self, definition: &TableDefinition) -> Result<()> {
        // Some catalogs report the loser of a race as a failure, so each failure gets a second look.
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

    /// The table's current definition.
    pub fn describe(&self) -> Result<TableDefinition> {
        self.load()?.definition()
    }

    /// Creates the table.
    pub fn create(&self, definition: &TableDefinition) -> Result<()> {
        let creation = Creation::new(definition, &self.catalog.properties)
            .map_err(|e| e.context(format_args!("cannot create table {}", self.name)))?;
        self.catalog.backend.create_table(&self.name, creation)
    }

    /// Drops the table, and with `purge` deletes its files. The path catalog always does.
    pub fn drop_table(&self, purge: bool) -> Result<()> {
        self.catalog.backend.drop_table(&self.name, purge)
    }

    /// The storage for a task. It contacts the catalog only if a plan found that to be needed.
    pub(crate) fn storage(&self, from_server: bool) -> Result<Storage> {
        self.catalog.backend.storage(from_server.then_some(&self.name))
    }

    pub(crate) fn load(&self) -> Result<Table> {
        self.catalog.backend.load_table(&self.name)
    }

    /// Whether an error in reading snapshots' files came from one of them expiring meanwhile.
    pub(crate) fn lost_to_expiry<'a>(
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
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        self.catalog.backend.commit(base, requirements, updates)
    }
}

impl fmt::Display for TableRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
