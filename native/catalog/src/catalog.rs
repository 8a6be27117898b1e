//! An open catalog, and the addresses of its tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Changes};
use crate::{config, path};
use frazil_base::error::{Error, ErrorKind, Result, bail};
use frazil_base::properties::Properties;
use frazil_io::secrets::{keep_secrets, with_variables};
use frazil_io::storage::{PROPERTY_PREFIXES, Storage};

/// An open catalog. Cheap to clone.
#[derive(Clone)]
pub struct Catalog {
    backend: Arc<dyn Backend>,
    pub(super) properties: Arc<Properties>,
    /// The error for an `env:` property whose variable is not set. A task that never contacts the
    /// catalog need not have its login, so this is reported only at the first use.
    unset: Option<Error>,
}

/// The properties with their environment variables, and the error for one that may stay unset.
fn resolved(given: &BTreeMap<String, String>) -> Result<(Arc<Properties>, Option<Error>)> {
    let given = given.iter().collect();
    let (properties, mut unset) = with_variables(&given);
    let is_needed = |(key, _): &(&str, Error)| {
        ["uri", "warehouse", "type", "catalog-type", "catalog-impl"].contains(key)
            || PROPERTY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
    };
    match unset.iter().position(is_needed) {
        Some(at) => Err(unset.swap_remove(at).1),
        None => Ok((Arc::new(properties), unset.pop().map(|(_, error)| error))),
    }
}

impl Catalog {
    /// Checks the properties, which have the official connectors' names. It contacts nothing.
    pub fn open(properties: &BTreeMap<String, String>) -> Result<Self> {
        let (properties, unset) = resolved(properties)?;
        Ok(Self { backend: config::backend(&properties)?, properties, unset })
    }

    pub(super) fn backend(&self) -> Result<&dyn Backend> {
        self.unset.clone().map_or(Ok(&*self.backend), Err)
    }

    /// The storage of its own properties, which needs no request.
    pub(super) fn own_storage(&self) -> Result<Storage> {
        self.backend.storage(None)
    }

    /// The names of the namespaces directly under `parent`, which is empty for the top.
    pub fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        self.backend()?.list_namespaces(parent)
    }

    /// A namespace's properties, or none if there is no such namespace.
    pub fn load_namespace(&self, namespace: &[String]) -> Result<Option<BTreeMap<String, String>>> {
        match self.backend()?.load_namespace(named(namespace)?) {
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
        self.backend()?.create_namespace(named(namespace)?, properties)
    }

    /// Sets a namespace's properties, and removes those with no value.
    pub fn alter_namespace(&self, namespace: &[String], changes: &Changes) -> Result<()> {
        self.backend()?.alter_namespace(named(namespace)?, changes)
    }

    /// Drops an empty namespace.
    pub fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.backend()?.drop_namespace(named(namespace)?)
    }

    /// The names of the tables in a namespace.
    pub fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.backend()?.list_tables(namespace)
    }

    /// Tables at paths, on the storage that these properties describe.
    pub(crate) fn of_paths(properties: &BTreeMap<String, String>) -> Result<Self> {
        Self::paths_under(resolved(properties)?.0)
    }

    /// Like `of_paths`, for properties whose environment variables have been read.
    pub(crate) fn paths_under(properties: Arc<Properties>) -> Result<Self> {
        keep_secrets(&properties);
        let backend = Arc::new(path::PathCatalog::new(None, &properties)?);
        Ok(Self { backend, properties, unset: None })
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
