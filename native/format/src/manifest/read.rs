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
    select_entries(file, manifest, partitioning, Selection { columns: None, keeps: &|_| true })
}

/// The part of a manifest that a reader needs.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    /// The sorted ids of the columns whose statistics are decoded, if not all. An entry that lacks
    /// statistics must not be written back to a manifest.
    pub columns: Option<&'a [i32]>,
    /// Whether to keep an entry.
    pub keeps: &'a dyn Fn(&Entry) -> bool,
}

/// Like [`read_entries`], but what is not selected takes no memory.
pub fn select_entries(
    file: &[u8],
    manifest: &Manifest,
    partitioning: &Partitioning,
    selection: Selection,
) -> Result<Vec<Entry>> {
    decode_all(file, manifest, partitioning, selection)
        .map_err(|e| e.context(format_args!("cannot read {}", manifest.path)))
}

#[derive(Default)]
struct Decoded {
    kept: Vec<Entry>,
    count: i64,
    /// The row id that the next file inherits, once one has.
    next_row_id: Option<i64>,
}

fn decode_all(
    file: &[u8],
    manifest: &Manifest,
    partitioning: &Partitioning,
    selection: Selection,
) -> Result<Vec<Entry>> {
    if manifest.key_metadata.is_some() && !file.starts_with(b"Obj") {
        bail!(Unsupported, "it is encrypted");
    }
    let Decoded { kept, count, .. } =
        Container::open(file)?.fold(|all: &mut Decoded, d, node| {
            let mut entry = decode_entry(d, node, manifest, partitioning, selection.columns)?;
            if let Some(next) = all.next_row_id.or(manifest.first_row_id)
                && entry.status != Status::Deleted
                && entry.file.first_row_id.is_none()
            {
                entry.file.first_row_id = Some(next);
                let after = next.checked_add(entry.file.records);
                all.next_row_id =
                    Some(after.ok_or_else(|| err!(Corrupt, "its row ids do not fit 64 bits"))?);
            }
            all.count += 1;
            if (selection.keeps)(&entry) {
                all.kept.push(entry);
            }
            Ok(())
        })?;
    // Avro has no trailer, so a file cut at the end of a block would read as a shorter one.
    let listed: i64 = manifest.files.iter().flatten().sum();
    if count < listed {
        bail!(Corrupt, "it has {count} entries, and its manifest list says {listed}");
    }
    Ok(kept)
}

fn decode_entry(
    decoder: &mut Decoder,
    node: &Node,
    manifest: &Manifest,
    partitioning: &Partitioning,
    columns: Option<&[i32]>,
) -> Result<Entry> {
    let (mut status, mut snapshot_id, mut sequence, mut file_sequence) = (None, None, None, None);
    let mut file = ContentFile::default();
    decoder.record(node, |d, id, node| {
        match id {
            0 => status = d.int(node)?,
            1 => snapshot_id = d.long(node)?,
            3 => sequence = d.long(node)?,
            4 => file_sequence = d.long(node)?,
            2 => file = decode_file(d, node, partitioning, columns)?,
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
    columns: Option<&[i32]>,
) -> Result<ContentFile> {
    let wanted = |id: i32| match columns {
        None => true,
        Some([only]) => id == *only,
        Some(columns) => columns.binary_search(&id).is_ok(),
    };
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
            108 => {
                f.metrics.column_sizes = present(
                    d.pairs(node, |_| columns.is_none(), Decoder::long)?,
                    &mut f.metrics.nulls[0],
                )
            }
            109 => {
                f.metrics.value_counts =
                    present(d.pairs(node, wanted, Decoder::long)?, &mut f.metrics.nulls[1])
            }
            110 => {
                f.metrics.null_counts =
                    present(d.pairs(node, wanted, Decoder::long)?, &mut f.metrics.nulls[2])
            }
            137 => {
                f.metrics.nan_counts =
                    present(d.pairs(node, wanted, Decoder::long)?, &mut f.metrics.nulls[3])
            }
            125 => {
                f.metrics.lower_bounds =
                    present(d.pairs(node, wanted, Decoder::bytes)?, &mut f.metrics.nulls[4])
            }
            128 => {
                f.metrics.upper_bounds =
                    present(d.pairs(node, wanted, Decoder::bytes)?, &mut f.metrics.nulls[5])
            }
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
    let (mut tuple, mut places) = (vec![None; fields.len()], 0..fields.len());
    decoder.record(node, |d, id, node| {
        // The first writers gave partition fields no ids, and kept the order of the spec.
        let by_order = places.next().filter(|_| id < 0);
        match by_order.or_else(|| fields.iter().position(|field| field.id == id)) {
            Some(at) => {
                d.value(node).map(|value| tuple[at] = value.map(|v| v.typed(&fields[at].result)))
            }
            None => {
                bail!(Corrupt, "the partition field with id {id} is not in the manifest's spec")
            }
        }
    })?;
    Ok(tuple)
}

/// The entries of a map of statistics, of which a null has none.
fn present<T>(pairs: Option<Vec<T>>, is_null: &mut bool) -> Vec<T> {
    *is_null = pairs.is_none();
    pairs.unwrap_or_default()
}
