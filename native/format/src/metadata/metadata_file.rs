//! Reads and writes a table's metadata file.

use std::collections::HashMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use iceberg::spec::{SnapshotReference, TableMetadata};
use serde::Deserialize;

use super::{Name, Table};
use frazil_base::error::{Result, err};
use frazil_base::properties::Properties;
use frazil_io::storage::{Storage, join};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Deserialize)]
struct Refs {
    refs: Option<HashMap<String, SnapshotReference>>,
}

/// Parses the content of the metadata file at `location`, which may be compressed.
pub fn parse(name: &Name, storage: &Storage, location: String, file: &[u8]) -> Result<Table> {
    let unreadable =
        |cause: &dyn std::fmt::Display| err!(Corrupt, "cannot read {location}: {cause}");
    let (mut file, mut unzipped) = (file, Vec::new());
    if file.starts_with(&GZIP_MAGIC) {
        MultiGzDecoder::new(file).read_to_end(&mut unzipped).map_err(|e| unreadable(&e))?;
        file = &unzipped;
    }
    let Refs { refs } = serde_json::from_slice(file).map_err(|e| unreadable(&e))?;
    let metadata = serde_json::from_slice(file).or_else(|e| parse_upgraded(file).ok_or(e));
    let metadata = metadata.map_err(|e| match unsupported_feature(file) {
        Some(feature) => err!(Unsupported, "table {name} has {feature}, which is not supported"),
        None => unreadable(&e),
    })?;
    Ok(Table {
        name: name.clone(),
        metadata,
        refs: refs.unwrap_or_default(),
        metadata_file: location,
        storage: storage.clone(),
        is_written_here: false,
    })
}

/// The `iceberg` crate wants fields in every snapshot that those from format version 1 may lack.
fn parse_upgraded(file: &[u8]) -> Option<TableMetadata> {
    let mut json: serde_json::Value = serde_json::from_slice(file).ok()?;
    for snapshot in json.get_mut("snapshots")?.as_array_mut()? {
        let snapshot = snapshot.as_object_mut()?;
        snapshot.entry("sequence-number").or_insert(0.into());
        snapshot.entry("summary").or_insert(serde_json::json!({"operation": "overwrite"}));
    }
    serde_json::from_value(json).ok()
}

/// Explains a file that does not parse, where the cause is no damage.
fn unsupported_feature(file: &[u8]) -> Option<String> {
    fn unknown_type(json: &serde_json::Value) -> Option<&str> {
        let unknown =
            |name: &&str| ["unknown", "geometry", "geography"].iter().any(|t| name.starts_with(t));
        match json {
            serde_json::Value::Array(items) => items.iter().find_map(unknown_type),
            serde_json::Value::Object(object) => ["type", "element", "key", "value", "fields"]
                .iter()
                .filter_map(|key| object.get(*key))
                .find_map(unknown_type),
            other => other.as_str().filter(unknown),
        }
    }
    let json: serde_json::Value = serde_json::from_slice(file).ok()?;
    match json["format-version"].as_u64()? {
        version @ 4.. => Some(format!("format version {version}")),
        _ => unknown_type(&json["schemas"]).map(|name| format!("a column of type {name}")),
    }
}

/// The location of a new file in a table's metadata folder.
pub fn path(metadata: &TableMetadata, file_name: &str) -> String {
    match metadata.properties().get("write.metadata.path") {
        Some(folder) => join(folder, file_name),
        None => join(&join(metadata.location(), "metadata"), file_name),
    }
}

/// The metadata as JSON.
pub fn text(metadata: &TableMetadata) -> Result<String> {
    serde_json::to_string(metadata).map_err(|e| err!(Internal, "cannot write metadata: {e}"))
}

/// The content of the file, and the end of its name.
pub fn serialize(metadata: &TableMetadata) -> Result<(Vec<u8>, &'static str)> {
    let mut json =
        serde_json::to_value(metadata).map_err(|e| err!(Internal, "cannot write metadata: {e}"))?;
    // These come in hash order, and readers show them to users in the order of the file.
    for (list, key) in [
        ("snapshots", "sequence-number"),
        ("schemas", "schema-id"),
        ("partition-specs", "spec-id"),
        ("sort-orders", "order-id"),
    ] {
        if let Some(items) = json.get_mut(list).and_then(serde_json::Value::as_array_mut) {
            items.sort_by_key(|item| (item[key].as_i64(), item["timestamp-ms"].as_i64()));
        }
    }
    let text = json.to_string().into_bytes();
    let properties: Properties = metadata.properties().iter().collect();
    let codecs = [("none", false), ("gzip", true)];
    if properties.choice("write.metadata.compression-codec", &codecs)? != Some(true) {
        return Ok((text, ".metadata.json"));
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    let zipped = (gzip.write_all(&text).and_then(|()| gzip.finish()))
        .map_err(|e| err!(Internal, "cannot compress metadata: {e}"))?;
    Ok((zipped, ".gz.metadata.json"))
}
