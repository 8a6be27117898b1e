//! Entry points for planning reads.

use std::collections::HashMap;

use frazil_catalog::{TableAddress, TableHandle};
use frazil_format::filter::Expression;
use frazil_ingest::source::SourcePlan;
use frazil_table::scan::{Aggregate, Limits, Offset, Planned, ScanRequest, Sizing};
use jni::objects::JByteArray;
use serde::Deserialize;
use serde_json::json;

use crate::guard::{Failure, Result};
use crate::message::{Parts, bytes, reply, reply_with_parts, request};

#[derive(Deserialize)]
struct Create {
    table: TableAddress,
    scan: ScanRequest,
}

entry_point!("scanCreate", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let Create { table, scan } = request(env, &json)?;
    bytes(env, &SourcePlan::new(&TableHandle::open(&table)?, scan)?.to_bytes()?)
});

entry_point!("scanDescribe", |env, plan: JByteArray<'a>| -> JByteArray<'a> {
    reply(env, SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?.plan_info())
});

entry_point!("splitFiles", |env, plan: JByteArray<'a>, split: JByteArray<'a>| -> JByteArray<'a> {
    let plan = SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    reply(env, plan.files_of(&env.convert_byte_array(&split)?)?)
});

#[derive(Deserialize)]
struct Planning {
    table: TableAddress,
    wanted: Request,
}

/// Offsets travel as the JSON text that engines store.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Request {
    Batch(Expression, Sizing),
    Aggregate(Vec<Aggregate>),
    Newest,
    InitialOffset,
    NextOffset(String, Limits),
    Between(String, String, Sizing),
}

fn offset(text: &str) -> Result<Offset> {
    serde_json::from_str(text)
        .map_err(|e| Failure::invalid(format!("{text} is not a stream's offset: {e}")))
}

/// The reply for planned splits, and their distinct pieces. Each split names its own by number.
fn describe(planned: &Planned) -> (serde_json::Value, Vec<Vec<u8>>) {
    let (mut reply, mut pieces, mut numbers) = (json!(planned), Vec::new(), HashMap::new());
    for (at, split) in planned.splits.iter().enumerate() {
        let own = split.pieces.iter().map(|piece| {
            *numbers.entry((piece.as_ptr(), piece.len())).or_insert_with(|| {
                pieces.push(piece.to_vec());
                pieces.len() - 1
            })
        });
        reply["splits"][at]["pieces"] = own.collect();
    }
    (reply, pieces)
}

fn answer(
    table: &TableHandle,
    plan: SourcePlan,
    wanted: Request,
) -> Result<(serde_json::Value, Vec<Vec<u8>>)> {
    let text = |offset: Offset| {
        Ok((serde_json::to_string(&offset).map_err(Failure::internal)?.into(), Vec::new()))
    };
    let splits = |planned| Ok(describe(&planned));
    match wanted {
        Request::Batch(also, sizing) => splits(plan.batch(table, &also, sizing)?),
        Request::Aggregate(all) => Ok((json!(plan.aggregate(table, &all)?), Vec::new())),
        Request::Newest => Ok((plan.stream(table)?.newest()?.into(), Vec::new())),
        Request::InitialOffset => text(plan.stream(table)?.initial_offset()?),
        Request::NextOffset(start, limits) => {
            text(plan.stream(table)?.next_offset(offset(&start)?, limits)?)
        }
        Request::Between(start, end, sizing) => {
            splits(plan.stream(table)?.between(offset(&start)?, offset(&end)?, sizing)?)
        }
    }
}

entry_point!("scanPlan", |env, plan: JByteArray<'a>, json: JByteArray<'a>| -> Parts<'a> {
    let Planning { table, wanted } = request(env, &json)?;
    let plan = SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let (answer, splits) = answer(&TableHandle::open(&table)?, plan, wanted)?;
    reply_with_parts(env, answer, splits)
});
