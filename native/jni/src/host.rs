//! Takes the core's questions to `dev.frazil.bridge.Host`, on the Java thread that called in.

use frazil_base::error::{Error, ErrorKind};
use jni::objects::{JByteArray, JValue};
use jni::{Env, JavaVM, jni_sig, jni_str};

pub(crate) fn ask(question: &[u8]) -> frazil_base::error::Result<Vec<u8>> {
    let call = |env: &mut Env| {
        let question = env.byte_array_from_slice(question)?;
        let answer = env.call_static_method(
            jni_str!("dev/frazil/bridge/Host"),
            jni_str!("answer"),
            jni_sig!("([B)[B"),
            &[JValue::Object(&question)],
        );
        // `answer` catches what it can. The core goes on after an error, and may call in again.
        env.exception_clear();
        let answer = env.cast_local::<JByteArray>(answer?.l()?)?;
        env.convert_byte_array(&answer)
    };
    JavaVM::singleton().and_then(|vm| vm.with_local_frame(16, call)).map_err(
        |error: jni::errors::Error| {
            Error::new(ErrorKind::Internal, format!("a call into the JVM failed: {error}"))
        },
    )
}
