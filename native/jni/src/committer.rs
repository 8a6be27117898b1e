//! Entry points for committers.

use std::collections::BTreeMap;

use frazil_catalog::{TableAddress, TableHandle};
use frazil_format::filter::Expression;
use frazil_table::commit::{Checkpoint, Committer, Removal, prepare_part};
use frazil_table::scan::ScanPlan;
use frazil_table::write::{RecordCounts, SinkPlan};
use jni::objects::JByteArray;
use serde::Deserialize;

use crate::handles;
use crate::message::{Parts, byte_arrays, bytes, reply, request};
use frazil_ingest::load_progress::open_committer;

fn slices(parts: &[Vec<u8>]) -> Vec<&[u8]> {
    parts.iter().map(Vec::as_slice).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Settings {
    spill_directory: std::path::PathBuf,
    table: TableAddress,
    summary: BTreeMap<String, String>,
}

entry_point!("committerOpen", |env, plan: JByteArray<'a>, settings: JByteArray<'a>| -> i64 {
    let plan = SinkPlan::from_bytes(&env.convert_byte_array(&plan)?)?;
    let Settings { table, summary, spill_directory } = request(env, &settings)?;
    Ok(handles::open(open_committer(TableHandle::open(&table)?, plan, summary, spill_directory)?))
});

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Preparation {
    checkpoint: Checkpoint,
    flushed_at: Vec<i64>,
    last: bool,
}

entry_point!("committerPrepare", |env,
                                  committer: i64,
                                  json: JByteArray<'a>,
                                  pending: Parts<'a>|
 -> JByteArray<'a> {
    let Preparation { checkpoint, flushed_at, last } = request(env, &json)?;
    let pending = byte_arrays(env, &pending)?;
    let flushed: Vec<_> = flushed_at.into_iter().zip(slices(&pending)).collect();
    let prepared = handles::with(committer, |committer: &mut Committer| {
        Ok(match last {
            true => committer.prepare_last(checkpoint, &flushed),
            false => committer.prepare(checkpoint, &flushed),
        }?)
    })?;
    bytes(env, &prepared)
});

entry_point!("committerIdentity", |env, committer: i64| -> JByteArray<'a> {
    bytes(
        env,
        &handles::with(committer, |committer: &mut Committer| Ok(committer.committer_identity()?))?,
    )
});

entry_point!("preparePart", |env,
                             committer_identity: JByteArray<'a>,
                             json: JByteArray<'a>,
                             pending: Parts<'a>|
 -> JByteArray<'a> {
    let Preparation { checkpoint, flushed_at, .. } = request(env, &json)?;
    let pending = byte_arrays(env, &pending)?;
    let flushed: Vec<_> = flushed_at.into_iter().zip(slices(&pending)).collect();
    bytes(env, &prepare_part(&env.convert_byte_array(&committer_identity)?, &checkpoint, &flushed)?)
});

entry_point!("committerCheckErrorLimits", |_env, committer: i64, rows: i64, dirty: i64| -> () {
    let record_counts = RecordCounts { rows: rows as u64, dirty: dirty as u64 };
    handles::with(committer, |committer: &mut Committer| {
        Ok(committer.check_error_limits(record_counts)?)
    })
});

#[derive(Deserialize)]
#[serde(
    tag = "op",
    deny_unknown_fields,
    rename_all = "kebab-case",
    rename_all_fields = "kebab-case"
)]
enum Commit {
    Committable { watermark: Option<i64> },
    Epoch { query_id: String, epoch_id: u64, watermark: Option<i64> },
    Once,
}

entry_point!("committerCommit", |env,
                                 committer: i64,
                                 json: JByteArray<'a>,
                                 parts: Parts<'a>|
 -> JByteArray<'a> {
    let commit = request(env, &json)?;
    let parts = byte_arrays(env, &parts)?;
    let parts = slices(&parts);
    let committed = handles::with(committer, |committer: &mut Committer| {
        Ok(match commit {
            Commit::Committable { watermark } => {
                committer.set_watermark(watermark);
                committer.commit_prepared(&parts)
            }
            Commit::Epoch { query_id, epoch_id, watermark } => {
                committer.set_watermark(watermark);
                committer.commit_epoch(&query_id, epoch_id, &parts)
            }
            Commit::Once => committer.commit_once(&parts),
        }?)
    })?;
    reply(env, committed)
});

entry_point!("committerDiscard", |env, committer: i64, pending: Parts<'a>| -> () {
    let pending = byte_arrays(env, &pending)?;
    handles::with(committer, |committer: &mut Committer| Ok(committer.discard(&slices(&pending))?))
});

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Removed {
    Partitions,
    Matching(Expression),
    Files,
    Rows,
}

// For files and rows, the first of the parts is the plan of the read.
entry_point!("committerRemove", |env,
                                 committer: i64,
                                 json: JByteArray<'a>,
                                 parts: Parts<'a>|
 -> () {
    let mut parts = byte_arrays(env, &parts)?.into_iter();
    let mut scan = || ScanPlan::from_bytes(&parts.next().unwrap_or_default()).map(Box::new);
    let removal = match request(env, &json)? {
        Removed::Partitions => Removal::Partitions,
        Removed::Matching(condition) => Removal::Matching(condition),
        Removed::Files => Removal::Files(scan()?, parts.collect()),
        Removed::Rows => Removal::Rows(scan()?, parts.collect()),
    };
    handles::with(committer, |committer: &mut Committer| Ok(committer.remove(removal)?))
});
