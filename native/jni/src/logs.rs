//! Queues the core's log records until a Java thread takes them to SLF4J.

use std::fmt::{Debug, Write};
use std::sync::{Mutex, PoisonError};

use jni::objects::JByteArray;
use serde::Serialize;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

use crate::message;

/// Later records are dropped while this many wait.
const CAPACITY: usize = 1000;

#[derive(Serialize)]
struct Record {
    level: &'static str,
    message: String,
}

static QUEUE: Mutex<Vec<Record>> = Mutex::new(Vec::new());

pub(crate) fn start() {
    // Each loaded copy of the library has its own global, so only a second start finds it set.
    drop(tracing::subscriber::set_global_default(Queue));
}

entry_point!("drainLogs", |env| -> JByteArray<'a> {
    let records = std::mem::take(&mut *QUEUE.lock().unwrap_or_else(PoisonError::into_inner));
    match records.is_empty() {
        true => Ok(JByteArray::default()),
        false => message::reply(env, records),
    }
});

struct Queue;

impl Subscriber for Queue {
    /// Other crates' records are left out: they may quote a request, with its credentials.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
            && *metadata.level() <= Level::DEBUG
            && metadata.target().starts_with("frazil")
    }

    fn event(&self, event: &Event) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| {
            write!(message, "{value:?}").unwrap_or_default()
        });
        let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        if queue.len() < CAPACITY {
            let level = event.metadata().level().as_str();
            queue.push(Record { level, message });
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
