//! The work of one reader. Flink keeps splits in checkpoints, so all fields here keep their order.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::live_files::{EqualityDeleteGroup, FileTask, PositionDelete};
use frazil_base::error::{Result, bail};
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "split", magic: *b"FZSP", version: 1 };

/// The work that one reader does at a time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Split {
    /// The equality deletes that its files refer to by number.
    pub(crate) groups: Vec<EqualityDeleteGroup>,
    /// What to read.
    pub work: Work,
}

/// The kinds of split.
#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    /// The rows of data files, less their deletes.
    Files(Vec<FileTask>),
    /// The changes that a run of snapshots made.
    Changes(ChangeSplit),
    /// The rows of a metadata table that come from these of its snapshot's manifests.
    MetadataTable(Range<usize>),
}

/// The changes that some snapshots make to the keys with one hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeSplit {
    pub(crate) bucket: u32,
    pub(crate) buckets: u32,
    /// The key's field ids. Without any, the whole row is the key.
    pub(crate) keys: Vec<i32>,
    /// It decides how the work is divided, and so the order of the rows.
    pub(crate) budget: usize,
    /// The snapshot of each step, or none if it changes no rows, as a compaction does not.
    pub(crate) steps: Vec<Option<i64>>,
    pub(crate) files: Vec<FileHistory>,
}

/// What happens to a data file during the steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileHistory {
    /// With the deletes that it has before the first step, or when it is added.
    pub(crate) task: FileTask,
    /// The step that adds it, or 0.
    pub(crate) added: usize,
    pub(crate) removed: Option<usize>,
    pub(crate) later_positions: Vec<(usize, PositionDelete)>,
    pub(crate) later_groups: Vec<usize>,
}

impl Split {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    /// Reads a split from its stored form, and checks it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let split: Self = FORMAT.decode(bytes)?;
        let numbers: Vec<_> = match &split.work {
            Work::Files(tasks) => tasks.iter().flat_map(|task| &task.groups).collect(),
            Work::Changes(changes) => (changes.files.iter())
                .flat_map(|file| file.task.groups.iter().chain(&file.later_groups))
                .collect(),
            Work::MetadataTable(_) => Vec::new(),
        };
        let is_sized = |group: &EqualityDeleteGroup| {
            let slots = group.span.as_ref().map(|span| span.end().abs_diff(*span.start()));
            slots.is_none_or(|slots| slots < group.memory as u64)
        };
        if numbers.into_iter().any(|number| *number >= split.groups.len())
            || !split.groups.iter().all(is_sized)
        {
            bail!(Corrupt, "a split's equality deletes do not fit together");
        }
        Ok(split)
    }
}
