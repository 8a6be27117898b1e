//! Finds the newest version of a table in the path catalog.
//!
//! That takes a listing, since old versions may be missing and `version-hint.text` may be behind. A
//! folder of many versions is slow to list, so for some minutes after a listing a process looks for
//! the versions that follow the last one that it saw, or the hint if that is later.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use frazil_base::error::Result;

use frazil_io::storage::{Storage, join};

pub(super) const ENDINGS: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];
pub(super) const HINT: &str = "version-hint.text";

/// An object store lists this many names in one request.
const MANY_VERSIONS: usize = 1_000;
const BETWEEN_LISTINGS: Duration = Duration::from_secs(300);

/// How many versions after the last known one are looked for at once.
const AHEAD: u64 = 2;

pub(super) fn version_of(file: &str) -> Option<u64> {
    let name = file.rsplit('/').next()?.strip_prefix('v')?;
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)?.parse().ok())
}

#[derive(Clone, Copy)]
struct Seen {
    listed: Instant,
    version: u64,
    /// The checksum of the last version that this process made and saw outlast Java's drafts.
    settled: Option<u64>,
}

/// What the process knows of the `metadata` folders that have many versions.
static SEEN: Mutex<BTreeMap<String, Seen>> = Mutex::new(BTreeMap::new());

fn all() -> MutexGuard<'static, BTreeMap<String, Seen>> {
    SEEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The location of the newest metadata file in a `metadata` folder.
pub(super) fn find(storage: &Storage, folder: &str) -> Result<Option<String>> {
    let seen = all().get(folder).copied();
    if let Some(seen) = seen.filter(|seen| seen.listed.elapsed() < BETWEEN_LISTINGS)
        && let Some((version, file)) = following(storage, folder, seen.version)?
    {
        all().entry(folder.into()).and_modify(|seen| seen.version = version);
        return Ok(Some(file));
    }
    let names = storage.list_from(folder, "v")?;
    let newest = names.iter().filter_map(|name| Some((version_of(name)?, name))).max();
    let mut all = all();
    all.retain(|other, seen| other != folder && seen.listed.elapsed() < BETWEEN_LISTINGS);
    if let Some((version, _)) = newest.filter(|_| names.len() > MANY_VERSIONS) {
        all.insert(folder.into(), Seen { listed: Instant::now(), version, settled: None });
    }
    Ok(newest.map(|(_, name)| join(folder, name)))
}

/// Takes note that the version with this checksum can no longer be replaced.
pub(super) fn settle(folder: &str, checksum: u64) {
    all().entry(folder.into()).and_modify(|seen| seen.settled = Some(checksum));
}

pub(super) fn is_settled(folder: &str, checksum: u64) -> bool {
    all().get(folder).is_some_and(|seen| seen.settled == Some(checksum))
}

/// The newest version and its file, if it is `known`, the hint's, or just after those.
fn following(storage: &Storage, folder: &str, known: u64) -> Result<Option<(u64, String)>> {
    let hint = storage.read_if_present(&join(folder, HINT))?;
    let Some(hint) = hint.and_then(|text| str::from_utf8(&text).ok()?.trim().parse::<u64>().ok())
    else {
        return Ok(None);
    };
    let (first, last) = (known.max(hint), known.max(hint).saturating_add(AHEAD));
    let files =
        (first..=last).flat_map(|at| ENDINGS.map(|end| (at, join(folder, &format!("v{at}{end}")))));
    let files = Vec::from_iter(files);
    let missing = storage.missing(files.iter().map(|(_, file)| file.as_str()))?;
    let newest = files.iter().filter(|(_, file)| !missing.contains(&file.as_str())).max();
    Ok(newest.filter(|(version, _)| *version < last).cloned())
}
