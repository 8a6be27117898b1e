//! Puffin files, which hold deletion vectors or statistics.

use roaring::RoaringTreemap;
use serde_json::{Value, json};

use crate::manifest::{Content, ContentFile};
use frazil_base::error::{Result, err};

/// What a file starts with. Its blobs follow.
pub const MAGIC: &[u8] = b"PFA1";
const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];
const ROW_POSITION_ID: i32 = i32::MAX - 2;

/// Reads the blob of one deletion vector.
pub fn read_vector(blob: &[u8]) -> Result<RoaringTreemap> {
    let checked = blob
        .get(4..)
        .and_then(<[u8]>::split_last_chunk)
        .filter(|(vector, sum)| crc32fast::hash(vector) == u32::from_be_bytes(**sum));
    let bitmap = checked.and_then(|(vector, _)| vector.strip_prefix(&VECTOR_MAGIC));
    (bitmap.and_then(|bitmap| RoaringTreemap::deserialize_from(bitmap).ok()))
        .ok_or_else(|| err!(Corrupt, "a deletion vector is damaged"))
}

/// The end of a file that has the blobs with these descriptions.
pub fn footer(blobs: Vec<Value>) -> Vec<u8> {
    let properties = json!({"created-by": format!("Frazil {}", frazil_base::VERSION)});
    let (footer, no_flags) =
        (json!({"blobs": blobs, "properties": properties}).to_string(), [0; 4]);
    [MAGIC, footer.as_bytes(), &(footer.len() as u32).to_le_bytes(), &no_flags, MAGIC].concat()
}

/// A copy of a file whose deletion vectors are for data files at other locations. Only the footer
/// names those, so each vector stays at its offset.
pub fn relocated(file: &[u8], relocate: impl Fn(&str) -> Result<String>) -> Result<Vec<u8>> {
    let split = || {
        let (rest, length) = file.strip_suffix(MAGIC)?.strip_suffix(&[0; 4])?.split_last_chunk()?;
        let (start, json) =
            rest.split_at_checked(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?)?;
        let blobs = serde_json::from_slice::<Value>(json).ok()?.get("blobs")?.as_array()?.clone();
        Some((start.strip_suffix(MAGIC)?, blobs))
    };
    let (start, mut blobs) =
        split().ok_or_else(|| err!(Corrupt, "its footer is damaged or compressed"))?;
    for path in
        blobs.iter_mut().filter_map(|blob| blob.pointer_mut("/properties/referenced-data-file"))
    {
        *path = relocate(path.as_str().unwrap_or_default())?.into();
    }
    Ok([start, &footer(blobs)].concat())
}

/// Builds one file in memory.
pub struct VectorWriter {
    location: String,
    content: Vec<u8>,
    entries: Vec<ContentFile>,
}

impl VectorWriter {
    /// Starts a Puffin file that will be stored at `location`.
    pub fn new(location: String) -> Self {
        Self { location, content: MAGIC.into(), entries: Vec::new() }
    }

    /// Adds the deleted positions of a data file.
    pub fn add(&mut self, data: &ContentFile, mut positions: RoaringTreemap) -> Result<()> {
        positions.optimize();
        let mut vector = Vec::from(VECTOR_MAGIC);
        (positions.serialize_into(&mut vector))
            .map_err(|e| err!(Internal, "cannot encode a deletion vector: {e}"))?;
        let offset = self.content.len();
        self.content.extend((vector.len() as u32).to_be_bytes());
        self.content.extend(&vector);
        self.content.extend(crc32fast::hash(&vector).to_be_bytes());
        self.entries.push(ContentFile {
            content: Content::PositionDeletes,
            path: self.location.clone(),
            format: ContentFile::PUFFIN.into(),
            partition: data.partition.clone(),
            records: positions.len() as i64,
            referenced_data_file: Some(data.path.clone()),
            content_offset: Some(offset as i64),
            content_size: Some((self.content.len() - offset) as i64),
            ..ContentFile::default()
        });
        Ok(())
    }

    /// The file's content, and a manifest entry for each vector.
    pub fn finish(mut self) -> (Vec<u8>, Vec<ContentFile>) {
        let blobs = self.entries.iter().map(|entry| {
            json!({
                "type": "deletion-vector-v1",
                "fields": [ROW_POSITION_ID],
                "snapshot-id": -1,
                "sequence-number": -1,
                "offset": entry.content_offset,
                "length": entry.content_size,
                "properties": {
                    "referenced-data-file": entry.referenced_data_file,
                    "cardinality": entry.records.to_string(),
                },
            })
        });
        self.content.extend(footer(blobs.collect()));
        self.entries.iter_mut().for_each(|entry| entry.size = self.content.len() as i64);
        (self.content, self.entries)
    }
}
