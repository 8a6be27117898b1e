//! Finds the table's fields among the columns of an ORC or Avro file, and converts their arrays.
//!
//! A field is matched by id. A file without ids gets them from the table's name mapping, and if there
//! is none its columns are matched by name, as in Iceberg Java.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use iceberg::spec::{MappedField, NameMapping, NestedFieldRef, PrimitiveType, Type};

use super::orc_values::Correction;
use crate::parquet::read::{Known, constant};
use frazil_base::columns::{decimals, new_list, new_struct, repeat, storage_type};
use frazil_base::error::{Result, bail, err};

/// The type in which ORC's timestamps are decoded: seconds, with nine digits after the point.
pub(super) const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

/// A column of the file. A list has the child `element`, and a map has `key` and `value`.
#[derive(Clone, Default)]
pub(super) struct StoredField {
    pub(super) id: Option<i32>,
    pub(super) name: String,
    pub(super) children: Vec<StoredField>,
    pub(super) correction: Correction,
    /// Whether it is an ORC timestamp without a zone.
    pub(super) is_local_time: bool,
}

/// Where one of the table's fields comes from.
enum Column {
    /// The same value in every row, as an array of one row.
    Constant(ArrayRef),
    /// Its index among the file's fields, its name, and its structure.
    Stored(usize, String, Shape),
}

enum Shape {
    Leaf(PrimitiveType, Correction),
    Struct(Vec<Column>),
    /// A list, or a map as a list of its entries.
    List(Box<Shape>),
}

pub(super) struct Projection {
    columns: Vec<Column>,
    /// The top-level columns of the file to decode, in its order.
    pub(super) read: Vec<usize>,
}

fn has_ids(fields: &[StoredField]) -> bool {
    fields.iter().any(|field| field.id.is_some() || has_ids(&field.children))
}

fn mapped(fields: &[StoredField], mappings: &[&MappedField]) -> Vec<StoredField> {
    let with_id = |field: &StoredField| {
        let own = mappings.iter().find(|mapping| mapping.names().contains(&field.name));
        let inside = Vec::from_iter(own.iter().flat_map(|it| it.fields()).map(AsRef::as_ref));
        StoredField {
            id: own.and_then(|mapping| mapping.field_id()),
            name: field.name.clone(),
            children: mapped(&field.children, &inside),
            ..*field
        }
    };
    fields.iter().map(with_id).collect()
}

impl Projection {
    pub(super) fn new(
        stored: &[StoredField],
        mapping: Option<&NameMapping>,
        fields: &[NestedFieldRef],
        known: &Known,
    ) -> Result<Self> {
        let mut columns = match (has_ids(stored), mapping) {
            (false, Some(mapping)) => {
                let stored = mapped(stored, &Vec::from_iter(mapping.fields()));
                Matcher { by_id: true, known }.columns(fields, &stored)?
            }
            (by_id, _) => Matcher { by_id, known }.columns(fields, stored)?,
        };
        let mut places = Vec::from_iter(columns.iter_mut().filter_map(|column| match column {
            Column::Stored(at, ..) => Some(at),
            Column::Constant(_) => None,
        }));
        let mut read = Vec::from_iter(places.iter().map(|at| **at));
        read.sort_unstable();
        read.dedup();
        places.iter_mut().for_each(|at| **at = read.partition_point(|other| *other < **at));
        Ok(Self { columns, read })
    }

    /// Makes the table's fields from `rows` rows of the columns that were read.
    pub(super) fn assemble(&self, stored: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        assemble(&self.columns, stored, rows)
    }
}

struct Matcher<'a> {
    by_id: bool,
    known: &'a Known,
}

impl Matcher<'_> {
    fn columns(&self, fields: &[NestedFieldRef], stored: &[StoredField]) -> Result<Vec<Column>> {
        let column = |field: &NestedFieldRef| {
            let place = stored.iter().position(|it| match self.by_id {
                true => it.id == Some(field.id),
                false => it.name == field.name,
            });
            match place.filter(|_| self.known.iter().all(|(id, _)| *id != field.id)) {
                Some(at) => self.stored(&field.field_type, stored, at),
                None => constant(field, self.known).map(Column::Constant),
            }
        };
        fields.iter().map(column).collect()
    }

    fn stored(&self, ty: &Type, siblings: &[StoredField], at: usize) -> Result<Column> {
        Ok(Column::Stored(at, siblings[at].name.clone(), self.shape(ty, &siblings[at])?))
    }

    fn shape(&self, ty: &Type, stored: &StoredField) -> Result<Shape> {
        let inside = &stored.children[..];
        Ok(match (ty, inside) {
            // It would be off by the offset of the writer's zone. Iceberg Java refuses it too.
            (Type::Primitive(PrimitiveType::Timestamptz | PrimitiveType::TimestamptzNs), _)
                if stored.is_local_time =>
            {
                bail!(Corrupt, "its column `{}` has no zone, and the table has {ty}", stored.name)
            }
            (Type::Primitive(ty), []) => Shape::Leaf(ty.clone(), stored.correction),
            (Type::Struct(fields), _) => Shape::Struct(self.columns(fields.fields(), inside)?),
            (Type::List(list), [element]) => {
                Shape::List(self.shape(&list.element_field.field_type, element)?.into())
            }
            (Type::Map(map), [_, _]) => {
                let key = self.stored(&map.key_field.field_type, inside, 0)?;
                let value = self.stored(&map.value_field.field_type, inside, 1)?;
                Shape::List(Shape::Struct(vec![key, value]).into())
            }
            (Type::Variant(_), [first, _]) => {
                let (binary, metadata) = (PrimitiveType::Binary.into(), first.name != "metadata");
                let parts = [metadata, !metadata].map(|at| self.stored(&binary, inside, at.into()));
                Shape::Struct(parts.into_iter().collect::<Result<_>>()?)
            }
            _ => bail!(Corrupt, "its column `{}` is not of the table's type {ty}", stored.name),
        })
    }
}

fn assemble(columns: &[Column], stored: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
    let column = |column: &Column| match column {
        Column::Constant(value) => repeat(value, rows),
        Column::Stored(at, name, shape) => {
            shape.assemble(&stored[*at]).map_err(|e| e.context(format_args!("its column `{name}`")))
        }
    };
    columns.iter().map(column).collect()
}

impl Shape {
    fn assemble(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        match (self, array.data_type()) {
            (Self::Leaf(ty, correction), _) => leaf(&correction.apply(array)?, ty),
            (Self::Struct(columns), DataType::Struct(_)) => {
                new_struct(assemble(columns, array.as_struct().columns(), array.len())?, nulls)
            }
            (Self::List(entry), DataType::Map(..)) => {
                let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
                new_list(array.as_map().offsets().clone(), entry.assemble(&entries)?, nulls)
            }
            (Self::List(element), DataType::List(_)) => {
                let list = array.as_list::<i32>();
                new_list(list.offsets().clone(), element.assemble(list.values())?, nulls)
            }
            (_, other) => bail!(Corrupt, "it is {other}, and the table has another type"),
        }
    }
}

/// Converts an array to the storage form of the table's type, which may have been promoted.
fn leaf(array: &ArrayRef, ty: &PrimitiveType) -> Result<ArrayRef> {
    use {DataType as A, PrimitiveType as P};
    let unit = match ty {
        P::Time | P::Timestamp | P::Timestamptz => Some(1000),
        P::TimestampNs | P::TimestamptzNs => Some(1),
        _ => None,
    };
    let plain = || Ok(cast(array, &storage_type(ty))?);
    match (array.data_type(), ty, unit) {
        (A::Decimal128(_, stored), P::Decimal { precision, scale }, _)
            if i64::from(*stored) == i64::from(*scale) =>
        {
            let values = array.as_primitive::<Decimal128Type>().values().iter().copied();
            Ok(decimals(values, *precision, array.nulls().cloned()))
        }
        // An Avro enum.
        (A::Dictionary(..), P::String, _) => leaf(&cast(array, &A::Utf8)?, ty),
        // The library turns the text of Avro's own `uuid` into 16 bytes.
        (stored @ A::FixedSizeBinary(_), P::String, _) => Err(mismatch(stored, ty)),
        (A::Null, ..)
        | (A::Boolean, P::Boolean, _)
        | (A::Int8 | A::Int16 | A::Int32, P::Int | P::Long | P::Date, _)
        | (A::Date32, P::Date, _)
        | (A::Int64, P::Long, _)
        | (A::Int64, _, Some(_))
        | (A::Float32, P::Float | P::Double, _)
        | (A::Float64, P::Double, _)
        | (
            A::Utf8 | A::Binary | A::FixedSizeBinary(_),
            P::String | P::Binary | P::Fixed(_) | P::Uuid,
            _,
        ) => plain(),
        (stored, _, Some(unit)) if *stored == NANOSECONDS => {
            let nanos = array.as_primitive::<Decimal128Type>();
            Ok(Arc::new(nanos.unary::<_, Int64Type>(|nanos| nanos.div_euclid(unit) as i64)))
        }
        (stored, _, Some(unit)) => {
            let from = nanoseconds_in(stored).ok_or_else(|| mismatch(stored, ty))?;
            let counts = match stored.primitive_width() {
                Some(4) => cast(&cast(array, &A::Int32)?, &A::Int64)?,
                _ => cast(array, &A::Int64)?,
            };
            let rescale = |count| (i128::from(count) * from).div_euclid(unit) as i64;
            Ok(Arc::new(counts.as_primitive::<Int64Type>().unary::<_, Int64Type>(rescale)))
        }
        (stored, ..) => Err(mismatch(stored, ty)),
    }
}

fn mismatch(stored: &DataType, ty: &PrimitiveType) -> frazil_base::error::Error {
    err!(Corrupt, "it is {stored}, and the table has {ty}")
}

/// The nanoseconds in one unit of a date or a time.
fn nanoseconds_in(ty: &DataType) -> Option<i128> {
    match ty {
        DataType::Date32 => Some(86_400_000_000_000),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _) => {
            Some(match unit {
                TimeUnit::Second => 1_000_000_000,
                TimeUnit::Millisecond => 1_000_000,
                TimeUnit::Microsecond => 1000,
                TimeUnit::Nanosecond => 1,
            })
        }
        _ => None,
    }
}
