//! Finds and deletes files that nothing refers to.

use std::path::Path;
use std::{fs, io};

use futures::{StreamExt, TryStreamExt, stream};

use super::location::{EMPTY_LEVEL, Service, scheme};
use super::store::absent_as_none;
use super::{CONCURRENCY, Storage, join};
use crate::runtime::millis;
use frazil_base::error::{Result, err};
use frazil_base::fail;
use frazil_base::interrupt::check_interrupt;

/// A normalized location, in which all spellings of one file are equal. Any text can be converted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Empty where the location does not say.
    pub scheme: String,
    /// The bucket or host. Empty where the location does not say.
    pub authority: String,
    /// The rest of the location.
    pub path: String,
}

impl Address {
    /// Splits a location into its parts.
    pub fn of(location: &str) -> Self {
        let (scheme, rest) = scheme(location).unwrap_or(("", location));
        let (authority, path) = match rest.strip_prefix("//").filter(|_| !scheme.is_empty()) {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let scheme = scheme.to_ascii_lowercase();
        let (scheme, authority) = match (scheme.as_str(), authority) {
            ("s3a" | "s3n", _) => ("s3", authority),
            ("abfss", _) => ("abfs", authority),
            ("wasbs", _) => ("wasb", authority),
            ("file", "localhost") => ("file", ""),
            same => same,
        };
        let mut levels = Vec::new();
        for level in path.split('/') {
            match level {
                "" | "." => {}
                ".." => drop(levels.pop()),
                name => levels.push(name),
            }
        }
        Self { scheme: scheme.into(), authority: authority.into(), path: levels.join("/") }
    }
}

impl Storage {
    /// The location of every file under a folder, and when it was last changed.
    pub fn walk(&self, folder: &str) -> Result<Vec<(String, i64)>> {
        let (store, path) = self.resolve(folder)?;
        if store.service == Service::Local {
            return walk_local(&format!("/{path}"), folder);
        }
        let files = store.objects.list(Some(&path)).map_ok(|object| {
            let relative = &object.location.as_ref()[path.as_ref().len()..];
            (
                join(folder, &relative.trim_start_matches('/').replace(EMPTY_LEVEL, "")),
                object.last_modified.timestamp_millis(),
            )
        });
        self.runtime.wait(files.try_collect())?.map_err(store.failed("list", folder))
    }

    /// Deletes files, and returns the first failure after trying all. A missing file is no failure.
    pub fn delete<'a>(&self, locations: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let (mut remote, mut failures) = (Vec::new(), Vec::new());
        for location in locations {
            fail::step();
            match self.resolve(location) {
                Err(error) => failures.push(error),
                // The local store's own delete refuses the files that its unfinished uploads leave.
                Ok((store, path)) if store.service == Service::Local => {
                    let deleted = or_absent(fs::remove_file(format!("/{path}"))).err();
                    failures
                        .extend(deleted.map(|e| err!(Storage, "cannot delete {location}: {e}")));
                }
                Ok((store, path)) => remote.push((location, store, path)),
            }
        }
        let deletes = stream::iter(remote).map(|(location, store, path)| async move {
            let deleted = absent_as_none(store.delete(&path).await);
            deleted.err().map(store.failed("delete", location))
        });
        let failed = deletes.buffer_unordered(CONCURRENCY).filter_map(std::future::ready);
        failures.extend(self.runtime.wait(failed.collect::<Vec<_>>())?);
        match failures.len() {
            0 => Ok(()),
            count => {
                Err(failures.swap_remove(0).context(format_args!("{count} unused files stay")))
            }
        }
    }

    /// Deletes unreferenced files, and only warns on failure, since what stays is just an orphan.
    pub fn discard<'a>(&self, locations: impl IntoIterator<Item = &'a str>) {
        if let Err(error) = self.delete(locations) {
            tracing::warn!("{error}");
        }
    }
}

fn or_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Lists local files. Unlike the store's listing, it follows no links and shows unfinished uploads.
fn walk_local(path: &str, location: &str) -> Result<Vec<(String, i64)>> {
    let (mut files, mut folders) =
        (Vec::new(), vec![(Path::new(path).to_owned(), location.to_owned())]);
    while let Some((path, location)) = folders.pop() {
        check_interrupt()?;
        let mut list = || -> io::Result<()> {
            for entry in or_absent(fs::read_dir(&path))?.into_iter().flatten() {
                let entry = entry?;
                let (Ok(name), Some(metadata)) =
                    (entry.file_name().into_string(), or_absent(entry.metadata())?)
                else {
                    continue;
                };
                if metadata.is_dir() {
                    folders.push((entry.path(), join(&location, &name)));
                } else if metadata.is_file() {
                    files.push((join(&location, &name), millis(metadata.modified()?)));
                }
            }
            Ok(())
        };
        list().map_err(|e| err!(Storage, "cannot list {location}: {e}"))?;
    }
    Ok(files)
}
