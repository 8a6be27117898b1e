//! Reads a manifest.

use std::sync::Arc;

use super::{Content, ContentFile, Entry, Manifest, Status};
use crate::avro::{Container, Decoder, Node};
use crate::metadata::Table;
use frazil_base::error::{Result, bail, err};
use frazil_base::partition::{Partitioning, Tuple};

/// What a manifest holds.
pub struct Contents<'a> {
    pub manifest: &'a Manifest,
    pub partitioning: Arc<Partitioning>,
    pub entries: Vec<Entry>,
}

impl Contents<'_> {
    pub fn live(self) -> impl Iterator<Item = Entry> + use<> {
        self.entries.into_iter().filter(|entry| entry.status != Status::Deleted)
    }
}

/// Reads manifests in order, a few of them ahead.
pub fn read_manifests<'a>(
    table: &'a Table,
    manifests: impl IntoIterator<Item = &'a Manifest>,
) -> impl Iterator<Item = Result<Contents<'a>>> {
    let manifests = Vec::from_iter(manifests);
    let paths = Vec::from_iter(manifests.iter().map(|manifest| manifest.path.as_str()));
    manifests.into_iter().zip(table.storage.read_each(paths)).map(move |(manifest, file)| {
        let partitioning = Arc::new(table.partitioning(manifest.spec_id)?);
        let entries = read_entries(&file?, manifest, &partitioning)?;
        Ok(Contents { manifest, partitioning, entries })
    })
}

/// Every entry in a manifest's file. Partition values get the types that `partitioning` has.
pub fn read_entries(
    file: &[u8],
    manifest: &Manifest,
    partitioning: &Partitioning,
) -> Result<Vec<Entry>> {
    decode_all(file, manifest, partitioning)
        .map_err(|e| e.context(format_args!("cannot read {}", manifest.path)))
}

fn decode_all(file: &[u8], manifest: &Manifest, partitioning: &Partitioning) -> Result<Vec<Entry>> {
    if manifest.key_metadata.is_some() {
        bail!(Unsupported, "it is encrypted");
    }
    let mut entries =
        Container::open(file)?.records(|d, node| decode_entry(d, node, manifest, partitioning))?;
    // Avro has no trailer, so a file cut at the end of a block would read as a shorter one.
    let listed: i64 = manifest.files.iter().flatten().sum();
    if (entries.len() as i64) < listed {
        bail!(Corrupt, "it has {} entries, and its manifest list says {listed}", entries.len());
    }
    if let Some(mut next) = manifest.first_row_id {
        for entry in entries.iter_mut().filter(|e| e.status != Status::Deleted) {
            if entry.file.first_row_id.is_none() {
                entry.file.first_row_id = Some(next);
                next = (next.checked_add(entry.file.records))
                    .ok_or_else(|| err!(Corrupt, "its row ids do not fit 64 bits"))?;
            }
        }
    }
    Ok(entries)
}

fn decode_entry(
    decoder: &mut Decoder,
    node: &Node,
    manifest: &Manifest,
    partitioning: &Partitioning,
) -> Result<Entry> {
    let (mut status, mut snapshot_id, mut sequence, mut file_sequence) = (None, None, None, None);
    let mut file = ContentFile::default();
    decoder.record(node, |d, id, node| {
        match id {
            0 => status = d.int(node)?,
            1 => snapshot_id = d.long(node)?,
            3 => sequence = d.long(node)?,
            4 => file_sequence = d.long(node)?,
            2 => file = decode_file(d, node, partitioning)?,
            _ => d.skip(node)?,
        }
        Ok(())
    })?;
    let status = match status {
        Some(0) => Status::Existing,
        Some(1) => Status::Added,
        Some(2) => Status::Deleted,
        _ => bail!(Corrupt, "an entry has no valid status"),
    };
    if file.path.is_empty() {
        bail!(Corrupt, "an entry names no file");
    }
    let inherits = status == Status::Added || manifest.sequence == 0;
    Ok(Entry {
        status,
        snapshot_id: snapshot_id.unwrap_or(manifest.snapshot_id),
        sequence: sequence.unwrap_or(manifest.sequence),
        file_sequence: file_sequence.or(inherits.then_some(manifest.sequence)),
        file,
    })
}

fn decode_file(
    decoder: &mut Decoder,
    node: &Node,
    partitioning: &Partitioning,
) -> Result<ContentFile> {
    let mut f = ContentFile::default();
    decoder.record(node, |d, id, node| {
        match id {
            134 => {
                f.content = match d.int(node)? {
                    None | Some(0) => Content::Data,
                    Some(1) => Content::PositionDeletes,
                    Some(2) => Content::EqualityDeletes,
                    Some(other) => bail!(Corrupt, "a file has the unknown content type {other}"),
                }
            }
            100 => f.path = d.string(node)?.unwrap_or_default(),
            101 => f.format = d.string(node)?.unwrap_or_default(),
            102 => f.partition = decode_partition(d, node, partitioning)?,
            103 => f.records = d.long(node)?.unwrap_or_default(),
            104 => f.size = d.long(node)?.unwrap_or_default(),
            108 => f.metrics.column_sizes = d.pairs(node, Decoder::long)?,
            109 => f.metrics.value_counts = d.pairs(node, Decoder::long)?,
            110 => f.metrics.null_counts = d.pairs(node, Decoder::long)?,
            137 => f.metrics.nan_counts = d.pairs(node, Decoder::long)?,
            125 => f.metrics.lower_bounds = d.pairs(node, Decoder::bytes)?,
            128 => f.metrics.upper_bounds = d.pairs(node, Decoder::bytes)?,
            131 => f.key_metadata = d.bytes(node)?,
            132 => f.split_offsets = d.array(node, Decoder::long)?,
            135 => f.equality_ids = d.array(node, Decoder::int)?,
            140 => f.sort_order_id = d.int(node)?,
            142 => f.first_row_id = d.long(node)?,
            143 => f.referenced_data_file = d.string(node)?,
            144 => f.content_offset = d.long(node)?,
            145 => f.content_size = d.long(node)?,
            _ => d.skip(node)?,
        }
        Ok(())
    })?;
    Ok(f)
}

fn decode_partition(
    decoder: &mut Decoder,
    node: &Node,
    partitioning: &Partitioning,
) -> Result<Tuple> {
    let fields = &partitioning.fields;
    let mut tuple = vec![None; fields.len()];
    decoder.record(node, |d, id, node| match fields.iter().position(|field| field.id == id) {
        Some(at) => {
            d.value(node).map(|value| tuple[at] = value.map(|v| v.typed(&fields[at].result)))
        }
        None => bail!(Corrupt, "the partition field with id {id} is not in the manifest's spec"),
    })?;
    Ok(tuple)
}
