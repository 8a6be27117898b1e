//! Finds the pages of a Parquet file.
//!
//! A page's header is a struct in Thrift's compact protocol.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

const I32: u8 = 5;

fn varint(file: &[u8], at: &mut usize) -> usize {
    let length = 1 + file[*at..].iter().position(|byte| *byte < 0x80).unwrap();
    *at += length;
    let groups = file[*at - length..*at].iter().rev();
    groups.fold(0, |number, byte| (number << 7) | usize::from(byte & 0x7f))
}

fn skip_fields(file: &[u8], at: &mut usize) {
    loop {
        *at += 1;
        match file[*at - 1] & 0xf {
            0 => return,
            1 | 2 => {}
            I32 | 6 => drop(varint(file, at)),
            8 => *at += varint(file, at),
            12 => skip_fields(file, at),
            other => panic!("a page header has a field of type {other}"),
        }
    }
}

fn pages(file: &[u8], chunk: &ColumnChunkMetaData) -> Vec<Range<usize>> {
    let (start, length) = chunk.byte_range();
    let (mut at, mut pages) = (start as usize, Vec::new());
    while at < (start + length) as usize {
        let [_type, _plain_size, size] = [(); 3].map(|()| {
            at += 1;
            varint(file, &mut at) / 2
        });
        skip_fields(file, &mut at);
        pages.push(at..at + size);
        at += size;
    }
    pages
}

pub(super) fn footer(path: &Path) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap()).unwrap()
}

/// The bytes of each page after its header.
pub(super) fn page_bodies(path: &Path) -> Vec<Range<usize>> {
    let (file, footer) = (fs::read(path).unwrap(), footer(path));
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    chunks.flat_map(|chunk| pages(&file, chunk)).collect()
}
