//! Folders, which in an object store are only prefixes of names.

use std::io::ErrorKind;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hdfs_native::HdfsError;
use object_store::ObjectMeta;
use object_store::path::Path;

use super::location::Service;
use super::store::Store;
use super::{CONCURRENCY, Storage, join};
use crate::secrets::describe;
use frazil_base::error::{Result, err};

/// The placeholder object that makes an empty folder exist.
const MARKER: &str = "_folder";

/// What lies directly in a folder, by name.
pub struct Listing {
    pub folders: Vec<String>,
    pub files: Vec<String>,
}

fn failed<E: std::error::Error + 'static>(
    action: &str,
    folder: &str,
) -> impl FnOnce(E) -> frazil_base::error::Error {
    move |error| err!(Storage, "cannot {action} {folder}: {}", describe(&error))
}

fn names_in<'a>(folder: &'a Path, objects: &'a [ObjectMeta]) -> impl Iterator<Item = &'a str> {
    (objects.iter().map(|object| &object.location))
        .filter(|path| path.parts().count() == folder.parts().count() + 1)
        .filter_map(Path::filename)
        .filter(|name| *name != MARKER)
}

/// The objects under `path`, with or without those whose names sort before `start`.
fn listing_after(
    store: &Store,
    path: &Path,
    start: &str,
) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
    match store.service {
        // Not every Azure service can start a listing in the middle.
        Service::Azure => store.objects.list(Some(path)),
        _ => store.objects.list_with_offset(Some(path), &path.clone().join(start)),
    }
}

/// The local store would look at each file, which takes ten times as long as listing it.
fn local_names(folder: &str, path: &Path, keeps: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let entries = match std::fs::read_dir(format!("/{path}")) {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.map_err(failed("list", folder))?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let name = entry.map_err(failed("list", folder))?.file_name();
        names.extend(name.into_string().ok().filter(|name| keeps(name)));
    }
    Ok(names)
}

impl Storage {
    /// Lists a folder. One that does not exist is empty.
    pub fn list(&self, folder: &str) -> Result<Listing> {
        let (store, path) = self.resolve(folder)?;
        let listed = self.runtime.wait(store.objects.list_with_delimiter(Some(&path)))?;
        let listed = listed.map_err(store.failed("list", folder))?;
        let mut folders = Vec::new();
        for name in listed.common_prefixes.iter().filter_map(Path::filename) {
            // Some object stores go on listing a folder whose last object is gone.
            if store.service.has_folders() || self.folder_exists(&join(folder, name))? {
                folders.push(name.to_owned());
            }
        }
        Ok(Listing { folders, files: names_in(&path, &listed.objects).map(Into::into).collect() })
    }

    /// The names in a folder that start with `prefix`, without visiting the names before them.
    pub fn list_from(&self, folder: &str, prefix: &str) -> Result<Vec<String>> {
        let (store, path) = self.resolve(folder)?;
        if store.service == Service::Local {
            return local_names(folder, &path, |name| name.starts_with(prefix));
        }
        let listing = listing_after(&store, &path, prefix);
        let objects: Vec<_> =
            (self.runtime.wait(listing.try_collect())?).map_err(store.failed("list", folder))?;
        let names = names_in(&path, &objects).filter(|name| name.starts_with(prefix));
        Ok(names.map(Into::into).collect())
    }

    /// The names in a folder that sort after `start` and before `end`. Object stores list in order,
    /// so they are not asked for the others.
    pub fn list_between(&self, folder: &str, start: &str, end: &str) -> Result<Vec<String>> {
        let (store, path) = self.resolve(folder)?;
        if store.service == Service::Local {
            return local_names(folder, &path, |name| start < name && name < end);
        }
        let end = path.clone().join(end);
        let listing = listing_after(&store, &path, start)
            .try_take_while(|object| std::future::ready(Ok(object.location < end)));
        let objects: Vec<_> =
            (self.runtime.wait(listing.try_collect())?).map_err(store.failed("list", folder))?;
        Ok(names_in(&path, &objects).filter(|name| *name > start).map(Into::into).collect())
    }

    /// Whether there is such a folder.
    pub fn folder_exists(&self, folder: &str) -> Result<bool> {
        let (store, path) = self.resolve(folder)?;
        match (store.service, &store.hdfs) {
            (Service::Local, _) => Ok(std::path::Path::new(&format!("/{path}")).is_dir()),
            (_, Some(hdfs)) => match self.runtime.wait(hdfs.get_file_info(&format!("/{path}")))? {
                Err(HdfsError::FileNotFound(_)) => Ok(false),
                found => Ok(found.map_err(failed("find", folder))?.isdir),
            },
            _ => {
                let first = self.runtime.wait(store.objects.list(Some(&path)).next())?;
                Ok(first.transpose().map_err(store.failed("list", folder))?.is_some())
            }
        }
    }

    /// Creates a folder.
    pub fn create_folder(&self, folder: &str) -> Result<()> {
        let (store, path) = self.resolve(folder)?;
        let path = format!("/{path}");
        match (store.service, &store.hdfs) {
            (Service::Local, _) => std::fs::create_dir_all(path).map_err(failed("create", folder)),
            (_, Some(hdfs)) => self
                .runtime
                .wait(hdfs.mkdirs(&path, 0o777 & !store.umask, true))?
                .map_err(failed("create", folder)),
            _ => self.write(&join(folder, MARKER), Vec::new()),
        }
    }

    /// Deletes a folder with all that is in it.
    pub fn delete_folder(&self, folder: &str) -> Result<()> {
        let (store, path) = self.resolve(folder)?;
        let absolute = format!("/{path}");
        match (store.service, &store.hdfs) {
            (Service::Local, _) => {
                std::fs::remove_dir_all(absolute).map_err(failed("delete", folder))
            }
            (_, Some(hdfs)) => {
                let deleted = self.runtime.wait(hdfs.delete(&absolute, true))?;
                deleted.map(drop).map_err(failed("delete", folder))
            }
            _ => {
                let store = &store;
                let remove =
                    |object: ObjectMeta| async move { store.remove(&object.location).await };
                let listing = store.objects.list(Some(&path));
                let deleted =
                    self.runtime.wait(listing.try_for_each_concurrent(CONCURRENCY, remove))?;
                deleted.map_err(store.failed("delete", folder))
            }
        }
    }
}
