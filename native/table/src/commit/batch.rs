//! A batch: the write results that are committed together, and the identity of that commit.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::completeness::SourcePoint;
use crate::write::{SourceNews, WriteResult};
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
    /// The files of the write results that a truncation has made void.
    void: Vec<String>,
}

impl Batch {
    pub(super) fn new<'a>(
        identity: Identity,
        branch: &str,
        flushed: impl Iterator<Item = (i64, &'a [u8])>,
    ) -> Result<Self> {
        let flushes =
            flushed.map(|(checkpoint, bytes)| Ok((checkpoint, WriteResult::from_bytes(bytes)?)));
        let mut batch = Self::empty(identity, branch);
        batch.flushes = flushes.collect::<Result<_>>()?;
        batch.drop_truncated();
        Ok(batch)
    }

    pub(super) fn empty(identity: Identity, branch: &str) -> Self {
        Self { identity, branch: branch.to_owned(), flushes: Vec::new(), void: Vec::new() }
    }

    /// Leaves out what was written before a truncation. Every writer has the truncation, but after an
    /// aborted checkpoint they may have flushed it at different ones.
    fn drop_truncated(&mut self) {
        let (mut first, mut last) = (None, HashMap::new());
        for (checkpoint, pending) in &self.flushes {
            if let Some(SourceNews::Truncated(_)) = pending.source {
                first = Some(first.unwrap_or(*checkpoint).min(*checkpoint));
                let flush = last.entry(pending.writer).or_insert(0);
                *flush = pending.flush.max(*flush);
            }
        }
        let void = self.flushes.extract_if(.., |(checkpoint, pending)| {
            first.is_some_and(|first| *checkpoint < first)
                || last.get(&pending.writer).is_some_and(|last| pending.flush < *last)
        });
        for (_, pending) in void {
            self.void.extend(pending.paths().into_iter().map(Into::into));
        }
    }

    /// Set if the batch empties its table before it adds its own rows.
    pub(super) fn truncation(&self) -> Option<&SourcePoint> {
        let points = self.pending().filter_map(|pending| match &pending.source {
            Some(SourceNews::Truncated(point)) => Some(point),
            _ => None,
        });
        points.max()
    }

    pub(super) fn changes_rows(&self) -> bool {
        self.truncation().is_some() || self.pending().any(|pending| !pending.file_groups.is_empty())
    }

    /// The newest change of a mirror's source that it has.
    pub(super) fn newest(&self) -> Option<&SourcePoint> {
        let news = self.pending().filter_map(|pending| pending.source.as_ref());
        news.map(|(SourceNews::Reached(point) | SourceNews::Truncated(point))| point).max()
    }

    /// The checkpoint that it was prepared at. Batches of other tables that have the same go with it.
    pub(super) fn checkpoint(&self) -> Option<i64> {
        match &self.identity {
            Identity::Committable { checkpoint, .. } => Some(checkpoint.checkpoint_id),
            _ => None,
        }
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

    /// Its files that do not become part of the table.
    pub(super) fn spare_files(&self) -> Vec<String> {
        let file_groups = self.pending().flat_map(|pending| &pending.file_groups);
        let key_files = file_groups.flat_map(|file_group| &file_group.key_files);
        key_files.map(|file| &file.path).chain(&self.void).cloned().collect()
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
