//! The work of one reader. Flink keeps splits in checkpoints, so all fields here keep their order.

use std::ops::{Range, RangeInclusive};

use iceberg::spec::NestedFieldRef;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{bail, err};
use crate::manifest::ContentFile;
use crate::stored::Format;
use crate::value::Value;

const FORMAT: Format = Format { name: "split", magic: *b"FZSP", version: 1 };

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Split {
    /// The equality deletes that its files refer to by number.
    pub(crate) groups: Vec<KeyGroup>,
    pub(crate) work: Work,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    Files(Vec<FileTask>),
    Changes(ChangeSplit),
    /// The rows of a metadata table that come from these of its snapshot's manifests.
    Listing(Range<usize>),
}

/// A byte range of a data file, and the deletes that apply to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileTask {
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) records: u64,
    pub(crate) bytes: Range<u64>,
    pub(crate) sequence: i64,
    pub(crate) file_sequence: Option<i64>,
    pub(crate) first_row_id: Option<i64>,
    pub(crate) spec_id: i32,
    /// The partition's values by partition field id, and the identity ones by source column id.
    pub(crate) partition: Vec<(i32, Option<Value>)>,
    pub(crate) constants: Vec<(i32, Option<Value>)>,
    pub(crate) positions: Vec<PositionDelete>,
    pub(crate) groups: Vec<usize>,
}

/// A position delete file, or a deletion vector in a Puffin file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PositionDelete {
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) records: u64,
    pub(crate) vector: Option<Range<u64>>,
    /// Whether it may name more than one data file.
    pub(crate) shared: bool,
}

/// Equality delete files with one key and one scope, which are loaded into one index. Every split
/// of a scan that needs any of them names the same group, so that a process loads it once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyGroup {
    /// The key's field ids, and a schema of those fields in JSON.
    pub(crate) ids: Vec<i32>,
    pub(crate) schema: String,
    /// In the order of their sequence numbers.
    pub(crate) files: Vec<KeyFile>,
    /// The bounds of a key that is one integer, if an array over them is smaller than a hash table.
    pub(crate) span: Option<RangeInclusive<i64>>,
    /// About how much memory its index takes.
    pub(crate) memory: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyFile {
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) records: u64,
    pub(crate) sequence: i64,
    /// In a changelog, the step that added it. Steps count from 1; 0 is before the first.
    pub(crate) step: usize,
}

/// The changes that some snapshots make to the keys with one hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChangeSplit {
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

impl PositionDelete {
    pub(crate) fn of(file: &ContentFile, shared: bool) -> Self {
        let vector = (file.content_offset.zip(file.content_size))
            .map(|(offset, size)| offset as u64..offset.saturating_add(size) as u64);
        Self {
            path: file.path.clone(),
            size: file.size as u64,
            records: file.records as u64,
            vector,
            shared,
        }
    }
}

impl KeyGroup {
    pub(crate) fn fields(&self) -> Result<Vec<NestedFieldRef>> {
        serde_json::from_str(&self.schema)
            .map_err(|e| err!(Corrupt, "cannot read a split's key: {e}"))
    }
}

/// Copies the groups that the tasks need, and has the tasks refer to the copies.
pub(crate) fn own_groups(tasks: &mut [FileTask], groups: &[KeyGroup]) -> Vec<KeyGroup> {
    let mut needed: Vec<_> = tasks.iter().flat_map(|task| task.groups.clone()).collect();
    needed.sort_unstable();
    needed.dedup();
    for number in tasks.iter_mut().flat_map(|task| &mut task.groups) {
        *number = needed.partition_point(|other| other < number);
    }
    needed.iter().map(|number| groups[*number].clone()).collect()
}

impl Split {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let split: Self = FORMAT.decode(bytes)?;
        let numbers: Vec<_> = match &split.work {
            Work::Files(tasks) => tasks.iter().flat_map(|task| &task.groups).collect(),
            Work::Changes(changes) => (changes.files.iter())
                .flat_map(|file| file.task.groups.iter().chain(&file.later_groups))
                .collect(),
            Work::Listing(_) => Vec::new(),
        };
        let is_sized = |group: &KeyGroup| {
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
