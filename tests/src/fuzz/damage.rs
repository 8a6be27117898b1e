//! Ways to damage bytes, and to hide the damage from checksums.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rand::Rng;
use rand::seq::IndexedRandom;

/// The edges of numbers, as varints and as text.
const EDGES: [&[u8]; 10] = [
    b"\0",
    b"\x01",
    b"\x7f",
    b"\xff\xff\xff\xff\x0f",
    b"\x80\x80\x80\x80\x80\x80\x01",
    b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"-1",
    b"2147483647",
    b"9223372036854775807",
];

/// Makes one or two changes. It spares `folder` wherever that occurs, so that no path leaves it.
pub(super) fn damage(bytes: &[u8], folder: &str, random: &mut impl Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..=2) {
        let at = random.random_range(0..=bytes.len());
        let byte = bytes.get(at).copied().unwrap_or_default();
        let (removed, added) = match random.random_range(0..8) {
            0 => (1, vec![byte ^ 1 << random.random_range(0..8)]),
            1 => (1, vec![byte.wrapping_add(*[1, 2, 254, 255].choose(random).unwrap())]),
            2 => (random.random_range(1..9), Vec::new()),
            3 => (0, bytes[random.random_range(at.saturating_sub(40)..=at)..at].to_vec()),
            4 if random.random_ratio(1, 4) => (bytes.len(), Vec::new()),
            _ => (1, EDGES.choose(random).unwrap().to_vec()),
        };
        let end = bytes.len().min(at + removed);
        let near =
            &bytes[at.saturating_sub(folder.len() + 2)..bytes.len().min(at + folder.len() + 10)];
        if !near.windows(folder.len()).any(|window| window == folder.as_bytes()) {
            bytes.splice(at..end, added);
        }
    }
    bytes
}

/// Damages one of Frazil's own formats, and gives it a checksum that fits.
pub(super) fn forge(bytes: &[u8], folder: &str, random: &mut impl Rng) -> Vec<u8> {
    let mut forged = damage(&bytes[..bytes.len() - 4], folder, random);
    forged.extend(crc32fast::hash(&forged).to_le_bytes());
    forged
}

/// The same for the first deletion vector of a Puffin file, which keeps its length.
pub(super) fn forge_vector(file: &[u8], folder: &str, random: &mut impl Rng) -> Vec<u8> {
    let length = u32::from_be_bytes(file[4..8].try_into().unwrap()) as usize;
    let mut vector = damage(&file[8..8 + length], folder, random);
    vector.resize(length, 0);
    [&file[..8], &vector, &crc32fast::hash(&vector).to_be_bytes(), &file[12 + length..]].concat()
}

/// Damages the records of an Avro file of one short block, underneath their compression.
pub(super) fn forge_avro(file: &[u8], folder: &str, random: &mut impl Rng) -> Vec<u8> {
    let sync = &file[file.len() - 16..];
    let header_and_count = file.windows(16).position(|window| window == sync).unwrap() + 17;
    let (start, block) = file.split_at(header_and_count);
    let size_bytes = block.iter().position(|byte| *byte < 0x80).unwrap() + 1;
    let mut records = Vec::new();
    DeflateDecoder::new(&block[size_bytes..]).read_to_end(&mut records).unwrap();
    let mut deflate = DeflateEncoder::new(Vec::new(), Compression::none());
    deflate.write_all(&damage(&records, folder, random)).unwrap();
    let block = deflate.finish().unwrap();
    let size = block.len() << 1;
    [start, &[size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8], &block, sync]
        .concat()
}
