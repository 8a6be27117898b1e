//! Reads and writes a table's metadata file.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::{Name, Table, TableMetadata};
use frazil_base::error::{ErrorKind, Result, err};
use frazil_base::properties::Properties;
use frazil_io::storage::{Storage, join};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Usually enough for all but the snapshots, so that a large file is not copied while it grows.
const OTHER_BYTES: usize = 256 << 10;

/// Parses the content of the metadata file at `location`, which may be compressed.
pub fn parse(name: &Name, storage: &Storage, location: String, file: &[u8]) -> Result<Table> {
    parse_after(None, name, storage, location, file)
}

/// Like [`parse`], but the snapshots that an `earlier` version has are not parsed again.
pub fn parse_after(
    earlier: Option<&TableMetadata>,
    name: &Name,
    storage: &Storage,
    location: String,
    file: &[u8],
) -> Result<Table> {
    let unreadable =
        |cause: &dyn std::fmt::Display| err!(Corrupt, "cannot read {location}: {cause}");
    let checksum = checksum(file);
    let file = &*unzipped(file).map_err(|e| unreadable(&e))?;
    let metadata = TableMetadata::from_json_after(file, earlier).map_err(|e| match e.kind() {
        ErrorKind::Unsupported => err!(Unsupported, "table {name} has {e}, which is not supported"),
        _ => unreadable(&e),
    })?;
    Ok(Table {
        name: name.clone(),
        metadata,
        checksum,
        metadata_file: location,
        storage: storage.clone(),
        is_written_here: false,
    })
}

/// The JSON in a table's or a view's metadata file, which may be compressed.
pub fn unzipped(file: &[u8]) -> std::io::Result<Cow<'_, [u8]>> {
    if !file.starts_with(&GZIP_MAGIC) {
        return Ok(file.into());
    }
    let mut text = Vec::new();
    MultiGzDecoder::new(file).read_to_end(&mut text).map(|_| text.into())
}

/// A hash of a metadata file's content, which is only comparable within this process.
pub fn checksum(file: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(file)
}

/// The location of a new file in a table's metadata folder.
pub fn path(metadata: &TableMetadata, file_name: &str) -> String {
    match metadata.properties().get("write.metadata.path") {
        Some(folder) => join(folder, file_name),
        None => join(&join(metadata.location(), "metadata"), file_name),
    }
}

/// The content of the file, and the end of its name.
pub fn serialize(metadata: &TableMetadata) -> Result<(Vec<u8>, &'static str)> {
    let mut text = Vec::with_capacity(metadata.history_bytes() + OTHER_BYTES);
    serde_json::to_writer(&mut text, metadata)
        .map_err(|e| err!(Internal, "cannot write metadata: {e}"))?;
    let properties: Properties = metadata.properties().iter().collect();
    let codecs = [("none", false), ("gzip", true)];
    if properties.choice("write.metadata.compression-codec", &codecs)? != Some(true) {
        return Ok((text, ".metadata.json"));
    }
    Ok((zipped(&text)?, ".gz.metadata.json"))
}

/// The content of a compressed metadata file.
pub fn zipped(text: &[u8]) -> Result<Vec<u8>> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    (gzip.write_all(text).and_then(|()| gzip.finish()))
        .map_err(|e| err!(Internal, "cannot compress metadata: {e}"))
}

/// Whether a location has the name of a metadata file.
pub fn is_named(location: &str) -> bool {
    location.strip_suffix(".gz").unwrap_or(location).ends_with(".metadata.json")
}
