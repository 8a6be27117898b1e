//! The buffers behind a Java `ArrowBatch`.
//!
//! Arrays are numbered depth first, as in Java. Each has up to three buffers: validity, then values
//! or offsets, then the bytes of a binary. Java's counts and offsets are checked, not trusted.

use std::sync::Arc;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field as ArrowField, TimeUnit};
use frazil_base::definition::{Field, Kind, Type};
use jni::Env;
use jni::objects::{JByteArray, JByteBuffer, JIntArray};

use crate::allocation::Allocation;
use crate::guard::{Failure, Result};
use crate::{export, handles, message};

pub(crate) struct Batch {
    fields: Vec<Field>,
    /// The type of each column, and last that of the row kinds.
    types: Vec<DataType>,
    buffers: Vec<[Option<Arc<Allocation>>; 3]>,
}

/// Strings are binaries here, because the core checks them and names the column. Likewise every
/// field is nullable, and a map is a list.
fn filled_type(ty: &Type) -> DataType {
    let nullable = |name: &str, ty| ArrowField::new(name, ty, true);
    let children = || ty.children.iter().map(|child| nullable(&child.name, filled_type(&child.ty)));
    let timestamp = |unit, zoned: bool| DataType::Timestamp(unit, zoned.then(|| "UTC".into()));
    match ty.kind {
        Kind::Boolean => DataType::Boolean,
        Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::Decimal if ty.size <= 18 => DataType::Decimal64(ty.size as u8, ty.scale as i8),
        Kind::Decimal => DataType::Decimal128(ty.size as u8, ty.scale as i8),
        Kind::Date => DataType::Date32,
        Kind::Time => DataType::Time64(TimeUnit::Microsecond),
        Kind::Timestamp | Kind::Timestamptz => {
            timestamp(TimeUnit::Microsecond, ty.kind == Kind::Timestamptz)
        }
        Kind::TimestampNs | Kind::TimestamptzNs => {
            timestamp(TimeUnit::Nanosecond, ty.kind == Kind::TimestamptzNs)
        }
        Kind::String | Kind::Uuid | Kind::Fixed | Kind::Binary => DataType::Binary,
        Kind::Variant => DataType::Struct(
            ["metadata", "value"].map(|name| nullable(name, DataType::Binary)).to_vec().into(),
        ),
        Kind::Struct => DataType::Struct(children().collect()),
        Kind::List => DataType::List(Arc::new(
            children().next().unwrap_or_else(|| nullable("", DataType::Null)),
        )),
        Kind::Map => {
            DataType::List(Arc::new(nullable("entries", DataType::Struct(children().collect()))))
        }
    }
}

fn child_types(ty: &DataType) -> Vec<&DataType> {
    match ty {
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        DataType::List(element) => vec![element.data_type()],
        _ => Vec::new(),
    }
}

fn array_count(ty: &DataType) -> usize {
    1 + child_types(ty).into_iter().map(array_count).sum::<usize>()
}

impl Batch {
    /// The columns, which share this batch's buffers. `counts` has each array's length and nulls.
    pub(crate) fn columns(&self, env: &Env, counts: &JIntArray) -> Result<Vec<ArrayRef>> {
        let mut numbers = vec![0; 2 * self.buffers.len()];
        counts.get_region(env, 0, &mut numbers)?;
        let mut arrays = self.buffers.iter().zip(numbers.as_chunks().0);
        self.types.iter().map(|ty| Ok(make_array(build(ty, &mut arrays)?))).collect()
    }

    /// Whether an array still refers to one of the buffers.
    pub(crate) fn is_shared(&self) -> bool {
        self.buffers.iter().flatten().flatten().any(|buffer| Arc::strong_count(buffer) > 1)
    }
}

fn build<'a>(
    ty: &DataType,
    arrays: &mut impl Iterator<Item = (&'a [Option<Arc<Allocation>>; 3], &'a [i32; 2])>,
) -> Result<ArrayData> {
    let (slots, [length, nulls]) =
        arrays.next().ok_or_else(|| Failure::internal("too few arrays"))?;
    let length = usize::try_from(*length).map_err(Failure::internal)?;
    let children = child_types(ty).into_iter().map(|child| build(child, arrays));
    let children = children.collect::<Result<Vec<_>>>()?;
    if length == 0 {
        return Ok(ArrayData::new_empty(ty));
    }
    let buffer = |slot: usize, size: Option<usize>| match &slots[slot] {
        Some(allocation) => allocation.share(size.unwrap_or(allocation.size())),
        None => Ok(Buffer::default()),
    };
    let buffers = match ty {
        DataType::Struct(_) => Vec::new(),
        DataType::Boolean => vec![buffer(1, Some(length.div_ceil(8)))?],
        DataType::List(_) => vec![buffer(1, Some(4 * (length + 1)))?],
        DataType::Binary => vec![buffer(1, Some(4 * (length + 1)))?, buffer(2, None)?],
        _ => vec![buffer(1, ty.primitive_width().map(|width| width * length))?],
    };
    let validity = (*nulls > 0).then(|| buffer(0, Some(length.div_ceil(8)))).transpose()?;
    Ok(ArrayData::try_new(ty.clone(), length, validity, 0, buffers, children)?)
}

entry_point!("batchOpen", |env, fields: JByteArray<'a>| -> i64 {
    let fields: Vec<Field> = message::request(env, &fields)?;
    let types: Vec<_> =
        fields.iter().map(|field| filled_type(&field.ty)).chain([DataType::Int8]).collect();
    let buffers = vec![Default::default(); types.iter().map(array_count).sum()];
    Ok(handles::open(Batch { fields, types, buffers }))
});

entry_point!("batchGrow", |env, batch: i64, array: i32, slot: i32, size: i32| -> JByteBuffer<'a> {
    handles::with(batch, |batch: &mut Batch| {
        let slot =
            batch.buffers.get_mut(array as usize).and_then(|slots| slots.get_mut(slot as usize));
        let slot = slot.ok_or_else(|| Failure::internal("no such buffer"))?;
        let size = usize::try_from(size).map_err(Failure::internal)?;
        let grown = Arc::new(Allocation::new(size, slot.as_deref())?);
        // SAFETY: the batch keeps the memory until this slot grows again, or the batch is reset or
        // closed. `ArrowBatch` replaces or drops its view in each of those cases.
        let view = unsafe { env.new_direct_byte_buffer(grown.address(), size) }?;
        // Only now that nothing can fail does the old view become invalid.
        *slot = Some(grown);
        Ok(view)
    })
});

entry_point!("batchReset", |_env, batch: i64| -> () {
    handles::with(batch, |batch: &mut Batch| {
        batch.buffers.fill(Default::default());
        Ok(())
    })
});

entry_point!("batchExport", |env,
                             batch: i64,
                             counts: JIntArray<'a>,
                             array: i64,
                             schema: i64|
 -> bool {
    handles::with(batch, |batch: &mut Batch| {
        let columns = batch.columns(env, &counts)?;
        // SAFETY: the caller of `ArrowBatch.export` passes the addresses of two empty structs.
        unsafe { export::export(&batch.fields, columns, array, schema) }?;
        Ok(batch.is_shared())
    })
});
