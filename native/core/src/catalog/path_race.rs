//! Keeps the path catalog's commits safe beside those of Iceberg Java.
//!
//! Java writes `metadata/<uuid>.metadata.json`, sees that the next version is free, and renames its
//! file to that version. Only on HDFS does the rename fail if the version was created in between;
//! elsewhere it replaces the other writer's file. So a version is final only once every such draft
//! that existed when it was created is gone. Java deletes the draft of a commit that loses.

use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::storage::{Storage, join};
use crate::{Result, runtime};

/// An older draft was left by a writer that died.
const DRAFT_LIFE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

fn is_draft(name: &str) -> bool {
    let stem = name.strip_suffix(".metadata.json");
    stem.is_some_and(|stem| Uuid::try_parse(stem.trim_end_matches(".gz")).is_ok())
}

/// Returns once no version that is in a `metadata` folder now can be replaced any more.
pub(super) fn wait_for_drafts(storage: &Storage, folder: &str) -> Result<()> {
    if storage.is_hdfs(folder) {
        return Ok(());
    }
    // A UUID starts with a hexadecimal digit.
    let names = storage.list_before(folder, "g")?;
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    for draft in names.iter().filter(|name| is_draft(name)).map(|name| join(folder, name)) {
        while let Some(file) = storage.look_at(&draft)?
            && runtime::now().abs_diff(file.modified / 1_000_000) < DRAFT_LIFE.as_millis() as u64
            && start.elapsed() < DRAFT_LIFE
        {
            storage.runtime().sleep(pause)?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
    Ok(())
}
