//! What a table looks like, and what it needs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::Transform;
use serde::Serialize;

use super::{Maintenance, Policy, consistently};
use crate::completeness::Freshness;
use crate::live_files::{LiveEntry, LiveFiles};
use frazil_base::definition::Field;
use frazil_base::error::{ErrorKind, Result};
use frazil_catalog::TableHandle;
use frazil_format::manifest::Content;
use frazil_format::metadata::Table;

/// The upper ends of the histogram's bins.
const BINS: [i64; 6] = [128 << 10, 1 << 20, 8 << 20, 32 << 20, 128 << 20, 384 << 20];

/// A table and the files of its main branch.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Health {
    pub location: String,
    pub format_version: u8,
    pub columns: Vec<Field>,
    pub keys: Vec<String>,
    pub partitioning: Vec<String>,
    pub sort_order: Vec<String>,
    pub properties: BTreeMap<String, String>,
    #[serde(flatten)]
    pub freshness: Freshness,
    /// Oldest first.
    pub snapshots: Vec<SnapshotInfo>,
    pub manifests: usize,
    pub partitions: usize,
    pub data_files: Files,
    /// The data files under three quarters of the target size, except one in each partition.
    pub small_files: usize,
    /// Position delete files and deletion vectors together.
    pub position_deletes: Files,
    pub equality_deletes: Files,
    /// A lower and an upper bound on the share of stored rows that are deleted, assuming unique
    /// keys. They differ because an equality delete may match no row.
    pub delete_ratio: [f64; 2],
    /// A histogram of data file sizes: each bin's exclusive upper bound, none for the last, and its
    /// count.
    pub file_sizes: Vec<(Option<i64>, usize)>,
    /// What routine maintenance would do: the command, and its task in words.
    pub next: Vec<(&'static str, String)>,
}

#[derive(Debug, Default, Serialize)]
pub struct Files {
    pub count: usize,
    pub records: i64,
    pub bytes: i64,
}

/// A snapshot as people see it.
#[derive(Debug, Default, Serialize)]
#[expect(missing_docs, reason = "the spec defines them")]
pub struct SnapshotInfo {
    pub id: i64,
    pub parent_id: Option<i64>,
    pub timestamp_ms: i64,
    pub operation: String,
    /// The branches and tags that refer to it.
    pub refs: Vec<String>,
    pub summary: BTreeMap<String, String>,
}

impl SnapshotInfo {
    /// All of a table's snapshots, oldest first.
    pub fn all(Table { metadata, .. }: &Table) -> Vec<Self> {
        let mut refs = HashMap::<_, BTreeSet<_>>::new();
        for (name, reference) in metadata.refs() {
            refs.entry(reference.snapshot_id).or_default().insert(name.clone());
        }
        let mut snapshots: Vec<_> = metadata.snapshots().collect();
        snapshots.sort_by_key(|snapshot| (snapshot.sequence_number(), snapshot.timestamp_ms()));
        let described = snapshots.into_iter().map(|snapshot| Self {
            id: snapshot.snapshot_id(),
            parent_id: snapshot.parent_snapshot_id(),
            timestamp_ms: snapshot.timestamp_ms(),
            operation: snapshot.summary().operation.as_str().into(),
            refs: refs.remove(&snapshot.snapshot_id()).into_iter().flatten().collect(),
            summary: snapshot.summary().additional_properties.clone().into_iter().collect(),
        });
        described.collect()
    }
}

impl Health {
    /// Reads the table's manifests, and leaves `next` empty.
    pub fn of(table: &TableHandle) -> Result<Self> {
        consistently(table, Self::measure)
    }

    /// Also plans each step of routine maintenance, for `next`.
    pub fn with_next(table: &TableHandle) -> Result<Self> {
        let mut health = Self::of(table)?;
        for operation in Policy::default().steps() {
            let command = operation.command();
            // The plan is never run, so it needs no spill directory.
            match Maintenance::plan(table, operation, 1, std::path::Path::new("")) {
                Ok(maintenance) => {
                    health.next.extend(maintenance.need().map(|need| (command, need.into())))
                }
                Err(error) if error.kind() == ErrorKind::Unsupported => tracing::warn!("{error}"),
                Err(error) => return Err(error),
            }
        }
        Ok(health)
    }

    fn measure(table: &Table) -> Result<Self> {
        let (metadata, definition) = (&table.metadata, table.definition()?);
        let live_files = LiveFiles::of(table, metadata.current_snapshot().map(AsRef::as_ref))?;
        let mut files: [Files; 3] = Default::default();
        let mut file_sizes: Vec<_> =
            BINS.into_iter().map(Some).chain([None]).map(|below| (below, 0)).collect();
        for listed in live_files.manifests.iter().flat_map(|(_, files)| files.iter()) {
            let file = &listed.entry.file;
            let sums = &mut files[file.content as usize];
            *sums = Files {
                count: sums.count + 1,
                records: sums.records + file.records,
                bytes: sums.bytes + file.own_size(),
            };
            file_sizes[BINS.partition_point(|below| *below <= file.size)].1 +=
                usize::from(file.content == Content::Data);
        }
        let [data_files, position_deletes, equality_deletes] = files;
        let term = |id, transform| {
            let name = metadata.current_schema().name_by_field_id(id).unwrap_or("a dropped column");
            match transform {
                Transform::Identity => name.to_owned(),
                Transform::Bucket(count) => format!("bucket({count}, {name})"),
                Transform::Truncate(width) => format!("truncate({width}, {name})"),
                _ => format!("{transform}({name})"),
            }
        };
        let data = live_files.data();
        let target = table.properties().positive("write.target-file-size-bytes", 512 << 20)?;
        let small = || data.iter().filter(|it| it.entry.file.size < target as i64 / 4 * 3);
        let partitions = |files: &mut dyn Iterator<Item = &Arc<LiveEntry>>| {
            files.map(|file| file.scope()).collect::<HashSet<_>>().len()
        };
        let deleted =
            [position_deletes.records, position_deletes.records + equality_deletes.records];
        Ok(Self {
            location: metadata.location().into(),
            format_version: metadata.format_version() as u8,
            columns: definition.columns,
            keys: definition.keys,
            partitioning: metadata
                .default_partition_spec()
                .fields()
                .iter()
                .map(|f| term(f.source_id, f.transform))
                .collect(),
            sort_order: (metadata.default_sort_order().fields.iter())
                .map(|f| format!("{} {}", term(f.source_id, f.transform), f.direction))
                .collect(),
            snapshots: SnapshotInfo::all(table),
            manifests: live_files.manifests.len(),
            partitions: partitions(&mut data.iter()),
            small_files: small().count() - partitions(&mut small()),
            properties: metadata.properties().clone().into_iter().collect(),
            freshness: Freshness::of(table),
            delete_ratio: deleted
                .map(|rows| (rows as f64 / data_files.records.max(1) as f64).min(1.0)),
            data_files,
            position_deletes,
            equality_deletes,
            file_sizes,
            next: Vec::new(),
        })
    }
}
