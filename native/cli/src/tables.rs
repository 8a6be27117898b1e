//! `create`, `set` and `drop`.

use std::io::Write;

use frazil_base::definition::TableDefinition;
use frazil_base::error::{Error, ErrorKind};
use frazil_base::options::table_properties::stored_name;
use frazil_base::partition::parse_partitioning;
use frazil_base::properties::suggestion;
use frazil_catalog::{DroppedFiles, TableHandle};
use frazil_table::ddl::{Change, alter};
use frazil_table::write::require;
use serde_json::json;

use crate::arguments::changing::{Create, Drop, Set};
use crate::column_list;
use crate::connection::Connection;
use crate::exit::{Result, misuse};
use crate::text;

fn report(
    (table, command): (&TableHandle, &str),
    is_changed: bool,
    outcome: &str,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let object = json!({"table": table.to_string(), "command": command, "changed": is_changed});
    Ok(text::result(out, json, &object, &format!("{table}: {outcome}"))?)
}

/// Fails for a table that would be created among other files. Dropping it or removing its orphan files
/// would delete those.
pub(crate) fn require_own_folder(table: &TableHandle) -> frazil_base::error::Result<()> {
    match table.stranger_in_folder()? {
        Some(stranger) if !table.exists()? => Err(misuse(format!(
            "cannot create {table} in a folder that holds {stranger}. Name a new folder, or a table in a namespace, as in db.orders"
        ))),
        _ => Ok(()),
    }
}

pub(crate) fn create(
    connection: &Connection,
    create: Create,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let table = connection.table(&create.table)?;
    let (mut columns, mut keys) = (column_list::parse(&create.columns)?, Vec::new());
    for key in create.key.iter().map(|key| key.trim()) {
        let Some(key) = require(&mut columns, key) else {
            let hint = suggestion(key, columns.iter().map(|column| column.name.as_str()));
            return Err(misuse(format!("--key: there is no column `{key}`{hint}")).into());
        };
        keys.push(key);
    }
    let partitioning = parse_partitioning(&create.partition_by.join(","));
    let definition = TableDefinition {
        columns,
        keys,
        partitioning: partitioning.map_err(|error| error.context("--partition-by"))?,
        properties: create.properties.into_iter().collect(),
        location: create.location.as_deref().map(frazil_io::storage::absolute).transpose()?,
    };
    require_own_folder(&table)?;
    match table.create_with_namespace(&definition) {
        Err(error) if create.if_not_exists && error.kind() == ErrorKind::AlreadyExists => {
            report((&table, "create"), false, "exists already", json, out)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Error::new(error.kind(), format!("{error}; --if-not-exists accepts that")).into())
        }
        created => created.map(|()| report((&table, "create"), true, "created", json, out))?,
    }
}

pub(crate) fn set(
    connection: &Connection,
    set: Set,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let table = connection.table(&set.table)?;
    for (key, _) in &set.properties {
        let remedy = match key.as_str() {
            "current-snapshot-id" => "move to another snapshot with `frazil rollback`",
            "sort-order" | "identifier-fields" => "change it with ALTER TABLE in an engine",
            _ => continue,
        };
        return Err(misuse(format!("`{key}` is no property; {remedy}")).into());
    }
    let loaded = table.load()?;
    let stored = || loaded.metadata.properties().keys().map(String::as_str);
    if let Some(key) =
        set.unset.iter().find(|key| stored().all(|it| stored_name(it) != stored_name(key)))
    {
        let hint = suggestion(key, stored());
        return Err(misuse(format!("--unset: {table} has no property `{key}`{hint}")).into());
    }
    let removals = set.unset.into_iter().map(|key| (key, None));
    let changes = Vec::from_iter(
        removals.chain(set.properties.into_iter().map(|(key, value)| (key, Some(value)))),
    );
    // A value may be a secret.
    let words = changes
        .iter()
        .map(|(key, value)| format!("{} {key}", if value.is_some() { "set" } else { "unset" }));
    let outcome = Vec::from_iter(words).join(", ");
    alter(
        &table,
        &Vec::from_iter(changes.into_iter().map(|(key, value)| Change::Property(key, value))),
    )?;
    report((&table, "set"), true, &outcome, json, out)
}

pub(crate) fn drop(
    connection: &Connection,
    drop: &Drop,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let table = connection.table(&drop.table)?;
    if !table.exists()? {
        let missing =
            misuse(format!("there is no table {table}")).with_kind(ErrorKind::NoSuchTable);
        return match drop.if_exists {
            true => report((&table, "drop"), false, "does not exist", json, out),
            false => Err(missing.into()),
        };
    }
    // The files of a table that cannot be read may be shared, and stay.
    let owned = (drop.purge || table.is_its_folder()?).then(|| table.load().ok()).flatten();
    let owned = owned.filter(|it| it.properties().flag("gc.enabled", true).unwrap_or(false));
    let files = match (&owned, table.stranger_in_folder()?) {
        (None, _) => "leave its data files where they are".into(),
        (Some(it), None) => format!("delete its files in {} for good", it.metadata.location()),
        (Some(it), Some(stranger)) => {
            format!("delete all of {} for good, including {stranger}", it.metadata.location())
        }
    };
    drop.consent.require(&format!("drop {table} and {files}"))?;
    table.drop_table(if drop.purge { DroppedFiles::Purge } else { DroppedFiles::Keep })?;
    let outcome = if owned.is_some() { "dropped" } else { "dropped; its data files stay" };
    report((&table, "drop"), true, outcome, json, out)
}
