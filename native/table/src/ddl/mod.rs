//! Changes of a table's schema, spec, sort order, properties and references. A list of changes is
//! committed atomically.

mod columns;
mod references;
mod statement;

use std::collections::{BTreeMap, HashMap};

use iceberg::spec::{FormatVersion, SortOrder, Transform};
use iceberg::{TableRequirement, TableUpdate};
use serde::{Deserialize, Serialize};

pub use columns::{ColumnChange, Place};
pub use references::{ReferenceChange, ReferenceKind};
pub use statement::table_of_statement;

use crate::commit::{Pick, cherry_pick};
use columns::Columns;
use frazil_base::definition::PartitionField;
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::options::table_properties::{self, COMMIT_MARKER_PREFIX, stored_name};
use frazil_base::properties::Properties;
use frazil_catalog::layout::{Spec, same_layout, set_order};
use frazil_catalog::{TableCommit, TableHandle};
use frazil_format::filter::sql::sort_order;
use frazil_format::metadata::Table;

/// Setting this property applies a snapshot's changes to main.
const CHERRY_PICK: &str = "cherry-pick-snapshot-id";

/// One change of a table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// Changes the column at this path of names.
    Column(Vec<String>, ColumnChange),
    /// Sets the identifier fields, each given as a path of names.
    SetKeys(Vec<Vec<String>>),
    /// Removes these columns from the identifier fields.
    DropKeys(Vec<Vec<String>>),
    /// Sets a property, or removes it if there is no value. A few keys, such as `format-version`
    /// and `location`, change the table itself.
    Property(String, Option<String>),
    /// Adds a field to the default spec, with a name if it is not to have the usual one.
    AddPartitionField(PartitionField, Option<String>),
    /// Drops a field from the default spec. An identity transform may name the partition field in
    /// place of its source column.
    DropPartitionField(PartitionField),
    /// Replaces all the fields of the default spec.
    SetPartitioning(Vec<PartitionField>),
    /// Sets the sort order, in SQL syntax. None makes the table unsorted.
    SetOrder(Option<String>),
    /// A change of the branch or tag with this name.
    Reference(String, ReferenceChange),
    /// One of the `ALTER TABLE` statements of Iceberg's SQL extensions. The table name in it is
    /// ignored.
    Statement(String),
}

/// The snapshot ids that the last changed branch or tag had before and after its change.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "the type's own says it")]
pub struct Moved {
    pub before: Option<i64>,
    pub after: Option<i64>,
}

/// The commit that is being built against one version of a table.
struct Draft<'a> {
    table: &'a Table,
    columns: Columns,
    spec: Spec,
    order: Option<Option<String>>,
    properties: BTreeMap<String, Option<String>>,
    requirements: Vec<TableRequirement>,
    updates: Vec<TableUpdate>,
    moved: Moved,
}

/// Makes all the changes to a table, or none.
pub fn alter(target: &TableHandle, changes: &[Change]) -> Result<Moved> {
    if let [Change::Property(key, Some(value))] = changes
        && key == CHERRY_PICK
    {
        let id = Properties::from_iter([(key, value)]).number(key)?.unwrap_or_default();
        let (_, after) = cherry_pick(target, &Pick::Snapshot(id))?;
        return Ok(Moved { before: None, after: Some(after) });
    }
    let prepare = |table: &Table| {
        let mut draft = Draft::new(table);
        changes.iter().try_for_each(|change| draft.change(change))?;
        draft.finish()?;
        Ok((TableCommit { requirements: draft.requirements, updates: draft.updates }, draft.moved))
    };
    target.change_metadata(None, prepare).map_err(|error| match error.kind() {
        ErrorKind::NoSuchTable => error,
        _ => error.context(format_args!("cannot alter {target}")),
    })
}

impl<'a> Draft<'a> {
    fn new(table: &'a Table) -> Self {
        Self {
            table,
            columns: Columns::of(&table.metadata),
            spec: Spec::of(&table.metadata),
            order: None,
            properties: BTreeMap::new(),
            requirements: same_layout(table),
            updates: Vec::new(),
            moved: Moved::default(),
        }
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let metadata = &self.table.metadata;
        match change {
            Change::Column(path, change) => {
                let has_default = match change {
                    ColumnChange::Add(field) => field.write_default.is_some(),
                    other => matches!(other, ColumnChange::SetDefault(Some(_))),
                };
                if has_default && metadata.format_version() < FormatVersion::V3 {
                    bail!(
                        InvalidArgument,
                        "the default of `{}` needs the `format-version` 3",
                        path.join(".")
                    );
                }
                self.columns.change(path, change)?
            }
            Change::SetKeys(keys) => self.columns.set_keys(keys)?,
            Change::DropKeys(keys) => self.columns.drop_keys(keys)?,
            Change::Property(key, value) => self.property(key, value.as_deref())?,
            Change::AddPartitionField(field, name) => {
                self.spec.add(metadata, &self.columns.schema()?, field, name.as_deref())?
            }
            Change::DropPartitionField(field) => self.spec.drop(&self.columns.schema()?, field)?,
            Change::SetPartitioning(fields) => {
                let schema = self.columns.schema()?;
                self.spec.fields.clear();
                fields.iter().try_for_each(|field| self.spec.add(metadata, &schema, field, None))?
            }
            Change::SetOrder(order) => self.order = Some(order.clone()),
            Change::Reference(name, change) => self.reference(name, change)?,
            Change::Statement(text) => {
                statement::changes(text)?.iter().try_for_each(|change| self.change(change))?
            }
        }
        Ok(())
    }

    fn property(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        let alone = Properties::from_iter(value.map(|value| (key, value)));
        match (key, value) {
            ("format-version", Some(_)) => {
                let versions =
                    [("1", FormatVersion::V1), ("2", FormatVersion::V2), ("3", FormatVersion::V3)];
                let now = self.table.metadata.format_version();
                let version = alone.choice(key, &versions)?.filter(|version| *version != now);
                if let Some(older) = version.filter(|version| *version < now) {
                    bail!(InvalidArgument, "`{key}` cannot be downgraded from {now} to {older}");
                }
                self.updates
                    .extend(version.map(|format_version| TableUpdate::UpgradeFormatVersion {
                        format_version,
                    }));
            }
            ("location", Some(location)) => {
                frazil_io::storage::require_absolute(location)?;
                self.updates.push(TableUpdate::SetLocation { location: location.into() })
            }
            ("current-snapshot-id", Some(_)) => {
                let id = alone.number(key)?.unwrap_or_default();
                self.reference(iceberg::spec::MAIN_BRANCH, &ReferenceChange::Reset(id))?
            }
            ("sort-order", _) => bail!(InvalidArgument, "set `{key}` with WRITE ORDERED BY"),
            ("identifier-fields", _) => {
                bail!(InvalidArgument, "set `{key}` with SET IDENTIFIER FIELDS")
            }
            (CHERRY_PICK, _) => {
                bail!(InvalidArgument, "`{key}` must be set in a statement of its own")
            }
            _ if key.starts_with(COMMIT_MARKER_PREFIX) => {
                bail!(InvalidArgument, "`{key}` proves which rows are committed, and must stay")
            }
            _ => {
                let name = stored_name(key);
                value.map(|value| table_properties::check(&name, value)).transpose()?;
                let stored = self.table.metadata.properties().keys();
                let spellings = stored.filter(|other| stored_name(other) == name);
                self.properties.extend(spellings.map(|other| (other.clone(), None)));
                self.properties.insert(name, value.map(Into::into));
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        let metadata = &self.table.metadata;
        let (old, schema) = (metadata.current_schema(), self.columns.schema()?);
        if self.columns.differs_from(old) {
            self.check_dropped(&schema)?;
            self.properties.extend(columns::follow(metadata.properties(), old, &schema));
            self.updates.push(TableUpdate::AddSchema { schema: schema.clone() });
            self.updates.push(TableUpdate::SetCurrentSchema { schema_id: -1 });
        }
        if self.spec.fields != metadata.default_partition_spec().fields() {
            self.updates.extend(self.spec.updates(metadata)?);
        }
        if let Some(text) = &self.order {
            let fields = text.as_ref().map(|text| sort_order(text, &schema)).transpose()?;
            let next = metadata.sort_orders_iter().map(|order| order.order_id + 1).max();
            let order_id = fields.as_ref().map_or(0, |_| next.unwrap_or(1));
            let fields = fields.unwrap_or_default();
            self.updates.extend(set_order(SortOrder { order_id, fields }));
        }
        let (mut updates, mut removals) = (HashMap::new(), Vec::new());
        for (key, value) in std::mem::take(&mut self.properties) {
            match value {
                Some(value) => drop(updates.insert(key, value)),
                None => removals.push(key),
            }
        }
        removals.retain(|key| metadata.properties().contains_key(key));
        let remove = (!removals.is_empty()).then_some(TableUpdate::RemoveProperties { removals });
        let set = (!updates.is_empty()).then_some(TableUpdate::SetProperties { updates });
        self.updates.extend(remove.into_iter().chain(set));
        self.table.preview(&self.updates).map(drop)
    }

    fn check_dropped(&self, schema: &iceberg::spec::Schema) -> Result<()> {
        let metadata = &self.table.metadata;
        let order = metadata.default_sort_order().fields.iter().filter(|_| self.order.is_none());
        let active = self.spec.fields.iter().filter(|field| field.transform != Transform::Void);
        let sources = active.map(|field| (field.source_id, "partitioned"));
        for (id, verb) in sources.chain(order.map(|field| (field.source_id, "ordered"))) {
            if let (None, Some(name)) =
                (schema.field_by_id(id), metadata.current_schema().name_by_field_id(id))
            {
                bail!(InvalidArgument, "`{name}` cannot be dropped: the table is {verb} by it");
            }
        }
        Ok(())
    }
}
