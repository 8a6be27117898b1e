//! Entry points for readers.
//!
//! A batch is copied into Java's own arrays. Both engines need strings on the heap anyway, and a row
//! that an operator keeps can then never point at freed memory. Arrays are numbered depth first.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use frazil_catalog::TableRef;
use frazil_ingest::source::{SourcePlan, SourceReader};
use frazil_table::read::Position;
use jni::Env;
use jni::objects::{JByteArray, JIntArray, JLongArray, JObjectArray};

use crate::guard::{Failure, Result};
use crate::handles;
use crate::message::request;

struct Cursor {
    reader: SourceReader,
    arrays: Vec<ArrayRef>,
    positions: Vec<i64>,
}

fn offsets(array: &dyn Array) -> &[i32] {
    match array.data_type() {
        DataType::Binary => array.as_binary::<i32>().value_offsets(),
        DataType::List(_) => array.as_list::<i32>().value_offsets(),
        _ => &[0],
    }
}

/// The bytes or elements that an array's rows have.
fn used(array: &dyn Array) -> Range<usize> {
    let offsets = offsets(array);
    offsets[0] as usize..offsets[offsets.len() - 1] as usize
}

fn flatten(array: ArrayRef, arrays: &mut Vec<ArrayRef>) {
    arrays.push(array.clone());
    if let Some(list) = array.as_list_opt::<i32>() {
        flatten(list.values().slice(used(list).start, used(list).len()), arrays);
    } else if let Some(fields) = array.as_struct_opt() {
        fields.columns().iter().for_each(|field| flatten(field.clone(), arrays));
    }
}

entry_point!("readerOpen", |env,
                            table: JByteArray<'a>,
                            plan: JByteArray<'a>,
                            split: JByteArray<'a>,
                            file: i32,
                            row: i64|
 -> i64 {
    let plan = SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let table = TableRef::open(&request(env, &table)?)?;
    let from = Position { file: file as usize, row };
    let reader = plan.read(&table, &env.convert_byte_array(&split)?, from)?;
    Ok(handles::open(Cursor { reader, arrays: Vec::new(), positions: Vec::new() }))
});

// Returns the bytes read, the rows (none at the end), the file's number, and then for each array
// its length, nulls and bytes.
entry_point!("readerNext", |env, reader: i64| -> JLongArray<'a> {
    let sizes = handles::with(reader, |cursor: &mut Cursor| {
        cursor.arrays.clear();
        let rows = cursor.reader.next_rows()?;
        let (columns, file, positions) =
            rows.map(|rows| (rows.columns, rows.file, rows.positions)).unwrap_or_default();
        columns.into_iter().for_each(|column| flatten(column, &mut cursor.arrays));
        let head = [cursor.reader.bytes_read() as usize, positions.len(), file];
        cursor.positions = positions;
        let arrays = cursor
            .arrays
            .iter()
            .flat_map(|array| [array.len(), array.null_count(), used(array).len()]);
        Ok(head.into_iter().chain(arrays).map(|size| size as i64).collect::<Vec<_>>())
    })?;
    let array = JLongArray::new(env, sizes.len())?;
    array.set_region(env, 0, &sizes)?;
    Ok(array)
});

/// Java's arrays. Each Arrow array has two of bytes, for validity and values, and one of the others.
struct Targets<'a> {
    bytes: JObjectArray<'a, JByteArray<'a>>,
    ints: JObjectArray<'a, JIntArray<'a>>,
    longs: JObjectArray<'a, JLongArray<'a>>,
}

/// Fills an element of one of the arrays of [`Targets`].
macro_rules! fill {
    ($env:ident, $arrays:expr, $at:expr, $values:expr) => {{
        let target = $arrays.get_element($env, $at)?;
        target.set_region($env, 0, $values)?;
        $env.delete_local_ref(target);
    }};
}

fn copy<'a>(env: &mut Env<'a>, to: &Targets<'a>, at: usize, array: &dyn Array) -> Result<()> {
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        fill!(
            env,
            to.bytes,
            2 * at,
            &nulls.inner().sliced().typed_data()[..array.len().div_ceil(8)]
        );
    }
    let data = array.to_data();
    match array.data_type() {
        DataType::Struct(_) => {}
        DataType::Boolean => fill!(
            env,
            to.bytes,
            2 * at + 1,
            &array.as_boolean().values().sliced().typed_data()[..array.len().div_ceil(8)]
        ),
        DataType::Int32 | DataType::Float32 => {
            fill!(env, to.ints, at, &data.buffer::<i32>(0)[..array.len()])
        }
        DataType::Int64 | DataType::Float64 => {
            fill!(env, to.longs, at, &data.buffer::<i64>(0)[..array.len()])
        }
        DataType::Binary | DataType::List(_) => {
            match offsets(array) {
                offsets @ [0, ..] => fill!(env, to.ints, at, offsets),
                offsets => fill!(
                    env,
                    to.ints,
                    at,
                    &offsets.iter().map(|offset| offset - offsets[0]).collect::<Vec<_>>()
                ),
            }
            if let Some(binary) = array.as_binary_opt::<i32>() {
                fill!(env, to.bytes, 2 * at + 1, &binary.values().typed_data()[used(array)]);
            }
        }
        other => return Err(Failure::internal(format_args!("a reader returned {other}"))),
    }
    Ok(())
}

entry_point!("readerCopy", |env,
                            reader: i64,
                            bytes: JObjectArray<'a, JByteArray<'a>>,
                            ints: JObjectArray<'a, JIntArray<'a>>,
                            longs: JObjectArray<'a, JLongArray<'a>>|
 -> () {
    let targets = Targets { bytes, ints, longs };
    handles::with(reader, |cursor: &mut Cursor| {
        for (at, array) in cursor.arrays.iter().enumerate() {
            copy(env, &targets, at, array)?;
        }
        fill!(env, targets.longs, cursor.arrays.len(), &cursor.positions);
        Ok(())
    })
});

entry_point!("releaseCaches", |_env| -> () {
    frazil_table::read::release_caches();
    Ok(())
});
