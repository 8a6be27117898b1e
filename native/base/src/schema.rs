//! Finding fields in Iceberg schemas.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{
    ListType, Literal, MapType, NestedField, NestedFieldRef, Schema, Struct, StructType, Type,
};

use crate::error::{Result, err};
use crate::properties::suggestion;

/// The path through structs to the field with this id: each field on the way, with its position.
pub fn path_to(fields: &[NestedFieldRef], id: i32) -> Option<Vec<(usize, &NestedField)>> {
    fields.iter().enumerate().find_map(|(position, field)| {
        let mut path = match field.field_type.as_ref() {
            _ if field.id == id => Vec::new(),
            Type::Struct(inner) => path_to(inner.fields(), id)?,
            _ => return None,
        };
        path.insert(0, (position, field.as_ref()));
        Some(path)
    })
}

/// The field at a path of names, which may lead through structs.
pub fn named<'a>(schema: &'a Schema, path: &[String]) -> Option<&'a NestedFieldRef> {
    let (mut fields, mut found) = (schema.as_struct().fields(), None);
    for name in path {
        let field = &fields[position_of(name, fields.iter().map(|field| field.name.as_str()))?];
        fields =
            if let Type::Struct(inner) = field.field_type.as_ref() { inner.fields() } else { &[] };
        found = Some(field);
    }
    found
}

/// The path of positions to each field with one of these ids.
pub fn positions(fields: &[NestedFieldRef], ids: &[i32]) -> Vec<Vec<usize>> {
    let paths = ids.iter().filter_map(|id| path_to(fields, *id));
    paths.map(|path| path.iter().map(|(position, _)| *position).collect()).collect()
}

/// A copy of a field with the type `ty`, a projection of its own. A struct's initial default
/// becomes empty, so that the nested fields' own defaults apply.
pub fn narrowed(field: &NestedField, ty: Type) -> NestedFieldRef {
    let initial_default = field.initial_default.clone().map(|default| match default {
        Literal::Struct(_) => Literal::Struct(Struct::empty()),
        other => other,
    });
    Arc::new(NestedField {
        field_type: Box::new(ty),
        initial_default,
        write_default: None,
        ..field.clone()
    })
}

/// The fields with the ids, and the structs around them, in their own order.
pub fn project(fields: &[NestedFieldRef], ids: &[i32]) -> Vec<NestedFieldRef> {
    let keep = |field: &NestedFieldRef| match field.field_type.as_ref() {
        _ if ids.contains(&field.id) => Some(field.clone()),
        Type::Struct(inner) => {
            let kept = Some(project(inner.fields(), ids)).filter(|kept| !kept.is_empty())?;
            let ty = StructType::new(kept).into();
            Some(narrowed(field, ty))
        }
        _ => None,
    };
    fields.iter().filter_map(keep).collect()
}

/// A struct's fields, a list's element, or a map's key and value.
pub fn children(ty: &Type) -> Vec<NestedFieldRef> {
    match ty {
        Type::Struct(inner) => inner.fields().to_vec(),
        Type::List(list) => vec![list.element_field.clone()],
        Type::Map(map) => vec![map.key_field.clone(), map.value_field.clone()],
        Type::Primitive(_) | Type::Variant(_) => Vec::new(),
    }
}

/// The `old` fields, in which each that was dropped and added again is replaced by its successor
/// among the `new` ones. `replaced` gets the ids of those old fields.
pub fn with_successors(
    old: &[NestedFieldRef],
    new: &[NestedFieldRef],
    replaced: &mut Vec<i32>,
) -> Vec<NestedFieldRef> {
    let added = Vec::from_iter(new.iter().filter(|field| old.iter().all(|own| own.id != field.id)));
    let follow = |field: &NestedFieldRef| {
        let Some(same) = new.iter().find(|other| other.id == field.id) else {
            let successor = position_of(&field.name, added.iter().map(|other| &*other.name));
            replaced.extend(successor.map(|_| field.id));
            return successor.map_or(field, |at| added[at]).clone();
        };
        let (before, after) = (children(&field.field_type), children(&same.field_type));
        let inside = with_successors(&before, &after, replaced);
        let ty = match (field.field_type.as_ref(), &inside[..]) {
            (Type::Struct(_), _) => StructType::new(inside).into(),
            (Type::List(_), [element]) => ListType::new(element.clone()).into(),
            (Type::Map(_), [key, value]) => MapType::new(key.clone(), value.clone()).into(),
            _ => return field.clone(),
        };
        Arc::new(NestedField { field_type: Box::new(ty), ..field.as_ref().clone() })
    };
    old.iter().map(follow).collect()
}

/// The sorted ids of the named key columns, or else of the identifier fields.
pub fn key_ids(schema: &Schema, names: &[String]) -> Result<Vec<i32>> {
    let id_of = |name: &String| {
        let field =
            schema.field_by_name(name).or_else(|| schema.field_by_name_case_insensitive(name));
        field.map(|field| field.id).ok_or_else(|| {
            let columns = schema.field_id_to_name_map().values().map(String::as_str);
            err!(
                InvalidArgument,
                "the key column `{name}` does not exist{}",
                suggestion(name, columns)
            )
        })
    };
    let mut ids: Vec<i32> = match names {
        [] => schema.identifier_field_ids().collect(),
        _ => names.iter().map(id_of).collect::<Result<_>>()?,
    };
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

/// Finds a name exactly, or else ignoring case if that gives only one match.
pub fn position_of<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|other| other == name).or_else(|| {
        let name = name.to_lowercase();
        let mut alike = names.enumerate().filter(|(_, other)| other.to_lowercase() == name);
        let (position, _) = alike.next()?;
        alike.next().is_none().then_some(position)
    })
}

/// Finds names as [`position_of`] does, without a search through all columns for each.
pub struct Names<'a> {
    exact: HashMap<&'a str, usize>,
    /// By lowercase name. None where several have the same.
    alike: HashMap<String, Option<usize>>,
}

impl<'a> Names<'a> {
    /// Indexes names by their positions.
    pub fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let (mut exact, mut alike) = (HashMap::new(), HashMap::new());
        for (at, name) in names.enumerate() {
            exact.entry(name).or_insert(at);
            alike.entry(name.to_lowercase()).and_modify(|other| *other = None).or_insert(Some(at));
        }
        Self { exact, alike }
    }

    /// The position of a name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.alike.get(&name.to_lowercase())?)
    }
}

/// How deeply the values of a plain file or a message may be nested.
pub const MAX_DEPTH: usize = 32;

/// The column at a path, or an error that suggests a close name.
pub fn find<'a>(schema: &'a Schema, path: &[String]) -> Result<&'a NestedFieldRef> {
    named(schema, path).ok_or_else(|| {
        let (name, all) = (path.join("."), schema.field_id_to_name_map().values());
        let close = suggestion(&name, all.map(String::as_str));
        err!(InvalidArgument, "the table has no column `{name}`{close}")
    })
}
