//! Files by location, behind blocking calls that can be interrupted.
//!
//! A location is text, never a URL: `%20` in it names a file with those three characters, as it
//! does in Iceberg Java. Every write is durable when it returns.

mod upload;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};

pub(crate) use upload::{Storing, Upload};

use crate::error::{bail, err};
use crate::runtime::Runtime;
use crate::{Error, Result};

/// How many requests one call makes at a time.
const CONCURRENCY: usize = 16;

/// The way to a table's files. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Storage {
    runtime: Arc<Runtime>,
    local: Arc<dyn ObjectStore>,
}

/// What lies directly in a folder, by name.
pub(crate) struct Listing {
    pub(crate) folders: Vec<String>,
    pub(crate) files: Vec<String>,
}

impl Storage {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            runtime: Runtime::shared()?,
            local: Arc::new(LocalFileSystem::new().with_fsync(true)),
        })
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Fails if files cannot be kept at such a location.
    pub(crate) fn check(location: &str) -> Result<()> {
        object_path(location).map(drop)
    }

    fn resolve(&self, location: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
        Ok((self.local.clone(), object_path(location)?))
    }

    async fn get(&self, location: &str) -> Result<Option<Bytes>> {
        let (store, path) = self.resolve(location)?;
        let content = async { store.get(&path).await?.bytes().await };
        absent_as_none(content.await).map_err(failed("read", location))
    }

    pub(crate) fn read_if_present(&self, location: &str) -> Result<Option<Bytes>> {
        self.runtime.wait(self.get(location))?
    }

    pub(crate) fn read(&self, location: &str) -> Result<Bytes> {
        self.read_if_present(location)?.ok_or_else(|| err!(Corrupt, "{location} does not exist"))
    }

    /// Reads parts of a file. One that ends before them is damaged.
    pub(crate) fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (store, path) = self.resolve(location)?;
        let parts = absent_as_none(self.runtime.wait(store.get_ranges(&path, ranges))?);
        let Some(parts) = parts.map_err(failed("read", location))? else {
            bail!(Corrupt, "the file does not exist");
        };
        if parts
            .iter()
            .zip(ranges)
            .any(|(part, range)| part.len() as u64 != range.end - range.start)
        {
            bail!(Corrupt, "the file is shorter than its manifest says");
        }
        Ok(parts)
    }

    /// Those of the files that do not exist.
    pub(crate) fn missing<'a>(
        &self,
        locations: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<&'a str>> {
        let probes = stream::iter(locations).map(|location| async move {
            let (store, path) = self.resolve(location)?;
            let found =
                absent_as_none(store.head(&path).await).map_err(failed("find", location))?;
            Ok(found.is_none().then_some(location))
        });
        let results: Result<Vec<_>> =
            self.runtime.wait(probes.buffered(CONCURRENCY).try_collect())?;
        Ok(results?.into_iter().flatten().collect())
    }

    pub(crate) fn exists(&self, location: &str) -> Result<bool> {
        Ok(self.missing([location])?.is_empty())
    }

    /// Creates or replaces a file, atomically.
    pub(crate) fn write(&self, location: &str, content: Vec<u8>) -> Result<()> {
        let (store, path) = self.resolve(location)?;
        let written = self.runtime.wait(store.put(&path, content.into()))?;
        written.map(drop).map_err(failed("write", location))
    }

    /// Creates a file atomically, or returns false if there is one. After an error it may exist.
    pub(crate) fn create(&self, location: &str, content: Vec<u8>) -> Result<bool> {
        let (store, path) = self.resolve(location)?;
        let put = store.put_opts(&path, content.into(), PutMode::Create.into());
        match self.runtime.wait(put)? {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(failed("create", location)(error)),
        }
    }

    /// Deletes files that nothing refers to. One that stays is only an orphan, so this only warns.
    pub(crate) fn discard<'a>(&self, locations: impl IntoIterator<Item = &'a str>) {
        let deletes =
            stream::iter(locations).for_each_concurrent(CONCURRENCY, |location| async move {
                let Ok((store, path)) = self.resolve(location) else {
                    return;
                };
                if let Err(error) = absent_as_none(store.delete(&path).await) {
                    tracing::warn!("cannot delete the unused file {location}: {error}");
                }
            });
        if let Err(error) = self.runtime.wait(deletes) {
            tracing::warn!("some unused files were not deleted: {error}");
        }
    }

    /// Lists a folder. One that does not exist is empty.
    pub(crate) fn list(&self, folder: &str) -> Result<Listing> {
        let (store, path) = self.resolve(folder)?;
        let listed = self.runtime.wait(store.list_with_delimiter(Some(&path)))?;
        let listed = listed.map_err(failed("list", folder))?;
        let name = |path: &Path| path.filename().map(str::to_owned);
        Ok(Listing {
            folders: listed.common_prefixes.iter().filter_map(name).collect(),
            files: listed.objects.iter().filter_map(|o| name(&o.location)).collect(),
        })
    }

    /// The names in a folder that start with `prefix`, without visiting the names before them.
    pub(crate) fn list_from(&self, folder: &str, prefix: &str) -> Result<Vec<String>> {
        let (store, path) = self.resolve(folder)?;
        let offset = object_path(&join(folder, prefix))?;
        let listing = store.list_with_offset(Some(&path), &offset);
        let objects: Vec<_> =
            (self.runtime.wait(listing.try_collect())?).map_err(failed("list", folder))?;
        Ok(objects
            .iter()
            .filter(|object| object.location.parts().count() == offset.parts().count())
            .filter_map(|object| object.location.filename())
            .filter(|name| name.starts_with(prefix))
            .map(str::to_owned)
            .collect())
    }

    pub(crate) fn folder_exists(&self, folder: &str) -> Result<bool> {
        Ok(local_path(folder)?.is_dir())
    }

    pub(crate) fn create_folder(&self, folder: &str) -> Result<()> {
        std::fs::create_dir_all(local_path(folder)?).map_err(failed("create", folder))
    }

    /// Deletes a folder with all that is in it.
    pub(crate) fn delete_folder(&self, folder: &str) -> Result<()> {
        std::fs::remove_dir_all(local_path(folder)?).map_err(failed("delete", folder))
    }
}

/// A location under a folder.
pub(crate) fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// Resolves a relative path against the working directory, since tables store absolute ones.
pub(crate) fn absolute(location: &str) -> Result<String> {
    if location.starts_with('/') || scheme(location).is_some() {
        return Ok(location.to_owned());
    }
    let path = std::path::absolute(location)
        .map_err(|e| err!(InvalidArgument, "'{location}' is not a location: {e}"))?;
    Ok(path.to_string_lossy().into_owned())
}

fn scheme(location: &str) -> Option<(&str, &str)> {
    let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let (scheme, rest) = location.split_once(':')?;
    (scheme.chars().all(in_scheme) && rest.starts_with('/')).then_some((scheme, rest))
}

fn object_path(location: &str) -> Result<Path> {
    let path = match scheme(location) {
        None if location.starts_with('/') => location,
        None => bail!(InvalidArgument, "the location '{location}' must be absolute"),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            match rest.strip_prefix("//") {
                None => rest,
                Some(path) if path.starts_with('/') => path,
                Some(path) => path.strip_prefix("localhost/").ok_or_else(|| {
                    err!(
                        InvalidArgument,
                        "'{location}' names a host; a local path starts with file:///"
                    )
                })?,
            }
        }
        Some((scheme, _)) => {
            bail!(Unsupported, "storage `{scheme}` is not supported; use a local path or file:")
        }
    };
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    Path::parse(segments.join("/"))
        .map_err(|e| err!(InvalidArgument, "cannot use the location {location:?}: {e}"))
}

fn local_path(location: &str) -> Result<PathBuf> {
    Ok(format!("/{}", object_path(location)?).into())
}

fn absent_as_none<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

fn failed<E: std::fmt::Display>(action: &str, location: &str) -> impl FnOnce(E) -> Error {
    move |error| err!(Storage, "cannot {action} {location}: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_local_path_agree() -> Result<()> {
        for location in [
            "/a b/%20#?",
            "file:/a b/%20#?",
            "file:///a b//%20#?/",
            "file://localhost/x/../a b/%20#?",
        ] {
            assert_eq!(object_path(location)?.as_ref(), "a b/%20#?");
        }
        Ok(())
    }

    #[test]
    fn a_host_or_a_relative_path_is_refused() {
        for location in ["file://data/lake", "data/lake", "/tab\tle"] {
            assert!(object_path(location).is_err(), "{location}");
        }
    }
}
