//! Finds tables by the names that users give.

use std::collections::BTreeMap;

use frazil_base::error::{Error, ErrorKind, Result};
use frazil_catalog::{Catalog, TableAddress, TableHandle};
use frazil_io::secrets::from_environment;

/// The catalog's properties.
pub(crate) struct Connection(BTreeMap<String, String>);

/// The parts between dots. Backticks keep a dot in a part.
fn levels(name: &str) -> Vec<String> {
    let (mut levels, mut level, mut quoted) = (Vec::new(), String::new(), false);
    for character in name.chars() {
        match character {
            '`' => quoted = !quoted,
            '.' if !quoted => levels.push(std::mem::take(&mut level)),
            other => level.push(other),
        }
    }
    levels.push(level);
    levels
}

impl Connection {
    /// Without a type, the `uri` tells it, and with no `uri` it is the path catalog.
    pub(crate) fn new(warehouse: Option<String>, given: Vec<(String, String)>) -> Self {
        let mut properties = BTreeMap::from_iter(given);
        properties.extend(warehouse.map(|warehouse| ("warehouse".into(), warehouse)));
        if ["type", "catalog-type", "catalog-impl"].iter().all(|key| !properties.contains_key(*key))
        {
            // Opening the catalog reports a variable that is not set.
            let uri =
                properties.get("uri").map(|uri| from_environment("uri", uri).unwrap_or_default());
            let kind = match uri {
                None => "hadoop",
                Some(uri) if uri.starts_with("jdbc:") => "jdbc",
                Some(uri) if uri.starts_with("thrift:") => "hive",
                Some(_) => "rest",
            };
            properties.insert("type".into(), kind.into());
        }
        Self(properties)
    }

    pub(crate) fn properties(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    fn at(&self, namespace: Option<Vec<String>>, name: String) -> Result<TableAddress> {
        if namespace.is_some() && !["warehouse", "uri"].iter().any(|key| self.0.contains_key(*key))
        {
            let message = "name a catalog with --warehouse or -c uri=..., or a table by its location, such as ./orders";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(TableAddress { properties: self.0.clone(), namespace, name, ..TableAddress::default() })
    }

    pub(crate) fn table(&self, name: &str) -> Result<TableHandle> {
        TableHandle::open(&self.address(name)?)
    }

    pub(crate) fn address(&self, name: &str) -> Result<TableAddress> {
        if name.contains('/') {
            return self.at(None, name.into());
        }
        let mut namespace = levels(name);
        let table = namespace.pop().unwrap_or_default();
        self.at(Some(namespace), table)
    }

    /// The tables in and under a namespace, or else the table of that name.
    pub(crate) fn tables(&self, name: &str) -> Result<Vec<TableHandle>> {
        let (table, namespace) = (self.table(name)?, levels(name));
        if name.contains('/') || (namespace.len() > 1 && table.exists()?) {
            return Ok(vec![table]);
        }
        let catalog = Catalog::open(&self.0)?;
        if catalog.load_namespace(&namespace)?.is_none() {
            return match namespace.len() == 1 && table.exists().unwrap_or(false) {
                true => Ok(vec![table]),
                false => Err(Error::new(
                    ErrorKind::NoSuchTable,
                    format!("there is no table or namespace {name}"),
                )),
            };
        }
        let (mut tables, mut namespaces) = (Vec::new(), vec![namespace]);
        while let Some(namespace) = namespaces.pop() {
            for table in catalog.list_tables(&namespace)? {
                tables.push(TableHandle::open(&self.at(Some(namespace.clone()), table)?)?);
            }
            let inner = catalog.list_namespaces(&namespace)?.into_iter();
            namespaces.extend(inner.map(|level| [&namespace[..], &[level]].concat()));
        }
        Ok(tables)
    }
}
