//! Finds the pages of a Parquet file, and gives them the checksums that Frazil does not write.
//!
//! A page's header is a struct in Thrift's compact protocol.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
};

const I32: u8 = 5;
/// Added to the tag of a field, this adds one to its id and to those of the fields after it.
const NEXT_ID: u8 = 0x10;

struct Page {
    start: usize,
    /// Where the header's first three fields end. The checksum is the fourth.
    after_sizes: usize,
    /// What a checksum covers.
    body: Range<usize>,
}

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

fn pages(file: &[u8], chunk: &ColumnChunkMetaData) -> Vec<Page> {
    let (start, length) = chunk.byte_range();
    let (mut at, mut pages) = (start as usize, Vec::new());
    while at < (start + length) as usize {
        let start = at;
        let [_type, _plain_size, size] = [(); 3].map(|()| {
            at += 1;
            varint(file, &mut at) / 2
        });
        let after_sizes = at;
        skip_fields(file, &mut at);
        pages.push(Page { start, after_sizes, body: at..at + size });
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
    chunks.flat_map(|chunk| pages(&file, chunk)).map(|page| page.body).collect()
}

/// The file with a checksum in each page's header. It keeps the size that its manifest has, since
/// its page indexes make room.
pub(super) fn with_checksums(path: &Path) -> Vec<u8> {
    let (file, mut footer) = (fs::read(path).unwrap(), footer(path).into_builder());
    let mut out = b"PAR1".to_vec();
    let mut copy = |chunk: &ColumnChunkMetaData| {
        let (first, mut data) = (out.len() as i64, 0);
        for Page { start, after_sizes, body } in pages(&file, chunk) {
            if start as i64 == chunk.data_page_offset() {
                data = out.len() as i64;
            }
            assert_ne!(file[after_sizes], NEXT_ID | I32, "the page has a checksum already");
            let checksum = crc32fast::hash(&file[body.clone()]) as i32;
            let zigzag = ((checksum << 1) ^ (checksum >> 31)) as u32;
            out.extend(&file[start..after_sizes]);
            out.push(NEXT_ID | I32);
            out.extend([0, 7, 14, 21].map(|shift| (zigzag >> shift) as u8 | 0x80));
            out.extend([(zigzag >> 28) as u8, file[after_sizes] - NEXT_ID]);
            out.extend(&file[after_sizes + 1..body.end]);
        }
        let moved = (chunk.clone().into_builder())
            .set_dictionary_page_offset(chunk.dictionary_page_offset().map(|_| first))
            .set_data_page_offset(data)
            .set_total_compressed_size(out.len() as i64 - first)
            .set_column_index_offset(None)
            .set_column_index_length(None)
            .set_offset_index_offset(None)
            .set_offset_index_length(None);
        moved.build().unwrap()
    };
    for group in footer.take_row_groups() {
        let chunks = group.columns().iter().map(&mut copy).collect();
        footer =
            footer.add_row_group(group.into_builder().set_column_metadata(chunks).build().unwrap());
    }
    let mut tail = Vec::new();
    ParquetMetaDataWriter::new(&mut tail, &footer.build()).finish().unwrap();
    assert!(out.len() + tail.len() <= file.len());
    out.resize(file.len() - tail.len(), 0);
    [out, tail].concat()
}
