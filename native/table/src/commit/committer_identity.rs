//! Turns the flush results of a checkpoint into committables, one for each destination table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::batch::{self, Batch};
use super::{Checkpoint, Sorted};
use crate::write::Destination;
use frazil_base::error::{Result, err};
use frazil_base::state_format::Format;

const IDENTITY: Format = Format { name: "committer identity", magic: *b"FZTK", version: 1 };
/// A list of destinations, each with a committable. Savepoints of earlier builds have a single
/// committable, which is for the plan's table, in place of the list.
const SET: Format = Format { name: "set of committables", magic: *b"FZSS", version: 1 };

/// A committer's id and, for each destination, the branch and the table's last sequence number at
/// the time when the identity was made.
#[derive(Serialize, Deserialize)]
pub(super) struct CommitterIdentity {
    pub(super) run: Uuid,
    pub(super) tables: BTreeMap<Destination, (String, i64)>,
}

impl CommitterIdentity {
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        IDENTITY.encode(self)
    }

    pub(super) fn prepare(
        &self,
        number: u64,
        checkpoint: &Checkpoint,
        sorted: Sorted,
    ) -> Result<Vec<u8>> {
        let prepare = |(to, flushed): (Destination, Vec<(i64, Vec<u8>)>)| {
            let known = self.tables.get(&to);
            let (branch, after) = known.ok_or_else(|| err!(Internal, "no identity for {to:?}"))?;
            let flushed: Vec<_> = flushed.iter().map(|(at, bytes)| (*at, &bytes[..])).collect();
            let run = to.stream(self.run);
            Ok((to, batch::prepare(run, number, *after, checkpoint.clone(), branch, &flushed)?))
        };
        SET.encode(&sorted.into_iter().map(prepare).collect::<Result<Vec<_>>>()?)
    }
}

/// Prepares one task's part of a checkpoint's committable, without any I/O. It uses the
/// [identity](super::Committer::committer_identity) of a committer that prepares nothing itself.
pub fn prepare_part(
    committer_identity: &[u8],
    checkpoint: &Checkpoint,
    flushed: &[(i64, &[u8])],
) -> Result<Vec<u8>> {
    let (sorted, _) = super::sort(flushed.iter().copied())?;
    IDENTITY.decode::<CommitterIdentity>(committer_identity)?.prepare(
        checkpoint.checkpoint_id as u64,
        checkpoint,
        sorted,
    )
}

/// Decodes committables into each table's batches, in commit order and with their parts joined.
pub(super) fn read_committables(prepared: &[&[u8]]) -> Result<BTreeMap<Destination, Vec<Batch>>> {
    let mut tables = BTreeMap::<_, Vec<Batch>>::new();
    for bytes in prepared {
        let set: Vec<(Destination, &[u8])> = match bytes.starts_with(&SET.magic) {
            true => SET.decode(bytes)?,
            false => vec![(Destination::Planned, bytes)],
        };
        for (to, bytes) in set {
            let (batches, part) = (tables.entry(to).or_default(), batch::read_committable(bytes)?);
            let (stream, number) = (part.identity.stream(), part.identity.number());
            let not_before = |other: &Batch| {
                other.identity.number() >= number && other.identity.stream() == stream
            };
            match batches.iter().position(not_before) {
                Some(at) if batches[at].identity.number() == number => batches[at].join(part),
                Some(at) => batches.insert(at, part),
                None => batches.push(part),
            }
        }
    }
    Ok(tables)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fixture holds the flush result fixture of the same version, prepared for checkpoint 7.
    #[test]
    fn a_set_of_version_1_is_read() {
        let tables =
            read_committables(&[include_bytes!("../../../../tests/fixtures/v1/sealed-set.bin")])
                .unwrap();
        let found = tables.iter().map(|(to, batches)| {
            let (checkpoint, pending) = &batches[0].flushes[0];
            (
                *to == Destination::Planned,
                *checkpoint,
                &*pending.table,
                pending.file_groups[0].resolution().is_some(),
            )
        });
        let expected =
            [(false, 7, "/no/where/db/t_dirty", false), (true, 7, "/no/where/db/t", true)];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
