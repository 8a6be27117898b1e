//! `schema-sync = evolve`: creates a missing table, or evolves its schema to fit the input.
//!
//! Any number of tasks may do so at once. Each change is conditional on the schema that it was made
//! for, and a task whose change conflicts loads the table and tries again.

use iceberg::spec::Schema;
use iceberg::{TableRequirement, TableUpdate};

use super::{WritePlan, WriteRequest};
use crate::added_defaults;
use crate::schema_evolution::evolve;
use frazil_base::definition::{Field, TableDefinition};
use frazil_base::error::{Error, ErrorKind, Result, err};
use frazil_base::options::write::{WriteOptions, WriteSettings};
use frazil_base::properties::Properties;
use frazil_base::schema::{key_ids, position_of};
use frazil_catalog::{TableCommit, TableHandle};
use frazil_format::metadata::Table;

/// The input columns that the table stores: all except the change type and rejection columns.
pub fn stored(input: &[Field], options: &WriteOptions) -> Vec<Field> {
    let kind = options.change_type_column.first();
    let kind = kind.and_then(|name| position_of(name, input.iter().map(|c| &*c.name)));
    let others = input.iter().enumerate().filter(|(at, column)| {
        Some(*at) != kind && Some(&column.name) != options.rejected_column.as_ref()
    });
    others.map(|(_, column)| column.clone()).collect()
}

/// Loads the table, and creates it first if it is missing and the request asks for that.
pub(super) fn load(table: &TableHandle, request: &WriteRequest) -> Result<Table> {
    let missing = match table.load() {
        Err(error)
            if matches!(error.kind(), ErrorKind::NoSuchTable | ErrorKind::NoSuchNamespace) =>
        {
            error
        }
        loaded => return loaded,
    };
    let settings =
        WriteSettings::new(request.capabilities, &request.options, &Properties::default());
    let options = settings?.options()?;
    if !options.evolves() {
        return Err(missing);
    }
    let (mut columns, mut keys) = (stored(&request.input, &options), request.keys.clone());
    keys.extend(options.upsert_keys);
    keys.iter_mut().for_each(|key| *key = require(&mut columns, key).unwrap_or(key.clone()));
    let version = request.options.get_key_value("format-version");
    let properties = request.properties.iter().chain(version);
    table.ensure(&TableDefinition {
        columns,
        keys,
        partitioning: request.partitioning.clone(),
        properties: properties.map(|(key, value)| (key.clone(), value.clone())).collect(),
        location: None,
    })?;
    table.load()
}

/// Makes the column `key` required, with the structs around it. Returns its name in the letter case
/// of `columns`, or none if there is no such column.
pub fn require(columns: &mut [Field], key: &str) -> Option<String> {
    let find = |name| position_of(name, columns.iter().map(|column| &*column.name));
    let (at, rest) = match (find(key), key.split_once('.')) {
        (Some(at), _) => (at, None),
        (None, parts) => (find(parts?.0)?, Some(parts?.1)),
    };
    let column = &mut columns[at];
    column.nullable = false;
    match rest {
        None => Some(column.name.clone()),
        Some(rest) => Some(format!("{}.{}", column.name, require(&mut column.ty.children, rest)?)),
    }
}

/// Evolves the schema until it fits `input`, and returns what `plan` makes of the result. A schema
/// change is committed only after `plan` has accepted a preview of it.
pub(super) fn sync(
    target: &TableHandle,
    table: Table,
    input: &[Field],
    keys: &[i32],
    plan: impl Fn(&Table) -> Result<WritePlan>,
) -> Result<WritePlan> {
    // Returns the plan if the table fits already, and otherwise the commit that evolves it.
    let prepare = |table: &Table| {
        let metadata = &table.metadata;
        let Some(schema) =
            evolve(metadata.current_schema(), metadata.last_column_id(), input, keys)?
        else {
            return Ok((TableCommit::default(), Some(plan(table)?)));
        };
        (schema.check_format_compatibility(metadata.format_version()))
            .map_err(|e| err!(InvalidArgument, "{}", e.message()))?;
        let updates = set_schema(schema);
        plan(&Table { metadata: table.apply(updates.clone())?.0, ..table.clone() })?;
        Ok((TableCommit { requirements: same_schema(table), updates }, None))
    };
    let mut loaded = Some(table);
    loop {
        match target.change_metadata(loaded.take(), prepare).map_err(as_restartable)? {
            Some(plan) => return Ok(plan),
            None => tracing::info!("changed the schema of {target} to take new rows"),
        }
    }
}

/// Adds those of the request's columns that the table lacks, if any of them has one of `defaults`
/// for the older rows.
pub(super) fn add_with_defaults(
    target: &TableHandle,
    request: &WriteRequest,
    branch: &str,
    defaults: &[(String, String)],
) -> Result<()> {
    let prepare = |table: &Table| {
        let (schema, last_id) = (table.metadata.current_schema(), table.metadata.last_column_id());
        let names = || schema.as_struct().fields().iter().map(|field| &*field.name);
        if defaults.iter().all(|(name, _)| position_of(name, names()).is_some()) {
            return Ok((TableCommit::default(), ()));
        }
        let keys = key_ids(schema, &request.keys).unwrap_or_default();
        let evolved = evolve(schema, last_id, &request.input, &keys)?;
        let evolved = evolved.as_ref().unwrap_or(schema);
        let mut defaults = defaults.to_vec();
        defaults.retain(|(name, _)| !looks_renamed(name, &request.input, schema, evolved));
        let (schema, properties) = added_defaults::add(table, branch, evolved, &defaults)?;
        (schema.check_format_compatibility(table.metadata.format_version()))
            .map_err(|e| err!(InvalidArgument, "{}", e.message()))?;
        let updates = [set_schema(schema), properties].concat();
        Ok((TableCommit { requirements: same_schema(table), updates }, ()))
    };
    target.change_metadata(Some(load(target, request)?), prepare).map_err(as_restartable)
}

/// Whether a new column of `input` stands where the table has one of the same type that `input` lacks.
/// Its old rows then had values of their own, and not its default.
fn looks_renamed(name: &str, input: &[Field], old: &Schema, evolved: &Schema) -> bool {
    let fields = old.as_struct().fields();
    let place = |name: &str| position_of(name, fields.iter().map(|field| &*field.name));
    let Some(new) = evolved.as_struct().field_by_name(name).filter(|_| place(name).is_none())
    else {
        return false;
    };
    let before = input
        .iter()
        .take_while(|column| column.name != name)
        .filter_map(|column| place(&column.name));
    let is_missing = |name| position_of(name, input.iter().map(|column| &*column.name)).is_none();
    let mut gap = fields[before.last().map_or(0, |at| at + 1)..]
        .iter()
        .take_while(|field| is_missing(&field.name));
    gap.any(|field| field.field_type == new.field_type)
}

fn set_schema(schema: Schema) -> Vec<TableUpdate> {
    vec![TableUpdate::AddSchema { schema }, TableUpdate::SetCurrentSchema { schema_id: -1 }]
}

fn same_schema(Table { metadata, .. }: &Table) -> Vec<TableRequirement> {
    vec![
        TableRequirement::UuidMatch { uuid: metadata.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() },
        TableRequirement::LastAssignedFieldIdMatch {
            last_assigned_field_id: metadata.last_column_id(),
        },
    ]
}

/// No rows are part of a schema's commit, so its failure is reported as one that allows a restart.
fn as_restartable(error: Error) -> Error {
    match error.kind() {
        ErrorKind::CommitFailed | ErrorKind::CommitStateUnknown => {
            error.with_kind(ErrorKind::Storage).context("cannot change the schema")
        }
        _ => error,
    }
}
