//! Exports the batches that a Java object supplies as a stream of the Arrow C data interface.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, Field, Schema};
use jni::objects::{JByteArray, JObject};
use jni::refs::Global;
use jni::{Env, JavaVM, jni_sig, jni_str};

use crate::columns::of_handle;
use crate::guard::{Failure, Result};

/// Asks a `ColumnStream` for its next batch.
fn next(source: &Global<JObject<'static>>) -> Result<Option<RecordBatch>> {
    let ask = |env: &mut Env| {
        let handle = env.call_method(source, jni_str!("next"), jni_sig!("()J"), &[]);
        // `next` catches what it can.
        env.exception_clear();
        handle?.j()
    };
    match JavaVM::singleton()?.attach_current_thread(ask)? {
        0 => Ok(None),
        ..0 => {
            let describe = |env: &mut Env| {
                let text = env.call_method(source, jni_str!("failure"), jni_sig!("()[B"), &[]);
                env.exception_clear();
                let text = env.cast_local::<JByteArray>(text?.l()?)?;
                env.convert_byte_array(&text)
            };
            let text = JavaVM::singleton()?.attach_current_thread(describe)?;
            // The consumer gets the message as a C string.
            Err(Failure::invalid(String::from_utf8_lossy(&text).replace('\0', " ")))
        }
        handle => {
            let columns = of_handle(handle)?;
            let fields = columns.iter().enumerate().map(|(at, column)| {
                Field::new(format!("col_{at}"), column.data_type().clone(), true)
            });
            Ok(Some(RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns)?))
        }
    }
}

// Fills the struct. The source must have a batch, which tells the stream's schema.
entry_point!("streamExport", |env, source: JObject<'a>, stream: i64| -> () {
    let source = env.new_global_ref(&source)?;
    let first = next(&source)?.ok_or_else(|| Failure::invalid("the stream has no batch"))?;
    let schema = first.schema();
    // A panic must not reach the consumer, which is no Rust of ours.
    let rest = std::iter::from_fn(move || match catch_unwind(AssertUnwindSafe(|| next(&source))) {
        Ok(Ok(batch)) => batch.map(Ok),
        Ok(Err(failure)) => Some(Err(ArrowError::ExternalError(failure.to_string().into()))),
        Err(_) => Some(Err(ArrowError::ExternalError("a defect in Frazil".into()))),
    });
    let batches = RecordBatchIterator::new([Ok(first)].into_iter().chain(rest), schema);
    // SAFETY: `ColumnStream` passes the address of its own empty struct.
    unsafe {
        (stream as *mut FFI_ArrowArrayStream).write(FFI_ArrowArrayStream::new(Box::new(batches)))
    };
    Ok(())
});

entry_point!("streamRelease", |_env, stream: i64| -> () {
    // SAFETY: it is the struct above, which is marked as released if a consumer has taken it.
    drop(unsafe { FFI_ArrowArrayStream::from_raw(stream as *mut _) });
    Ok(())
});
