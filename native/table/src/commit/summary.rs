//! Snapshot summaries, with Iceberg Java's keys.

use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;

use iceberg::spec::{Operation, Summary};
use serde::Serialize;

use super::batch::{Batch, Identity};
use super::marker::MARKER_KEYS;
use super::planned_snapshot::PlannedSnapshot;
use crate::completeness::{self, SourcePoint, WATERMARK_KEY};
use crate::scan::KEEPS_ROWS;
use frazil_base::partition::Partitioning;
use frazil_format::manifest::{Content, ContentFile};
use frazil_format::metadata::Table;

/// Each total, and the counts that add to it and take from it.
const TOTALS: [[&str; 3]; 6] = [
    ["total-records", "added-records", "deleted-records"],
    ["total-files-size", "added-files-size", "removed-files-size"],
    ["total-data-files", "added-data-files", "deleted-data-files"],
    ["total-delete-files", "added-delete-files", "removed-delete-files"],
    ["total-position-deletes", "added-position-deletes", "removed-position-deletes"],
    ["total-equality-deletes", "added-equality-deletes", "removed-equality-deletes"],
];

/// Whether only a commit itself may put this key into a summary.
pub(super) fn is_reserved(key: &str) -> bool {
    ["operation", KEEPS_ROWS].contains(&key) || MARKER_KEYS.contains(&key)
}

/// What each snapshot of a swap says of how [complete](completeness) the table is.
pub(super) struct Completeness {
    watermark: Option<i64>,
    newest: Option<SourcePoint>,
}

impl Completeness {
    /// What held before `batches`, as far as they carry it on. A batch job has no watermark.
    pub(super) fn before(table: &Table, branch: &str, batches: &[&Batch]) -> Self {
        let head = table.head(branch);
        let is_stream = batches.iter().any(|it| !matches!(it.identity, Identity::Once { .. }));
        let is_mirror = batches.iter().any(|batch| batch.newest().is_some());
        Self {
            watermark: is_stream.then(|| completeness::watermark(table, head)).flatten(),
            newest: is_mirror.then(|| SourcePoint::newest(table, head)).flatten(),
        }
    }

    pub(super) fn advance(&mut self, planned: &PlannedSnapshot, watermark: Option<i64>) {
        self.watermark = watermark.or(self.watermark);
        self.newest = self.newest.take().max(planned.newest.cloned());
    }

    pub(super) fn describe(&self, entries: &mut HashMap<String, String>) {
        entries.extend(self.watermark.map(|it| (WATERMARK_KEY.into(), it.to_string())));
        self.newest.iter().for_each(|point| point.describe(entries));
    }
}

/// What a commit added. All are zero if there was nothing to add, or it was committed already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Committed {
    pub snapshots: i64,
    pub data_files: i64,
    pub data_records: i64,
    pub data_bytes: i64,
    pub delete_files: i64,
    pub delete_records: i64,
    pub delete_bytes: i64,
    pub re_resolved_keys: i64,
}

impl AddAssign for Committed {
    fn add_assign(&mut self, other: Self) {
        self.snapshots += other.snapshots;
        self.data_files += other.data_files;
        self.data_records += other.data_records;
        self.data_bytes += other.data_bytes;
        self.delete_files += other.delete_files;
        self.delete_records += other.delete_records;
        self.delete_bytes += other.delete_bytes;
        self.re_resolved_keys += other.re_resolved_keys;
    }
}

#[derive(Default)]
struct Counts(BTreeMap<String, i64>);

impl Counts {
    fn count(&mut self, file: &ContentFile, is_added: bool) {
        let (files, records): (&[_], _) = match file.content {
            Content::Data => (&["data-files"], "records"),
            Content::EqualityDeletes => {
                (&["delete-files", "equality-delete-files"], "equality-deletes")
            }
            Content::PositionDeletes if file.is_deletion_vector() => {
                (&["delete-files", "dvs"], "position-deletes")
            }
            Content::PositionDeletes => {
                (&["delete-files", "position-delete-files"], "position-deletes")
            }
        };
        let counts = files.iter().map(|key| (*key, 1));
        for (key, count) in counts.chain([(records, file.records), ("files-size", file.own_size())])
        {
            let verb = match key {
                _ if is_added => "added",
                "data-files" | "records" => "deleted",
                _ => "removed",
            };
            *self.0.entry(format!("{verb}-{key}")).or_default() += count;
        }
    }

    fn get(&self, key: &str) -> i64 {
        self.0.get(key).copied().unwrap_or(0)
    }
}

/// Counts the files that one snapshot adds and removes, for its summary.
#[derive(Default)]
pub(crate) struct Collector {
    all: Counts,
    by_partition: HashMap<String, Counts>,
    data_bytes: i64,
}

impl Collector {
    pub(crate) fn add(&mut self, file: &ContentFile, partitioning: &Partitioning) {
        self.count(file, partitioning, true);
        self.data_bytes += if file.content == Content::Data { file.size } else { 0 };
    }

    pub(crate) fn remove(&mut self, file: &ContentFile, partitioning: &Partitioning) {
        self.count(file, partitioning, false);
    }

    fn count(&mut self, file: &ContentFile, partitioning: &Partitioning, is_added: bool) {
        self.all.count(file, is_added);
        let partition = self.by_partition.entry(partitioning.folder(&file.partition));
        partition.or_default().count(file, is_added);
    }

    pub(super) fn committed(&self) -> Committed {
        let count = |key| self.all.get(key);
        Committed {
            snapshots: 1,
            data_files: count("added-data-files"),
            data_records: count("added-records"),
            data_bytes: self.data_bytes,
            delete_files: count("added-delete-files"),
            delete_records: count("added-position-deletes") + count("added-equality-deletes"),
            delete_bytes: count("added-files-size") - self.data_bytes,
            re_resolved_keys: 0,
        }
    }

    /// Adds counts and totals to `entries`. A total that the parent lacks is unknown, and left out.
    pub(crate) fn finish(
        self,
        mut entries: HashMap<String, String>,
        parent: Option<&Summary>,
        partition_limit: usize,
    ) -> Summary {
        entries.extend(self.all.0.iter().map(|(key, count)| (key.clone(), count.to_string())));
        for [total, added, removed] in TOTALS {
            let change = self.all.get(added) - self.all.get(removed);
            let before = parent.map_or(Some(0), |parent| {
                parent.additional_properties.get(total)?.parse::<i64>().ok()
            });
            entries.extend(before.map(|before| (total.into(), (before + change).to_string())));
        }
        entries.insert("changed-partition-count".into(), self.by_partition.len().to_string());
        if self.by_partition.len() <= partition_limit {
            entries.insert("partition-summaries-included".into(), "true".into());
            for (folder, counts) in
                self.by_partition.iter().filter(|(folder, _)| !folder.is_empty())
            {
                let counts: Vec<_> =
                    counts.0.iter().map(|(key, count)| format!("{key}={count}")).collect();
                entries.insert(format!("partitions.{folder}"), counts.join(","));
            }
        }
        // Other writers go by the operation to decide which snapshots may conflict with theirs.
        let operation = match (self.all.get("added-data-files"), self.all.get("added-delete-files"))
        {
            (_, 0) => Operation::Append,
            (0, _) => Operation::Delete,
            _ => Operation::Overwrite,
        };
        Summary { operation, additional_properties: entries }
    }
}
