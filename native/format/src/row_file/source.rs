//! A file as the ORC and Avro libraries read it.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use orc_rust::reader::ChunkReader;

use crate::parquet::read::Io;
use frazil_base::error::{Error, err};

/// A stream's first request is small, since it may want only a header. Each next one is twice as
/// large, up to the most.
const FIRST_BYTES: u64 = 64 << 10;
const MOST_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(super) struct Source {
    pub(super) io: Io,
    pub(super) location: String,
    size: u64,
    /// What the storage answered to a failed request. The libraries keep only its text, and its
    /// kind tells an interruption from damage.
    failure: Arc<OnceLock<Error>>,
}

/// The rest of a file from some offset.
pub(super) struct Stream {
    source: Source,
    held: Bytes,
    next: u64,
    step: u64,
}

impl Source {
    pub(super) fn new(io: &Io, location: &str, size: u64) -> Self {
        Self { io: io.clone(), location: location.into(), size, failure: Arc::default() }
    }

    /// The error to report for one of a library's.
    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        self.failure.get().cloned().unwrap_or_else(|| err!(Corrupt, "{cause}"))
    }

    pub(super) fn stream(&self, from: u64) -> Stream {
        Stream { source: self.clone(), held: Bytes::new(), next: from, step: FIRST_BYTES }
    }
}

impl ChunkReader for Source {
    type T = Stream;

    fn len(&self) -> u64 {
        self.size
    }

    fn get_read(&self, from: u64) -> io::Result<Stream> {
        Ok(self.stream(from))
    }

    fn get_bytes(&self, from: u64, length: u64) -> io::Result<Bytes> {
        match from.checked_add(length).filter(|end| *end <= self.size) {
            None => Err(io::ErrorKind::UnexpectedEof.into()),
            Some(_) if length == 0 => Ok(Bytes::new()),
            Some(end) => (self.io.read_one(&self.location, from..end))
                .map_err(|error| io::Error::other(self.failure.get_or_init(|| error).to_string())),
        }
    }
}

impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.held.is_empty() {
            let length = self.step.min(self.source.size.saturating_sub(self.next));
            self.held = self.source.get_bytes(self.next, length)?;
            self.next += length;
            self.step = MOST_BYTES.min(2 * self.step);
        }
        Ok(&self.held)
    }

    fn consume(&mut self, amount: usize) {
        self.held.advance(amount);
    }
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}
