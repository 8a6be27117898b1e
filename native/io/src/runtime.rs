//! The threads that do I/O, and interruptible waits for them.
//!
//! Encoding runs on the caller's thread. The runtime is shared by everything in the process that
//! does I/O, and its threads end when the last user is dropped, so that a class loader can go.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::task::JoinHandle;

use frazil_base::error::{Result, err};
use frazil_base::interrupt::check_interrupt;

const WAIT_SLICE: Duration = Duration::from_millis(100);

static SHARED: Mutex<Weak<Runtime>> = Mutex::new(Weak::new());

/// The time in milliseconds since 1970.
pub fn now() -> i64 {
    millis(SystemTime::now())
}

pub(crate) fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

/// The shared Tokio runtime. A spawned task must not hold a reference to it, since dropping the
/// last one waits for the runtime's threads.
#[derive(Debug)]
pub struct Runtime(tokio::runtime::Runtime);

impl Runtime {
    pub(crate) fn shared() -> Result<Arc<Self>> {
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(runtime) = shared.upgrade() {
            return Ok(runtime);
        }
        // These threads do TLS, signing and checksums for all tasks of the process.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(cores.div_ceil(2).max(2))
            .max_blocking_threads((2 * cores).max(16))
            .thread_name("frazil-io")
            .enable_all()
            .build()
            .map_err(|e| err!(Storage, "cannot start I/O threads: {e}"))?;
        let runtime = Arc::new(Self(runtime));
        *shared = Arc::downgrade(&runtime);
        Ok(runtime)
    }

    pub(crate) fn handle(&self) -> tokio::runtime::Handle {
        self.0.handle().clone()
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.0.spawn(task)
    }

    /// Runs a future on this thread until it ends or the thread is interrupted.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let mut future = pin!(future);
        loop {
            let slice = async { tokio::time::timeout(WAIT_SLICE, &mut future).await };
            if let Ok(output) = self.0.block_on(slice) {
                return Ok(output);
            }
            check_interrupt()?;
        }
    }

    pub(crate) fn join<T>(&self, task: &mut JoinHandle<Result<T>>) -> Result<T> {
        self.wait(task)?.map_err(|e| err!(Internal, "an I/O task failed: {e}"))?
    }

    /// Waits for a time, or until the thread is interrupted.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.wait(async { tokio::time::sleep(duration).await })
    }
}
