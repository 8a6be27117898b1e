//! Columns that are added with a value for the rows that are older than they.
//!
//! Format version 3 has the initial default for that. On version 2 the value is kept in a table
//! property, which Frazil's reads and writes treat as the column's default. Other readers see it once
//! the old files have been rewritten, and a second property marks each branch that still has any.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{FormatVersion, Literal, NestedField, Schema};
use iceberg::{TableRequirement, TableUpdate};

use frazil_base::definition::default_of;
use frazil_base::error::{Result, err};
use frazil_base::options::table_properties::{ADDED_DEFAULT_PREFIX, UNFILLED_PREFIX};
use frazil_format::manifest::ContentFile;
use frazil_format::metadata::Table;

fn stored(table: &Table, id: i32) -> Option<&String> {
    table.metadata.properties().get(&format!("{ADDED_DEFAULT_PREFIX}{id}"))
}

fn has_any(table: &Table) -> bool {
    table.metadata.properties().keys().any(|key| key.starts_with(ADDED_DEFAULT_PREFIX))
}

fn with_fields(schema: &Schema, fields: Vec<Arc<NestedField>>) -> Result<Schema> {
    let builder = Schema::builder().with_schema_id(schema.schema_id()).with_fields(fields);
    let built = builder.with_identifier_field_ids(schema.identifier_field_ids()).build();
    built.map_err(|e| err!(InvalidArgument, "{}", e.message()))
}

/// A schema of the table, in which the defaults from the properties fill the `slot` of their columns.
pub(crate) fn schema_with(
    table: &Table,
    schema: &Schema,
    slot: fn(&mut NestedField) -> &mut Option<Literal>,
) -> Result<Schema> {
    if !has_any(table) {
        return Ok(schema.clone());
    }
    let mut fields = schema.as_struct().fields().to_vec();
    for field in &mut fields {
        if let Some(text) = stored(table, field.id) {
            let value = default_of(field, text)?;
            slot(Arc::make_mut(field)).get_or_insert(value);
        }
    }
    with_fields(schema, fields)
}

/// The schema with which files that lack such a column are read.
pub(crate) fn read_schema(table: &Table, schema: &Schema) -> Result<Schema> {
    schema_with(table, schema, |field| &mut field.initial_default)
}

/// Gives `defaults`, by name, to the columns that the table lacks and `evolved` has. Returns that
/// schema, and the updates that must be committed with it.
pub(crate) fn add(
    table: &Table,
    branch: &str,
    evolved: &Schema,
    defaults: &[(String, String)],
) -> Result<(Schema, Vec<TableUpdate>)> {
    let (mut fields, mut properties) = (evolved.as_struct().fields().to_vec(), HashMap::new());
    for field in fields.iter_mut().filter(|field| field.id > table.metadata.last_column_id()) {
        let Some((_, text)) = defaults.iter().find(|(name, _)| *name == field.name) else {
            continue;
        };
        match default_of(field, text) {
            Err(error) => tracing::warn!("the old rows of {} get a null: {error}", table.name),
            Ok(value) if table.metadata.format_version() >= FormatVersion::V3 => {
                let field = Arc::make_mut(field);
                (field.initial_default, field.write_default) = (Some(value.clone()), Some(value));
            }
            Ok(_) => {
                properties.insert(format!("{ADDED_DEFAULT_PREFIX}{}", field.id), text.clone());
            }
        }
    }
    let updates = match properties.is_empty() {
        true => Vec::new(),
        false => vec![TableUpdate::SetProperties { updates: properties }, mark(branch)],
    };
    Ok((with_fields(evolved, fields)?, updates))
}

/// Tells the data files that were written without one of these columns.
pub(crate) struct Unfilled(Vec<i32>);

impl Unfilled {
    pub(crate) fn of(table: &Table) -> Self {
        let fields = has_any(table).then(|| table.metadata.current_schema().as_struct().fields());
        let ids = fields.into_iter().flatten().map(|field| field.id);
        Self(ids.filter(|id| stored(table, *id).is_some()).collect())
    }

    /// Frazil's writers count the values of such a column, whatever the metrics mode is.
    pub(crate) fn includes(&self, file: &ContentFile) -> bool {
        self.0.iter().any(|id| file.metrics.value_counts.iter().all(|(other, _)| other != id))
    }
}

fn mark_key(branch: &str) -> String {
    format!("{UNFILLED_PREFIX}{branch}")
}

/// Whether a branch may have [`Unfilled`] files.
pub(crate) fn is_marked(table: &Table, branch: &str) -> bool {
    table.metadata.properties().contains_key(&mark_key(branch))
}

/// The update that goes with a commit of such files.
pub(crate) fn mark(branch: &str) -> TableUpdate {
    TableUpdate::SetProperties { updates: HashMap::from([(mark_key(branch), "true".into())]) }
}

/// Takes the mark off a branch that has no such file in this version of the table.
pub(crate) fn unmark(table: &Table, branch: &str) -> (Vec<TableRequirement>, TableUpdate) {
    let metadata = &table.metadata;
    let requirements = vec![
        TableRequirement::UuidMatch { uuid: metadata.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() },
        TableRequirement::RefSnapshotIdMatch {
            r#ref: branch.into(),
            snapshot_id: metadata.snapshot_for_ref(branch).map(|head| head.snapshot_id()),
        },
    ];
    (requirements, TableUpdate::RemoveProperties { removals: vec![mark_key(branch)] })
}
