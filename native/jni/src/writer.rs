//! Entry points for plans and writers.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use frazil_catalog::{Catalog, TableAddress, TableHandle};
use frazil_ingest::debezium::route_event;
use frazil_table::index::IndexMetrics;
use frazil_table::write::{Flushed, SinkPlan, WritePlan, WriteRequest, Writer, WriterSettings};
use jni::objects::{JByteArray, JIntArray};
use serde::Deserialize;

use crate::guard::Failure;
use crate::message::{bytes, reply, request};
use crate::{handles, import};
use frazil_ingest::sink::{SinkWriter, plan_dynamic};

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
    options: BTreeMap<String, String>,
}

entry_point!("planDynamic", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let DynamicRequest { table, options } = request(env, &json)?;
    bytes(env, &plan_dynamic(&Catalog::open(&table.properties)?, options)?.to_bytes()?)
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
    Ok(handles::open(SinkWriter::new(Writer::new(&TableHandle::open(&table)?, plan, &task)?)))
});

entry_point!("writerBatchBytes", |_env, writer: i64| -> i64 {
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.batch_bytes() as i64))
});

entry_point!("writerAddInput", |env, writer: i64, target: JByteArray<'a>| -> i32 {
    let target = request(env, &target)?;
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.add_input(&target)? as i32))
});

// A negative `input` means change events, and `rejected` may be null.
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
            Err(_) => sink.write_events(&columns),
        }?)
    })
});

// Takes a column of keys and one of values.
entry_point!("routeEvents", |env, array: i64, schema: i64| -> JIntArray<'a> {
    // SAFETY: `Writer` passes the addresses of a producer's two structs.
    let columns = unsafe { import::import(array, schema) }?;
    let [Some(keys), Some(values)] = [0, 1].map(|at| columns.get(at)?.as_binary_opt::<i32>())
    else {
        return Err(Failure::internal("events are not binary"));
    };
    let route = |row| route_event(keys.value(row), values.value(row));
    let routes: Vec<_> = (0..columns[0].len()).map(route).collect();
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
