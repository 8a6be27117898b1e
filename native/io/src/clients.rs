//! Clients of catalogs and stores, shared by the whole process.
//!
//! Engines open a catalog for each call and a reader for each split, and a new client costs a
//! handshake, a token and a look-up. A client that is unused for a while is dropped, and the I/O
//! threads end with the last one.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use serde::Serialize;

use crate::runtime::Runtime;
use frazil_base::error::{Result, err};

const IDLE: Duration = Duration::from_secs(300);

type Client = Arc<dyn Any + Send + Sync>;

struct Entry {
    client: Arc<OnceCell<Client>>,
    used: Instant,
    /// A client's connections belong to the runtime that made them.
    _runtime: Arc<Runtime>,
}

/// The sweeper runs for as long as this is not empty.
static ENTRIES: Mutex<BTreeMap<Vec<u8>, Entry>> = Mutex::new(BTreeMap::new());

fn entries() -> MutexGuard<'static, BTreeMap<Vec<u8>, Entry>> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the shared client of this type for `key`. If it is missing, one caller builds it.
pub fn shared<T: Send + Sync + 'static>(
    key: impl Serialize,
    build: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let key = postcard::to_stdvec(&(std::any::type_name::<T>(), key))
        .map_err(|e| err!(Internal, "cannot name a client: {e}"))?;
    let runtime = Runtime::shared()?;
    let cell = {
        let mut entries = entries();
        if entries.is_empty() {
            (std::thread::Builder::new().name("frazil-clients".into()).spawn(sweep))
                .map_err(|e| err!(Storage, "cannot start a thread: {e}"))?;
        }
        let used = Instant::now();
        let entry =
            entries.entry(key).or_insert(Entry { client: Arc::default(), used, _runtime: runtime });
        entry.used = used;
        entry.client.clone()
    };
    let client = cell.get_or_try_init(|| build().map(|client| Arc::new(client) as Client))?;
    client.clone().downcast().map_err(|_| err!(Internal, "two kinds of clients have one name"))
}

fn sweep() {
    loop {
        std::thread::sleep(IDLE / 10);
        let mut entries = entries();
        let is_idle = |_: &Vec<u8>, entry: &mut Entry| {
            if entry.client.get().is_some_and(|client| Arc::strong_count(client) > 1) {
                entry.used = Instant::now();
            }
            entry.used.elapsed() > IDLE
        };
        let idle: Vec<_> = entries.extract_if(.., is_idle).collect();
        let done = entries.is_empty();
        // Dropping the runtime waits for its threads, so it must not happen under the lock.
        drop(entries);
        drop(idle);
        if done {
            return;
        }
    }
}
