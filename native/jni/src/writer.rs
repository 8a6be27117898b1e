//! Entry points for plans and writers.

use std::sync::Arc;

use frazil_catalog::{TableAddress, TableHandle};
use frazil_ingest::messages::{Router, SinkRequest, plan_dynamic};
use frazil_table::index::IndexMetrics;
use frazil_table::write::{Flushed, SinkPlan, WritePlan, WriteRequest, WriterSettings};
use jni::objects::{JByteArray, JIntArray};
use serde::Deserialize;

use crate::guard::Failure;
use crate::message::{bytes, reply, request};
use crate::{handles, import};
use frazil_ingest::sink::SinkWriter;

#[derive(Deserialize)]
struct PlanRequest {
    table: TableAddress,
    write: WriteRequest,
}

entry_point!("planCreate", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let PlanRequest { table, write } = request(env, &json)?;
    bytes(env, &WritePlan::new(&TableHandle::open(&table)?, write)?.to_bytes()?)
});

#[derive(Deserialize)]
struct DynamicRequest {
    table: TableAddress,
    sink: SinkRequest,
}

entry_point!("planDynamic", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let DynamicRequest { table, sink } = request(env, &json)?;
    bytes(env, &plan_dynamic(&TableHandle::open(&table)?, sink)?.to_bytes()?)
});

entry_point!("planDescribe", |env, plan: JByteArray<'a>| -> JByteArray<'a> {
    reply(env, SinkPlan::from_bytes(&env.convert_byte_array(&plan)?)?.routing()?)
});

entry_point!("pendingDescribe", |env, pending: JByteArray<'a>| -> JByteArray<'a> {
    reply(env, Flushed::of(&env.convert_byte_array(&pending)?)?)
});

#[derive(Deserialize)]
struct Settings {
    table: TableAddress,
    task: WriterSettings,
}

entry_point!("writerOpen", |env, plan: JByteArray<'a>, settings: JByteArray<'a>| -> i64 {
    let plan = SinkPlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let Settings { table, task } = request(env, &settings)?;
    Ok(handles::open(SinkWriter::new(&TableHandle::open(&table)?, plan, &task)?))
});

entry_point!("writerBatchBytes", |_env, writer: i64| -> i64 {
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.batch_bytes() as i64))
});

entry_point!("writerAddInput", |env, writer: i64, target: JByteArray<'a>| -> i32 {
    let target = request(env, &target)?;
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.add_input(&target)? as i32))
});

// A negative `input` means messages, and `rejected` may be null.
entry_point!("writerWrite", |env,
                             writer: i64,
                             input: i32,
                             array: i64,
                             schema: i64,
                             rejected: JByteArray<'a>|
 -> () {
    // SAFETY: `Writer` passes the addresses of a producer's two structs.
    let columns = unsafe { import::import(array, schema) }?;
    let rejected = if rejected.is_null() { Vec::new() } else { request(env, &rejected)? };
    handles::with(writer, |sink: &mut SinkWriter| {
        Ok(match usize::try_from(input) {
            Ok(input) => sink.writer.write_input(input, &columns, rejected),
            Err(_) => sink.write_messages(&columns),
        }?)
    })
});

entry_point!("writerWriteColumns", |_env, writer: i64, batch: i64| -> () {
    let columns = crate::columns::of_handle(batch)?;
    handles::with(writer, |sink: &mut SinkWriter| {
        Ok(sink.writer.write_input(0, &columns, Vec::new())?)
    })
});

entry_point!("writerWritePack", |env, writer: i64, pack: JByteArray<'a>| -> () {
    let pack = env.convert_byte_array(&pack)?;
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.write_pack(&pack)?))
});

entry_point!("routerOpen", |env, plan: JByteArray<'a>, table: JByteArray<'a>| -> i64 {
    let SinkPlan::Dynamic(plan) = SinkPlan::from_bytes(&env.convert_byte_array(&plan)?)? else {
        return Err(Failure::invalid("the plan is not for messages"));
    };
    let table = TableHandle::open(&request(env, &table)?)?;
    Ok(handles::open(Router::new(table.catalog(), &plan)?))
});

entry_point!("routerRoute", |env, router: i64, array: i64, schema: i64| -> JIntArray<'a> {
    // SAFETY: `Router` passes the addresses of a producer's two structs.
    let columns = unsafe { import::import(array, schema) }?;
    let routes = handles::with(router, |router: &mut Router| Ok(router.route(&columns)?))?;
    let array = JIntArray::new(env, routes.len())?;
    array.set_region(env, 0, &routes)?;
    Ok(array)
});

entry_point!("writerFlush", |env, writer: i64| -> JByteArray<'a> {
    let pending = handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.flush()?))?;
    bytes(env, &pending.unwrap_or_default())
});

entry_point!("writerMemory", |_env, writer: i64, peak: bool| -> i64 {
    handles::with(writer, |sink: &mut SinkWriter| {
        Ok(if peak { sink.writer.peak_memory() } else { sink.writer.memory() } as i64)
    })
});

entry_point!("writerIndex", |_env, writer: i64| -> i64 {
    let metrics = handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.index_metrics()))?;
    Ok(metrics.map_or(0, handles::open))
});

entry_point!("indexDescribe", |env, index: i64| -> JByteArray<'a> {
    handles::with(index, |metrics: &mut Arc<IndexMetrics>| reply(env, &**metrics))
});
