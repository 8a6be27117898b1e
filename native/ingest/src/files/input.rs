//! A file's bytes: fetched, unpacked, and turned into UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Buf, Bytes};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use frazil_base::error::{Error, Result, bail, err};
use frazil_io::storage::{Fetching, Found, Storage};

const REQUEST_BYTES: u64 = 8 << 20;
const BUFFER_BYTES: usize = 128 << 10;
const REPLACED: &str = "it has been replaced or changed";

pub(crate) type Stream = Box<dyn Read + Send>;

/// A file, up to the size that it had when it was found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) found: Found,
    /// The file's name in messages.
    pub(crate) name: String,
    /// Whether more may be appended, so that a last line with no end is not yet a record.
    pub(crate) is_growing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Packing {
    Plain,
    Gzip,
    Zstd,
}

impl Packing {
    pub(super) fn of(start: &[u8]) -> Result<Self> {
        let other = match start {
            [0x1f, 0x8b, ..] => return Ok(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                return Ok(Self::Zstd);
            }
            [b'P', b'K', 3, 4, ..] => "a ZIP archive or a workbook; unpack it, or save it as CSV",
            [0xd0, 0xcf, 0x11, 0xe0, ..] => "a workbook; save it as CSV",
            [b'B', b'Z', b'h', _, b'1', b'A', ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [4, 0x22, 0x4d, 0x18, ..] => {
                "compressed with neither gzip nor zstd; unpack it into standard input"
            }
            [b'O', b'b', b'j', 1, ..] => "Avro, which cannot be loaded",
            _ => return Ok(Self::Plain),
        };
        bail!(Unsupported, "it is {other}")
    }
}

/// Unwraps one of our errors from an I/O error. Any other I/O error comes from a decompressor, and
/// means that the file is corrupt.
pub(crate) fn failed(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| err!(Corrupt, "it is damaged or cut short: {error}"))
}

impl Input {
    pub(crate) fn raw(&self, storage: &Storage, left: Range<u64>) -> Result<Stream> {
        let location = self.found.location.clone();
        if !self.found.is_local() {
            return Ok(Box::new(Remote {
                storage: storage.clone(),
                location,
                left,
                held: Bytes::new(),
                next: None,
            }));
        }
        let file = File::open(&location)
            .and_then(|file| Ok((Found::local(&location, &file.metadata()?).inode, file)));
        match file {
            Ok((inode, _)) if ![0, inode].contains(&self.found.inode) => {
                bail!(Corrupt, "it has been replaced")
            }
            Ok((_, file)) => Ok(Box::new(Local { file, left })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!(Corrupt, "it is gone, or not on this machine")
            }
            Err(error) => bail!(Storage, "{error}"),
        }
    }

    /// Fails if another file has taken its name. A worker, which may be on another machine, has no
    /// inode to go by.
    pub(crate) fn check(&self, storage: &Storage) -> Result<()> {
        let is_same = |now: Found| match (self.found.is_local(), self.found.inode) {
            (false, _) => now == self.found,
            (true, 0) => self.is_growing || now.size == self.found.size,
            (true, inode) => now.inode == inode,
        };
        if !storage.look_at(&self.found.location)?.is_none_or(is_same) {
            bail!(Corrupt, "{REPLACED}");
        }
        Ok(())
    }

    /// Like [`check`](Self::check), for many files in an object store. The error names the file.
    pub(crate) fn check_remote(inputs: &[&Self], storage: &Storage) -> Result<()> {
        let files = Vec::from_iter(inputs.iter().map(|input| &input.found));
        storage
            .first_replaced(&files)?
            .map_or(Ok(()), |at| Err(inputs[at].naming(err!(Corrupt, "{REPLACED}"))))
    }

    pub(crate) fn bytes(&self, storage: &Storage, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.raw(storage, range)?.read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes)
    }

    /// The decompressed bytes. `count` is kept at the number of bytes read from the file itself.
    pub(super) fn unpacked(
        &self,
        storage: &Storage,
        packing: Packing,
        count: Count,
    ) -> Result<Stream> {
        let raw: Stream = Box::new(Counted(self.raw(storage, 0..self.found.size)?, count));
        let buffered = |raw| BufReader::with_capacity(BUFFER_BYTES, raw);
        Ok(match packing {
            Packing::Plain => raw,
            Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(raw))),
            Packing::Zstd => Box::new(zstd::Decoder::with_buffer(buffered(raw)).map_err(failed)?),
        })
    }

    /// The file's text as UTF-8. A file in UTF-8 is passed on unchecked, with its byte-order mark.
    pub(super) fn text(
        &self,
        storage: &Storage,
        packing: Packing,
        encoding: &'static Encoding,
        count: Count,
    ) -> Result<Stream> {
        let bytes = self.unpacked(storage, packing, count)?;
        if encoding == UTF_8 {
            return Ok(bytes);
        }
        Ok(Box::new(Transcoded {
            bytes: BufReader::with_capacity(BUFFER_BYTES, bytes),
            decoder: Some(encoding.new_decoder_with_bom_removal()),
            held: Bytes::new(),
            is_growing: self.is_growing,
        }))
    }
}

pub(super) type Count = Arc<AtomicU64>;

pub(super) struct Counted(pub(super) Stream, pub(super) Count);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

struct Local {
    file: File,
    left: Range<u64>,
}

impl Read for Local {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(self.left.end.saturating_sub(self.left.start) as usize);
        match self.file.read_at(&mut buffer[..wanted], self.left.start) {
            Ok(0) if wanted > 0 => {
                Err(io::Error::other(err!(Corrupt, "it shrank while it was read")))
            }
            Ok(count) => {
                self.left.start += count as u64;
                Ok(count)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            Err(error) => Err(io::Error::other(err!(Storage, "{error}"))),
        }
    }
}

/// Reads a file in an object store. The first request is small, since the caller may want only the
/// start. Requests then grow, and at full size the next one is prefetched.
struct Remote {
    storage: Storage,
    location: String,
    left: Range<u64>,
    held: Bytes,
    next: Option<(u64, Option<Fetching<Vec<Bytes>>>)>,
}

impl Remote {
    fn request(&mut self, bytes: u64) -> Result<Option<Fetching<Vec<Bytes>>>> {
        let range = self.left.start..self.left.end.min(self.left.start + bytes);
        self.left.start = range.end;
        (!range.is_empty()).then(|| self.storage.fetch(&self.location, &[range])).transpose()
    }

    fn refill(&mut self) -> Result<()> {
        let (bytes, started) = self.next.take().unwrap_or((BUFFER_BYTES as u64, None));
        let fetching = if started.is_some() { started } else { self.request(bytes)? };
        let more = (4 * bytes).min(REQUEST_BYTES);
        self.next = Some((more, if bytes == REQUEST_BYTES { self.request(more)? } else { None }));
        let parts = fetching.map(Fetching::wait).transpose()?;
        self.held = parts.and_then(|mut parts| parts.pop()).unwrap_or_default();
        Ok(())
    }
}

impl Read for Remote {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() {
            self.refill().map_err(io::Error::other)?;
        }
        (&mut self.held).reader().read(buffer)
    }
}

/// Converts text to UTF-8. Malformed input becomes a byte that is not UTF-8, so that its record is
/// reported as bad. `encoding_rs_io` would put U+FFFD in its place, which a load would then store.
struct Transcoded {
    bytes: BufReader<Stream>,
    /// None once the end of the input has been reached.
    decoder: Option<Decoder>,
    held: Bytes,
    is_growing: bool,
}

impl Read for Transcoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.held.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let (bytes, mut text) = (self.bytes.fill_buf()?, vec![0; BUFFER_BYTES]);
            let is_last = bytes.is_empty();
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(
                bytes,
                &mut text,
                is_last && !self.is_growing,
            );
            text.truncate(written);
            text.extend(matches!(result, DecoderResult::Malformed(..)).then_some(0xff));
            self.bytes.consume(read);
            self.decoder.take_if(|_| is_last);
            self.held = text.into();
        }
        (&mut self.held).reader().read(buffer)
    }
}
