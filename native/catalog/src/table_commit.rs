//! What a catalog is asked to do to a table, and how to tell from the table that it was done.

use std::collections::BTreeSet;

use iceberg::spec::{Schema, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};
use uuid::Uuid;

use frazil_format::metadata::Table;

/// Updates that a catalog applies all at once, and only if the requirements hold.
#[derive(Clone, Debug, Default)]
pub struct TableCommit {
    /// What must still be true of the table.
    pub requirements: Vec<TableRequirement>,
    /// What changes.
    pub updates: Vec<TableUpdate>,
}

/// What a table looks like once a commit has been applied. A commit that adds no snapshot has no id,
/// so its effect is all that shows it. If another writer has had the same effect, that serves as well.
pub(crate) struct Effect {
    table: Uuid,
    updates: Vec<TableUpdate>,
    /// The ids of the schemas that the table had before.
    schemas: Vec<i32>,
    pub(crate) was_refused: bool,
}

impl Effect {
    pub(crate) fn of(base: &Table, commit: &TableCommit) -> Self {
        let schemas = base.metadata.schemas_iter().map(|schema| schema.schema_id()).collect();
        let (table, updates) = (base.metadata.uuid(), commit.updates.clone());
        Self { table, updates, schemas, was_refused: false }
    }

    pub(crate) fn shows_in(&self, table: &Table) -> bool {
        table.metadata.uuid() == self.table
            && self.updates.iter().all(|update| self.has(table, update))
    }

    /// A later change may have replaced the schema, which then is still in the table's list.
    fn has_schema(&self, metadata: &TableMetadata, wanted: &Schema) -> bool {
        let keys = |schema: &Schema| BTreeSet::from_iter(schema.identifier_field_ids());
        metadata.schemas_iter().any(|schema| {
            let id = schema.schema_id();
            (id == metadata.current_schema_id() || !self.schemas.contains(&id))
                && schema.as_struct() == wanted.as_struct()
                && keys(schema) == keys(wanted)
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
                table.refs.get(ref_name) == Some(reference)
            }
            TableUpdate::RemoveSnapshotRef { ref_name } => !table.refs.contains_key(ref_name),
            _ => false,
        }
    }
}
