//! Writes one file in parts, in the background.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, mem};

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::{Storage, failed};
use crate::Result;
use crate::error::{bail, err};
use crate::fail::{self, Point};

const PART_BYTES: usize = 1 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// A file being written. It appears, whole, only after [`Upload::finish`]. Dropping it leaves
/// nothing behind.
pub(crate) struct Upload {
    storage: Storage,
    store: Arc<dyn ObjectStore>,
    path: Path,
    location: String,
    part: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<JoinHandle<Result<()>>>,
}

/// A finished file on its way to being durable.
pub(crate) struct Storing {
    task: JoinHandle<Result<()>>,
    /// The memory that it holds until then.
    pub(crate) bytes: usize,
}

impl Storing {
    pub(crate) fn is_done(&self) -> bool {
        self.task.is_finished()
    }

    pub(crate) fn wait(self, storage: &Storage) -> Result<()> {
        storage.runtime.join(self.task)
    }
}

impl Upload {
    pub(crate) fn new(storage: &Storage, location: &str) -> Result<Self> {
        let (store, path) = storage.resolve(location)?;
        Ok(Self {
            storage: storage.clone(),
            store,
            path,
            location: location.to_owned(),
            part: Vec::new(),
            multipart: None,
            in_flight: VecDeque::new(),
        })
    }

    pub(crate) fn memory(&self) -> usize {
        self.part.capacity() + self.in_flight.len() * PART_BYTES
    }

    /// Adds bytes. It waits while earlier parts are still being stored.
    pub(crate) fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while self.part.len() + bytes.len() > PART_BYTES {
            let (head, rest) = bytes.split_at(PART_BYTES - self.part.len());
            self.part.reserve_exact(head.len());
            self.part.extend_from_slice(head);
            self.send_part()?;
            bytes = rest;
        }
        self.part.extend_from_slice(bytes);
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        let runtime = &self.storage.runtime;
        if self.in_flight.len() == PARTS_IN_FLIGHT
            && let Some(oldest) = self.in_flight.pop_front()
        {
            runtime.join(oldest)?;
        }
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => {
                let started = runtime.wait(self.store.put_multipart(&self.path))?;
                none.insert(started.map_err(failed("write", &self.location))?)
            }
        };
        let part = mem::replace(&mut self.part, Vec::with_capacity(PART_BYTES));
        let put = multipart.put_part(part.into());
        let location = self.location.clone();
        let task = runtime.spawn(async move { put.await.map_err(failed("write", &location)) });
        self.in_flight.push_back(task);
        Ok(())
    }

    /// Starts to store what is left. Nothing may be added afterwards.
    pub(crate) fn finish(&mut self) -> Result<Storing> {
        let location = self.location.clone();
        if fail::fires(Point::Upload, &location) {
            bail!(Storage, "cannot write {location}: injected fault");
        }
        let bytes = self.memory();
        let last = mem::take(&mut self.part);
        let earlier = mem::take(&mut self.in_flight);
        let multipart = self.multipart.take();
        let (store, path) = (self.store.clone(), self.path.clone());
        let task = self.storage.runtime.spawn(async move {
            let Some(mut multipart) = multipart else {
                let put = store.put(&path, last.into()).await;
                return put.map(drop).map_err(failed("write", &location));
            };
            let completed = complete(multipart.as_mut(), earlier, last, &location).await;
            if completed.is_err() {
                abort(multipart, &location).await;
            }
            completed
        });
        Ok(Storing { task, bytes })
    }
}

async fn complete(
    multipart: &mut dyn MultipartUpload,
    earlier: VecDeque<JoinHandle<Result<()>>>,
    last: Vec<u8>,
    location: &str,
) -> Result<()> {
    (multipart.put_part(last.into()).await).map_err(failed("write", location))?;
    for part in earlier {
        part.await.map_err(|e| err!(Internal, "an upload failed: {e}"))??;
    }
    (multipart.complete().await.map(drop)).map_err(failed("write", location))
}

async fn abort(mut multipart: Box<dyn MultipartUpload>, location: &str) {
    if let Err(error) = multipart.abort().await {
        tracing::warn!("cannot abort the upload of {location}: {error}");
    }
}

impl io::Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.iter().for_each(JoinHandle::abort);
        if let Some(multipart) = self.multipart.take()
            && let Err(error) = self.storage.runtime.wait(abort(multipart, &self.location))
        {
            tracing::warn!("cannot abort the upload of {}: {error}", self.location);
        }
    }
}
