//! Entry points for plans and writers.

use std::sync::Arc;

use frazil_core::{
    Flushed, IndexMetrics, TableAddress, TableRef, WritePlan, WriteRequest, Writer, WriterSettings,
};
use jni::objects::{JByteArray, JIntArray};
use serde::Deserialize;

use crate::batch::Batch;
use crate::message::{bytes, reply, request};
use crate::{foreign, handles};

#[derive(Deserialize)]
struct PlanRequest {
    table: TableAddress,
    #[serde(flatten)]
    write: WriteRequest,
}

entry_point!("planCreate", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let PlanRequest { table, write } = request(env, &json)?;
    bytes(env, &WritePlan::new(&TableRef::open(&table)?, write)?.to_bytes()?)
});

entry_point!("planDescribe", |env, plan: JByteArray<'a>| -> JByteArray<'a> {
    reply(env, WritePlan::from_bytes(&env.convert_byte_array(&plan)?)?.routing()?)
});

entry_point!("pendingDescribe", |env, pending: JByteArray<'a>| -> JByteArray<'a> {
    reply(env, Flushed::of(&env.convert_byte_array(&pending)?)?)
});

#[derive(Deserialize)]
struct Settings {
    table: TableAddress,
    #[serde(flatten)]
    task: WriterSettings,
}

entry_point!("writerOpen", |env, plan: JByteArray<'a>, settings: JByteArray<'a>| -> i64 {
    let plan = WritePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let Settings { table, task } = request(env, &settings)?;
    Ok(handles::open(Writer::new(&TableRef::open(&table)?, plan, &task)?))
});

entry_point!("writerBatchBytes", |_env, writer: i64| -> i64 {
    handles::with(writer, |writer: &mut Writer| Ok(writer.batch_bytes() as i64))
});

entry_point!("writerWriteBatch", |env, writer: i64, batch: i64, counts: JIntArray<'a>| -> bool {
    let columns = handles::with(batch, |batch: &mut Batch| batch.columns(env, &counts))?;
    handles::with(writer, |writer: &mut Writer| Ok(writer.write(&columns)?))?;
    drop(columns);
    handles::with(batch, |batch: &mut Batch| Ok(batch.is_shared()))
});

entry_point!("writerWrite", |_env, writer: i64, array: i64, schema: i64| -> () {
    // SAFETY: the caller of `Writer.write` passes the addresses of a producer's two structs.
    let columns = unsafe { foreign::import(array, schema) }?;
    handles::with(writer, |writer: &mut Writer| Ok(writer.write(&columns)?))
});

entry_point!("writerFlush", |env, writer: i64| -> JByteArray<'a> {
    let pending = handles::with(writer, |writer: &mut Writer| Ok(writer.flush()?))?;
    bytes(env, &pending.unwrap_or_default())
});

entry_point!("writerMemory", |_env, writer: i64, peak: bool| -> i64 {
    handles::with(writer, |writer: &mut Writer| {
        Ok(if peak { writer.peak_memory() } else { writer.memory() } as i64)
    })
});

entry_point!("writerIndex", |_env, writer: i64| -> i64 {
    let metrics = handles::with(writer, |writer: &mut Writer| Ok(writer.index_metrics()))?;
    Ok(metrics.map_or(0, handles::open))
});

entry_point!("indexDescribe", |env, index: i64| -> JByteArray<'a> {
    handles::with(index, |metrics: &mut Arc<IndexMetrics>| reply(env, &**metrics))
});
