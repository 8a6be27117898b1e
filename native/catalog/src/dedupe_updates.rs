//! Avoids adding a schema, spec or sort order that the table already has. Iceberg Java ignores such
//! an addition, and then refuses the id -1, which means "the one just added".

use iceberg::TableUpdate;

use frazil_format::metadata::{TableMetadata, is_same_schema};

/// Replaces each redundant addition, and the update that selects it, by one with the existing id.
pub(super) fn reusing(metadata: &TableMetadata, updates: Vec<TableUpdate>) -> Vec<TableUpdate> {
    let (mut sent, mut updates) = (Vec::new(), updates.into_iter().peekable());
    while let Some(update) = updates.next() {
        match updates.peek().and_then(|next| known(metadata, &update, next)) {
            Some(choice) => sent.extend(updates.next().map(|_| choice)),
            None => sent.push(update),
        }
    }
    sent
}

fn known(metadata: &TableMetadata, add: &TableUpdate, set: &TableUpdate) -> Option<TableUpdate> {
    use TableUpdate::{
        AddSchema, AddSortOrder, AddSpec, SetCurrentSchema, SetDefaultSortOrder, SetDefaultSpec,
    };
    match (add, set) {
        (AddSchema { schema }, SetCurrentSchema { schema_id: -1 }) => {
            let old = metadata.schemas_iter().find(|old| is_same_schema(old, schema))?;
            Some(SetCurrentSchema { schema_id: old.schema_id() })
        }
        (AddSpec { spec }, SetDefaultSpec { spec_id: -1 }) => {
            let old = metadata
                .partition_specs_iter()
                .find(|old| old.as_ref().clone().into_unbound().fields() == spec.fields())?;
            Some(SetDefaultSpec { spec_id: old.spec_id() })
        }
        (AddSortOrder { sort_order }, SetDefaultSortOrder { sort_order_id: -1 }) => {
            let old = metadata.sort_orders_iter().find(|old| old.fields == sort_order.fields)?;
            Some(SetDefaultSortOrder { sort_order_id: old.order_id })
        }
        _ => None,
    }
}
