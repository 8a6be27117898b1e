//! How a reader gets at files. On remote storage it reads ahead, within a limit.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use iceberg::spec::NameMapping;

use frazil_base::error::Result;
use frazil_io::storage::{Fetching, Storage};

/// Ranges of a file that were asked for before they were needed.
struct Ahead {
    location: String,
    ranges: Vec<Range<u64>>,
    fetching: Fetching<Vec<Bytes>>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Io {
    storage: Storage,
    bytes_read: Arc<AtomicU64>,
    /// The ids of the fields in files that have none.
    pub(crate) name_mapping: Option<Arc<NameMapping>>,
    ahead: Arc<Mutex<VecDeque<Ahead>>>,
    /// The most bytes that may be read ahead.
    limit: u64,
}

fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end.saturating_sub(range.start)).sum()
}

/// Where each wanted range lies within the `held` ranges. None unless all are held.
fn locate(held: &[Range<u64>], wanted: &[Range<u64>]) -> Option<Vec<(usize, Range<usize>)>> {
    let place = |range: &Range<u64>| {
        let at = held.iter().position(|h| [h.start, range.start, range.end, h.end].is_sorted())?;
        Some((at, (range.start - held[at].start) as usize..(range.end - held[at].start) as usize))
    };
    wanted.iter().map(place).collect()
}

impl Io {
    /// Reads from `storage`. `limit` bounds the bytes that are fetched ahead.
    pub fn new(storage: Storage, name_mapping: Option<NameMapping>, limit: usize) -> Self {
        Self {
            storage,
            bytes_read: Arc::default(),
            name_mapping: name_mapping.map(Arc::new),
            ahead: Arc::default(),
            limit: limit as u64,
        }
    }

    /// The bytes read from storage so far.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    pub(super) fn is_remote(&self, location: &str) -> bool {
        self.storage.is_remote(location)
    }

    fn ahead(&self) -> MutexGuard<'_, VecDeque<Ahead>> {
        self.ahead.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prefetches ranges, for one later `read` that lies within them. To stay within the limit, it
    /// drops the oldest prefetches that are still unread.
    pub fn expect(&self, location: &str, ranges: &[Range<u64>]) {
        let Some(room) = self.limit.checked_sub(length(ranges)) else {
            return;
        };
        let mut ahead = self.ahead();
        if !self.is_remote(location)
            || ahead.iter().any(|other| other.location == location && other.ranges == ranges)
        {
            return;
        }
        while ahead.iter().map(|other| length(&other.ranges)).sum::<u64>() > room {
            ahead.pop_front();
        }
        // The read itself will meet the same error, and report it.
        if let Ok(fetching) = self.storage.fetch(location, ranges) {
            self.bytes_read.fetch_add(length(ranges), Ordering::Relaxed);
            ahead.push_back(Ahead { location: location.into(), ranges: ranges.into(), fetching });
        }
    }

    pub(crate) fn read(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let expected = {
            let mut ahead = self.ahead();
            let own = ahead.iter().enumerate().filter(|(_, other)| other.location == location);
            let found = own.filter_map(|(at, own)| Some((at, locate(&own.ranges, ranges)?))).next();
            found.and_then(|(at, places)| Some((ahead.remove(at)?, places)))
        };
        let Some((ahead, places)) = expected else {
            self.bytes_read.fetch_add(length(ranges), Ordering::Relaxed);
            return self.storage.read_ranges(location, ranges);
        };
        let parts = ahead.fetching.wait()?;
        Ok(places.into_iter().map(|(at, range)| parts[at].slice(range)).collect())
    }

    /// Reads one range of a file.
    pub fn read_one(&self, location: &str, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read(location, std::slice::from_ref(&range))?.pop().unwrap_or_default())
    }
}
