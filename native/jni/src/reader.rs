//! Entry points for readers.

use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::DataType;
use frazil_base::columns::new_struct;
use frazil_base::definition::Field;
use frazil_catalog::{TableAddress, TableHandle};
use frazil_ingest::source::{SourcePlan, SourceReader};
use frazil_table::read::Position;
use frazil_table::write::{from_storage, to_standard};
use jni::objects::{JByteArray, JIntArray, JLongArray};

use crate::columns::Columns;
use crate::guard::{Failure, Result};

use crate::handles;
use crate::message::request;

#[derive(serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Settings {
    table: TableAddress,
    spill_directory: std::path::PathBuf,
}

struct SplitReader {
    reader: SourceReader,
    /// The type of the last batch.
    sent: Option<DataType>,
    fields: Vec<Field>,
    /// The columns of the last batch.
    last: Vec<ArrayRef>,
}

/// A batch that Java is reading. It lasts until its own handle is closed, whatever becomes of its reader.
struct ExportedBatch(#[expect(dead_code, reason = "Java has its address")] Box<Structs>);

struct Structs {
    array: FFI_ArrowArray,
    schema: Option<FFI_ArrowSchema>,
}

entry_point!("readerOpen", |env,
                            settings: JByteArray<'a>,
                            plan: JByteArray<'a>,
                            split: JByteArray<'a>,
                            file: i32,
                            row: i64|
 -> i64 {
    let plan = SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let Settings { table, spill_directory } = request(env, &settings)?;
    let table = TableHandle::open(&table)?;
    let from = Position { file: file as usize, row };
    let fields = plan.plan_info().columns;
    let reader = plan.read(&table, &env.convert_byte_array(&split)?, from, &spill_directory)?;
    Ok(handles::open(SplitReader { reader, sent: None, fields, last: Vec::new() }))
});

// Returns the bytes read so far. Unless the split is at its end, there follow the number of the
// batch's file and its number of rows. With `exports` there follow its handle, and the addresses of
// its array and of its schema. The last is 0 if the type is that of the batch before. The batch's
// last column has the rows' positions.
entry_point!("readerNext", |env, reader: i64, exports: bool| -> JLongArray<'a> {
    let numbers =
        handles::with(reader, |SplitReader { reader, sent, last, .. }: &mut SplitReader| {
            last.clear();
            let Some(mut rows) = reader.next_rows()? else {
                return Ok(vec![reader.bytes_read() as i64]);
            };
            last.clone_from(&rows.columns);
            let mut numbers =
                vec![reader.bytes_read() as i64, rows.file as i64, rows.positions.len() as i64];
            if !exports {
                return Ok(numbers);
            }
            rows.columns.push(Arc::new(Int64Array::from(rows.positions)) as ArrayRef);
            let data = new_struct(rows.columns, None)?.to_data();
            let is_new = sent.replace(data.data_type().clone()).as_ref() != Some(data.data_type());
            let schema = is_new.then(|| FFI_ArrowSchema::try_from(data.data_type())).transpose()?;
            let structs = Box::new(Structs { array: FFI_ArrowArray::new(&data), schema });
            let array = &raw const structs.array as i64;
            let schema = structs.schema.as_ref().map_or(0, |schema| &raw const *schema as i64);
            let handle = handles::open(ExportedBatch(structs));
            numbers.extend([handle, array, schema]);
            Ok(numbers)
        })?;
    let array = JLongArray::new(env, numbers.len())?;
    array.set_region(env, 0, &numbers)?;
    Ok(array)
});

// Returns the handle of some columns of the last batch, in the types that writers take or in Spark's.
entry_point!("readerColumns", |env,
                               reader: i64,
                               positions: JIntArray<'a>,
                               standard: bool|
 -> i64 {
    let mut picks = vec![0; positions.len(env)?];
    positions.get_region(env, 0, &mut picks)?;
    let columns = handles::with(reader, |SplitReader { fields, last, .. }: &mut SplitReader| {
        let column = |at: &i32| match (fields.get(*at as usize), last.get(*at as usize)) {
            (Some(field), Some(column)) if standard => Ok(to_standard(field, column)?),
            (Some(field), Some(column)) => {
                Ok(from_storage(std::slice::from_ref(field), std::slice::from_ref(column))?
                    .remove(0))
            }
            _ => Err(Failure::invalid("the reader has no such column, or no batch")),
        };
        picks.iter().map(column).collect::<Result<_>>()
    })?;
    Ok(handles::open(Columns(columns)))
});

entry_point!("releaseCaches", |_env| -> () {
    frazil_table::read::release_caches();
    Ok(())
});
