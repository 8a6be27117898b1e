//! A batch: the write results that are committed together, and the identity of that commit.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::write::WriteResult;
use frazil_base::error::Result;
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "committable", magic: *b"FZSB", version: 1 };

/// A Flink checkpoint, as the official summary keys name it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Checkpoint {
    /// The job's id.
    pub job_id: String,
    /// The committer's operator id.
    pub operator_id: String,
    /// The checkpoint's id.
    pub checkpoint_id: i64,
}

/// Identifies a batch across attempts and restarts. `after` is the table's last sequence number
/// when the batch was prepared, so only newer snapshots can hold the batch.
#[derive(Clone, Debug)]
pub(super) enum Identity {
    /// The `number`th committable of the committer whose id is `run`. No restart, rewind or reused
    /// job id gives another committer the same id.
    Committable { run: Uuid, number: u64, after: i64, checkpoint: Checkpoint },
    /// An epoch of a Spark streaming query. A replayed epoch has the same identity.
    Epoch { query: String, epoch: u64 },
    /// A commit that is never replayed. Only its own retries share the `id`.
    Once { id: Uuid, after: i64 },
}

pub(super) struct Batch {
    pub(super) identity: Identity,
    pub(super) branch: String,
    /// The write results, each with the checkpoint at which it was flushed.
    pub(super) flushes: Vec<(i64, WriteResult)>,
}

impl Batch {
    pub(super) fn new<'a>(
        identity: Identity,
        branch: &str,
        flushed: impl Iterator<Item = (i64, &'a [u8])>,
    ) -> Result<Self> {
        let flushes =
            flushed.map(|(checkpoint, bytes)| Ok((checkpoint, WriteResult::from_bytes(bytes)?)));
        Ok(Self { identity, branch: branch.to_owned(), flushes: flushes.collect::<Result<_>>()? })
    }

    /// Merges in another task's part of the same batch.
    pub(super) fn join(&mut self, part: Self) {
        if let (Identity::Committable { after, .. }, Identity::Committable { after: other, .. }) =
            (&mut self.identity, &part.identity)
        {
            *after = (*after).max(*other);
        }
        self.flushes.extend(part.flushes);
    }

    pub(super) fn key_files(&self) -> Vec<String> {
        let file_groups = self.pending().flat_map(|pending| &pending.file_groups);
        file_groups
            .flat_map(|file_group| &file_group.key_files)
            .map(|file| file.path.clone())
            .collect()
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &WriteResult> {
        self.flushes.iter().map(|(_, pending)| pending)
    }
}

/// The stored form of a batch. Write results stay serialized, since they have their own version.
#[derive(Serialize, Deserialize)]
struct Committable<'a> {
    run: Uuid,
    number: u64,
    after: i64,
    checkpoint: Checkpoint,
    branch: &'a str,
    flushed: Vec<(i64, &'a [u8])>,
}

pub(super) fn prepare(
    run: Uuid,
    number: u64,
    after: i64,
    checkpoint: Checkpoint,
    branch: &str,
    flushed: &[(i64, &[u8])],
) -> Result<Vec<u8>> {
    FORMAT.encode(&Committable { run, number, after, checkpoint, branch, flushed: flushed.into() })
}

pub(super) fn read_committable(bytes: &[u8]) -> Result<Batch> {
    let Committable { run, number, after, checkpoint, branch, flushed } = FORMAT.decode(bytes)?;
    Batch::new(
        Identity::Committable { run, number, after, checkpoint },
        branch,
        flushed.into_iter(),
    )
}
