//! Writes one file in parts, in the background.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, mem};

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt, PutMode};
use tokio::task::JoinHandle;

use super::Storage;
use super::store::Store;
use frazil_base::error::{Result, bail, err};
use frazil_base::fail::{self, Point};

const MAX_IN_FLIGHT: usize = 3;

type Part = JoinHandle<Result<()>>;

/// Where a file goes.
#[derive(Clone)]
struct Target {
    store: Arc<Store>,
    path: Path,
    location: String,
}

/// A file being written. It appears, whole, only after [`Upload::finish`]. Dropping it leaves
/// nothing behind.
pub struct Upload {
    storage: Storage,
    target: Target,
    part: Vec<u8>,
    part_bytes: usize,
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<Part>,
    max_in_flight: usize,
}

/// A finished file on its way to being durable.
pub struct Storing {
    task: JoinHandle<Result<()>>,
    /// The memory that it holds until then.
    pub bytes: usize,
}

impl Storing {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.task.is_finished()
    }

    /// Returns once the file is durable.
    pub fn wait(mut self, storage: &Storage) -> Result<()> {
        storage.runtime.join(&mut self.task)
    }
}

impl Storage {
    /// How much of a file an upload gathers before it sends any. Object stores take no less.
    pub fn part_bytes(&self, location: &str) -> Result<usize> {
        Ok(if self.resolve(location)?.0.service.has_folders() { 1 << 20 } else { 5 << 20 })
    }
}

impl Upload {
    /// Starts an upload. Its parts in flight take at most `memory`, but one is always allowed.
    pub fn new(storage: &Storage, location: &str, memory: usize) -> Result<Self> {
        let (store, path) = storage.resolve(location)?;
        let part_bytes = storage.part_bytes(location)?;
        Ok(Self {
            storage: storage.clone(),
            target: Target { store, path, location: location.to_owned() },
            part: Vec::new(),
            part_bytes,
            multipart: None,
            in_flight: VecDeque::new(),
            max_in_flight: (memory / part_bytes).clamp(1, MAX_IN_FLIGHT),
        })
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let unfinished = self.in_flight.iter().filter(|part| !part.is_finished());
        self.part.capacity() + unfinished.count() * self.part_bytes
    }

    /// Adds bytes. It waits while earlier parts are still being stored.
    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while self.part.len() + bytes.len() > self.part_bytes {
            let (head, rest) = bytes.split_at(self.part_bytes - self.part.len());
            self.part.reserve_exact(head.len());
            self.part.extend_from_slice(head);
            self.send_part()?;
            bytes = rest;
        }
        let wanted = (self.part.len() + bytes.len()).next_power_of_two().min(self.part_bytes);
        self.part.reserve_exact(wanted - self.part.len());
        self.part.extend_from_slice(bytes);
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        let runtime = &self.storage.runtime;
        if self.in_flight.len() == self.max_in_flight
            && let Some(mut oldest) = self.in_flight.pop_front()
        {
            runtime.join(&mut oldest)?;
        }
        let Target { store, path, location } = self.target.clone();
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => {
                runtime.wait(store.prepare_folder(&path, &location))??;
                let start = store.objects.put_multipart_opts(&path, store.multipart_options());
                none.insert(runtime.wait(start)?.map_err(store.failed("write", &location))?)
            }
        };
        let part = mem::replace(&mut self.part, Vec::with_capacity(self.part_bytes));
        let put = multipart.put_part(part.into());
        let task = async move { put.await.map_err(store.failed("write", &location)) };
        self.in_flight.push_back(runtime.spawn(task));
        Ok(())
    }

    /// Starts to store what is left. Nothing may be added afterwards.
    pub fn finish(&mut self) -> Result<Storing> {
        let target = self.target.clone();
        fail::step();
        if fail::fires(Point::Upload, &target.location) {
            bail!(Storage, "cannot write {}: injected fault", target.location);
        }
        let bytes = self.memory();
        let last = mem::take(&mut self.part);
        let mut earlier = mem::take(&mut self.in_flight);
        let multipart = self.multipart.take();
        let task = self.storage.runtime.spawn(async move {
            let Some(mut multipart) = multipart else {
                let Target { store, path, location } = &target;
                let options = store.put_options(PutMode::Overwrite);
                store.prepare_folder(path, location).await?;
                let put = store.objects.put_opts(path, last.into(), options).await;
                put.map_err(store.failed("write", location))?;
                return store.apply_umask(path, location).await;
            };
            let completed = target.complete(multipart.as_mut(), &mut earlier, last).await;
            if completed.is_err() {
                target.abort(multipart, earlier).await;
            }
            completed?;
            target.store.apply_umask(&target.path, &target.location).await
        });
        Ok(Storing { task, bytes })
    }
}

impl Target {
    async fn complete(
        &self,
        multipart: &mut dyn MultipartUpload,
        earlier: &mut VecDeque<Part>,
        last: Vec<u8>,
    ) -> Result<()> {
        let failed = || self.store.failed("write", &self.location);
        multipart.put_part(last.into()).await.map_err(failed())?;
        while let Some(part) = earlier.pop_front() {
            part.await.map_err(|e| err!(Internal, "an upload failed: {e}"))??;
        }
        match multipart.complete().await {
            Ok(_) => Ok(()),
            // A retried request finds the upload already completed. File names are unique, so if
            // the file exists, it is ours.
            Err(error) => {
                self.store.objects.head(&self.path).await.map(drop).map_err(|_| failed()(error))
            }
        }
    }

    async fn abort(&self, mut multipart: Box<dyn MultipartUpload>, parts: VecDeque<Part>) {
        parts.iter().for_each(JoinHandle::abort);
        if let Err(error) = multipart.abort().await {
            tracing::warn!("{}", self.store.failed("abort the upload of", &self.location)(error));
        }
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
        let Some(multipart) = self.multipart.take() else {
            return;
        };
        // The abort runs as a task, so it goes on even if a cancelled job interrupts the wait.
        let (target, parts) = (self.target.clone(), mem::take(&mut self.in_flight));
        let runtime = &self.storage.runtime;
        drop(runtime.wait(runtime.spawn(async move { target.abort(multipart, parts).await })));
    }
}
