//! Finds the store of a location, and opens it once.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use object_store::local::LocalFileSystem;
use object_store::path::Path;
use once_cell::sync::OnceCell;

use super::location::{Location, Service, scheme};
use super::store::{Settings, Store};
use super::vended::{Grant, Lease};
use super::{azure, gcs, hadoop, hdfs, s3};
use crate::clients;
use crate::runtime::Runtime;
use crate::secrets::keep_secrets;
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;

/// The stores of one catalog, or of one table with its grant.
pub(super) struct Stores {
    pub(super) properties: Arc<Properties>,
    pub(super) lease: Option<(Arc<Lease>, Arc<Grant>)>,
    hadoop: OnceCell<Properties>,
    /// By service, authority and the prefix of the grant.
    open: Mutex<HashMap<(Service, String, String), Arc<Store>>>,
}

impl Stores {
    pub(super) fn new(
        properties: Arc<Properties>,
        lease: Option<(Arc<Lease>, Arc<Grant>)>,
    ) -> Self {
        Self { properties, lease, hadoop: OnceCell::new(), open: Mutex::default() }
    }

    fn hadoop(&self) -> Result<&Properties> {
        self.hadoop.get_or_try_init(|| hadoop::settings(&self.properties).inspect(keep_secrets))
    }

    /// Gives a location with no scheme, or an HDFS one with no host, those of `fs.defaultFS`.
    /// Like Hadoop, it takes a relative path in a table's metadata to start at the working directory.
    fn qualified<'a>(&self, location: &'a str) -> Result<Cow<'a, str>> {
        let path = match scheme(location) {
            None if location.starts_with('/') => location,
            None if self.hadoop()?.get("fs.defaultFS").is_none_or(|fs| fs.starts_with("file:")) => {
                return super::absolute(location).map(Cow::Owned);
            }
            Some(("hdfs", rest)) if rest.starts_with("///") => &rest[2..],
            Some(("hdfs", rest)) if !rest.starts_with("//") => rest,
            _ => return Ok(location.into()),
        };
        Ok(match self.hadoop()?.get("fs.defaultFS").filter(|fs| !fs.starts_with("file:")) {
            Some(default) => format!("{}{path}", default.trim_end_matches('/')).into(),
            None if path.len() == location.len() => location.into(),
            None => {
                bail!(InvalidArgument, "'{location}' names no host, and nor does `fs.defaultFS`")
            }
        })
    }

    /// Finds a location's store and path. Opening a store blocks, so do not call this in a future.
    pub(super) fn resolve(&self, runtime: &Runtime, location: &str) -> Result<(Arc<Store>, Path)> {
        let text = self.qualified(location)?;
        let location = Location::parse(&text)?;
        let prefix = self.lease.as_ref().map_or("", |(_, grant)| grant.prefix(&text));
        let key = (location.service, location.authority.to_owned(), prefix.to_owned());
        let open = || self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = open().get(&key) {
            return Ok((store.clone(), store.object(location.path)));
        }
        let remote = |open: fn(&Settings) -> Result<Store>| {
            let lease = self.lease.as_ref().filter(|(_, grant)| self.needs(grant));
            let lease = lease.map(|(lease, _)| lease.id.as_u128());
            clients::shared((&key, &*self.properties, self.hadoop()?, lease), || {
                open(&self.settings(runtime, &text, &location)?)
            })
        };
        let store = match location.service {
            Service::Local => {
                Arc::new(Store::new(LocalFileSystem::new().with_fsync(true), Service::Local))
            }
            Service::S3 => remote(s3::open)?,
            Service::Gcs => remote(gcs::open)?,
            Service::Azure => remote(azure::open)?,
            Service::Hdfs => remote(hdfs::open)?,
        };
        open().insert(key, store.clone());
        let path = store.object(location.path);
        Ok((store, path))
    }

    /// Whether a table needs stores of its own. Other tables share those of their catalog.
    fn needs(&self, grant: &Grant) -> bool {
        !grant.is_empty() || self.properties.get(s3::REMOTE_SIGNING).is_some()
    }

    fn settings<'a>(
        &'a self,
        runtime: &'a Runtime,
        text: &'a str,
        location: &'a Location,
    ) -> Result<Settings<'a>> {
        let lease = self.lease.as_ref().map(|(lease, grant)| (lease.clone(), grant.settings(text)));
        let granted = lease.iter().flat_map(|(_, granted)| granted.iter());
        let properties = self.properties.iter().chain(granted).collect();
        Ok(Settings { runtime, text, location, properties, hadoop: self.hadoop()?, lease })
    }
}
