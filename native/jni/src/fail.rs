//! The entry point of `FailPoints`, which only tests have.

use frazil_base::fail::{self, Point};
use jni::objects::JByteArray;
use serde::Deserialize;

use crate::handles;
use crate::message::{reply, request};

#[derive(Deserialize)]
#[serde(tag = "op", deny_unknown_fields, rename_all = "kebab-case")]
enum Request {
    Arm { point: Point, table: String, skip: u64, times: u64 },
    Fired { point: Point, table: String },
    ExitAt { step: i64 },
    OpenHandles,
}

entry_point!("call" in "FailPoints", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    match request(env, &json)? {
        Request::Arm { point, table, skip, times } => {
            fail::arm(point, &table, skip, times);
            reply(env, ())
        }
        Request::Fired { point, table } => reply(env, fail::fired(point, &table)),
        Request::ExitAt { step } => {
    fail::exit_at(step);
    reply(env, ())
}
Request::OpenHandles => reply(env, handles::count()),
    }
});
