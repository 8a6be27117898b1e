//! Prepares a table to be created or replaced together with its first rows.

use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    ListType, MAIN_BRANCH, MapType, NestedField, NestedFieldRef, Schema, SortOrder, StructType,
    Type as TableType,
};
use serde::Deserialize;

use crate::backend::Outcome;
use crate::creation::Creation;
use crate::layout::{Spec, same_layout, set_order};
use crate::retry::Retries;
use crate::staged::{Change, Plan};
use crate::table_commit::TableCommit;
use crate::table_handle::{DroppedFiles, TableHandle};
use crate::transaction::{Prepared, Transaction};
use frazil_base::definition::{TableDefinition, Type};
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_base::options::table_properties::COMMIT_MARKER_PREFIX;
use frazil_format::metadata::Table;

impl TableHandle {
    /// Prepares to create the table, or to replace it where that is allowed. The result goes into
    /// [`TableAddress::staged`](crate::table_handle::TableAddress::staged). Nothing changes yet,
    /// unless the catalog cannot stage a new table. That is created at once, so call
    /// [`abandon`](Self::abandon) if its write fails.
    pub fn stage(&self, definition: &TableDefinition, may: Staging) -> Result<String> {
        let creation = Creation::new(definition, &self.catalog.properties)
            .map_err(|e| e.context(format_args!("cannot create table {}", self.name)))?;
        let plan = match self.load() {
            Ok(_) if may == Staging::Create => bail!(AlreadyExists, "table {self} exists already"),
            Ok(table) => {
                let keeps_version = !definition.properties.contains_key("format-version");
                let mut updates = replacing(&table, creation, keeps_version)?;
                updates.extend(forget_loads(&table));
                table.preview(&updates)?;
                Plan::Staged(Change::Replace(same_layout(&table), updates))
            }
            Err(error) if error.kind() == ErrorKind::NoSuchTable && may != Staging::Replace => {
                let (backend, creation) = (self.catalog.backend()?, creation.with_index_mode());
                match backend.stage_table(&self.name, creation.clone()) {
                    Err(error) if error.kind() == ErrorKind::Unsupported => {
                        tracing::info!("{self} is created before it has its rows: {error}");
                        backend.create_table(&self.name, creation)?;
                        Plan::Created(self.load()?.metadata.uuid())
                    }
                    staged => Plan::Staged(Change::Create(staged?)),
                }
            }
            Err(error) => return Err(error),
        };
        serde_json::to_string(&plan).map_err(|e| err!(Internal, "cannot stage a table: {e}"))
    }

    /// Creates or replaces a staged table, with no rows.
    pub fn publish(&self) -> Result<()> {
        match self.created_early {
            Some(_) => Ok(()),
            None => self.transact(None, Retries::UntilTimeout, &mut Publication { doubt: None }),
        }
    }

    /// Drops a table that [`stage`](Self::stage) had to create, unless it has got a snapshot. A
    /// failure is only logged, since the caller has an error of its own to report.
    pub fn abandon(&self) {
        let Some(uuid) = self.created_early else {
            return;
        };
        let dropped = self.load().and_then(|Table { metadata, .. }| {
            match metadata.uuid() == uuid && metadata.snapshots().len() == 0 {
                true if metadata.properties().contains_key("gc.enabled") => {
                    self.drop_table(DroppedFiles::DeleteOwn)
                }
                true => self.drop_table(DroppedFiles::Purge),
                false => Ok(()),
            }
        });
        if let Err(error) = dropped {
            tracing::warn!("the empty table {self} stays: {error}");
        }
    }
}

/// The commit of a staged table with no rows. It is empty: a staged table adds its own updates.
struct Publication {
    /// Why the last swap's outcome is unknown, if it is. The swap is then not repeated, since that
    /// could replace rows that were added since.
    doubt: Option<String>,
}

impl Transaction for Publication {
    type Output = ();

    /// With no snapshot, nothing tells this table from one that another writer has made.
    fn find(&mut self, _: &Table) -> Result<Option<()>> {
        Ok(None)
    }

    fn prepare(&mut self, _: &Table) -> Result<Prepared<()>> {
        match &self.doubt {
            Some(why) => bail!(CommitStateUnknown, "{why}"),
            None => Ok(Prepared::Commit(TableCommit::default())),
        }
    }

    fn sent(&mut self, outcome: &Result<Outcome>) {
        if let Ok(Outcome::Unknown(why)) = outcome {
            self.doubt = Some(why.clone());
        }
    }

    fn committed(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Whether a staged table may be new, and whether it may be there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "they are SQL's")]
pub enum Staging {
    Create,
    Replace,
    CreateOrReplace,
}

/// Removes the records of loads, where no history would show that their rows have been replaced.
fn forget_loads(table: &Table) -> Option<TableUpdate> {
    let prefix = format!("{COMMIT_MARKER_PREFIX}load.");
    let keys = table.metadata.properties().keys().filter(|key| key.starts_with(&prefix));
    let removals = Vec::from_iter(keys.cloned());
    (table.hides_history() && !removals.is_empty())
        .then_some(TableUpdate::RemoveProperties { removals })
}

/// The updates for `REPLACE TABLE`. History and other properties stay, and main starts empty.
fn replacing(table: &Table, creation: Creation, keeps_version: bool) -> Result<Vec<TableUpdate>> {
    let (metadata, new) = (&table.metadata, &creation.schema);
    let mut ids = Ids { old: metadata.current_schema(), new, last: metadata.last_column_id() };
    let fields: Vec<_> = new.as_struct().fields().iter().map(|field| ids.of(field)).collect();
    let id = metadata.schemas_iter().map(|schema| schema.schema_id() + 1).max().unwrap_or(0);
    let schema = Schema::builder().with_schema_id(id).with_fields(fields).build();
    let schema = schema.and_then(|schema| {
        let keys = new
            .identifier_field_ids()
            .filter_map(|id| schema.field_id_by_name(new.name_by_field_id(id)?));
        let keys: Vec<_> = keys.collect();
        schema.into_builder().with_identifier_field_ids(keys).build()
    });
    let schema = schema.map_err(|e| err!(InvalidArgument, "{}", e.message()))?;

    let mut spec = Spec { fields: Vec::new(), ..Spec::of(metadata) };
    for field in creation.spec.fields() {
        let source = new.name_by_field_id(field.source_id).and_then(|n| schema.field_id_by_name(n));
        let source = source.ok_or_else(|| err!(Internal, "`{}` has no source", field.name))?;
        spec.push(metadata, source, field.transform, Some(&field.name), String::new())?;
    }

    let format_version = creation.format_version;
    let upgrades = !keeps_version && format_version != metadata.format_version();
    let mut updates =
        Vec::from_iter(upgrades.then_some(TableUpdate::UpgradeFormatVersion { format_version }));
    updates.push(TableUpdate::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() });
    updates.push(TableUpdate::AddSchema { schema });
    updates.push(TableUpdate::SetCurrentSchema { schema_id: -1 });
    updates.extend(spec.updates(metadata)?);
    updates.extend(set_order(SortOrder::unsorted_order()));
    updates.extend(creation.location.map(|location| TableUpdate::SetLocation { location }));
    updates.push(TableUpdate::SetProperties { updates: creation.properties });
    Ok(updates)
}

/// Assigns the new schema's field ids. A field keeps the id of the old field with the same name and
/// type, since other branches still use the old ids.
struct Ids<'a> {
    old: &'a Schema,
    new: &'a Schema,
    last: i32,
}

impl Ids<'_> {
    fn of(&mut self, field: &NestedField) -> NestedFieldRef {
        let shape =
            |field: &NestedField| Type { children: Vec::new(), ..Type::of(&field.field_type) };
        let old = self.new.name_by_field_id(field.id).and_then(|name| self.old.field_by_name(name));
        let id = old.filter(|old| shape(old) == shape(field)).map_or_else(
            || {
                self.last += 1;
                self.last
            },
            |old| old.id,
        );
        let ty = match field.field_type.as_ref() {
            TableType::Struct(inner) => {
                StructType::new(inner.fields().iter().map(|field| self.of(field)).collect()).into()
            }
            TableType::List(list) => ListType::new(self.of(&list.element_field)).into(),
            TableType::Map(map) => {
                MapType::new(self.of(&map.key_field), self.of(&map.value_field)).into()
            }
            other => other.clone(),
        };
        Arc::new(NestedField { id, field_type: Box::new(ty), ..field.clone() })
    }
}
