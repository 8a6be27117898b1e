//! Commit markers, which tell whether a batch is committed already.
//!
//! A stream is the batches of one committer or one Spark query. They are committed in the order of
//! their numbers. A commit records its batch number twice: in the snapshot's summary, and in the
//! stream's table property, which outlives the snapshot. Only the most recently used streams keep a
//! property. For the others the table keeps just enough to detect that a marker may have been
//! dropped.
//!
//! On format version 1, which has no sequence numbers, the table's `commit_order` stands in for them.

use std::collections::{BTreeSet, HashMap};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use iceberg::TableUpdate;

use super::batch::{Batch, Identity};
use super::expired::{self, Fate};
use super::property::{self, parse};
use frazil_base::error::{Result, bail, err};
use frazil_format::metadata::Table;

const FLINK_PREFIX: &str = "frazil.commit.flink.";
const SPARK_PREFIX: &str = "frazil.commit.spark.";
/// A commit that is never replayed needs a property only on a table that hides its history, where
/// the next commit takes its snapshot out of sight.
const ONCE_PREFIX: &str = "frazil.commit.once.";
/// A Bloom filter of the Spark queries whose commit markers were dropped. An epoch does not know
/// the sequence number at which it was written, so a horizon could not tell a replay from a new
/// query.
const FORGOTTEN: &str = "frazil.commit.spark-forgotten";

const STREAMS_KEPT: usize = 64;
const FILTER_BYTES: usize = 2048;
const FILTER_HASHES: u32 = 5;

const STREAM_KEY: &str = "frazil.stream";
const BATCH_KEY: &str = "frazil.batch";
pub(super) const QUERY_KEY: &str = "spark.sql.streaming.queryId";
pub(super) const EPOCH_KEY: &str = "spark.sql.streaming.epochId";

/// The summary keys that say which batch a snapshot completes.
pub(super) const MARKER_KEYS: [&str; 7] = [
    STREAM_KEY,
    BATCH_KEY,
    QUERY_KEY,
    EPOCH_KEY,
    "flink.job-id",
    "flink.operator-id",
    "flink.max-committed-checkpoint-id",
];

impl Identity {
    pub(super) fn stream(&self) -> String {
        match self {
            Self::Committable { run: id, .. } | Self::Once { id, .. } => id.to_string(),
            Self::Epoch { query, .. } => query.clone(),
        }
    }

    pub(super) fn number(&self) -> u64 {
        match self {
            Self::Committable { number, .. } | Self::Epoch { epoch: number, .. } => *number,
            Self::Once { .. } => 1,
        }
    }

    fn after(&self) -> i64 {
        match self {
            Self::Committable { after, .. } | Self::Once { after, .. } => *after,
            Self::Epoch { .. } => i64::MIN,
        }
    }

    fn summary_keys(&self) -> [&'static str; 2] {
        match self {
            Self::Epoch { .. } => [QUERY_KEY, EPOCH_KEY],
            _ => [STREAM_KEY, BATCH_KEY],
        }
    }

    fn property(&self, table: &Table) -> Option<String> {
        match self {
            Self::Committable { run, .. } => Some(format!("{FLINK_PREFIX}{run}")),
            Self::Epoch { query, .. } => Some(format!("{SPARK_PREFIX}{query}")),
            Self::Once { id, .. } => table.hides_history().then(|| format!("{ONCE_PREFIX}{id}")),
        }
    }

    /// The summary entries of the snapshot that completes this batch, the official ones included.
    pub(super) fn markers(&self) -> Vec<(&'static str, String)> {
        let mut markers = Vec::from_iter(
            self.summary_keys().into_iter().zip([self.stream(), self.number().to_string()]),
        );
        if let Self::Committable { checkpoint: c, .. } = self {
            let values = [c.job_id.clone(), c.operator_id.clone(), c.checkpoint_id.to_string()];
            markers.extend(MARKER_KEYS[4..].iter().copied().zip(values));
        }
        markers
    }
}

/// The content of a stream's property: the batch number and sequence number of its last commit.
#[derive(Clone, Copy)]
struct Marker {
    number: u64,
    sequence: i64,
}

fn proof(table: &Table, key: &str) -> Result<Option<Marker>> {
    parse(table, key, |content| {
        let (number, sequence) = content.split_once(':')?;
        Some(Marker { number: number.parse().ok()?, sequence: sequence.parse().ok()? })
    })
}

fn horizon_key(prefix: &str) -> String {
    format!("{}-horizon", prefix.trim_end_matches('.'))
}

/// The greatest sequence number in any commit marker with this prefix that was dropped.
fn horizon(table: &Table, prefix: &str) -> Result<i64> {
    Ok(parse(table, &horizon_key(prefix), |content| content.parse().ok())?.unwrap_or(i64::MIN))
}

fn forgotten(table: &Table) -> Result<Vec<u8>> {
    let decode = |content: &str| {
        STANDARD_NO_PAD.decode(content).ok().filter(|filter| filter.len() == FILTER_BYTES)
    };
    Ok(parse(table, FORGOTTEN, decode)?.unwrap_or_else(|| vec![0; FILTER_BYTES]))
}

/// The byte and the mask of each of a query's bits in the filter.
fn bits(query: &str) -> impl Iterator<Item = (usize, u8)> {
    (0..FILTER_HASHES).map(|seed| {
        let hash = murmur3::murmur3_32(&mut query.as_bytes(), seed).unwrap_or_default() as usize;
        (hash / 8 % FILTER_BYTES, 1 << (hash % 8))
    })
}

pub(super) fn is_committed(table: &Table, batch: &Batch) -> Result<bool> {
    let identity = &batch.identity;
    let (stream, number) = (identity.stream(), identity.number());
    let [stream_key, number_key] = identity.summary_keys();
    // The loop has looked at every ancestor with a greater sequence number than `unseen`.
    let mut unseen = i64::MIN;
    let mut marked = None;
    for snapshot in table.ancestry(table.head(&batch.branch)) {
        unseen = snapshot.order_of_ancestors().unwrap_or(i64::MIN);
        let is_own = snapshot.may_mention(&stream) && snapshot.entry(stream_key) == Some(&stream);
        marked = is_own.then(|| snapshot.entry(number_key)).flatten();
        if marked.is_some() {
            break;
        }
    }
    if let Some(marked) = marked {
        let marked: u64 = marked
            .parse()
            .map_err(|_| err!(Corrupt, "a snapshot has `{number_key}` = '{marked}'"))?;
        return Ok(marked >= number);
    }
    let proof = identity.property(table).map(|key| proof(table, &key)).transpose()?.flatten();
    let certainly_not = match (proof, identity) {
        (Some(proof), _) if proof.number < number => true,
        // On version 1 nothing records what became of an expired snapshot, so its marker is trusted.
        (Some(proof), _) if proof.sequence < 0 && !has_batch(table, identity, proof.number) => {
            return Ok(true);
        }
        (Some(proof), _) if (0..=unseen).contains(&proof.sequence) => {
            match expired::fate(table, &batch.branch, proof.sequence)? {
                Fate::Kept => return Ok(true),
                // Spark has written the epoch's files again, and they are in no snapshot.
                Fate::Undone if matches!(identity, Identity::Epoch { .. }) => {
                    proof.number == number
                }
                Fate::Undone => bail!(
                    CommitFailed,
                    "batch {} of the stream {stream} was rolled back, and its snapshot has expired since, so batch {number} cannot be committed again. Start the job with new state from where the table's rows end",
                    proof.number
                ),
                Fate::Unknown => false,
            }
        }
        // The marker's snapshot is not among the ancestors, so the branch was rolled back past it.
        (Some(proof), _) => proof.number == number,
        (None, Identity::Committable { after, .. }) => horizon(table, FLINK_PREFIX)? <= *after,
        (None, Identity::Epoch { query, .. }) => {
            let filter = forgotten(table)?;
            bits(query).any(|(byte, mask)| filter[byte] & mask == 0)
        }
        (None, Identity::Once { after, .. }) => {
            table.hides_history() && horizon(table, ONCE_PREFIX)? <= *after
        }
    };
    if certainly_not || unseen <= identity.after() {
        return Ok(false);
    }
    bail!(
        CommitStateUnknown,
        "cannot tell whether batch {number} of the stream {stream} is committed: the snapshots and the records that would prove it are gone. Check the table's rows, and start the job from a later savepoint or with new state"
    )
}

/// Whether any snapshot has the batch, even one that no branch leads to.
pub(super) fn is_staged(table: &Table, identity: &Identity) -> bool {
    has_batch(table, identity, identity.number())
}

/// Whether any snapshot has the batch with this number of the same stream.
fn has_batch(table: &Table, identity: &Identity, number: u64) -> bool {
    let ([stream_key, number_key], stream) = (identity.summary_keys(), identity.stream());
    table.metadata.snapshots().filter(|it| it.may_mention(&stream)).any(|it| {
        it.entry(stream_key) == Some(&stream) && it.entry(number_key) == Some(&number.to_string())
    })
}

/// The sequence numbers of the last commits of all streams.
pub(super) fn sequences(table: &Table) -> Result<BTreeSet<i64>> {
    let is_proof = |key: &&String| key.starts_with(FLINK_PREFIX) || key.starts_with(SPARK_PREFIX);
    let proofs = table.metadata.properties().keys().filter(is_proof).map(|key| proof(table, key));
    proofs.filter_map(Result::transpose).map(|proof| Ok(proof?.sequence)).collect()
}

/// The property updates that record `commits`, each given as an identity and its sequence number,
/// in commit order. The markers of the least recently used streams are dropped.
pub(super) fn record(table: &Table, commits: &[(&Identity, i64)]) -> Result<Vec<TableUpdate>> {
    let stored = |content: String| property::value(table, &content);
    let mut updates: HashMap<_, _> = commits
        .iter()
        .filter_map(|(identity, sequence)| {
            Some((identity.property(table)?, stored(format!("{}:{sequence}", identity.number()))))
        })
        .collect();
    let mut removals = Vec::new();
    for prefix in [FLINK_PREFIX, ONCE_PREFIX, SPARK_PREFIX] {
        let keys = table
            .metadata
            .properties()
            .keys()
            .filter(|key| key.starts_with(prefix) && !updates.contains_key(*key));
        let others = keys.map(|key| Ok((proof(table, key)?.map(|proof| proof.sequence), key)));
        let mut others = others.collect::<Result<Vec<_>>>()?;
        others.sort_unstable();
        let room = STREAMS_KEPT
            .saturating_sub(updates.keys().filter(|key| key.starts_with(prefix)).count());
        others.truncate(others.len().saturating_sub(room));
        removals.extend(others.iter().map(|(_, key)| (*key).clone()));
        let Some(newest) = others.last().and_then(|(sequence, _)| *sequence) else {
            continue;
        };
        if prefix != SPARK_PREFIX {
            let horizon = newest.max(horizon(table, prefix)?);
            updates.insert(horizon_key(prefix), stored(horizon.to_string()));
        } else {
            let mut filter = forgotten(table)?;
            others
                .iter()
                .flat_map(|(_, key)| bits(&key[prefix.len()..]))
                .for_each(|(byte, mask)| filter[byte] |= mask);
            updates.insert(FORGOTTEN.into(), stored(STANDARD_NO_PAD.encode(filter)));
        }
    }
    let set = (!updates.is_empty()).then_some(TableUpdate::SetProperties { updates });
    let remove = (!removals.is_empty()).then_some(TableUpdate::RemoveProperties { removals });
    Ok(set.into_iter().chain(remove).collect())
}
