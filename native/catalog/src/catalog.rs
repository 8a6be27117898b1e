//! An open catalog, and the addresses of its tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Changes};
use crate::{config, path};
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::properties::Properties;

/// An open catalog. Cheap to clone.
#[derive(Clone)]
pub struct Catalog {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) properties: Arc<Properties>,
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
    pub(crate) fn of_paths(properties: Arc<Properties>) -> Result<Self> {
        Ok(Self { backend: Arc::new(path::PathCatalog::new(None, &properties)?), properties })
    }
}

/// A table's name within its catalog, or its path. It is part of stored formats.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// None for a table at a path.
    pub namespace: Option<Vec<String>>,
    /// The table's name, or its path.
    pub name: String,
}

impl Address {
    /// Parses a dotted name. Relative to the table `beside`, the text may also be a bare name in
    /// the same namespace, or a path.
    pub fn parse(text: &str, beside: Option<&Self>) -> Result<Self> {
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
