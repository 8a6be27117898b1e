//! A table that is being created or replaced together with its first rows.
//!
//! Writers and the committer see the table as it will be. Its first commit makes it so, in one swap.

use std::sync::{Arc, Mutex, PoisonError};

use iceberg::spec::{
    ListType, MAIN_BRANCH, MapType, NestedField, NestedFieldRef, Schema, SortOrder, StructType,
    Type as TableType,
};
use iceberg::{TableRequirement, TableUpdate};
use serde::{Deserialize, Serialize};

use super::alter::{Spec, same_layout, set_order};
use super::creation::Creation;
use super::reuse::reusing;
use super::{Outcome, Table, TableRef};
use crate::error::{bail, err};
use crate::{ErrorKind, Result, TableDefinition, Type};

/// What every task is told. It is not stored, and may hold the storage's credentials.
#[derive(Serialize, Deserialize)]
enum Plan {
    /// What the catalog says the table will be.
    Create(String),
    Replace(Vec<TableRequirement>, Vec<TableUpdate>),
}

pub(super) struct Staged {
    plan: Plan,
    /// The snapshots of the swaps that were sent. A table that has one is no longer staged.
    sent: Mutex<Vec<i64>>,
}

impl Staged {
    pub(super) fn parse(text: &str) -> Result<Arc<Self>> {
        let plan = serde_json::from_str(text);
        let plan = plan.map_err(|e| err!(Internal, "cannot read a staged table: {e}"))?;
        Ok(Arc::new(Self { plan, sent: Mutex::default() }))
    }

    /// The table that a writer's storage is that of, if the catalog does not have it yet.
    pub(super) fn unborn(&self, target: &TableRef) -> Result<Option<Table>> {
        match &self.plan {
            Plan::Create(text) => target.catalog.backend.staged_table(&target.name, text).map(Some),
            Plan::Replace(..) => Ok(None),
        }
    }

    pub(super) fn load(&self, target: &TableRef) -> Result<Table> {
        let sent = self.sent.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let has_landed = |t: &Table| sent.iter().any(|id| t.metadata.snapshot_by_id(*id).is_some());
        let (backend, name) = (&target.catalog.backend, &target.name);
        match (&self.plan, backend.load_table(name)) {
            (_, Ok(table)) if has_landed(&table) => Ok(table),
            (Plan::Create(_), Ok(_)) => bail!(AlreadyExists, "table {name} exists already"),
            (Plan::Create(text), Err(error)) if error.kind() == ErrorKind::NoSuchTable => {
                backend.staged_table(name, text)
            }
            (_, Err(error)) => Err(error),
            (Plan::Replace(requirements, updates), Ok(table)) => {
                if requirements.iter().any(|r| r.check(Some(&table.metadata)).is_err()) {
                    bail!(CommitFailed, "table {name} was altered while it was being replaced");
                }
                let mut preview = table.preview(updates)?;
                preview.refs.remove(MAIN_BRANCH);
                Ok(preview)
            }
        }
    }

    pub(super) fn commit(
        &self,
        target: &TableRef,
        base: &Table,
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        let backend = &target.catalog.backend;
        let snapshots = updates.iter().filter_map(|update| match update {
            TableUpdate::AddSnapshot { snapshot } => Some(snapshot.snapshot_id()),
            _ => None,
        });
        self.sent.lock().unwrap_or_else(PoisonError::into_inner).extend(snapshots);
        let Plan::Replace(requirements, replacing) = &self.plan else {
            return backend.publish_table(base, updates);
        };
        let table = backend.load_table(&target.name)?;
        if table.metadata_file != base.metadata_file {
            return Ok(Outcome::Conflicted(format!("{} is not the newest", base.metadata_file)));
        }
        let mut requirements = requirements.clone();
        requirements.push(TableRequirement::RefSnapshotIdMatch {
            r#ref: MAIN_BRANCH.into(),
            snapshot_id: table.metadata.current_snapshot_id(),
        });
        let updates = reusing(&table.metadata, [replacing.clone(), updates].concat());
        backend.commit(&table, &requirements, updates)
    }
}

impl TableRef {
    /// Prepares to create the table, or to replace it where that is allowed. The result goes into
    /// [`TableAddress::staged`](super::TableAddress::staged). Nothing changes yet.
    pub fn stage(&self, definition: &TableDefinition, may: Staging) -> Result<String> {
        let creation = Creation::new(definition, &self.catalog.properties)
            .map_err(|e| e.context(format_args!("cannot create table {}", self.name)))?;
        let plan = match self.load() {
            Ok(_) if may == Staging::Create => bail!(AlreadyExists, "table {self} exists already"),
            Ok(table) => {
                let keeps_version = !definition.properties.contains_key("format-version");
                let updates = replacing(&table, creation, keeps_version)?;
                table.preview(&updates)?;
                Plan::Replace(same_layout(&table), updates)
            }
            Err(error) if error.kind() == ErrorKind::NoSuchTable && may != Staging::Replace => {
                Plan::Create(self.catalog.backend.stage_table(&self.name, creation)?)
            }
            Err(error) => return Err(error),
        };
        serde_json::to_string(&plan).map_err(|e| err!(Internal, "cannot stage a table: {e}"))
    }

    /// Creates or replaces a staged table, with no rows.
    pub fn publish(&self) -> Result<()> {
        let mut patience = crate::commit::Patience::new();
        loop {
            let table = self.load()?;
            match self.commit(&table, &[], Vec::new())? {
                Outcome::Committed => return Ok(()),
                Outcome::Unknown(why) => {
                    bail!(CommitStateUnknown, "table {self} may have been made: {why}")
                }
                Outcome::Conflicted(why) if !patience.wait(&table)? => bail!(CommitFailed, "{why}"),
                Outcome::Conflicted(_) => {}
            }
        }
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

/// The history and the other properties stay, and main starts anew.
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

/// Gives a field the id of its namesake, if that has its type. Other branches still use the ids.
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

/// The updates that make a table out of nothing, as a REST catalog wants them.
pub(super) fn founding(table: &Table) -> Vec<TableUpdate> {
    let metadata = &table.metadata;
    let mut updates = vec![
        TableUpdate::AssignUuid { uuid: metadata.uuid() },
        TableUpdate::UpgradeFormatVersion { format_version: metadata.format_version() },
        TableUpdate::AddSchema { schema: metadata.current_schema().as_ref().clone() },
        TableUpdate::SetCurrentSchema { schema_id: -1 },
        TableUpdate::AddSpec {
            spec: metadata.default_partition_spec().as_ref().clone().into_unbound(),
        },
        TableUpdate::SetDefaultSpec { spec_id: -1 },
    ];
    updates.extend(set_order(metadata.default_sort_order().as_ref().clone()));
    updates.push(TableUpdate::SetLocation { location: metadata.location().into() });
    updates.push(TableUpdate::SetProperties { updates: metadata.properties().clone() });
    updates
}
