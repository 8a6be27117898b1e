//! Applies the REST spec's updates to a table's metadata, as a server would.
//!
//! Whatever comes out, Iceberg Java must be able to open. Its rules are checked only for what the
//! updates change, so that an odd schema or spec never keeps rows from being committed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, MetadataLog, PartitionField, PartitionSpec, Schema, SnapshotLog,
    SnapshotReference, SortOrder, TableProperties, Transform, UnboundPartitionSpec,
};
use serde_json::json;
use uuid::Uuid;

use super::Snapshot;
use super::document::{Kept, StatisticsFile, TableMetadata, to_json};
use frazil_base::error::{Error, Result, bail, err};

/// The id that stands for the schema, spec or order that the same commit added last.
const LAST_ADDED: i64 = -1;

/// How far a log may go back in time, for clocks that differ.
pub(super) const CLOCK_TOLERANCE_MS: i64 = 60_000;

const PREVIOUS_VERSIONS: usize = 100;

/// A version that is being made.
struct Builder {
    metadata: TableMetadata,
    /// The time of this version: that of its last snapshot, or else the present.
    time: i64,
    added_snapshots: HashSet<i64>,
    added_schema: Option<i32>,
    added_spec: Option<i32>,
    added_order: Option<i64>,
    has_removed_snapshots: bool,
    has_new_layout: bool,
}

fn invalid(error: iceberg::Error) -> Error {
    err!(InvalidArgument, "{}", error.message())
}

impl TableMetadata {
    /// The next version, and the entries that have left its metadata log. `file` holds this
    /// version, unless the table is not yet created.
    pub(super) fn updated(
        &self,
        file: Option<&str>,
        now: i64,
        updates: Vec<TableUpdate>,
    ) -> Result<(Self, Vec<MetadataLog>)> {
        let mut builder = Builder {
            metadata: self.clone(),
            time: now.max(self.last_updated_ms),
            added_snapshots: HashSet::new(),
            added_schema: None,
            added_spec: None,
            added_order: None,
            has_removed_snapshots: false,
            has_new_layout: false,
        };
        for update in updates {
            builder.apply(update)?;
        }
        if builder.has_new_layout {
            builder.check_layout(self)?;
        }
        builder.trim_history();
        let Builder { mut metadata, time, .. } = builder;
        metadata.last_updated_ms = time;
        if let Some(file) = file {
            let timestamp_ms = self.last_updated_ms;
            metadata.metadata_log.push(MetadataLog { metadata_file: file.into(), timestamp_ms });
        }
        let limit = metadata.properties.get("write.metadata.previous-versions-max");
        let limit = limit.and_then(|text| text.parse().ok()).unwrap_or(PREVIOUS_VERSIONS).max(1);
        let excess = metadata.metadata_log.len().saturating_sub(limit);
        let dropped = metadata.metadata_log.drain(..excess).collect();
        Ok((metadata, dropped))
    }
}

fn check_properties<'a>(mut keys: impl Iterator<Item = &'a String>) -> Result<()> {
    match keys.find(|key| TableProperties::RESERVED_PROPERTIES.contains(&key.as_str())) {
        Some(key) => bail!(InvalidArgument, "the property `{key}` is reserved"),
        None => Ok(()),
    }
}

fn chosen<T>(
    all: &[Kept<Arc<T>>],
    name: &str,
    [wanted, added]: [Option<i64>; 2],
    id: impl Fn(&T) -> i64,
) -> Result<Kept<Arc<T>>> {
    let wanted = wanted.filter(|id| *id != LAST_ADDED).or(added);
    let found = all.iter().find(|item| Some(id(&item.value)) == wanted);
    found.cloned().ok_or_else(|| err!(InvalidArgument, "it has no such {name}"))
}

impl Builder {
    fn apply(&mut self, update: TableUpdate) -> Result<()> {
        let metadata = &mut self.metadata;
        match update {
            TableUpdate::UpgradeFormatVersion { format_version } => {
                if format_version < metadata.format_version {
                    let from = metadata.format_version;
                    bail!(InvalidArgument, "cannot downgrade from {from} to {format_version}");
                }
                metadata.format_version = format_version;
                if format_version > FormatVersion::V1 && metadata.uuid.is_none() {
                    let uuid = Uuid::new_v4();
                    metadata.uuid = Some((uuid, uuid.to_string()));
                }
            }
            TableUpdate::SetLocation { location } => {
                metadata.location = location.trim_end_matches('/').into();
            }
            TableUpdate::SetProperties { updates } => {
                check_properties(updates.keys())?;
                metadata.properties.extend(updates);
            }
            TableUpdate::RemoveProperties { removals } => {
                check_properties(removals.iter())?;
                for key in removals {
                    metadata.properties.remove(&key);
                }
            }
            TableUpdate::AddSchema { schema } => self.added_schema = Some(self.add_schema(schema)?),
            TableUpdate::AddSpec { spec } => self.added_spec = Some(self.add_spec(&spec)?),
            TableUpdate::AddSortOrder { sort_order } => {
                self.added_order = Some(self.add_order(sort_order)?);
            }
            TableUpdate::SetCurrentSchema { schema_id } => {
                let ids = [Some(schema_id.into()), self.added_schema.map(Into::into)];
                metadata.schema =
                    chosen(&metadata.schemas, "schema", ids, |it| it.schema_id().into())?;
                self.has_new_layout = true;
            }
            TableUpdate::SetDefaultSpec { spec_id } => {
                let ids = [Some(spec_id.into()), self.added_spec.map(Into::into)];
                metadata.spec =
                    chosen(&metadata.specs, "partition spec", ids, |it| it.spec_id().into())?;
                self.has_new_layout = true;
            }
            TableUpdate::SetDefaultSortOrder { sort_order_id } => {
                let ids = [Some(sort_order_id), self.added_order];
                metadata.order = chosen(&metadata.orders, "sort order", ids, |it| it.order_id)?;
                self.has_new_layout = true;
            }
            TableUpdate::RemoveSchemas { schema_ids } => {
                if schema_ids.contains(&metadata.current_schema_id()) {
                    bail!(InvalidArgument, "the current schema cannot be removed");
                }
                metadata.schemas.retain(|schema| !schema_ids.contains(&schema.value.schema_id()));
                metadata.stand_ins.retain(|field| !schema_ids.contains(&(field.schema_id as i32)));
            }
            TableUpdate::RemovePartitionSpecs { spec_ids } => {
                if spec_ids.contains(&metadata.default_partition_spec_id()) {
                    bail!(InvalidArgument, "the default partition spec cannot be removed");
                }
                metadata.specs.retain(|spec| !spec_ids.contains(&spec.value.spec_id()));
            }
            TableUpdate::AddSnapshot { snapshot } => self.add_snapshot(&snapshot)?,
            TableUpdate::RemoveSnapshots { snapshot_ids } => {
                self.remove_snapshots(&snapshot_ids.into_iter().collect());
            }
            TableUpdate::SetSnapshotRef { ref_name, reference } => {
                self.set_ref(ref_name, reference)?;
            }
            TableUpdate::RemoveSnapshotRef { ref_name } => drop(metadata.refs.remove(&ref_name)),
            TableUpdate::SetStatistics { statistics: file } => {
                let value = StatisticsFile {
                    snapshot_id: file.snapshot_id,
                    statistics_path: file.statistics_path.clone(),
                };
                metadata.statistics.retain(|old| old.value.snapshot_id != file.snapshot_id);
                metadata.statistics.push(Kept { value, json: to_json(&file)?.into() });
            }
            TableUpdate::SetPartitionStatistics { partition_statistics: file } => {
                let value = StatisticsFile {
                    snapshot_id: file.snapshot_id,
                    statistics_path: file.statistics_path.clone(),
                };
                metadata
                    .partition_statistics
                    .retain(|old| old.value.snapshot_id != file.snapshot_id);
                metadata.partition_statistics.push(Kept { value, json: to_json(&file)?.into() });
            }
            TableUpdate::RemoveStatistics { snapshot_id } => {
                metadata.statistics.retain(|file| file.value.snapshot_id != snapshot_id);
            }
            TableUpdate::RemovePartitionStatistics { snapshot_id } => {
                metadata.partition_statistics.retain(|file| file.value.snapshot_id != snapshot_id);
            }
            other => bail!(Internal, "Frazil makes no such update: {other:?}"),
        }
        Ok(())
    }

    /// Returns its id, which is that of an equal schema if the table has one.
    fn add_schema(&mut self, schema: Schema) -> Result<i32> {
        let metadata = &mut self.metadata;
        metadata.require_own_types(&schema)?;
        if let Some(known) = metadata.schemas_iter().find(|known| is_same_schema(known, &schema)) {
            return Ok(known.schema_id());
        }
        let ids = metadata.schemas_iter().map(|known| known.schema_id());
        let id = ids.max().map_or(0, |highest| highest + 1);
        metadata.last_column_id = metadata.last_column_id.max(schema.highest_field_id());
        let schema = schema.into_builder().with_schema_id(id).build().map_err(invalid)?;
        let json = to_json(&frazil_base::schema_json::of(&schema))?.into();
        metadata.schemas.push(Kept { value: Arc::new(schema), json });
        Ok(id)
    }

    /// Returns its id, which is that of an equal spec if the table has one.
    fn add_spec(&mut self, unbound: &UnboundPartitionSpec) -> Result<i32> {
        let metadata = &mut self.metadata;
        let (mut fields, mut last_id) = (Vec::new(), metadata.last_partition_id);
        for field in unbound.fields() {
            let field_id = field.field_id.unwrap_or(last_id + 1);
            last_id = last_id.max(field_id);
            let (source_id, name, transform) = (field.source_id, &field.name, field.transform);
            if transform == Transform::Unknown {
                bail!(Unsupported, "the partition field `{name}` has an unknown transform");
            }
            if name.is_empty() || fields.iter().any(|other: &PartitionField| other.name == *name) {
                bail!(InvalidArgument, "a partition field needs a name of its own, not `{name}`");
            }
            fields.push(PartitionField { source_id, field_id, name: name.clone(), transform });
        }
        let id = metadata.partition_specs_iter().map(|spec| spec.spec_id() + 1).max().unwrap_or(0);
        // The `iceberg` crate's builder refuses two time transforms of one column, which an evolved
        // spec may have.
        let spec: PartitionSpec = serde_json::from_value(json!({"spec-id": id, "fields": fields}))
            .map_err(|e| err!(Internal, "cannot form a partition spec: {e}"))?;
        if let Some(known) = metadata.partition_specs_iter().find(|it| it.is_compatible_with(&spec))
        {
            return Ok(known.spec_id());
        }
        if metadata.format_version == FormatVersion::V1 && !spec.has_sequential_ids() {
            bail!(InvalidArgument, "format version 1 needs partition field ids without gaps");
        }
        metadata.last_partition_id = last_id;
        metadata.specs.push(Kept::new(spec)?);
        Ok(id)
    }

    /// Returns its id, which is that of an equal order if the table has one.
    fn add_order(&mut self, order: SortOrder) -> Result<i64> {
        let metadata = &mut self.metadata;
        if let Some(known) = metadata.sort_orders_iter().find(|it| it.fields == order.fields) {
            return Ok(known.order_id);
        }
        let highest = metadata.sort_orders_iter().map(|order| order.order_id).max().unwrap_or(0);
        let id = if order.is_unsorted() { 0 } else { highest + 1 };
        metadata.orders.push(Kept::new(order.with_order_id(id))?);
        Ok(id)
    }

    /// Checks the specs and the default order against the current schema.
    fn check_layout(&self, before: &TableMetadata) -> Result<()> {
        let (metadata, schema) = (&self.metadata, self.metadata.current_schema());
        let defaults = metadata.default_partition_spec().fields();
        for PartitionField { source_id, name, transform, .. } in defaults {
            let source = schema.field_by_id(*source_id).map(|column| &column.field_type);
            let fits =
                source.is_some_and(|it| it.is_primitive() && transform.result_type(it).is_ok());
            if !fits && *transform != Transform::Void {
                bail!(InvalidArgument, "the partition field `{name}` needs its source column");
            }
        }
        // Iceberg Java checks the names of earlier specs too, whenever it opens the table.
        let clashes = |schema: &Schema, field: &PartitionField| {
            let may_share = matches!(field.transform, Transform::Identity | Transform::Void);
            // Once its source is dropped, a field may share its name with any column.
            let has_source = schema.field_by_id(field.source_id).is_some();
            (schema.field_by_name(&field.name))
                .is_some_and(|column| (has_source && column.id != field.source_id) || !may_share)
        };
        let clashed_before = |field: &PartitionField| {
            let mut old = before.partition_specs_iter().flat_map(|spec| spec.fields());
            clashes(before.current_schema(), field) && old.any(|old| old == field)
        };
        let mut fields = metadata.partition_specs_iter().flat_map(|spec| spec.fields());
        if let Some(field) = fields.find(|it| clashes(schema, it) && !clashed_before(it)) {
            bail!(InvalidArgument, "`{}` would name a partition field and a column", field.name);
        }
        let order = metadata.default_sort_order().fields.clone();
        SortOrder::builder().with_fields(order).build(schema).map(drop).map_err(invalid)
    }

    fn add_snapshot(&mut self, snapshot: &iceberg::spec::Snapshot) -> Result<()> {
        let (metadata, id) = (&mut self.metadata, snapshot.snapshot_id());
        if metadata.snapshot_by_id(id).is_some() {
            bail!(InvalidArgument, "it has snapshot {id} already");
        }
        let (sequence, last) = (snapshot.sequence_number(), metadata.last_sequence_number);
        let is_first = metadata.format_version == FormatVersion::V1;
        if (is_first && sequence != 0) || (!is_first && sequence <= last) {
            bail!(InvalidArgument, "sequence number {sequence} does not follow {last}");
        }
        let logged = metadata.snapshot_log.last().map_or(i64::MIN, |entry| entry.timestamp_ms);
        let (time, newest) = (snapshot.timestamp_ms(), metadata.last_updated_ms.max(logged));
        if time.saturating_add(CLOCK_TOLERANCE_MS) < newest {
            bail!(InvalidArgument, "the snapshot's time {time} lies before its last, {newest}");
        }
        if metadata.format_version >= FormatVersion::V3 {
            let rows = snapshot.row_range().filter(|(first, _)| *first >= metadata.next_row_id);
            metadata.next_row_id = (rows.and_then(|(first, count)| first.checked_add(count)))
                .ok_or_else(|| err!(InvalidArgument, "snapshot {id} has no free row ids"))?;
        }
        metadata.last_sequence_number = sequence;
        metadata.positions.insert(id, metadata.snapshots.len());
        metadata.snapshots.push(Arc::new(Snapshot::added(snapshot)?));
        self.added_snapshots.insert(id);
        self.time = time;
        Ok(())
    }

    fn remove_snapshots(&mut self, ids: &HashSet<i64>) {
        let metadata = &mut self.metadata;
        self.has_removed_snapshots |= ids.iter().any(|id| metadata.positions.contains_key(id));
        metadata.snapshots.retain(|snapshot| !ids.contains(&snapshot.snapshot_id()));
        metadata.index_snapshots();
        metadata.refs.retain(|_, reference| !ids.contains(&reference.value.snapshot_id));
        for files in [&mut metadata.statistics, &mut metadata.partition_statistics] {
            files.retain(|file| !ids.contains(&file.value.snapshot_id));
        }
    }

    fn set_ref(&mut self, name: String, reference: SnapshotReference) -> Result<()> {
        let (metadata, snapshot_id) = (&mut self.metadata, reference.snapshot_id);
        if metadata.reference(&name) == Some(&reference) {
            return Ok(());
        }
        if metadata.snapshot_by_id(snapshot_id).is_none() {
            bail!(InvalidArgument, "it has no snapshot {snapshot_id} for '{name}'");
        }
        if name == MAIN_BRANCH {
            if !reference.is_branch() {
                bail!(InvalidArgument, "main cannot be a tag");
            }
            metadata.snapshot_log.push(SnapshotLog { snapshot_id, timestamp_ms: self.time });
        }
        metadata.refs.insert(name, Kept { json: to_json(&reference)?.into(), value: reference });
        Ok(())
    }

    /// Drops the entries of the snapshot log that would mislead time travel.
    fn trim_history(&mut self) {
        let current = self.metadata.current_snapshot_id();
        let TableMetadata { snapshot_log: log, positions, .. } = &mut self.metadata;
        // A snapshot that the same commit superseded was never visible.
        log.retain(|SnapshotLog { snapshot_id: id, .. }| {
            !self.added_snapshots.contains(id) || Some(*id) == current
        });
        // Drop all up to an expired snapshot, or the entry before it would seem current for too
        // long.
        let gap = || log.iter().rposition(|entry| !positions.contains_key(&entry.snapshot_id));
        if let Some(gap) = self.has_removed_snapshots.then(gap).flatten() {
            log.drain(..=gap);
        }
    }
}

/// Whether two schemas have the same columns and key, whatever their ids.
pub fn is_same_schema(one: &Schema, other: &Schema) -> bool {
    let keys = |schema: &Schema| BTreeSet::from_iter(schema.identifier_field_ids());
    one.as_struct() == other.as_struct() && keys(one) == keys(other)
}
