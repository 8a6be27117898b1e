//! Which writer owns a key. This mirrors how the driver routes rows, so that a writer can skip the
//! keys and files of other writers. Every row that is written is checked against the route.

use arrow_array::ArrayRef;
use iceberg::spec::{PartitionField, PrimitiveType, Schema, Transform};
use serde::{Deserialize, Serialize};

use crate::live_files::LiveEntry;
use frazil_base::columns::{Values, row_count};
use frazil_base::error::{Result, bail};
use frazil_base::partition::Field;
use frazil_base::value::{Value, from_big_endian, shortest_length};

/// How the driver divides keys among its writers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Owners {
    /// The writer of each of the plan's slots.
    Slots(Vec<u32>),
    /// Spark's hash partitioning of the key's columns, into this many partitions.
    Spark(u32),
}

/// The key columns whose buckets are hashed into a slot, and the number of slots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slots {
    pub(crate) ids: Vec<i32>,
    pub(crate) count: u32,
}

/// A part of a file's name that says which writer owns all the keys in the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tag {
    /// A hash of the routing. Two tags are comparable only if they have the same one.
    division: u64,
    task: u32,
}

impl Tag {
    pub(crate) fn text(&self) -> String {
        format!("-k{:016x}.{}", self.division, self.task)
    }

    /// Whether a file's name says that another writer owns its keys.
    pub(crate) fn excludes(&self, location: &str) -> bool {
        let name = location.rsplit('/').next().unwrap_or_default();
        let tag = || {
            let (division, rest) = name.rsplit_once("-k")?.1.split_once('.')?;
            Some((
                u64::from_str_radix(division, 16).ok()?,
                rest.split_once('-')?.0.parse::<u32>().ok()?,
            ))
        };
        tag().is_some_and(|(division, task)| division == self.division && task != self.task)
    }
}

pub(crate) struct Route {
    pub(crate) tag: Tag,
    owners: Owners,
    /// The key fields that are hashed, each with its index among the key columns.
    fields: Vec<(usize, Field)>,
}

impl Route {
    /// `keys` are the ids of the key's fields.
    pub(crate) fn new(
        schema: &Schema,
        keys: &[i32],
        slots: &Slots,
        owners: Owners,
        task: u32,
    ) -> Result<Self> {
        let (ids, transform) = match &owners {
            Owners::Slots(owners) if owners.len() == slots.count as usize => {
                (&slots.ids[..], Transform::Bucket(slots.count))
            }
            Owners::Spark(1..) => (keys, Transform::Identity),
            _ => bail!(InvalidArgument, "the writers' shares do not fit the plan"),
        };
        let fields = ids.iter().map(|&source_id| {
            let field = PartitionField { source_id, field_id: 0, name: "key".into(), transform };
            Ok((keys.partition_point(|id| *id < source_id), Field::bind(&field, schema)?))
        });
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let types: Vec<_> =
            fields.iter().map(|(_, field)| (field.source_id, field.source.to_string())).collect();
        let description = postcard::to_stdvec(&(keys, types, &owners)).unwrap_or_default();
        let division =
            murmur3::murmur3_x64_128(&mut &description[..], 0).unwrap_or_default() as u64;
        Ok(Self { tag: Tag { division, task }, owners, fields })
    }

    /// For each row of the key's columns, whether this writer owns it.
    pub(crate) fn owns(&self, columns: &[ArrayRef]) -> Result<Vec<bool>> {
        let (rows, task) = (row_count(columns), self.tag.task);
        match &self.owners {
            // This must match `RowHash` on the Java side.
            Owners::Slots(owners) => {
                let mut hashes = vec![0_i64; rows];
                for (at, field) in &self.fields {
                    let buckets = field.apply_all(&columns[*at])?;
                    let Values::Int(values) = Values::of(&buckets)? else {
                        bail!(Internal, "a bucket is no integer");
                    };
                    for (row, hash) in hashes.iter_mut().enumerate() {
                        let bucket = if buckets.is_null(row) { -1 } else { values[row].into() };
                        *hash = hash.wrapping_mul(1_000_003).wrapping_add(bucket);
                    }
                }
                let slot = |hash: i64| {
                    ((hash ^ (hash as u64 >> 32) as i64) as i32).rem_euclid(owners.len() as i32)
                };
                Ok(hashes.into_iter().map(|hash| owners[slot(hash) as usize] == task).collect())
            }
            Owners::Spark(count) => {
                let mut hashes = vec![SPARK_SEED; rows];
                for (at, field) in &self.fields {
                    let (column, is_decimal) =
                        (&columns[*at], matches!(field.source, PrimitiveType::Decimal { .. }));
                    let values = Values::of(column)?;
                    for (row, hash) in
                        hashes.iter_mut().enumerate().filter(|(row, _)| column.is_valid(*row))
                    {
                        *hash = spark_hash_of(values, row, is_decimal, *hash);
                    }
                }
                Ok(hashes
                    .into_iter()
                    .map(|hash| (hash as i32).rem_euclid(*count as i32) as u32 == task)
                    .collect())
            }
        }
    }

    /// Whether a data file's name or partition shows that it has no key of this writer's.
    pub(crate) fn excludes(&self, listed: &LiveEntry) -> bool {
        let in_other_bucket = |(field, value): (&Field, &Option<Value>)| match (
            &self.owners,
            &self.fields[..],
            value,
        ) {
            (Owners::Slots(owners), [(_, own)], Some(Value::Int(bucket))) => {
                (field.source_id, field.transform) == (own.source_id, own.transform)
                    && owners.get(*bucket as usize).is_some_and(|owner| *owner != self.tag.task)
            }
            _ => false,
        };
        let file = &listed.entry.file;
        self.tag.excludes(&file.path)
            || listed.partitioning.fields.iter().zip(&file.partition).any(in_other_bucket)
    }
}

const SPARK_SEED: u32 = 42;

fn spark_hash_of(values: Values, row: usize, is_decimal: bool, seed: u32) -> u32 {
    match values {
        Values::Bool(values) => spark_hash(&i32::from(values.value(row)).to_le_bytes(), seed),
        Values::Int(values) if is_decimal => {
            spark_hash(&i64::from(values[row]).to_le_bytes(), seed)
        }
        Values::Bytes(values) if is_decimal => {
            let unscaled = from_big_endian(values.value(row));
            spark_hash(&unscaled.to_be_bytes()[16 - shortest_length(unscaled)..], seed)
        }
        _ => spark_hash(values.raw(row), seed),
    }
}

/// 32-bit Murmur3, except that Spark takes each byte after the last whole block as a signed block.
#[inline]
fn spark_hash(bytes: &[u8], seed: u32) -> u32 {
    let (blocks, rest) = bytes.as_chunks();
    let blocks = blocks
        .iter()
        .map(|block| u32::from_le_bytes(*block))
        .chain(rest.iter().map(|byte| *byte as i8 as u32));
    let mix = |hash: u32, block: u32| {
        let block = block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ block).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let hash = blocks.fold(seed, mix) ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
