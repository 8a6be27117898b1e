//! Entry points for the rows that a task deletes.

use frazil_table::write::Deletions;
use jni::objects::{JByteArray, JLongArray};

use crate::handles;
use crate::message::{bytes, request};

entry_point!("deletionsOpen", |_env| -> i64 { Ok(handles::open(Deletions::default())) });

// Takes each row's file number and then its position.
entry_point!("deletionsAdd", |env, deletions: i64, rows: JLongArray<'a>, length: i32| -> () {
    let mut numbers = vec![0; length.max(0) as usize];
    rows.get_region(env, 0, &mut numbers)?;
    let rows = numbers.as_chunks().0.iter().map(|[file, at]| (*file as usize, *at as u64));
    handles::with(deletions, |deletions: &mut Deletions| {
        deletions.add(rows);
        Ok(())
    })
});

entry_point!("deletionsFinish", |env, deletions: i64, paths: JByteArray<'a>| -> JByteArray<'a> {
    let paths: Vec<String> = request(env, &paths)?;
    bytes(env, &handles::with(deletions, |all: &mut Deletions| Ok(all.to_bytes(&paths)?))?)
});
