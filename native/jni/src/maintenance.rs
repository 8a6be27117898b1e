//! Entry points for maintenance.

use std::path::PathBuf;

use frazil_catalog::{TableAddress, TableHandle};
use frazil_table::maintain::{Maintenance, Schedule, Task, run_task};
use frazil_table::procedure::Call;
use frazil_table::write::WritePlan;
use jni::objects::JByteArray;
use serde::Deserialize;

use crate::handles;
use crate::message::{Parts, byte_arrays, bytes, reply, reply_with_parts, request};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Opening {
    spill_directory: PathBuf,
    table: TableAddress,
    call: Call,
    parallelism: usize,
}

entry_point!("maintenanceOpen", |env, json: JByteArray<'a>| -> i64 {
    let Opening { table, call, parallelism, spill_directory } = request(env, &json)?;
    let operation = call.into_operation()?;
    Ok(handles::open(Maintenance::plan(
        &TableHandle::open(&table)?,
        operation,
        parallelism,
        &spill_directory,
    )?))
});

entry_point!("maintenanceNext", |env, maintenance: i64| -> Parts<'a> {
    let (parallelism, tasks) = handles::with(maintenance, |maintenance: &mut Maintenance| {
        Ok((maintenance.extent().0, maintenance.next_tasks()?))
    })?;
    reply_with_parts(env, parallelism, tasks.into_iter().map(|task| task.0).collect())
});

entry_point!("maintenanceCommit", |env, maintenance: i64, results: Parts<'a>| -> () {
    let results = byte_arrays(env, &results)?;
    handles::with(maintenance, |maintenance: &mut Maintenance| Ok(maintenance.commit(&results)?))
});

entry_point!("maintenanceFinish", |env, maintenance: i64| -> JByteArray<'a> {
    let report =
        handles::with(maintenance, |maintenance: &mut Maintenance| Ok(maintenance.finish()?))?;
    reply(env, report)
});

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Worker {
    table: TableAddress,
    spill_directory: PathBuf,
}

entry_point!("maintenanceTask", |env,
                                 task: JByteArray<'a>,
                                 json: JByteArray<'a>|
 -> JByteArray<'a> {
    let Worker { table, spill_directory } = request(env, &json)?;
    let task = Task(env.convert_byte_array(&task)?);
    bytes(env, &run_task(&TableHandle::open(&table)?, &task, &spill_directory, &|_| {})?)
});

entry_point!("maintenanceInterval", |env, plan: JByteArray<'a>| -> i64 {
    let schedule = Schedule::of(&WritePlan::from_bytes(&env.convert_byte_array(&plan)?)?)?;
    Ok(schedule.map_or(-1, |schedule| schedule.interval.as_nanos().try_into().unwrap_or(i64::MAX)))
});

entry_point!("maintenancePass", |env, plan: JByteArray<'a>, json: JByteArray<'a>| -> () {
    let Worker { table, spill_directory } = request(env, &json)?;
    if let Some(schedule) = Schedule::of(&WritePlan::from_bytes(&env.convert_byte_array(&plan)?)?)?
    {
        schedule.run(&TableHandle::open(&table)?, &spill_directory)?;
    }
    Ok(())
});
