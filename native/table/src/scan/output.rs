//! Matches the columns that a driver asks for to the table's, and converts rows to those types.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, BinaryArray};
use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, StructType, Type as TableType,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use frazil_base::columns::{new_list, new_struct};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail};
use frazil_base::properties::suggestion;
use frazil_base::schema::{narrowed, position_of};

/// Where an output column comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Source {
    /// One of the fields that are read.
    Column(Output),
    File,
    Position,
    SpecId,
    /// Whether a delete applies to the row. A read that asks for it returns deleted rows too.
    Deleted,
    /// The partition fields with these ids, and their types.
    Partition(Vec<(i32, iceberg::spec::PrimitiveType)>, Output),
    RowId,
    LastUpdated,
    ChangeType,
    ChangeOrdinal,
    CommitSnapshotId,
    /// The change's [`RowKind`](frazil_base::row_kind::RowKind), as an int.
    RowKind,
}

impl Source {
    /// Whether it tells where a row is stored.
    pub(crate) fn is_place(&self) -> bool {
        matches!(
            self,
            Self::File | Self::Position | Self::SpecId | Self::Partition(..) | Self::Deleted
        )
    }
}

/// How one field that is read is converted to the type that the driver asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// Its place among its siblings.
    pub(crate) position: usize,
    kinds: [Kind; 2],
    children: Vec<Output>,
}

/// The position of the field that the driver calls `name`.
pub(super) fn find(name: &str, fields: &[NestedFieldRef], parent: &str) -> Result<usize> {
    let names = fields.iter().map(|field| field.name.as_str());
    match position_of(name, names.clone()) {
        Some(position) => Ok(position),
        None => bail!(
            InvalidArgument,
            "the table has no column `{parent}{name}`{}",
            suggestion(name, names)
        ),
    }
}

/// A field less the nested fields that are not asked for. A map keeps its whole key.
pub(super) fn prune(field: &NestedFieldRef, wanted: &Type) -> Result<NestedFieldRef> {
    let ty = match (field.field_type.as_ref(), &wanted.children[..]) {
        (TableType::Struct(inner), [_, ..]) => {
            let fields = inner.fields();
            let kept = wanted.children.iter().map(|child| {
                prune(&fields[find(&child.name, fields, &format!("{}.", field.name))?], &child.ty)
            });
            StructType::new(kept.collect::<Result<_>>()?).into()
        }
        (TableType::List(list), [element]) => {
            ListType::new(prune(&list.element_field, &element.ty)?).into()
        }
        (TableType::Map(map), [_, value]) => {
            MapType::new(map.key_field.clone(), prune(&map.value_field, &value.ty)?).into()
        }
        _ => return Ok(field.clone()),
    };
    Ok(narrowed(field, ty))
}

impl Output {
    /// Plans the conversion of the table's field at `position` to the column `wanted`.
    pub fn new(position: usize, field: &NestedField, wanted: &Field) -> Result<Self> {
        let (have, want) = (Type::of(&field.field_type), &wanted.ty);
        let children = match (field.field_type.as_ref(), want.kind, &want.children[..]) {
            (TableType::Struct(inner), Kind::Struct, children) => {
                let child = |child: &Field| {
                    let at = find(&child.name, inner.fields(), &format!("{}.", field.name))?;
                    Self::new(at, &inner.fields()[at], child)
                };
                children.iter().map(child).collect::<Result<_>>()?
            }
            (TableType::List(list), Kind::List, [element]) => {
                vec![Self::new(0, &list.element_field, element)?]
            }
            (TableType::Map(map), Kind::Map, [key, value]) => {
                vec![Self::new(0, &map.key_field, key)?, Self::new(1, &map.value_field, value)?]
            }
            _ if fits(&have, want) => Vec::new(),
            _ => bail!(
                InvalidArgument,
                "the column `{}` is {have} in the table, and cannot be read as {want}",
                field.name
            ),
        };
        Ok(Self { position, kinds: [have.kind, want.kind], children })
    }

    /// Picks this field's array from `siblings`, and converts it.
    pub fn present(&self, siblings: &[ArrayRef]) -> Result<ArrayRef> {
        let array = &siblings[self.position];
        let nulls = array.nulls().cloned();
        let all = |siblings: &[ArrayRef]| {
            self.children.iter().map(|child| child.present(siblings)).collect::<Result<Vec<_>>>()
        };
        let longs = |map: fn(i64) -> i64| {
            Arc::new(array.as_primitive::<Int64Type>().unary::<_, Int64Type>(map))
        };
        Ok(match self.kinds {
            [Kind::Struct, _] if self.children.is_empty() => {
                Arc::new(arrow_array::StructArray::new_empty_fields(array.len(), nulls))
            }
            [Kind::Struct, _] => new_struct(all(array.as_struct().columns())?, nulls)?,
            [kind @ (Kind::List | Kind::Map), _] => {
                let list = array.as_list::<i32>();
                let elements = match kind {
                    Kind::Map => new_struct(all(list.values().as_struct().columns())?, None)?,
                    _ => all(std::slice::from_ref(list.values()))?.remove(0),
                };
                new_list(list.offsets().clone(), elements, nulls)?
            }
            [Kind::Int, Kind::Long] => {
                Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from))
            }
            [Kind::Float, Kind::Double] => {
                Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
            }
            [Kind::TimestampNs, Kind::Timestamp] | [Kind::TimestamptzNs, Kind::Timestamptz] => {
                longs(|nanos| nanos.div_euclid(1000))
            }
            [Kind::Uuid, Kind::String] => {
                let text = |bytes: &[u8]| Uuid::from_slice(bytes).unwrap_or_default().to_string();
                Arc::new(
                    array
                        .as_binary::<i32>()
                        .iter()
                        .map(|value| value.map(text))
                        .collect::<BinaryArray>(),
                )
            }
            _ => array.clone(),
        })
    }
}

fn fits(have: &Type, want: &Type) -> bool {
    match (have.kind, want.kind) {
        (Kind::Struct | Kind::List | Kind::Map, _) => false,
        (Kind::Decimal, Kind::Decimal) => have == want,
        (Kind::Int, Kind::Long)
        | (Kind::Float, Kind::Double)
        | (Kind::TimestampNs, Kind::Timestamp)
        | (Kind::TimestamptzNs, Kind::Timestamptz)
        | (Kind::Uuid, Kind::String | Kind::Fixed | Kind::Binary)
        | (Kind::Fixed, Kind::Binary) => true,
        (have, want) => have == want,
    }
}
