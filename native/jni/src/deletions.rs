//! Entry points for the rows that a task deletes.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use frazil_table::write::Deletions;
use jni::objects::JByteArray;

use crate::guard::Failure;
use crate::message::{bytes, request};
use crate::{handles, import};

entry_point!("deletionsOpen", |_env| -> i64 { Ok(handles::open(Deletions::default())) });

// Takes a column of file numbers and one of positions.
entry_point!("deletionsAdd", |_env, deletions: i64, array: i64, schema: i64| -> () {
    // SAFETY: `Deletions` passes the addresses of a producer's two structs.
    let columns = unsafe { import::import(array, schema) }?;
    let [Some(files), Some(positions)] =
        [0, 1].map(|at| columns.get(at)?.as_primitive_opt::<Int64Type>())
    else {
        return Err(Failure::internal("deleted rows are not numbers"));
    };
    let rows = files.values().iter().zip(positions.values());
    let rows = rows.map(|(file, position)| (*file as usize, *position as u64));
    handles::with(deletions, |deletions: &mut Deletions| {
        deletions.add(rows);
        Ok(())
    })
});

entry_point!("deletionsFinish", |env, deletions: i64, paths: JByteArray<'a>| -> JByteArray<'a> {
    let paths: Vec<String> = request(env, &paths)?;
    bytes(env, &handles::with(deletions, |all: &mut Deletions| Ok(all.to_bytes(&paths)?))?)
});
