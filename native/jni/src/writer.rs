//! Entry points for plans and writers.

use std::collections::BTreeMap;
use std::sync::Arc;

use frazil_catalog::{Catalog, TableAddress, TableRef};
use frazil_ingest::debezium::route_event;
use frazil_table::index::IndexMetrics;
use frazil_table::write::{Flushed, SinkPlan, WritePlan, WriteRequest, Writer, WriterSettings};
use jni::objects::{JByteArray, JIntArray, JObjectArray};
use serde::Deserialize;

use crate::batch::Batch;
use crate::message::{byte_arrays, bytes, reply, request};
use crate::{handles, import};
use frazil_ingest::sink::{SinkWriter, plan_dynamic};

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
    #[serde(flatten)]
    task: WriterSettings,
}

entry_point!("writerOpen", |env, plan: JByteArray<'a>, settings: JByteArray<'a>| -> i64 {
    let plan = SinkPlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let Settings { table, task } = request(env, &settings)?;
    Ok(handles::open(SinkWriter::new(Writer::new(&TableRef::open(&table)?, plan, &task)?)))
});

entry_point!("writerBatchBytes", |_env, writer: i64| -> i64 {
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.batch_bytes() as i64))
});

entry_point!("writerAddInput", |env, writer: i64, target: JByteArray<'a>| -> i32 {
    let target = request(env, &target)?;
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.add_input(&target)? as i32))
});

// A negative `input` means change events, and `faults` may be null.
entry_point!("writerWriteBatch", |env,
                                  writer: i64,
                                  input: i32,
                                  batch: i64,
                                  counts: JIntArray<'a>,
                                  faults: JByteArray<'a>|
 -> bool {
    let faults = if faults.is_null() { Vec::new() } else { request(env, &faults)? };
    let columns = handles::with(batch, |batch: &mut Batch| batch.columns(env, &counts))?;
    handles::with(writer, |sink: &mut SinkWriter| {
        Ok(match usize::try_from(input) {
            Ok(input) => sink.writer.write_input(input, &columns, faults),
            Err(_) => sink.write_events(&columns),
        }?)
    })?;
    drop(columns);
    handles::with(batch, |batch: &mut Batch| Ok(batch.is_shared()))
});

// Takes each event's key and then its value.
entry_point!("routeEvents", |env, parts: JObjectArray<'a, JByteArray<'a>>| -> JIntArray<'a> {
    let parts = byte_arrays(env, &parts)?;
    let events = parts.as_chunks().0.iter();
    let routes: Vec<_> = events.map(|[key, value]| route_event(key, value)).collect();
    let array = JIntArray::new(env, routes.len())?;
    array.set_region(env, 0, &routes)?;
    Ok(array)
});

entry_point!("writerWrite", |_env, writer: i64, array: i64, schema: i64| -> () {
    // SAFETY: the caller of `Writer.write` passes the addresses of a producer's two structs.
    let columns = unsafe { import::import(array, schema) }?;
    handles::with(writer, |sink: &mut SinkWriter| Ok(sink.writer.write(&columns)?))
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
