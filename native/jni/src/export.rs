//! Batches for other consumers of the Arrow C data interface.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, to_ffi};
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StringArray, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field as ArrowField, Fields};
use frazil_base::definition::{Field, Kind, Type};

use crate::guard::{Failure, Result};

/// Moves a batch's columns and its row kinds into a consumer's structs.
///
/// # Safety
///
/// Each address must be zero or that of a writable struct of its kind that holds nothing.
pub(crate) unsafe fn export(
    fields: &[Field],
    mut columns: Vec<ArrayRef>,
    array: i64,
    schema: i64,
) -> Result<()> {
    if array == 0 || schema == 0 {
        return Err(Failure::invalid("an Arrow struct is null"));
    }
    let kinds = columns
        .pop()
        .into_iter()
        .map(|kinds| (Arc::new(ArrowField::new("_row_kind", DataType::Int8, false)), kinds));
    let (fields, columns) = natural_fields(fields, &columns)?;
    let all: Vec<_> = fields.iter().cloned().zip(columns).chain(kinds).collect();
    let (exported_array, exported_schema) = to_ffi(&StructArray::from(all).to_data())?;
    // SAFETY: the caller vouches that both are writable, and hold nothing that needs dropping.
    unsafe {
        (array as *mut FFI_ArrowArray).write_unaligned(exported_array);
        (schema as *mut FFI_ArrowSchema).write_unaligned(exported_schema);
    }
    Ok(())
}

fn natural_fields(fields: &[Field], arrays: &[ArrayRef]) -> Result<(Fields, Vec<ArrayRef>)> {
    let arrays = fields.iter().zip(arrays).map(|(field, array)| natural(&field.ty, array));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let fields = fields.iter().zip(&arrays).map(|(field, array)| {
        ArrowField::new(&field.name, array.data_type().clone(), field.nullable)
    });
    Ok((fields.collect(), arrays))
}

fn natural_struct(ty: &Type, array: &dyn Array, nulls: Option<NullBuffer>) -> Result<StructArray> {
    let (fields, arrays) = natural_fields(&ty.children, array.as_struct().columns())?;
    Ok(StructArray::try_new(fields, arrays, nulls)?)
}

/// Gives an array that Java filled the type that other consumers expect.
fn natural(ty: &Type, array: &ArrayRef) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (ty.kind, array.data_type()) {
        (Kind::String, _) => {
            Arc::new(StringArray::try_from_binary(array.as_binary::<i32>().clone())?)
        }
        (Kind::Decimal, DataType::Decimal64(precision, scale)) => {
            let wide = array.as_primitive::<Decimal64Type>().unary::<_, Decimal128Type>(i128::from);
            Arc::new(wide.with_precision_and_scale(*precision, *scale)?)
        }
        (Kind::Struct, _) => Arc::new(natural_struct(ty, array, nulls)?),
        (Kind::List, _) => {
            let list = array.as_list::<i32>();
            let (fields, mut elements) =
                natural_fields(&ty.children, std::slice::from_ref(list.values()))?;
            Arc::new(ListArray::try_new(
                fields[0].clone(),
                list.offsets().clone(),
                elements.remove(0),
                nulls,
            )?)
        }
        (Kind::Map, _) => {
            let list = array.as_list::<i32>();
            let entries = natural_struct(ty, list.values(), None)?;
            let field = Arc::new(ArrowField::new("entries", entries.data_type().clone(), false));
            Arc::new(MapArray::try_new(field, list.offsets().clone(), entries, nulls, false)?)
        }
        _ => array.clone(),
    })
}
