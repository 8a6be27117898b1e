//! Changes of a schema. Each keeps every file readable, and a field keeps its id.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, Schema, StructType, Type as TableType,
};
use serde::Deserialize;

use crate::schema_evolution::widened;
use frazil_base::definition::{Field, Kind, Type, default_of};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::suggestion;
use frazil_base::schema::{find, position_of};
use frazil_format::metadata::TableMetadata;

/// The properties that end in a column's name.
const BY_COLUMN: [&str; 6] = [
    "write.metadata.metrics.column.",
    "write.parquet.bloom-filter-enabled.column.",
    "write.parquet.bloom-filter-fpp.column.",
    "write.parquet.bloom-filter-ndv.column.",
    "write.parquet.dict-encoding-enabled.column.",
    "write.parquet.stats-enabled.column.",
];

/// A column's place among its siblings.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Place {
    First,
    After(String),
}

/// What becomes of a column.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ColumnChange {
    Add(Field),
    Drop,
    DropIfExists,
    Rename(String),
    SetType(Type),
    SetNullable(bool),
    SetComment(Option<String>),
    /// Sets the write default, in the form of [`Field::write_default`], or drops it.
    SetDefault(Option<String>),
    Move(Place),
}

pub(super) struct Columns {
    schema_id: i32,
    fields: Vec<NestedFieldRef>,
    keys: Vec<i32>,
    last_id: i32,
}

impl Columns {
    pub(super) fn of(metadata: &TableMetadata) -> Self {
        let schema = metadata.current_schema();
        Self {
            schema_id: metadata.schemas_iter().map(|s| s.schema_id() + 1).max().unwrap_or(0),
            fields: schema.as_struct().fields().into(),
            keys: schema.identifier_field_ids().collect(),
            last_id: metadata.last_column_id(),
        }
    }

    fn with_keys(&self, keys: &[i32]) -> Result<Schema> {
        let builder = Schema::builder().with_schema_id(self.schema_id);
        let built = builder.with_fields(self.fields.clone());
        (built.with_identifier_field_ids(keys.iter().copied()).build())
            .map_err(|e| err!(InvalidArgument, "{}", e.message()))
    }

    pub(super) fn schema(&self) -> Result<Schema> {
        let plain = self.with_keys(&[])?;
        if !self.keys.iter().all(|id| plain.field_by_id(*id).is_some_and(|field| field.required)) {
            bail!(InvalidArgument, "an identifier field must exist, and be NOT NULL");
        }
        self.with_keys(&self.keys)
    }

    pub(super) fn differs_from(&self, old: &Schema) -> bool {
        self.fields != old.as_struct().fields()
            || self.keys.len() != old.identifier_field_ids().len()
            || old.identifier_field_ids().any(|id| !self.keys.contains(&id))
    }

    fn ids(&self, paths: &[Vec<String>]) -> Result<Vec<i32>> {
        let schema = self.with_keys(&[])?;
        paths.iter().map(|path| find(&schema, path).map(|field| field.id)).collect()
    }

    pub(super) fn set_keys(&mut self, keys: &[Vec<String>]) -> Result<()> {
        self.ids(keys).map(|ids| self.keys = ids)
    }

    pub(super) fn drop_keys(&mut self, keys: &[Vec<String>]) -> Result<()> {
        for (id, path) in self.ids(keys)?.into_iter().zip(keys) {
            if !self.keys.contains(&id) {
                bail!(InvalidArgument, "`{}` is not an identifier field", path.join("."));
            }
            self.keys.retain(|key| *key != id);
        }
        Ok(())
    }

    pub(super) fn change(&mut self, path: &[String], change: &ColumnChange) -> Result<()> {
        let mut edit = Edit { change, last_id: &mut self.last_id };
        (edit.among(&mut self.fields, path))
            .map_err(|error| error.context(format_args!("column `{}`", path.join("."))))
    }
}

struct Edit<'a> {
    change: &'a ColumnChange,
    last_id: &'a mut i32,
}

impl Edit<'_> {
    fn among(&mut self, fields: &mut Vec<NestedFieldRef>, path: &[String]) -> Result<()> {
        let names = || fields.iter().map(|field| field.name.as_str());
        let Some((name, rest)) = path.split_first() else {
            bail!(InvalidArgument, "it needs a name");
        };
        let at = match (position_of(name, names()), self.change, rest) {
            (Some(_), ColumnChange::Add(_), []) => bail!(InvalidArgument, "it exists already"),
            (None, ColumnChange::Add(field), [])
                if !field.nullable && field.write_default.is_none() =>
            {
                bail!(InvalidArgument, "it cannot be NOT NULL, since older rows lack it")
            }
            (None, ColumnChange::Add(field), []) => {
                let mut field = field.with_default(self.last_id)?;
                field.initial_default.clone_from(&field.write_default);
                fields.push(field.into());
                return Ok(());
            }
            (None, ColumnChange::DropIfExists, _) => return Ok(()),
            (None, ..) => {
                bail!(InvalidArgument, "there is no `{name}`{}", suggestion(name, names()))
            }
            (Some(at), ..) => at,
        };
        if !rest.is_empty() {
            return self.inside(Arc::make_mut(&mut fields[at]), rest);
        }
        match self.change {
            ColumnChange::Drop | ColumnChange::DropIfExists if fields.len() == 1 => {
                bail!(InvalidArgument, "it is the only one")
            }
            ColumnChange::Drop | ColumnChange::DropIfExists => drop(fields.remove(at)),
            ColumnChange::Rename(to) if names().any(|name| name == to) => {
                bail!(InvalidArgument, "there is a `{to}` already")
            }
            ColumnChange::Move(place) => {
                let field = fields.remove(at);
                let names = fields.iter().map(|field| field.name.as_str());
                let at = match place {
                    Place::First => 0,
                    Place::After(other) => match position_of(other, names) {
                        Some(other) => other + 1,
                        None => bail!(InvalidArgument, "there is no `{other}` to put it after"),
                    },
                };
                fields.insert(at, field);
            }
            change => update(Arc::make_mut(&mut fields[at]), change)?,
        }
        Ok(())
    }

    fn inside(&mut self, field: &mut NestedField, path: &[String]) -> Result<()> {
        let ty = match field.field_type.as_ref() {
            TableType::Struct(inner) => {
                let mut fields = inner.fields().to_vec();
                self.among(&mut fields, path)?;
                StructType::new(fields).into()
            }
            TableType::List(list) => ListType::new(self.only(&list.element_field, path)?).into(),
            TableType::Map(_) if path[0] == "key" => {
                bail!(InvalidArgument, "the keys of a map cannot change")
            }
            TableType::Map(map) => {
                MapType::new(map.key_field.clone(), self.only(&map.value_field, path)?).into()
            }
            _ => bail!(InvalidArgument, "`{}` has no fields", field.name),
        };
        *field.field_type = ty;
        Ok(())
    }

    /// Applies the change to a list's element or a map's value. A path to a field inside it may
    /// leave out `element` or `value`.
    fn only(&mut self, field: &NestedFieldRef, path: &[String]) -> Result<NestedFieldRef> {
        let mut field = field.as_ref().clone();
        match path.strip_prefix(std::slice::from_ref(&field.name)).unwrap_or(path) {
            [] if matches!(self.change, ColumnChange::Rename(_)) => {
                bail!(InvalidArgument, "its name is fixed")
            }
            [] => update(&mut field, self.change)?,
            rest => self.inside(&mut field, rest)?,
        }
        Ok(Arc::new(field))
    }
}

fn update(field: &mut NestedField, change: &ColumnChange) -> Result<()> {
    match change {
        ColumnChange::Rename(name) => field.name.clone_from(name),
        ColumnChange::SetComment(doc) => field.doc.clone_from(doc),
        ColumnChange::SetDefault(text) => {
            field.write_default = text.as_ref().map(|text| default_of(field, text)).transpose()?
        }
        ColumnChange::SetNullable(true) => field.required = false,
        ColumnChange::SetNullable(false) if field.required => {}
        ColumnChange::SetNullable(false) => {
            bail!(InvalidArgument, "it cannot become NOT NULL, since older rows may hold nulls")
        }
        ColumnChange::SetType(ty) if *ty == Type::of(&field.field_type) => {}
        ColumnChange::SetType(to) => {
            let from = Type::of(&field.field_type);
            let widens = match (from.kind, to.kind) {
                (Kind::Int, Kind::Long) | (Kind::Float, Kind::Double) => true,
                (Kind::Decimal, Kind::Decimal) => from.scale == to.scale && from.size <= to.size,
                _ => false,
            };
            if !widens {
                bail!(InvalidArgument, "Iceberg cannot read {from} as {to}");
            }
            field.field_type =
                Field::new("", to.clone(), true).with_ids(&mut 0)?.field_type.clone();
            for default in [&mut field.initial_default, &mut field.write_default] {
                *default = default.take().map(|value| widened(value, &field.field_type));
            }
        }
        _ => bail!(InvalidArgument, "that applies only to the fields of a struct"),
    }
    Ok(())
}

/// The property changes that make per-column properties follow a rename or a drop of their column.
pub(super) fn follow(
    properties: &HashMap<String, String>,
    old: &Schema,
    new: &Schema,
) -> Vec<(String, Option<String>)> {
    let (mut removed, mut set) = (Vec::new(), Vec::new());
    for (key, value) in properties {
        let column = BY_COLUMN.iter().find_map(|prefix| Some((prefix, key.strip_prefix(prefix)?)));
        if let Some((prefix, name)) = column
            && let Some(id) = old.field_id_by_name(name)
            && new.name_by_field_id(id) != Some(name)
        {
            removed.push((key.clone(), None));
            let renamed = new.name_by_field_id(id);
            set.extend(renamed.map(|name| (format!("{prefix}{name}"), Some(value.clone()))));
        }
    }
    [removed, set].concat()
}
