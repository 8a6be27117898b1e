//! Entry points for planning reads.

use frazil_catalog::{TableAddress, TableRef};
use frazil_format::filter::Expression;
use frazil_ingest::source::SourcePlan;
use frazil_table::scan::{Limits, Offset, Planned, ScanRequest, Sizing};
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
    bytes(env, &SourcePlan::new(&TableRef::open(&table)?, scan)?.to_bytes()?)
});

entry_point!("scanDescribe", |env, plan: JByteArray<'a>| -> JByteArray<'a> {
    reply(env, SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?.facts())
});

entry_point!("splitFiles", |env, plan: JByteArray<'a>, split: JByteArray<'a>| -> JByteArray<'a> {
    let plan = SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    reply(env, plan.files_of(&env.convert_byte_array(&split)?)?)
});

#[derive(Deserialize)]
struct Ask {
    table: TableAddress,
    question: Question,
}

/// Offsets travel as the JSON text that engines store.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Question {
    Batch(Expression, Sizing),
    Newest,
    InitialOffset,
    NextOffset(String, Limits),
    Between(String, String, Sizing),
}

fn offset(text: &str) -> Result<Offset> {
    serde_json::from_str(text)
        .map_err(|e| Failure::invalid(format!("{text} is not a stream's offset: {e}")))
}

fn answer(
    table: &TableRef,
    plan: SourcePlan,
    question: Question,
) -> Result<(serde_json::Value, Vec<Vec<u8>>)> {
    let text = |offset: Offset| {
        Ok((serde_json::to_string(&offset).map_err(Failure::internal)?.into(), Vec::new()))
    };
    let splits = |planned: Planned| {
        Ok((json!(planned), planned.splits.into_iter().map(|split| split.split).collect()))
    };
    match question {
        Question::Batch(also, sizing) => splits(plan.batch(table, &also, sizing)?),
        Question::Newest => Ok((plan.stream(table)?.newest()?.into(), Vec::new())),
        Question::InitialOffset => text(plan.stream(table)?.initial_offset()?),
        Question::NextOffset(start, limits) => {
            text(plan.stream(table)?.next_offset(offset(&start)?, limits)?)
        }
        Question::Between(start, end, sizing) => {
            splits(plan.stream(table)?.between(offset(&start)?, offset(&end)?, sizing)?)
        }
    }
}

entry_point!("scanPlan", |env, plan: JByteArray<'a>, json: JByteArray<'a>| -> Parts<'a> {
    let Ask { table, question } = request(env, &json)?;
    let plan = SourcePlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let (answer, splits) = answer(&TableRef::open(&table)?, plan, question)?;
    reply_with_parts(env, answer, splits)
});
