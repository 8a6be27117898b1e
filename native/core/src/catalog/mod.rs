//! Catalogs: where tables are found, created and changed.
//!
//! A catalog is a blocking trait that takes requirements and updates, as the REST spec does.

mod alter;
mod clock;
mod config;
mod creation;
mod disguise;
mod evolve;
mod java;
mod jdbc;
mod metadata_file;
mod name_mapping;
mod path;
mod path_race;
mod purge;
mod reference;
mod rest;
mod reuse;
mod staged;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use iceberg::{TableRequirement, TableUpdate};
use serde::{Deserialize, Serialize};

pub use alter::{
    Change, ColumnChange, Moved, Place, ReferenceChange, ReferenceKind, Retention,
    parse_partitioning, table_of_statement,
};
pub use config::own_properties;
pub(crate) use evolve::evolve;
pub(crate) use name_mapping::NAME_MAPPING;
pub use reference::{DroppedFiles, TableAddress, TableRef};
pub use staged::Staging;
pub(crate) use table::Table;

use crate::error::bail;
use crate::properties::Properties;
use crate::storage::Storage;
use crate::{ErrorKind, Result};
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

type Changes = BTreeMap<String, Option<String>>;

/// One kind of catalog.
trait Backend: Send + Sync {
    fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>>;
    fn load_namespace(&self, namespace: &[String]) -> Result<BTreeMap<String, String>>;
    fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()>;
    /// A property with no value is removed.
    fn alter_namespace(&self, namespace: &[String], changes: &Changes) -> Result<()>;
    fn drop_namespace(&self, namespace: &[String]) -> Result<()>;
    fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>>;
    fn load_table(&self, name: &Name) -> Result<Table>;
    fn create_table(&self, name: &Name, creation: Creation) -> Result<()>;
    fn rename_table(&self, from: &Name, to: &Name) -> Result<()>;
    fn drop_table(&self, name: &Name, purge: bool) -> Result<()>;

    /// Whether a drop that does not ask for it deletes the table's files too.
    fn drop_deletes_folder(&self) -> bool {
        false
    }

    /// Says what a new table would be, and does not create it.
    fn stage_table(&self, name: &Name, creation: Creation) -> Result<String>;

    /// Reads what `stage_table` gave.
    fn staged_table(&self, name: &Name, text: &str) -> Result<Table> {
        metadata_file::parse(name, &self.storage(None)?, String::new(), text.as_bytes())
    }

    /// Creates a staged table, with the updates applied.
    fn publish_table(&self, staged: &Table, updates: Vec<TableUpdate>) -> Result<Outcome>;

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

    /// Sets a namespace's properties, and removes those with no value.
    pub fn alter_namespace(&self, namespace: &[String], changes: &Changes) -> Result<()> {
        self.backend.alter_namespace(named(namespace)?, changes)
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
        Ok(TableRef { catalog, name, is_path: address.namespace.is_none(), staged: None })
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

/// The REST spec's form.
fn updates_and_removals(changes: &Changes) -> serde_json::Value {
    let (updates, removals): (BTreeMap<_, _>, BTreeMap<_, _>) =
        changes.iter().partition(|(_, value)| value.is_some());
    serde_json::json!({"updates": updates, "removals": Vec::from_iter(removals.into_keys())})
}

fn named(namespace: &[String]) -> Result<&[String]> {
    if namespace.is_empty() {
        bail!(InvalidArgument, "a namespace needs a name");
    }
    Ok(namespace)
}
