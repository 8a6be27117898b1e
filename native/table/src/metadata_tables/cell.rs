//! Values of any type, one at a time, and the columns that hold them.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array,
    new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use iceberg::spec::{PrimitiveType, Type as TableType};

use frazil_base::columns::{decimals, new_list, new_struct, storage_type};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::Result;
use frazil_base::value::Value;

/// `Many` holds a struct's fields, a list's elements, or a map's pairs.
#[derive(Clone)]
pub(crate) enum Cell {
    Null,
    One(Value),
    Many(Vec<Cell>),
}

/// Makes a row of anything that converts to cells.
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::metadata_tables::cell::Cell::from($value)),*] };
}
pub(super) use row;

macro_rules! from {
    ($($ty:ty => $make:expr),*) => {$(
        impl From<$ty> for Cell {
            fn from(value: $ty) -> Self {
                Self::One($make(value))
            }
        }
    )*};
}

from!(
    Value => std::convert::identity,
    bool => Value::Bool,
    i32 => Value::Int,
    i64 => Value::Long,
    &[u8] => |bytes: &[u8]| Value::Bytes(bytes.into()),
    &str => |text: &str| Value::Bytes(text.into()),
    String => |text: String| Value::Bytes(text.into())
);

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<Vec<Cell>> for Cell {
    fn from(cells: Vec<Cell>) -> Self {
        Self::Many(cells)
    }
}

impl Cell {
    pub(super) fn list<T: Into<Cell>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Many(items.into_iter().map(Into::into).collect())
    }

    pub(super) fn time(millis: i64) -> Self {
        millis.saturating_mul(1000).into()
    }

    fn inside(&self) -> &[Cell] {
        if let Self::Many(cells) = self { cells } else { &[] }
    }
}

pub(super) fn required(name: &str, ty: impl Into<Type>) -> Field {
    Field::new(name, ty, false)
}

pub(super) fn optional(name: &str, ty: impl Into<Type>) -> Field {
    Field::new(name, ty, true)
}

pub(super) fn struct_of(children: Vec<Field>) -> Type {
    Type { children, ..Kind::Struct.into() }
}

pub(super) fn list_of(element: impl Into<Type>) -> Type {
    Type { children: vec![required("element", element)], ..Kind::List.into() }
}

pub(super) fn map_of(key: Kind, value: Kind) -> Type {
    Type { children: vec![required("key", key), required("value", value)], ..Kind::Map.into() }
}

/// The cells in storage form.
pub(crate) fn array(cells: &[&Cell], ty: &TableType) -> Result<ArrayRef> {
    let nulls = Some(cells.iter().map(|cell| !matches!(cell, Cell::Null)).collect::<NullBuffer>());
    let field = |cells: &[&Cell], at: usize, ty: &TableType| {
        let inside = cells.iter().map(|cell| cell.inside().get(at).unwrap_or(&Cell::Null));
        array(&Vec::from_iter(inside), ty)
    };
    let elements = || Vec::from_iter(cells.iter().flat_map(|cell| cell.inside()));
    let offsets = || OffsetBuffer::from_lengths(cells.iter().map(|cell| cell.inside().len()));
    match ty {
        TableType::Primitive(ty) => Ok(primitives(cells, ty, nulls)),
        TableType::Struct(inner) => {
            let fields = inner.fields().iter().enumerate();
            let fields = fields.map(|(at, inner)| field(cells, at, &inner.field_type));
            new_struct(fields.collect::<Result<_>>()?, nulls)
        }
        TableType::List(list) => {
            new_list(offsets(), array(&elements(), &list.element_field.field_type)?, nulls)
        }
        TableType::Map(map) => {
            let pairs = elements();
            let keys = field(&pairs, 0, &map.key_field.field_type)?;
            let values = field(&pairs, 1, &map.value_field.field_type)?;
            new_list(offsets(), new_struct(vec![keys, values], None)?, nulls)
        }
        // Only a column that is always null has variants.
        TableType::Variant(_) => {
            new_struct(vec![new_null_array(&DataType::Binary, cells.len()); 2], nulls)
        }
    }
}

fn primitives(cells: &[&Cell], ty: &PrimitiveType, nulls: Option<NullBuffer>) -> ArrayRef {
    macro_rules! each {
        ($variant:ident) => {
            cells.iter().map(|cell| match cell {
                Cell::One(Value::$variant(value)) => Some(value),
                _ => None,
            })
        };
    }
    if let PrimitiveType::Decimal { precision, .. } = ty {
        return decimals(each!(Decimal).map(|value| value.map_or(0, |v| *v)), *precision, nulls);
    }
    match storage_type(ty) {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(each!(Bool).map(|v| v.copied()))),
        DataType::Int32 => Arc::new(Int32Array::from_iter(each!(Int).map(|v| v.copied()))),
        DataType::Int64 => Arc::new(Int64Array::from_iter(each!(Long).map(|v| v.copied()))),
        DataType::Float32 => Arc::new(Float32Array::from_iter(each!(Float).map(|v| v.copied()))),
        DataType::Float64 => Arc::new(Float64Array::from_iter(each!(Double).map(|v| v.copied()))),
        _ => Arc::new(BinaryArray::from_iter(each!(Bytes))),
    }
}
