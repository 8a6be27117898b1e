//! The work of one reader. Splits are stored in checkpoints, so the order of all fields is fixed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::live_files::{EqualityDeleteGroup, FileTask, PositionDelete};
use frazil_base::error::{Result, bail};
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "split", magic: *b"FZSP", version: 1 };

/// The work that one reader does at a time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Split {
    /// The groups of equality deletes, which the split's files refer to by index.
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
    /// The rows of a metadata table that come from this range of the snapshot's manifests.
    MetadataTable(Range<usize>),
}

/// The changes that a range of snapshots makes to the keys in one hash bucket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeSplit {
    pub(crate) bucket: u32,
    pub(crate) buckets: u32,
    /// The key's field ids. Without any, the whole row is the key.
    pub(crate) keys: Vec<i32>,
    /// The memory budget at planning time. It is stored because it decides the order of the rows,
    /// which must be the same after a restore.
    pub(crate) budget: usize,
    /// The snapshot id of each step, or none for a step that changes no rows, such as a compaction.
    pub(crate) steps: Vec<Option<i64>>,
    pub(crate) files: Vec<FileHistory>,
}

/// What happens to a data file during the steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileHistory {
    /// The file, with the deletes that apply before the first step or when the file is added.
    pub(crate) task: FileTask,
    /// The step that adds the file, or 0 if it was there before the first step.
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
