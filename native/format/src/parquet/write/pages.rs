//! The finished pages of a column chunk, until its row group is written.

use std::collections::VecDeque;
use std::io::Read;

use bytes::{Buf, Bytes};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use frazil_base::error::Result;

/// Room for a page header.
const HEADER_BYTES: usize = 64;

/// Pages with their headers, each in a buffer of its own size.
#[derive(Clone, Default)]
pub(super) struct Pages {
    buffers: VecDeque<Bytes>,
    pub(super) size: usize,
    pub(super) uncompressed_size: usize,
}

impl Pages {
    /// Adds a data page at the end, or the dictionary page in front. Returns its size.
    pub(super) fn add(&mut self, page: Page, uncompressed_size: usize) -> Result<usize> {
        let is_dictionary = page.is_dictionary_page();
        let (body, checksum) = (page.buffer().len(), crc32fast::hash(page.buffer()));
        let mut sink = TrackedWrite::new(Vec::with_capacity(body + HEADER_BYTES));
        SerializedPageWriter::new(&mut sink)
            .write_page(CompressedPage::new(page, uncompressed_size))?;
        let mut buffer = sink.into_inner()?;
        add_checksum(&mut buffer, checksum);
        let (size, buffer) = (buffer.len(), buffer.into());
        match is_dictionary {
            true => self.buffers.push_front(buffer),
            false => self.buffers.push_back(buffer),
        }
        self.size += size;
        self.uncompressed_size += size - body + uncompressed_size;
        Ok(size)
    }
}

/// Puts the field `crc` into a page's header, which the `parquet` crate cannot do.
///
/// The header is a struct in Thrift's compact protocol. Each field starts with a byte whose upper half
/// says by how much its id exceeds the one before. The first three are numbers, and `crc` is the fourth.
fn add_checksum(page: &mut Vec<u8>, checksum: u32) {
    const NEXT_ID: u8 = 0x10;
    const I32: u8 = 5;
    const MORE: u8 = 0x80;
    let mut at = 0;
    for _ in 0..3 {
        at += 2 + page[at + 1..].iter().take_while(|byte| **byte >= MORE).count();
    }
    page[at] -= NEXT_ID;
    let (mut field, mut zigzag) =
        (vec![NEXT_ID | I32], (checksum << 1) ^ (checksum as i32 >> 31) as u32);
    while zigzag >= MORE.into() {
        field.push(zigzag as u8 | MORE);
        zigzag >>= 7;
    }
    field.push(zigzag as u8);
    page.splice(at..at, field);
}

impl Read for Pages {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let Some(front) = self.buffers.front_mut() else {
            return Ok(0);
        };
        let length = front.len().min(out.len());
        front.copy_to_slice(&mut out[..length]);
        if front.is_empty() {
            self.buffers.pop_front();
        }
        Ok(length)
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.size as u64
    }
}

impl ChunkReader for Pages {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self, ParquetError> {
        let mut reader = self.clone();
        std::io::copy(&mut reader.by_ref().take(start), &mut std::io::sink())?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
