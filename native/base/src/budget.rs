//! The `memory-budget` option, and how it is divided.

use serde::{Deserialize, Serialize};

/// The native memory that one task may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryBudget(usize);

/// The uses that a budget is divided among. The tests show which shares are held at the same time.
#[derive(Clone, Copy, Debug)]
pub enum Share {
    /// One batch that an engine fills. A writer may hold four times this much.
    InputBatch,
    /// A writer's open files, its waiting rows and the keys that it has written.
    OpenFiles,
    /// Takes the place of `OpenFiles` in a writer that also has a key index.
    OpenFilesBesideIndex,
    /// Within the open files' share: the parts of files that are being uploaded.
    Uploads,
    /// Within the open files' share: the open files of the keys that index mode deletes.
    DeletedKeys,
    /// The rows that a task collects before it sends them through a shuffle.
    Shuffle,
    /// The writer of the `dirty.table`.
    DirtyRecords,
    /// The keys of an index.
    IndexKeys,
    /// What a reader fetches ahead.
    ReadAhead,
    /// What a reader fetches ahead when it reads only keys, to find the rows that have them.
    KeyReadAhead,
    /// One part of the keys that are joined on disk.
    JoinPart,
    /// The initial size of a hash table of deleted keys, which grows from there.
    FirstKeyTable,
    /// The equality deletes that a changelog read holds, beside the rows that it pairs.
    ChangelogDeletes,
    /// The rows that a sort holds before it spills.
    Sort,
    /// The files that a rewrite has open.
    RewrittenFiles,
}

impl Share {
    const fn in_64ths(self) -> usize {
        match self {
            Self::FirstKeyTable => 1,
            Self::InputBatch | Self::DeletedKeys => 2,
            Self::Uploads | Self::DirtyRecords | Self::JoinPart => 4,
            Self::KeyReadAhead | Self::Shuffle => 8,
            Self::OpenFilesBesideIndex | Self::ReadAhead | Self::Sort | Self::RewrittenFiles => 16,
            Self::IndexKeys | Self::ChangelogDeletes => 32,
            Self::OpenFiles => 40,
        }
    }
}

impl MemoryBudget {
    /// The smallest that a user may set.
    pub const LEAST: usize = 16 << 20;

    /// None if it is too small.
    pub fn new(bytes: usize) -> Option<Self> {
        (bytes >= Self::LEAST).then_some(Self(bytes))
    }

    /// All of it.
    pub fn bytes(self) -> usize {
        self.0
    }

    /// The bytes of a share.
    pub fn of(self, share: Share) -> usize {
        self.0 / 64 * share.in_64ths()
    }

    /// A share as the budget of something that divides it again.
    pub fn part(self, share: Share) -> Self {
        Self(self.of(share))
    }
}

impl Default for MemoryBudget {
    fn default() -> Self {
        Self(256 << 20)
    }
}

#[cfg(test)]
mod tests {
    use super::Share::{self, *};

    #[test]
    fn the_shares_that_a_task_holds_at_once_fit_its_budget() {
        let input = [InputBatch; 4];
        for shares in [
            [&input[..], &[OpenFiles, DirtyRecords]].concat(),
            vec![Sort, OpenFiles, DirtyRecords],
            [&input[..], &[OpenFilesBesideIndex, IndexKeys, DirtyRecords]].concat(),
            vec![ReadAhead, Sort, RewrittenFiles, JoinPart],
        ] {
            assert!(shares.iter().copied().map(Share::in_64ths).sum::<usize>() <= 64, "{shares:?}");
        }
        assert!(Uploads.in_64ths() + DeletedKeys.in_64ths() < OpenFilesBesideIndex.in_64ths());
    }
}
