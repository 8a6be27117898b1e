//! Fetches what a read needs of an ORC stripe, all at once. `orc-rust` would ask for each stream in
//! turn, and for the indexes too, which it does not use.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use orc_rust::compression::Decompressor;
use orc_rust::proto::{StripeFooter, stream::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::schema::RootDataType;
use orc_rust::stripe::StripeMetadata;
use prost::Message;

use super::source::Source;
use frazil_base::error::{Result, err};

/// The names of three letters that Java has for zones, and that the zone database lacks.
const JAVA_ZONES: [(&str, &str); 25] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// The library panics on a zone that the zone database lacks. A timestamp counts from the start of 2015
/// in the writer's zone, so a zone with a fixed offset gives the same local times as UTC.
fn known_zone(zone: String) -> String {
    match JAVA_ZONES.iter().find(|(short, _)| *short == zone) {
        Some((_, name)) => (*name).into(),
        None if zone.is_empty() || zone.starts_with("GMT+") || zone.starts_with("GMT-") => {
            "UTC".into()
        }
        None => zone,
    }
}

/// The parts of a stripe, by where they lie in the file. Any other part is empty.
pub(super) struct StripeBytes(HashMap<Range<u64>, Bytes>);

impl StripeBytes {
    pub(super) fn fetch(
        source: &Source,
        metadata: &FileMetadata,
        types: &RootDataType,
        stripe: &StripeMetadata,
    ) -> Result<Self> {
        let (start, length) = (stripe.footer_offset(), stripe.footer_length());
        let mut footer =
            read_footer(source, metadata, start, length).map_err(|e| source.failed(e))?;
        let (mut ranges, mut end) = (Vec::new(), stripe.offset());
        for stream in &footer.streams {
            let first = end;
            end = (first.checked_add(stream.length()).filter(|end| *end <= start))
                .ok_or_else(|| err!(Corrupt, "a stream lies outside its stripe"))?;
            let is_index =
                matches!(stream.kind(), Kind::RowIndex | Kind::BloomFilter | Kind::BloomFilterUtf8);
            if first < end && !is_index && types.contains_column_index(stream.column() as usize) {
                ranges.push(first..end);
            }
        }
        let streams = source.io.read(&source.location, &ranges)?;
        let mut parts = HashMap::from_iter(ranges.into_iter().zip(streams));
        footer.writer_timezone = footer.writer_timezone.map(known_zone);
        let mut plain = footer.encode_to_vec();
        if metadata.compression().is_some() {
            // The header of a chunk that was left uncompressed.
            let header = (plain.len() as u32 * 2 + 1).to_le_bytes();
            plain.splice(..0, header.into_iter().take(3));
        }
        parts.insert(start..start + length, plain.into());
        Ok(Self(parts))
    }
}

fn read_footer(
    source: &Source,
    metadata: &FileMetadata,
    start: u64,
    length: u64,
) -> io::Result<StripeFooter> {
    let (stored, mut plain) = (source.get_bytes(start, length)?, Vec::new());
    Decompressor::new(stored, metadata.compression(), Vec::new()).read_to_end(&mut plain)?;
    Ok(StripeFooter::decode(&plain[..])?)
}

impl ChunkReader for StripeBytes {
    type T = io::Empty;

    fn len(&self) -> u64 {
        self.0.keys().map(|range| range.end).max().unwrap_or_default()
    }

    fn get_read(&self, _: u64) -> io::Result<io::Empty> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn get_bytes(&self, from: u64, length: u64) -> io::Result<Bytes> {
        Ok(self.0.get(&(from..from + length)).cloned().unwrap_or_default())
    }
}
