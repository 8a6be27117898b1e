//! Converts between storage form (see `read::Rows`) and the Arrow types that writers take.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, TimestampMicrosecondType};
use arrow_array::{
    Array, ArrayRef, Decimal128Array, ListArray, MapArray, StringArray, StructArray, make_array,
};
use arrow_schema::{DataType, Field as ArrowField, TimeUnit};

use super::conform::conform;
use super::mapping::Mapping;
use frazil_base::columns::{new_list, new_struct, row_count};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, err};
use frazil_base::value::from_big_endian;

/// Checks that columns fit their `fields`, and converts them to storage form.
pub fn to_storage(fields: &[Field], columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let map = |(at, field): (usize, &Field)| Mapping::of(field, at, &field.with_ids(&mut 0)?, "");
    let mappings = fields.iter().enumerate().map(map).collect::<Result<Vec<_>>>()?;
    conform(&mappings, columns, row_count(columns), None)
}

/// Converts columns in storage form to ordinary Arrow types. Only long decimals are copied.
pub fn from_storage(fields: &[Field], columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    fields.iter().zip(columns).map(|(field, column)| typed(&field.ty, column)).collect()
}

fn typed(ty: &Type, array: &ArrayRef) -> Result<ArrayRef> {
    let (nulls, size, scale) = (array.nulls().cloned(), ty.size as u8, ty.scale as i8);
    let arrow = match (ty.kind, array.data_type()) {
        (Kind::Date, _) => DataType::Date32,
        (Kind::Time, _) => DataType::Time64(TimeUnit::Microsecond),
        (Kind::Timestamp | Kind::Timestamptz, _) => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        (Kind::TimestampNs | Kind::TimestamptzNs, _) => {
            DataType::Timestamp(TimeUnit::Nanosecond, None)
        }
        (Kind::Decimal, DataType::Int32) => DataType::Decimal32(size, scale),
        (Kind::Decimal, DataType::Int64) => DataType::Decimal64(size, scale),
        (Kind::Decimal, _) => {
            let values: Decimal128Array =
                array.as_binary::<i32>().iter().map(|bytes| bytes.map(from_big_endian)).collect();
            return Ok(Arc::new(values.with_data_type(DataType::Decimal128(size, scale))));
        }
        (Kind::Struct, _) => {
            return new_struct(from_storage(&ty.children, array.as_struct().columns())?, nulls);
        }
        (Kind::List | Kind::Map, _) => {
            let list = array.as_list::<i32>();
            let elements = match &ty.children[..] {
                [element] => typed(&element.ty, list.values())?,
                pair => new_struct(from_storage(pair, list.values().as_struct().columns())?, None)?,
            };
            return new_list(list.offsets().clone(), elements, nulls);
        }
        _ => return Ok(array.clone()),
    };
    Ok(make_array(array.to_data().into_builder().data_type(arrow).build()?))
}

/// Converts a column in storage form to the Arrow type that Spark gives it: with checked text,
/// decimals of 128 bits, instants in UTC, maps and the names of nested fields.
pub fn to_standard(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    let (ty, nulls) = (&field.ty, array.nulls().cloned());
    let arrow_field = |name: &str, array: &dyn Array, nullable| {
        Arc::new(ArrowField::new(name, array.data_type().clone(), nullable))
    };
    let children = |array: &ArrayRef| {
        let pairs = ty.children.iter().zip(array.as_struct().columns());
        pairs.map(|(field, column)| to_standard(field, column)).collect::<Result<Vec<_>>>()
    };
    let wide = |values: Decimal128Array| -> ArrayRef {
        Arc::new(values.with_data_type(DataType::Decimal128(ty.size as u8, ty.scale as i8)))
    };
    Ok(match ty.kind {
        Kind::String => {
            Arc::new(StringArray::try_from_binary(array.as_binary::<i32>().clone()).map_err(
                |_| err!(InvalidData, "the column `{}` has text that is not UTF-8", field.name),
            )?)
        }
        Kind::Struct => {
            let columns = children(array)?;
            let fields = ty
                .children
                .iter()
                .zip(&columns)
                .map(|(field, column)| arrow_field(&field.name, column, true));
            Arc::new(StructArray::try_new_with_length(
                fields.collect(),
                columns,
                nulls,
                array.len(),
            )?)
        }
        Kind::List => {
            let list = array.as_list::<i32>();
            let elements = to_standard(&ty.children[0], list.values())?;
            let element = arrow_field("element", &elements, true);
            Arc::new(ListArray::try_new(element, list.offsets().clone(), elements, nulls)?)
        }
        Kind::Map => {
            let list = array.as_list::<i32>();
            let pair = children(list.values())?;
            let fields =
                [arrow_field("key", &pair[0], false), arrow_field("value", &pair[1], true)];
            let entries = StructArray::try_new(fields.into(), pair, None)?;
            let entry = arrow_field("entries", &entries, false);
            Arc::new(MapArray::try_new(entry, list.offsets().clone(), entries, nulls, false)?)
        }
        kind => match typed(ty, array)? {
            typed if kind == Kind::Timestamptz => Arc::new(
                typed.as_primitive::<TimestampMicrosecondType>().clone().with_timezone("UTC"),
            ),
            typed => match typed.data_type() {
                DataType::Decimal32(..) => wide(
                    typed.as_primitive::<Decimal32Type>().unary::<_, Decimal128Type>(i128::from),
                ),
                DataType::Decimal64(..) => wide(
                    typed.as_primitive::<Decimal64Type>().unary::<_, Decimal128Type>(i128::from),
                ),
                _ => typed,
            },
        },
    })
}
