//! Takes the core's log records to SLF4J.
//!
//! Only a Java thread may call into the JVM. It passes its own records on at once. Those of our I/O
//! threads wait until a Java thread logs, waits for I/O or returns.

use std::fmt::{Debug, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jni::objects::JValue;
use jni::{Env, JavaVM, jni_sig, jni_str};
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

/// Later records are only counted while this many wait.
const CAPACITY: usize = 1000;

struct Waiting {
    records: Vec<(Level, String)>,
    dropped: usize,
}

static WAITING: Mutex<Waiting> = Mutex::new(Waiting { records: Vec::new(), dropped: 0 });

fn waiting() -> MutexGuard<'static, Waiting> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn start() {
    // Each loaded copy of the library has its own global, so only a second start finds it set.
    drop(tracing::subscriber::set_global_default(Queue));
}

/// Passes on the waiting records, if this is a Java thread with no exception pending.
pub(crate) fn forward() {
    if waiting().records.is_empty() {
        return;
    }
    let send = |env: &mut Env| -> jni::errors::Result<()> {
        if env.exception_check() {
            return Ok(());
        }
        let Waiting { mut records, dropped } =
            std::mem::replace(&mut *waiting(), Waiting { records: Vec::new(), dropped: 0 });
        if dropped > 0 {
            records.push((Level::WARN, format!("{dropped} further log records were dropped")));
        }
        for (level, message) in records {
            let line = env.byte_array_from_slice(format!("{level} {message}").as_bytes())?;
            let class = jni_str!("dev/frazil/bridge/Native");
            let arguments = [JValue::Object(&line)];
            // A logger that fails must not fail the work that it reports on.
            if env
                .call_static_method(class, jni_str!("log"), jni_sig!("([B)V"), &arguments)
                .is_err()
            {
                env.exception_clear();
            }
            env.delete_local_ref(line);
        }
        Ok(())
    };
    // The error says that this thread is not attached.
    drop(JavaVM::singleton().and_then(|vm| vm.with_local_frame(8, send)));
}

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
        let mut waiting = waiting();
        if waiting.records.len() < CAPACITY {
            waiting.records.push((*event.metadata().level(), message));
        } else {
            waiting.dropped += 1;
        }
        drop(waiting);
        forward();
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
