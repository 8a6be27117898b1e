//! Finds the table's fields in a file, and assembles them from what the decoder returns.
//!
//! A field is matched by id. A file without ids gets them from the name mapping, or else by position,
//! as in Iceberg Java: its first column has the id 1. A field that the file
//! lacks is its identity partition value, else its initial default, else null.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, FieldRef};
use iceberg::spec::{MappedField, NestedField, NestedFieldRef, PrimitiveType, Type};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::ParquetFile;
use super::leaf::Leaf;
use super::shredded::Shredded;
use frazil_base::columns::{new_list, new_struct, repeat, single};
use frazil_base::defaults;
use frazil_base::error::{Result, bail};
use frazil_base::value::Value;

/// Fields that have one value in the whole file, by id.
pub(crate) type Known = [(i32, Option<Value>)];

/// One of the table's fields.
#[derive(Debug)]
pub(super) enum Column {
    /// A field with the same value in every row, given as an array of one row.
    Constant(ArrayRef),
    /// A field read from the file: its index among the siblings that are read, and its structure.
    Stored(usize, Shape),
}

#[derive(Debug)]
pub(super) enum Shape {
    Leaf(Leaf),
    Struct(Vec<Column>),
    List(Box<Shape>),
    Shredded(Box<Shredded>),
}

/// A field of the file, with the number of its first leaf and the mappings of its children.
#[derive(Clone, Copy)]
struct Stored<'a> {
    field: &'a Field,
    first_leaf: usize,
    mapping: Option<&'a MappedField>,
}

pub(super) struct Projection {
    pub(super) columns: Vec<Column>,
    /// The numbers of the leaves to read.
    pub(super) leaves: Vec<usize>,
}

struct Builder<'a> {
    file: &'a ParquetFile,
    known: &'a Known,
    has_ids: bool,
    by_position: bool,
    leaves: Vec<usize>,
}

fn id_of(field: &Field) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

pub(super) fn children(ty: &DataType) -> &[FieldRef] {
    match ty {
        DataType::Struct(fields) => fields,
        DataType::List(element) => std::slice::from_ref(element),
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => &[],
    }
}

pub(super) fn leaf_count(field: &Field) -> usize {
    children(field.data_type()).iter().map(|child| leaf_count(child)).sum::<usize>().max(1)
}

/// Where two mappings have a name, the first counts.
fn by_name<'a>(
    mappings: impl DoubleEndedIterator<Item = &'a MappedField>,
) -> HashMap<&'a str, &'a MappedField> {
    mappings.rev().flat_map(|it| it.names().iter().map(move |name| (name.as_str(), it))).collect()
}

fn locate<'a>(
    fields: &'a [FieldRef],
    first_leaf: usize,
    mapping_of: impl Fn(usize, &Field) -> Option<&'a MappedField>,
) -> Vec<Stored<'a>> {
    let mut next = first_leaf;
    let stored = fields.iter().enumerate().map(|(at, field)| {
        let first_leaf = next;
        next += leaf_count(field);
        Stored { field, first_leaf, mapping: mapping_of(at, field) }
    });
    stored.collect()
}

impl<'a> Stored<'a> {
    /// The parts of a list or a map are mapped by their roles, since files name them variously.
    fn children(self) -> Vec<Self> {
        let roles: &[&str] = match self.field.data_type() {
            DataType::List(_) => &["element"],
            DataType::Map(..) => &["key", "value"],
            _ => &[],
        };
        let by_name =
            by_name(self.mapping.into_iter().flat_map(|it| it.fields()).map(AsRef::as_ref));
        locate(children(self.field.data_type()), self.first_leaf, |at, child| {
            by_name.get(roles.get(at).copied().unwrap_or(child.name())).copied()
        })
    }
}

impl Projection {
    pub(super) fn new(
        file: &ParquetFile,
        fields: &[NestedFieldRef],
        known: &Known,
    ) -> Result<Self> {
        let stored = file.reader.schema().fields();
        let mappings = file.io.name_mapping.as_ref().map(|mapping| mapping.fields());
        let has_ids = file.plain.is_none() && stored.iter().any(|field| id_of(field).is_some());
        let by_position = !has_ids && mappings.is_none();
        let by_name = by_name(mappings.filter(|_| !has_ids).into_iter().flatten());
        let stored = locate(stored, 0, |_, field| by_name.get(field.name().as_str()).copied());
        let mut builder = Builder { file, known, has_ids, by_position, leaves: Vec::new() };
        let columns = builder.columns(fields, &stored, &Vec::from_iter(1..=stored.len() as i32))?;
        Ok(Self { columns, leaves: builder.leaves })
    }

    /// Makes the table's fields from `rows` rows of the leaves.
    pub(super) fn assemble(&self, stored: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        assemble(&self.columns, stored, rows)
    }
}

/// The value, as an array of one row, of a field that is `known` or that a file lacks.
pub(crate) fn constant(field: &NestedField, known: &Known) -> Result<ArrayRef> {
    let ty = field.field_type.as_ref();
    match (known.iter().find(|(id, _)| *id == field.id), ty) {
        (Some((_, Some(value))), Type::Primitive(ty)) => Ok(single(value.clone().typed(ty), ty)),
        (Some(_), _) => defaults::array(None, ty, |f| &f.initial_default),
        _ if field.required && field.initial_default.is_none() => {
            bail!(Corrupt, "it lacks the required column `{}`", field.name)
        }
        _ => defaults::array(field.initial_default.as_ref(), ty, |f| &f.initial_default),
    }
}

impl Builder<'_> {
    /// `positional` has the ids that the stored fields get if nothing else gives them any.
    fn columns(
        &mut self,
        fields: &[NestedFieldRef],
        stored: &[Stored],
        positional: &[i32],
    ) -> Result<Vec<Column>> {
        let id = |s: &Stored, at: usize| match (self.has_ids, self.by_position) {
            (true, _) => id_of(s.field),
            (_, true) => positional.get(at).copied(),
            _ => s.mapping?.field_id(),
        };
        let ids: HashMap<_, _> =
            stored.iter().zip(0..).filter_map(|(s, at)| Some((id(s, at)?, at))).collect();
        let known = |field: &NestedField| {
            self.known.iter().find(|(id, _)| *id == field.id).map(|(_, value)| value)
        };
        let places: Vec<Option<usize>> =
            fields.iter().map(|f| ids.get(&f.id).copied().filter(|_| known(f).is_none())).collect();
        let mut read: Vec<_> = places.iter().flatten().copied().collect();
        read.sort_unstable();
        read.dedup();
        let column = |(field, place): (&NestedFieldRef, Option<usize>)| {
            Ok(match place {
                Some(at) => Column::Stored(
                    read.partition_point(|other| *other < at),
                    self.shape(&field.field_type, stored[at])?,
                ),
                None => Column::Constant(constant(field, self.known)?),
            })
        };
        fields.iter().zip(places).map(column).collect()
    }

    fn shape(&mut self, ty: &Type, stored: Stored) -> Result<Shape> {
        let inside = stored.children();
        let mut part = |ty: &Type, at: usize| {
            self.shape(ty, inside[at]).map(|shape| Column::Stored(at, shape))
        };
        Ok(match (ty, stored.field.data_type(), inside.len()) {
            (Type::Primitive(ty), _, 0) => {
                self.leaves.push(stored.first_leaf);
                Shape::Leaf(Leaf::new(
                    stored.first_leaf,
                    &self.file.annotated.column(stored.first_leaf),
                    ty,
                    self.file.plain,
                )?)
            }
            (Type::Struct(fields), DataType::Struct(_), _) => {
                let before = self.leaves.len();
                // A read may want only some fields of a struct, and then their positions are not known.
                if self.by_position && fields.fields().len() != inside.len() {
                    bail!(
                        Unsupported,
                        "it has no field ids, so only all of `{}` can be read; set the table's `schema.name-mapping.default`",
                        stored.field.name()
                    );
                }
                let ids = Vec::from_iter(fields.fields().iter().map(|field| field.id));
                let columns = self.columns(fields.fields(), &inside, &ids)?;
                // Read at least one leaf, which shows where the struct is null. All leaves of the
                // first child are read, since a map cannot be read in part.
                if self.leaves.len() == before {
                    let first = inside.first().map_or(1, |first| leaf_count(first.field));
                    self.leaves.extend(stored.first_leaf..stored.first_leaf + first);
                }
                Shape::Struct(columns)
            }
            (Type::List(list), DataType::List(_), 1) => {
                Shape::List(self.shape(&list.element_field.field_type, inside[0])?.into())
            }
            (Type::Map(map), DataType::Map(..), 2) => Shape::List(
                Shape::Struct(vec![
                    part(&map.key_field.field_type, 0)?,
                    part(&map.value_field.field_type, 1)?,
                ])
                .into(),
            ),
            (Type::Variant(_), DataType::Struct(parts), count) => {
                let (Some((metadata, _)), Some((value, _)), 2) =
                    (parts.find("metadata"), parts.find("value"), count)
                else {
                    let leaves = stored.first_leaf..stored.first_leaf + leaf_count(stored.field);
                    let columns = &self.file.annotated.columns()[leaves.clone()];
                    self.leaves.extend(leaves);
                    return Ok(Shape::Shredded(Shredded::new(stored.field, columns)?.into()));
                };
                let binary = PrimitiveType::Binary.into();
                Shape::Struct(vec![part(&binary, metadata)?, part(&binary, value)?])
            }
            (_, other, _) => bail!(
                Corrupt,
                "its column `{}` is {other}, and the table has {ty}",
                stored.field.name()
            ),
        })
    }
}

fn assemble(columns: &[Column], stored: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
    let column = |column: &Column| match column {
        Column::Constant(value) => repeat(value, rows),
        Column::Stored(at, shape) => shape.assemble(&stored[*at]),
    };
    columns.iter().map(column).collect()
}

impl Shape {
    fn assemble(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        match (self, array.as_map_opt()) {
            (Self::Leaf(leaf), _) => leaf.convert(array),
            (Self::Shredded(variant), _) => variant.assemble(array),
            (Self::Struct(columns), _) => {
                new_struct(assemble(columns, array.as_struct().columns(), array.len())?, nulls)
            }
            (Self::List(entry), Some(map)) => {
                let entries: ArrayRef = std::sync::Arc::new(map.entries().clone());
                new_list(map.offsets().clone(), entry.assemble(&entries)?, nulls)
            }
            (Self::List(element), None) => {
                let list = array.as_list::<i32>();
                new_list(list.offsets().clone(), element.assemble(list.values())?, nulls)
            }
        }
    }
}
