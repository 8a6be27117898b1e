//! Converts between storage form (see `read::Rows`) and the Arrow types that writers take.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Decimal128Array, make_array};
use arrow_schema::{DataType, TimeUnit};

use super::conform::conform;
use super::mapping::Mapping;
use frazil_base::columns::{new_list, new_struct, row_count};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::Result;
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
