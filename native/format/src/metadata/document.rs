//! What a metadata file holds.
//!
//! The `iceberg` crate has such a document too, but it refuses tables that Iceberg Java opens,
//! drops what it does not know, and parses every snapshot whole. Here each part keeps the JSON that
//! it was read from, and that is what is written again.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use iceberg::TableRequirement;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, MetadataLog, PartitionSpec, PartitionSpecRef, Schema, SchemaRef,
    SnapshotLog, SnapshotReference, SortOrder, SortOrderRef,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::SnapshotRef;
use frazil_base::error::{Result, bail, err};

/// A part of the document, and its JSON.
#[derive(Clone, Debug)]
pub(super) struct Kept<T> {
    pub(super) value: T,
    pub(super) json: Arc<RawValue>,
}

impl<T: Serialize> Kept<Arc<T>> {
    pub(super) fn new(value: T) -> Result<Self> {
        Ok(Self { json: to_json(&value)?.into(), value: Arc::new(value) })
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value).map_err(|e| err!(Internal, "cannot write metadata: {e}"))
}

/// A file of statistics, of a table's columns or of its partitions.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct StatisticsFile {
    /// The snapshot that they describe.
    pub snapshot_id: i64,
    /// Its location.
    pub statistics_path: String,
}

/// A field whose type the `iceberg` crate lacks, so that another stands in for it: `binary` for
/// `geometry` and `geography`, and `int` for `unknown`, which has only nulls. It can be read as that,
/// but writing a row or a schema would store the wrong type.
#[derive(Clone, Debug)]
pub struct StandIn {
    pub(super) schema_id: i64,
    /// The field's id.
    pub id: i32,
    pub(super) type_name: String,
}

/// One version of a table's metadata. A clone shares its snapshots and schemas.
#[derive(Clone, Debug)]
pub struct TableMetadata {
    pub(super) format_version: FormatVersion,
    /// The UUID, and its text in the file. Version 1 may lack it, and Iceberg Java accepts any
    /// text.
    pub(super) uuid: Option<(Uuid, String)>,
    pub(super) location: String,
    pub(super) last_sequence_number: i64,
    pub(super) last_updated_ms: i64,
    pub(super) last_column_id: i32,
    pub(super) last_partition_id: i32,
    pub(super) next_row_id: u64,
    pub(super) schema: Kept<Arc<Schema>>,
    pub(super) schemas: Vec<Kept<Arc<Schema>>>,
    pub(super) stand_ins: Vec<StandIn>,
    pub(super) spec: Kept<Arc<PartitionSpec>>,
    pub(super) specs: Vec<Kept<Arc<PartitionSpec>>>,
    pub(super) order: Kept<Arc<SortOrder>>,
    pub(super) orders: Vec<Kept<Arc<SortOrder>>>,
    pub(super) properties: HashMap<String, String>,
    /// Includes `main` whenever there is a current snapshot. Each refers to a snapshot that exists.
    pub(super) refs: BTreeMap<String, Kept<SnapshotReference>>,
    /// In the order of the file.
    pub(super) snapshots: Vec<SnapshotRef>,
    /// The place of each id among `snapshots`.
    pub(super) positions: foldhash::HashMap<i64, usize>,
    pub(super) statistics: Vec<Kept<StatisticsFile>>,
    pub(super) partition_statistics: Vec<Kept<StatisticsFile>>,
    pub(super) snapshot_log: Vec<SnapshotLog>,
    pub(super) metadata_log: Vec<MetadataLog>,
    /// The members that Frazil does not know.
    pub(super) other: BTreeMap<String, Arc<RawValue>>,
}

#[expect(missing_docs, reason = "the table spec defines these members")]
impl TableMetadata {
    pub fn format_version(&self) -> FormatVersion {
        self.format_version
    }

    /// The table's UUID, which is nil for a table of version 1 that has none.
    pub fn uuid(&self) -> Uuid {
        self.uuid.as_ref().map_or(Uuid::nil(), |(uuid, _)| *uuid)
    }

    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn last_sequence_number(&self) -> i64 {
        self.last_sequence_number
    }

    pub fn last_updated_ms(&self) -> i64 {
        self.last_updated_ms
    }

    pub fn last_column_id(&self) -> i32 {
        self.last_column_id
    }

    pub fn last_partition_id(&self) -> i32 {
        self.last_partition_id
    }

    pub fn next_row_id(&self) -> u64 {
        self.next_row_id
    }

    pub fn properties(&self) -> &HashMap<String, String> {
        &self.properties
    }

    pub fn current_schema(&self) -> &SchemaRef {
        &self.schema.value
    }

    pub fn current_schema_id(&self) -> i32 {
        self.schema.value.schema_id()
    }

    pub fn schemas_iter(&self) -> impl Iterator<Item = &SchemaRef> {
        self.schemas.iter().map(|schema| &schema.value)
    }

    pub fn schema_by_id(&self, id: i32) -> Option<&SchemaRef> {
        self.schemas_iter().find(|schema| schema.schema_id() == id)
    }

    /// The fields of a schema that have another type in the metadata file.
    pub fn stand_ins(&self, schema_id: i32) -> impl Iterator<Item = &StandIn> {
        self.stand_ins.iter().filter(move |field| field.schema_id == i64::from(schema_id))
    }

    /// Fails if a schema that is about to be stored, or written with, has a stand-in of the
    /// current one.
    pub fn require_own_types(&self, schema: &Schema) -> Result<()> {
        for field in self.stand_ins(self.current_schema_id()) {
            if let Some(name) = schema.name_by_field_id(field.id) {
                let ty = &field.type_name;
                bail!(
                    Unsupported,
                    "its column `{name}` has the type {ty}, which Frazil only reads"
                );
            }
        }
        Ok(())
    }

    pub fn default_partition_spec(&self) -> &PartitionSpecRef {
        &self.spec.value
    }

    pub fn default_partition_spec_id(&self) -> i32 {
        self.spec.value.spec_id()
    }

    pub fn partition_specs_iter(&self) -> impl ExactSizeIterator<Item = &PartitionSpecRef> {
        self.specs.iter().map(|spec| &spec.value)
    }

    pub fn partition_spec_by_id(&self, id: i32) -> Option<&PartitionSpecRef> {
        self.partition_specs_iter().find(|spec| spec.spec_id() == id)
    }

    pub fn default_sort_order(&self) -> &SortOrderRef {
        &self.order.value
    }

    pub fn default_sort_order_id(&self) -> i64 {
        self.order.value.order_id
    }

    pub fn sort_orders_iter(&self) -> impl Iterator<Item = &SortOrderRef> {
        self.orders.iter().map(|order| &order.value)
    }

    /// The branches and tags, by name.
    pub fn refs(&self) -> impl Iterator<Item = (&String, &SnapshotReference)> {
        self.refs.iter().map(|(name, reference)| (name, &reference.value))
    }

    /// The branch or tag of this name.
    pub fn reference(&self, name: &str) -> Option<&SnapshotReference> {
        self.refs.get(name).map(|reference| &reference.value)
    }

    pub fn snapshots(&self) -> impl ExactSizeIterator<Item = &SnapshotRef> + Clone {
        self.snapshots.iter()
    }

    pub fn snapshot_by_id(&self, id: i64) -> Option<&SnapshotRef> {
        self.snapshots.get(*self.positions.get(&id)?)
    }

    pub fn snapshot_for_ref(&self, name: &str) -> Option<&SnapshotRef> {
        self.snapshot_by_id(self.reference(name)?.snapshot_id)
    }

    pub fn current_snapshot(&self) -> Option<&SnapshotRef> {
        self.snapshot_for_ref(MAIN_BRANCH)
    }

    pub fn current_snapshot_id(&self) -> Option<i64> {
        self.reference(MAIN_BRANCH).map(|main| main.snapshot_id)
    }

    /// The snapshot log, oldest first.
    pub fn history(&self) -> &[SnapshotLog] {
        &self.snapshot_log
    }

    /// The earlier metadata files, oldest first.
    pub fn metadata_log(&self) -> &[MetadataLog] {
        &self.metadata_log
    }

    pub fn statistics_iter(&self) -> impl Iterator<Item = &StatisticsFile> {
        self.statistics.iter().map(|file| &file.value)
    }

    /// The number of distinct values of each field id that a snapshot's statistics have.
    pub fn distinct_counts(&self, snapshot_id: i64) -> Vec<(i32, i64)> {
        let file = self.statistics.iter().find(|file| file.value.snapshot_id == snapshot_id);
        let json = file.and_then(|file| serde_json::from_str(file.json.get()).ok());
        let json: serde_json::Value = json.unwrap_or_default();
        let blobs = json["blob-metadata"].as_array().into_iter().flatten();
        let count = |blob: &serde_json::Value| match blob["fields"].as_array()?.as_slice() {
            [id] => Some((id.as_i64()? as i32, blob["properties"]["ndv"].as_str()?.parse().ok()?)),
            _ => None,
        };
        blobs.filter(|blob| blob["type"] == crate::theta::BLOB_TYPE).filter_map(count).collect()
    }

    pub fn partition_statistics_iter(&self) -> impl Iterator<Item = &StatisticsFile> {
        self.partition_statistics.iter().map(|file| &file.value)
    }

    /// Whether a commit's requirement holds for this version.
    pub fn satisfies(&self, requirement: &TableRequirement) -> bool {
        match requirement {
            TableRequirement::NotExist => false,
            TableRequirement::UuidMatch { uuid } => self.uuid() == *uuid,
            TableRequirement::RefSnapshotIdMatch { r#ref, snapshot_id } => {
                self.reference(r#ref).map(|reference| reference.snapshot_id) == *snapshot_id
            }
            TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id } => {
                self.last_column_id == *last_assigned_field_id
            }
            TableRequirement::CurrentSchemaIdMatch { current_schema_id } => {
                self.current_schema_id() == *current_schema_id
            }
            TableRequirement::LastAssignedPartitionIdMatch { last_assigned_partition_id } => {
                self.last_partition_id == *last_assigned_partition_id
            }
            TableRequirement::DefaultSpecIdMatch { default_spec_id } => {
                self.default_partition_spec_id() == *default_spec_id
            }
            TableRequirement::DefaultSortOrderIdMatch { default_sort_order_id } => {
                self.default_sort_order_id() == *default_sort_order_id
            }
        }
    }

    pub(super) fn index_snapshots(&mut self) {
        let ids = self.snapshots.iter().map(|snapshot| snapshot.snapshot_id());
        self.positions = ids.zip(0..).collect();
    }
}
