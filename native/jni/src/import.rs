//! Takes batches from a producer of the Arrow C data interface: our Java, or any other.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{Array, ArrayRef, StructArray, make_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field as ArrowField, FieldRef};

use crate::guard::{Failure, Result};

/// Takes a struct array's columns. Its producer's release callback runs when the last is dropped,
/// or at once if this fails. The schema is only read.
///
/// # Safety
///
/// Each address must be zero or that of a struct of its kind that follows the C data interface,
/// and the array must be of the schema's type.
pub(crate) unsafe fn import(array: i64, schema: i64) -> Result<Vec<ArrayRef>> {
    if array == 0 {
        return Err(missing());
    }
    // SAFETY: the caller vouches for the struct. It is left marked as released.
    let array = unsafe { FFI_ArrowArray::from_raw(array as *mut _) };
    // SAFETY: the caller vouches for the struct, which outlives this call.
    let schema = unsafe { (schema as *const FFI_ArrowSchema).as_ref() };
    // SAFETY: the caller vouches for the type.
    match unsafe { import_array(array, schema.ok_or_else(missing)?) }?.as_struct_opt() {
        Some(batch) if batch.null_count() == 0 => Ok(batch.columns().to_vec()),
        _ => Err(Failure::invalid("a batch must be a struct array with no null rows")),
    }
}

fn missing() -> Failure {
    Failure::invalid("an Arrow struct is null or has been released")
}

/// Takes one array of any type.
///
/// # Safety
///
/// Both must follow the C data interface, and the array must be of the schema's type.
pub(crate) unsafe fn import_array(
    array: FFI_ArrowArray,
    schema: &FFI_ArrowSchema,
) -> Result<ArrayRef> {
    if schema.release.is_none() || array.is_released() {
        return Err(missing());
    }
    if !has_aligned_offsets(&array, schema) {
        return Err(Failure::invalid("the offsets of an Arrow string or binary are not aligned"));
    }
    // SAFETY: the relaxed type has the layout of the schema's, which the caller vouches for.
    let data = unsafe { from_ffi_and_data_type(array, relaxed(&DataType::try_from(schema)?)) }?;
    to_array(&validated(data)?)
}

/// Arrow copies unaligned buffers, but first reads these in place, for the sizes of the others.
fn has_aligned_offsets(array: &FFI_ArrowArray, schema: &FFI_ArrowSchema) -> bool {
    let is_aligned = |buffer: usize, width: usize| {
        buffer >= array.num_buffers() || array.buffer(buffer).addr().is_multiple_of(width)
    };
    let own = match schema.format() {
        "z" | "u" => is_aligned(1, 4),
        "Z" | "U" => is_aligned(1, 8),
        "vz" | "vu" if array.num_buffers() > 3 => is_aligned(array.num_buffers() - 1, 8),
        _ => true,
    };
    let children = (0..array.num_children()).map(|at| array.child(at)).zip(schema.children());
    own && children
        .chain(array.dictionary().zip(schema.dictionary()))
        .all(|(array, schema)| has_aligned_offsets(array, schema))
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

/// Arrow imports no bytes for an empty slice of strings, and would then refuse its offsets.
fn validated(data: ArrayData) -> Result<ArrayData> {
    if data.is_empty() {
        return Ok(ArrayData::new_empty(data.data_type()));
    }
    let children = data.child_data().iter().cloned().map(validated).collect::<Result<_>>()?;
    Ok(data.into_builder().child_data(children).align_buffers(true).build()?)
}

/// Applies the offset of a struct to its fields, once, and looks up a dictionary's values, at every
/// depth.
fn to_array(data: &ArrayData) -> Result<ArrayRef> {
    Ok(match data.data_type() {
        DataType::Struct(fields) => {
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(to_array(child)?.slice(data.offset(), data.len())));
            let children = children.collect::<Result<Vec<ArrayRef>>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.iter().zip(&children).map(|(field, child)| retyped(field, child)).collect(),
                children,
                data.nulls().cloned(),
                data.len(),
            )?)
        }
        DataType::List(element) => {
            let elements = to_array(&data.child_data()[0])?;
            let list =
                data.clone().into_builder().data_type(DataType::List(retyped(element, &elements)));
            make_array(list.child_data(vec![elements.to_data()]).build()?)
        }
        DataType::Dictionary(..) => {
            let array = make_array(data.clone());
            let dictionary = array.as_any_dictionary();
            arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?
        }
        _ => make_array(data.clone()),
    })
}

fn retyped(field: &FieldRef, array: &ArrayRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(array.data_type().clone()))
}
