//! Batches to and from other users of the Arrow C data interface.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type, to_ffi};
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StringArray, StructArray, make_array};
use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field as ArrowField, FieldRef, Fields};
use frazil_core::{Field, Kind, Type};

use crate::guard::{Failure, Result};

/// Takes a struct array's columns. Its producer's release callback runs when the last is dropped,
/// or at once if this fails. The schema is only read.
///
/// # Safety
///
/// Each address must be zero or that of a struct of its kind that follows the C data interface,
/// and the array must be of the schema's type.
pub(crate) unsafe fn import(array: i64, schema: i64) -> Result<Vec<ArrayRef>> {
    let missing = || Failure::invalid("an Arrow struct is null or has been released");
    if array == 0 {
        return Err(missing());
    }
    // SAFETY: the caller vouches for the struct. It is left marked as released.
    let array = unsafe { FFI_ArrowArray::from_raw(array as *mut _) };
    // SAFETY: the caller vouches for the struct, which outlives this call.
    let schema = unsafe { (schema as *const FFI_ArrowSchema).as_ref() };
    let schema = schema
        .filter(|schema| schema.release.is_some() && !array.is_released())
        .ok_or_else(missing)?;
    // SAFETY: the relaxed type has the layout of the schema's, which the caller vouches for.
    let mut data = unsafe { from_ffi_and_data_type(array, relaxed(&DataType::try_from(schema)?)) }?;
    data.align_buffers();
    data.validate_full()?;
    match to_array(&data)?.as_struct_opt() {
        Some(batch) if batch.null_count() == 0 => Ok(batch.columns().to_vec()),
        _ => Err(Failure::invalid("a batch must be a struct array with no null rows")),
    }
}

/// A type of the same layout that leaves text and nulls to the core, which names the column.
fn relaxed(ty: &DataType) -> DataType {
    let field = |field: &FieldRef| {
        Arc::new(ArrowField::new(field.name(), relaxed(field.data_type()), true))
    };
    match ty {
        DataType::Utf8 => DataType::Binary,
        DataType::LargeUtf8 => DataType::LargeBinary,
        DataType::Utf8View => DataType::BinaryView,
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        DataType::List(element) | DataType::Map(element, _) => DataType::List(field(element)),
        other => other.clone(),
    }
}

/// Applies the offset of a struct to its fields, once, at every depth.
fn to_array(data: &ArrayData) -> Result<ArrayRef> {
    Ok(match data.data_type() {
        DataType::Struct(fields) => {
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(to_array(child)?.slice(data.offset(), data.len())));
            let children = children.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                children,
                data.nulls().cloned(),
                data.len(),
            )?)
        }
        DataType::List(_) => {
            let elements = data.child_data().iter().map(|child| Ok(to_array(child)?.to_data()));
            make_array(
                data.clone().into_builder().child_data(elements.collect::<Result<_>>()?).build()?,
            )
        }
        _ => make_array(data.clone()),
    })
}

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
