//! What a catalog is asked to do to a table, and how to tell from the table that it was done.

use std::collections::HashMap;

use iceberg::spec::{Schema, SnapshotReference};
use iceberg::{TableRequirement, TableUpdate};
use uuid::Uuid;

use frazil_format::metadata::{Table, TableMetadata, is_same_schema};

/// Updates that a catalog applies all at once, and only if the requirements hold.
#[derive(Clone, Debug, Default)]
pub struct TableCommit {
    /// What must still be true of the table.
    pub requirements: Vec<TableRequirement>,
    /// What changes.
    pub updates: Vec<TableUpdate>,
}

/// What a table looks like once a commit has been applied. A commit that adds no snapshot has no
/// id, so its effect is all that shows it. If another writer has had the same effect, that serves
/// as well.
pub(crate) struct Effect {
    table: Uuid,
    commit: TableCommit,
    /// The ids of the schemas before the commit. `refs` and `sequence` are from before it too.
    schemas: Vec<i32>,
    refs: HashMap<String, SnapshotReference>,
    sequence: i64,
    pub(crate) was_refused: bool,
}

impl Effect {
    pub(crate) fn of(base: &Table, commit: &TableCommit) -> Self {
        Self {
            table: base.metadata.uuid(),
            commit: commit.clone(),
            schemas: base.metadata.schemas_iter().map(|schema| schema.schema_id()).collect(),
            refs: base.metadata.refs().map(|(name, to)| (name.clone(), to.clone())).collect(),
            sequence: base.metadata.last_sequence_number(),
            was_refused: false,
        }
    }

    pub(crate) fn shows_in(&self, table: &Table) -> bool {
        table.metadata.uuid() == self.table
            && self.commit.updates.iter().all(|update| self.has(table, update))
    }

    /// Whether the commit may have been applied, and then overwritten by another. If its
    /// requirements still hold, sending it again is safe.
    pub(crate) fn may_be_hidden(&self, table: &Table) -> bool {
        let is_broken = |required| !table.metadata.satisfies(required);
        !self.was_refused && self.commit.requirements.iter().any(is_broken)
    }

    /// Whether the reference was set as wanted, even if a later commit has moved the branch on.
    fn has_reference(&self, table: &Table, name: &str, wanted: &SnapshotReference) -> bool {
        let moves = self.refs.get(name).is_none_or(|old| old.snapshot_id != wanted.snapshot_id);
        let is_built_on = || {
            table.ancestry(table.metadata.snapshot_for_ref(name)).any(|snapshot| {
                snapshot.sequence_number() > self.sequence
                    && snapshot.parent_snapshot_id() == Some(wanted.snapshot_id)
            })
        };
        table.metadata.reference(name).is_some_and(|now| {
            now.retention == wanted.retention
                && (now.snapshot_id == wanted.snapshot_id || (moves && is_built_on()))
        })
    }

    /// Whether the schema was added. If a later change replaced it, it is still in the table's
    /// list.
    fn has_schema(&self, metadata: &TableMetadata, wanted: &Schema) -> bool {
        metadata.schemas_iter().any(|schema| {
            let id = schema.schema_id();
            (id == metadata.current_schema_id() || !self.schemas.contains(&id))
                && is_same_schema(schema, wanted)
        })
    }

    fn has(&self, table: &Table, update: &TableUpdate) -> bool {
        let (metadata, properties) = (&table.metadata, table.metadata.properties());
        match update {
            TableUpdate::AddSchema { schema } => self.has_schema(metadata, schema),
            TableUpdate::AddSpec { spec } => {
                let own = metadata.default_partition_spec().fields().iter();
                own.map(|field| (field.source_id, &field.name, field.transform)).eq(spec
                    .fields()
                    .iter()
                    .map(|field| (field.source_id, &field.name, field.transform)))
            }
            TableUpdate::AddSortOrder { sort_order } => {
                metadata.default_sort_order().fields == sort_order.fields
            }
            // These choose what the update before them added.
            TableUpdate::SetCurrentSchema { schema_id: -1 }
            | TableUpdate::SetDefaultSpec { spec_id: -1 }
            | TableUpdate::SetDefaultSortOrder { sort_order_id: -1 } => true,
            TableUpdate::UpgradeFormatVersion { format_version } => {
                metadata.format_version() >= *format_version
            }
            TableUpdate::SetLocation { location } => {
                metadata.location() == location.trim_end_matches('/')
            }
            TableUpdate::SetProperties { updates } => {
                updates.iter().all(|(key, value)| properties.get(key) == Some(value))
            }
            TableUpdate::RemoveProperties { removals } => {
                removals.iter().all(|key| !properties.contains_key(key))
            }
            TableUpdate::AddSnapshot { snapshot } => {
                metadata.snapshot_by_id(snapshot.snapshot_id()).is_some()
            }
            TableUpdate::SetSnapshotRef { ref_name, reference } => {
                self.has_reference(table, ref_name, reference)
            }
            TableUpdate::SetStatistics { statistics } => metadata
                .statistics_iter()
                .any(|it| it.statistics_path == statistics.statistics_path),
            TableUpdate::SetPartitionStatistics { partition_statistics: file } => metadata
                .partition_statistics_iter()
                .any(|it| it.statistics_path == file.statistics_path),
            TableUpdate::RemoveSnapshotRef { ref_name } => {
                table.metadata.reference(ref_name).is_none()
            }
            _ => false,
        }
    }
}
