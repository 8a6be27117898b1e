//! Pending files that are committed together, and the identity under which they are.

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

/// What names a batch across attempts and restarts. `after` is the table's last sequence number when
/// the batch was prepared, so only newer snapshots can hold it.
#[derive(Debug)]
pub(super) enum Identity {
    /// The `number`th batch of one committer. No restart, rewind or reused job id repeats a run.
    Committable { run: Uuid, number: u64, after: i64, checkpoint: Checkpoint },
    /// A Spark epoch, which a replay repeats.
    Epoch { query: String, epoch: u64 },
    /// A commit that only its own retries repeat.
    Once { id: Uuid, after: i64 },
}

pub(super) struct Batch {
    pub(super) identity: Identity,
    pub(super) branch: String,
    /// Each with the checkpoint at which it was flushed.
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

    /// Takes in another part of the same batch.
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

/// The stored form. Pending files stay the bytes that they came as, with their own version.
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

pub(super) fn read_committables(bytes: &[u8]) -> Result<Batch> {
    let Committable { run, number, after, checkpoint, branch, flushed } = FORMAT.decode(bytes)?;
    Batch::new(
        Identity::Committable { run, number, after, checkpoint },
        branch,
        flushed.into_iter(),
    )
}
