//! Small files of an object store, fetched whole before they are needed.
//!
//! A load reads each file several times: for its hash, its format, its sample and its rows. One
//! request at a time, those round trips would take far longer than the work.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::{Found, Storage};

const FILE_BYTES: u64 = 1 << 20;
const ALL_BYTES: u64 = 64 << 20;
/// What a file counts for at least, for its name and its task.
const LEAST_BYTES: u64 = 4 << 10;
const FILES_AHEAD: usize = 48;

/// None if the read failed. Whoever needs the file then reads it again, and reports the error.
type Content = Shared<BoxFuture<'static, Option<Bytes>>>;

#[derive(Default)]
pub(super) struct SmallFiles {
    contents: HashMap<String, Content>,
    /// The locations and sizes, oldest first.
    order: VecDeque<(String, u64)>,
    bytes: u64,
}

impl Storage {
    /// A storage that keeps what [`expect`](Self::expect) fetches, for as long as it lives. It does
    /// not notice if such a file changes.
    pub fn keeping_small_files(self) -> Self {
        Self { small_files: Some(Arc::new(Mutex::default())), ..self }
    }

    /// Starts to fetch the first few of the files that will be read next, if they are small.
    pub fn expect<'a>(&self, files: impl IntoIterator<Item = &'a Found>) {
        let Some(held) = &self.small_files else {
            return;
        };
        let mut held = held.lock().unwrap_or_else(PoisonError::into_inner);
        for file in files.into_iter().take(FILES_AHEAD) {
            if file.is_local()
                || file.size > FILE_BYTES
                || held.contents.contains_key(&file.location)
            {
                continue;
            }
            let Ok(read) = self.stored_parts(&file.location, std::slice::from_ref(&(0..file.size)))
            else {
                continue;
            };
            let size = file.size.max(LEAST_BYTES);
            while held.bytes + size > ALL_BYTES
                && let Some((location, size)) = held.order.pop_front()
            {
                held.contents.remove(&location);
                held.bytes -= size;
            }
            let content = self.runtime.spawn(read).map(|parts| parts.ok()?.ok()?.pop());
            held.contents.insert(file.location.clone(), content.boxed().shared());
            held.order.push_back((file.location.clone(), size));
            held.bytes += size;
        }
    }

    pub(super) fn expected(&self, location: &str) -> Option<Content> {
        let held = self.small_files.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        held.contents.get(location).cloned()
    }
}
