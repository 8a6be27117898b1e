//! Entry points for batches that pass between Frazil and other holders of Arrow arrays, uncopied.

use arrow_array::ArrayRef;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use jni::Env;
use jni::objects::JLongArray;

use crate::guard::{Failure, Result};
use crate::{handles, import};

/// The columns of one batch.
pub(crate) struct Columns(pub(crate) Vec<ArrayRef>);

pub(crate) fn of_handle(handle: i64) -> Result<Vec<ArrayRef>> {
    handles::with(handle, |Columns(columns): &mut Columns| Ok(columns.clone()))
}

/// The addresses of each column's two structs.
fn structs(env: &Env, arrays: &JLongArray, schemas: &JLongArray) -> Result<Vec<(i64, i64)>> {
    let read = |array: &JLongArray| -> Result<_> {
        let mut addresses = vec![0; array.len(env)?];
        array.get_region(env, 0, &mut addresses)?;
        Ok(addresses)
    };
    let (arrays, schemas) = (read(arrays)?, read(schemas)?);
    if arrays.len() != schemas.len() || arrays.contains(&0) || schemas.contains(&0) {
        return Err(Failure::invalid("each column needs an array and a schema"));
    }
    Ok(arrays.into_iter().zip(schemas).collect())
}

// Takes the first `rows` of each array. All structs are released, also if this fails.
entry_point!("columnsImport", |env,
                               arrays: JLongArray<'a>,
                               schemas: JLongArray<'a>,
                               rows: i32|
 -> i64 {
    // SAFETY: `Columns` passes structs that it has zeroed, and that a producer may have filled.
    let own = |(array, schema): (i64, i64)| unsafe {
        (FFI_ArrowArray::from_raw(array as *mut _), FFI_ArrowSchema::from_raw(schema as *mut _))
    };
    let owned = Vec::from_iter(structs(env, &arrays, &schemas)?.into_iter().map(own));
    let column = |(array, schema)| {
        // SAFETY: the producer has filled both structs for the same column.
        let array = unsafe { import::import_array(array, &schema) }?;
        let rows = usize::try_from(rows).ok().filter(|rows| *rows <= array.len());
        Ok(array
            .slice(0, rows.ok_or_else(|| Failure::invalid("a column is shorter than its batch"))?))
    };
    Ok(handles::open(Columns(owned.into_iter().map(column).collect::<Result<_>>()?)))
});

entry_point!("columnsExport", |env,
                               columns: i64,
                               arrays: JLongArray<'a>,
                               schemas: JLongArray<'a>|
 -> () {
    let (columns, structs) = (of_handle(columns)?, structs(env, &arrays, &schemas)?);
    if columns.len() != structs.len() {
        return Err(Failure::invalid("the batch has another number of columns"));
    }
    for (column, (array, schema)) in columns.iter().zip(structs) {
        let field = arrow_schema::Field::new("", column.data_type().clone(), true);
        let described = FFI_ArrowSchema::try_from(&field)?;
        // SAFETY: the caller passes the addresses of a consumer's empty structs.
        unsafe {
            (schema as *mut FFI_ArrowSchema).write_unaligned(described);
            (array as *mut FFI_ArrowArray).write_unaligned(FFI_ArrowArray::new(&column.to_data()));
        }
    }
    Ok(())
});
