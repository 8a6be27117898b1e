//! Entry points for the packs of a shuffle by partition.

use frazil_table::write::{Packer, WritePlan};
use jni::objects::JByteArray;

use crate::message::bytes;
use crate::{columns, handles, import};

entry_point!("packerOpen", |env, plan: JByteArray<'a>, routes: i32| -> i64 {
    let plan = WritePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    Ok(handles::open(Packer::new(&plan, routes as usize)?))
});

entry_point!("packerAdd", |_env, packer: i64, array: i64, schema: i64| -> bool {
    // SAFETY: `Packer` passes the addresses of a producer's two structs.
    let columns = unsafe { import::import(array, schema) }?;
    handles::with(packer, |packer: &mut Packer| Ok(packer.add(&columns)?))
});

entry_point!("packerAddColumns", |_env, packer: i64, batch: i64| -> bool {
    let columns = columns::of_handle(batch)?;
    handles::with(packer, |packer: &mut Packer| Ok(packer.add(&columns)?))
});

// Returns no bytes if there is no further pack.
entry_point!("packerNext", |env, packer: i64| -> JByteArray<'a> {
    let pack = handles::with(packer, |packer: &mut Packer| Ok(packer.next_pack()?))?;
    bytes(env, &pack.unwrap_or_default())
});
