//! Reads, now or in the background. Ranges that lie close together share a request.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use tokio::task::JoinHandle;

use super::Storage;
use super::location::Service;
use super::store::absent_as_none;
use crate::runtime::Runtime;
use frazil_base::error::{Result, bail, err};

/// How many files [`Storage::read_each`] reads ahead.
const AHEAD: usize = 8;

/// A read that is under way. Dropping it stops it.
pub struct Fetching<T> {
    task: JoinHandle<Result<T>>,
    runtime: Arc<Runtime>,
}

impl<T> Fetching<T> {
    /// Waits for the result.
    pub fn wait(mut self) -> Result<T> {
        self.runtime.join(&mut self.task)
    }
}

impl<T> Drop for Fetching<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn present(content: Option<Bytes>, location: &str) -> Result<Bytes> {
    content.ok_or_else(|| err!(Corrupt, "{location} does not exist"))
}

/// Allocates the buffers on the caller's thread, which will free them. The C library keeps a heap
/// for each thread, so allocating on the many threads that read files would double the memory.
fn buffers(ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
    let buffer = |range: &Range<u64>| {
        let (mut buffer, length) = (Vec::new(), range.end - range.start);
        let reserved = buffer.try_reserve_exact(length as usize);
        reserved.map(|()| buffer).map_err(|_| err!(Corrupt, "cannot read {length} bytes at once"))
    };
    ranges.iter().map(buffer).collect()
}

async fn read_local(
    path: String,
    ranges: Vec<Range<u64>>,
    buffers: Vec<Vec<u8>>,
) -> object_store::Result<Vec<Bytes>> {
    let read = move || {
        let read_all = || {
            let mut file = File::open(&path)?;
            let part = |(range, mut buffer): (Range<u64>, Vec<u8>)| {
                file.seek(SeekFrom::Start(range.start))?;
                (&file).take(range.end - range.start).read_to_end(&mut buffer)?;
                Ok(buffer.into())
            };
            ranges.into_iter().zip(buffers).map(part).collect::<io::Result<_>>()
        };
        read_all().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => object_store::Error::NotFound { path, source: error.into() },
            _ => object_store::Error::Generic { store: "local", source: error.into() },
        })
    };
    tokio::task::spawn_blocking(read).await?
}

impl Storage {
    fn start<T: Send + 'static>(
        &self,
        read: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Fetching<T> {
        Fetching { task: self.runtime.spawn(read), runtime: self.runtime.clone() }
    }

    fn whole(&self, location: &str) -> Result<impl Future<Output = Result<Option<Bytes>>> + use<>> {
        let ((store, path), location) = (self.resolve(location)?, location.to_owned());
        Ok(async move {
            let content = async { store.objects.get(&path).await?.bytes().await };
            absent_as_none(content.await).map_err(store.failed("read", &location))
        })
    }

    fn parts(
        &self,
        location: &str,
        ranges: &[Range<u64>],
    ) -> Result<impl Future<Output = Result<Vec<Bytes>>> + use<>> {
        let stored = self.stored_parts(location, ranges)?;
        let expected = self.expected(location).map(|content| (content, ranges.to_vec()));
        Ok(async move {
            if let Some((content, ranges)) = expected
                && let Some(whole) = content.await
                && ranges.iter().all(|range| range.end <= whole.len() as u64)
            {
                return Ok(ranges
                    .iter()
                    .map(|at| whole.slice(at.start as usize..at.end as usize))
                    .collect());
            }
            stored.await
        })
    }

    pub(super) fn stored_parts(
        &self,
        location: &str,
        ranges: &[Range<u64>],
    ) -> Result<impl Future<Output = Result<Vec<Bytes>>> + use<>> {
        let ((store, path), location) = (self.resolve(location)?, location.to_owned());
        if let Some(Range { start, end }) = ranges.iter().find(|range| range.start > range.end) {
            bail!(Corrupt, "cannot read from byte {start} back to byte {end}");
        }
        let ranges = ranges.to_vec();
        let local = (store.service == Service::Local).then(|| buffers(&ranges)).transpose()?;
        Ok(async move {
            let parts = absent_as_none(match local {
                Some(buffers) => read_local(format!("/{path}"), ranges.clone(), buffers).await,
                None => store.objects.get_ranges(&path, &ranges).await,
            });
            let Some(parts) = parts.map_err(store.failed("read", &location))? else {
                bail!(Corrupt, "the file does not exist");
            };
            if parts.iter().zip(ranges).any(|(part, at)| part.len() as u64 != at.end - at.start) {
                bail!(Corrupt, "the file is shorter than its manifest says");
            }
            Ok(parts)
        })
    }

    /// Reads a whole file, or gives none if it does not exist.
    pub fn read_if_present(&self, location: &str) -> Result<Option<Bytes>> {
        self.runtime.wait(self.whole(location)?)?
    }

    /// Reads a whole file.
    pub fn read(&self, location: &str) -> Result<Bytes> {
        present(self.read_if_present(location)?, location)
    }

    /// Reads files in order, a few of them ahead.
    pub fn read_each<'a>(
        &self,
        locations: impl IntoIterator<Item = &'a str>,
    ) -> impl Iterator<Item = Result<Bytes>> {
        self.read_each_if_present(locations).map(|(at, content)| present(content?, at))
    }

    /// Reads several files at a time, and gives them in order. One that does not exist gives none.
    pub fn read_each_if_present<'a>(
        &self,
        locations: impl IntoIterator<Item = &'a str>,
    ) -> impl Iterator<Item = (&'a str, Result<Option<Bytes>>)> {
        let (mut locations, mut started) = (locations.into_iter(), VecDeque::new());
        std::iter::from_fn(move || {
            let more = locations.by_ref().take(AHEAD - started.len());
            started.extend(more.map(|at| (at, self.whole(at).map(|read| self.start(read)))));
            let (location, read) = started.pop_front()?;
            Some((location, read.and_then(Fetching::wait)))
        })
    }

    /// Reads byte ranges of a file. A file that is too short for them is reported as corrupt.
    pub fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.runtime.wait(self.parts(location, ranges)?)?
    }

    /// Starts [`read_ranges`](Self::read_ranges).
    pub fn fetch(&self, location: &str, ranges: &[Range<u64>]) -> Result<Fetching<Vec<Bytes>>> {
        Ok(self.start(self.parts(location, ranges)?))
    }
}
