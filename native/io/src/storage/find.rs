//! Finds the files that a path, a folder or a glob stands for.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;

use futures::{StreamExt, TryStreamExt, stream};
use globset::GlobBuilder;
use object_store::{ObjectMeta, ObjectStoreExt};
use serde::{Deserialize, Serialize};

use super::location::{Location, Service};
use super::store::absent_as_none;
use super::{CONCURRENCY, Storage, absolute, join};
use frazil_base::error::{Result, err};
use frazil_base::interrupt::check_interrupt;

const WILD: [char; 4] = ['*', '?', '[', '{'];

/// Limits the depth of a search, since symbolic links may form a cycle.
const MAX_DEPTH: usize = 32;

/// A file as it was when it was looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    /// Where the file is. For a local file this is an absolute path, with no scheme.
    pub location: String,
    /// Its length in bytes.
    pub size: u64,
    /// The time of the last change, in nanoseconds since 1970.
    pub modified: i64,
    /// A local file's inode, mixed with its creation time since inodes are reused. 0 if remote.
    pub inode: u64,
}

impl Found {
    /// Describes a file on this machine.
    pub fn local(path: &str, metadata: &Metadata) -> Self {
        let modified =
            metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec());
        let born = metadata
            .created()
            .ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let inode = metadata.ino() ^ (born.unwrap_or_default().as_nanos() as u64).rotate_left(32);
        Self { location: path.into(), size: metadata.len(), modified, inode }
    }

    fn remote(location: String, object: &ObjectMeta) -> Self {
        // Whole seconds, because a listing gives milliseconds and a HEAD request does not.
        let modified = object.last_modified.timestamp().saturating_mul(1_000_000_000);
        Self { location, size: object.size, modified, inode: 0 }
    }

    /// Whether it is on this machine's file system.
    pub fn is_local(&self) -> bool {
        self.location.starts_with('/')
    }
}

/// Whether any level starts with `.` or `_`, as markers, checksums and unfinished files do.
fn is_hidden(relative: &str) -> bool {
    relative.split('/').any(|name| name.starts_with(['.', '_']))
}

/// Compares runs of digits as numbers, so that part-2 comes before part-10.
fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let key = |run: &[u8]| {
        let digits: Vec<_> = run.iter().copied().skip_while(|byte| *byte == b'0').collect();
        if run[0].is_ascii_digit() { (digits.len() + 1, digits) } else { (0, digits) }
    };
    runs.map(key).collect()
}

impl Storage {
    /// Finds the file at `pattern`, or else the files in that folder, or else those the glob
    /// matches.
    pub fn find(&self, pattern: &str) -> Result<Vec<Found>> {
        let pattern = absolute(pattern)?;
        let pattern = match Location::parse(&pattern)? {
            Location { service: Service::Local, path, .. } if !pattern.starts_with('/') => {
                format!("/{path}")
            }
            _ => pattern,
        };
        if let Some(file) = self.look_at(&pattern)? {
            return Ok(vec![file]);
        }
        let wild = pattern.find(WILD).filter(|_| !std::path::Path::new(&pattern).is_dir());
        let (folder, glob) = match wild.and_then(|at| pattern[..at].rfind('/')) {
            Some(slash) => (&pattern[..slash.max(1)], &pattern[slash + 1..]),
            None => (&*pattern, "**"),
        };
        let matcher = GlobBuilder::new(glob).literal_separator(true).build();
        let matcher = matcher.map_err(|e| err!(InvalidArgument, "{e}"))?.compile_matcher();
        let depth = if glob.contains("**") { MAX_DEPTH } else { glob.matches('/').count() };
        let mut files = self.under(folder, depth)?;
        files.retain(|(name, _)| matcher.is_match(name) && (is_hidden(glob) || !is_hidden(name)));
        files.sort_by_cached_key(|(name, _)| (natural(name), name.clone()));
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }

    /// The path from a folder to each file under it, hidden or not, and the file's size.
    pub fn sizes_under(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let folder = match Location::parse(folder)? {
            Location { service: Service::Local, path, .. } => format!("/{path}"),
            _ => folder.to_owned(),
        };
        Ok(self
            .under(&folder, MAX_DEPTH)?
            .into_iter()
            .map(|(name, file)| (name, file.size))
            .collect())
    }

    /// Describes a file of this machine, whatever its scheme. None if it is absent or elsewhere.
    pub fn look_at_local(&self, location: &str) -> Result<Option<Found>> {
        match Location::parse(location)? {
            Location { service: Service::Local, path, .. } => self.look_at(&format!("/{path}")),
            _ => Ok(None),
        }
    }

    /// Describes a file, or gives none if it does not exist.
    pub fn look_at(&self, location: &str) -> Result<Option<Found>> {
        if location.starts_with('/') {
            return match fs::metadata(location) {
                Ok(metadata) => Ok(metadata.is_file().then(|| Found::local(location, &metadata))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => {
                    Err(err!(Storage, "cannot read {location}: {error}").of_file(location))
                }
            };
        }
        let (store, path) = self.resolve(location)?;
        if location.ends_with('/')
            || path.is_root()
            || (store.hdfs.is_some() && self.folder_exists(location)?)
        {
            return Ok(None);
        }
        let object = absent_as_none(self.runtime.wait(store.objects.head(&path))?);
        let object = object.map_err(store.failed("find", location))?;
        // Some stores answer for a folder as for an empty object.
        Ok(object
            .filter(|object| object.size > 0)
            .map(|object| Found::remote(location.into(), &object)))
    }

    /// The first of these files in an object store that another has replaced. Several are looked at
    /// at a time.
    pub fn first_replaced(&self, files: &[&Found]) -> Result<Option<usize>> {
        let places = files.iter().map(|file| Ok((*file, self.resolve(&file.location)?)));
        let looks = stream::iter(places.collect::<Result<Vec<_>>>()?).map(
            |(file, (store, path))| async move {
                let object = absent_as_none(store.objects.head(&path).await);
                let object = object.map_err(store.failed("find", &file.location))?;
                Ok(object.is_some_and(|now| {
                    now.size > 0 && Found::remote(file.location.clone(), &now) != *file
                }))
            },
        );
        let replaced: Result<Vec<bool>> =
            self.runtime.wait(looks.buffered(CONCURRENCY).try_collect())?;
        Ok(replaced?.into_iter().position(|is_replaced| is_replaced))
    }

    /// The files up to `depth` levels below a folder, each with its relative name.
    fn under(&self, folder: &str, depth: usize) -> Result<Vec<(String, Found)>> {
        if folder.starts_with('/') {
            let mut files = Vec::new();
            return walk(folder, "", depth, &mut files).map(|()| files);
        }
        let (store, path) = self.resolve(folder)?;
        let files = store.objects.list(Some(&path)).map_ok(|object| {
            let name = object.location.as_ref()[path.as_ref().len()..].trim_start_matches('/');
            (name.to_owned(), Found::remote(join(folder, name), &object))
        });
        self.runtime.wait(files.try_collect())?.map_err(store.failed("list", folder))
    }
}

fn walk(folder: &str, prefix: &str, depth: usize, files: &mut Vec<(String, Found)>) -> Result<()> {
    check_interrupt()?;
    let failed = |error| err!(Storage, "cannot list {folder}: {error}");
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(failed)?,
    };
    for entry in entries {
        let name = entry.map_err(failed)?.file_name().into_string();
        let name = name
            .map_err(|name| err!(InvalidArgument, "the name {name:?} in {folder} is not UTF-8"))?;
        let path = join(folder, &name);
        match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(failed(error)),
            Ok(metadata) if metadata.is_file() => {
                files.push((format!("{prefix}{name}"), Found::local(&path, &metadata)))
            }
            Ok(metadata) if metadata.is_dir() && depth > 0 => {
                walk(&path, &format!("{prefix}{name}/"), depth - 1, files)?
            }
            Ok(_) => {}
        }
    }
    Ok(())
}
