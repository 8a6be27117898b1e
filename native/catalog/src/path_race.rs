//! Keeps the path catalog's commits safe beside those of Iceberg Java.
//!
//! Java writes `metadata/<uuid>.metadata.json`, sees that the next version is free, and renames its
//! file to that version. Only on HDFS does the rename fail if the version was created in between;
//! elsewhere it replaces the other writer's file. So a version is final only once every such draft
//! that existed when it was created is gone. Java deletes the draft of a commit that loses.

use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::commit_options::doubling;
use frazil_base::error::Result;
use frazil_io::storage::{Storage, join};

/// A draft older than this is assumed to come from a writer that died.
const DRAFT_LIFE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

fn is_draft(name: &str) -> bool {
    let stem = name.strip_suffix(".metadata.json");
    stem.is_some_and(|stem| Uuid::try_parse(stem.trim_end_matches(".gz")).is_ok())
}

/// Returns once the file `version` in a `metadata` folder cannot be replaced any more.
pub(super) fn wait_for_drafts(storage: &Storage, folder: &str, version: &str) -> Result<()> {
    if storage.is_hdfs(folder) {
        return Ok(());
    }
    // A UUID starts with a hexadecimal digit.
    let mut drafts = storage.list_between(folder, "0", "g")?;
    drafts.retain(|name| is_draft(name));
    if drafts.is_empty() {
        return Ok(());
    }
    // A draft's age is taken from two times of the storage, whose clock may differ from ours.
    let Some(version) = storage.look_at(version)? else {
        return Ok(());
    };
    let (start, mut pauses) = (Instant::now(), doubling(Duration::from_millis(1), LONGEST_PAUSE));
    for draft in drafts.iter().map(|name| join(folder, name)) {
        while let Some(file) = storage.look_at(&draft)?
            && Duration::from_nanos(version.modified.abs_diff(file.modified)) + start.elapsed()
                < DRAFT_LIFE
        {
            storage.runtime().sleep(pauses.next().unwrap_or(LONGEST_PAUSE))?;
        }
    }
    Ok(())
}
