//! The work of one reader. Splits are stored in checkpoints, so the order of all fields is fixed.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::live_files::{EqualityDeleteGroup, FileTask, PositionDelete, own_groups};
use crate::metadata_tables::Part;
use frazil_base::error::{Result, bail, err};
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "split", magic: *b"FZSP", version: 1 };

/// The work that one reader does at a time.
#[derive(Debug, Deserialize)]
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
    /// Any part of a metadata table.
    MetadataPart(Part),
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

impl Work {
    /// For each data file, the numbers of the groups that apply to it.
    pub(crate) fn groups_by_file(&self) -> impl Iterator<Item = impl Iterator<Item = &usize>> {
        let (tasks, histories) = match self {
            Self::Files(tasks) => (&tasks[..], &[][..]),
            Self::Changes(changes) => (&[][..], &changes.files[..]),
            Self::MetadataTable(_) | Self::MetadataPart(_) => Default::default(),
        };
        let histories =
            histories.iter().map(|file| file.task.groups.iter().chain(&file.later_groups[..]));
        tasks.iter().map(|task| task.groups.iter().chain(&[][..])).chain(histories)
    }
}

/// Encodes the splits of one plan. Each group of deletes is encoded once, and is the same piece of
/// memory in all the splits that have it.
#[derive(Default)]
pub(super) struct SplitEncoder(Vec<Bytes>);

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|e| err!(Internal, "cannot encode a split: {e}"))
}

impl SplitEncoder {
    pub(super) fn new(groups: &[EqualityDeleteGroup]) -> Result<Self> {
        groups.iter().map(|group| encode(group).map(Bytes::from)).collect::<Result<_>>().map(Self)
    }

    /// The pieces of a [`Split`]'s bytes. The work's group numbers refer to all of the plan's.
    pub(super) fn pieces(&self, mut work: Work) -> Result<Vec<Bytes>> {
        let groups = match &mut work {
            Work::Files(tasks) => {
                own_groups(tasks.iter_mut().flat_map(|it| &mut it.groups), &self.0)
            }
            Work::Changes(ChangeSplit { files, .. }) => own_groups(
                files
                    .iter_mut()
                    .flat_map(|it| it.task.groups.iter_mut().chain(&mut it.later_groups)),
                &self.0,
            ),
            Work::MetadataTable(_) | Work::MetadataPart(_) => Vec::new(),
        };
        let (count, work) = (encode(&groups.len())?, encode(&work)?);
        let body =
            [&count[..]].into_iter().chain(groups.iter().map(|it| &it[..])).chain([&work[..]]);
        let [header, trailer] = FORMAT.frame(body);
        let (first, last) = ([header, count].concat().into(), [work, trailer].concat().into());
        Ok([vec![first], groups, vec![last]].concat())
    }
}

impl Split {
    /// Reads a split from its stored form, and checks it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let split: Self = FORMAT.decode(bytes)?;
        let is_sized = |group: &EqualityDeleteGroup| {
            let slots = group.span.as_ref().map(|span| span.end().abs_diff(*span.start()));
            slots.is_none_or(|slots| slots < group.memory as u64)
        };
        if split.work.groups_by_file().flatten().any(|number| *number >= split.groups.len())
            || !split.groups.iter().all(is_sized)
        {
            bail!(Corrupt, "a split's equality deletes do not fit together");
        }
        Ok(split)
    }
}
