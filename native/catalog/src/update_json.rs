//! A table's updates as the REST spec's JSON.

use iceberg::TableUpdate;
use serde::Serializer;
use serde_json::{Value, json};

use frazil_base::schema_json;

pub(crate) fn one(update: &TableUpdate) -> Value {
    match update {
        TableUpdate::AddSchema { schema } => {
            json!({"action": "add-schema", "schema": schema_json::of(schema)})
        }
        other => json!(other),
    }
}

pub(crate) fn list<S: Serializer>(updates: &[TableUpdate], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(updates.iter().map(one))
}
