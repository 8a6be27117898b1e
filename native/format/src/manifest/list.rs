//! The manifest list of a snapshot.

use iceberg::spec::FormatVersion;
use serde::{Deserialize, Serialize};

use super::schema;
use crate::avro::{Container, ContainerWriter, Decoder, Encoder, Node};
use crate::metadata::Snapshot;
use frazil_base::error::{Result, bail};
use frazil_io::storage::Storage;

/// The range of one partition field in a manifest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldSummary {
    pub contains_null: bool,
    pub contains_nan: Option<bool>,
    pub lower: Option<Vec<u8>>,
    pub upper: Option<Vec<u8>>,
}

/// An entry of a manifest list. Counts go by [`Status`](super::Status); version 1 may lack them.
/// Splits store it, so its fields keep their order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Its location.
    pub path: String,
    /// Its length in bytes.
    pub length: i64,
    /// The partition spec of all its files.
    pub spec_id: i32,
    /// Whether it lists delete files, and not data files.
    pub has_deletes: bool,
    /// The sequence number of the commit that added it.
    pub sequence: i64,
    pub(crate) min_sequence: i64,
    /// The snapshot that added it.
    pub snapshot_id: i64,
    /// How many of its entries have each [`Status`](super::Status), if that is known.
    pub files: [Option<i64>; 3],
    pub(crate) rows: [Option<i64>; 3],
    /// The range of each partition field over its files.
    pub partitions: Option<Vec<FieldSummary>>,
    /// The key of an encrypted manifest.
    pub key_metadata: Option<Vec<u8>>,
    /// The first row id that its data files inherit, in format version 3.
    pub first_row_id: Option<i64>,
}

impl Manifest {
    /// Whether it may list a file that is not deleted.
    pub fn has_live_files(&self) -> bool {
        self.files[..2] != [Some(0); 2]
    }

    /// How many files it is known to list that are not deleted.
    pub fn live_files(&self) -> i64 {
        self.files[..2].iter().flatten().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// How many rows or deletes those files are known to have.
    pub fn live_rows(&self) -> i64 {
        self.rows[..2].iter().flatten().sum()
    }

    /// Whether all its counts of files and rows are known.
    pub fn has_counts(&self) -> bool {
        self.files.iter().chain(&self.rows).all(Option::is_some)
    }
}

/// A count in a snapshot's summary, or 0 if it has none.
pub fn summary_count(snapshot: &Snapshot, key: &str) -> i64 {
    let text = snapshot.summary().additional_properties.get(key);
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Reads a snapshot's manifest list.
pub fn read_list(storage: &Storage, snapshot: &Snapshot) -> Result<Vec<Manifest>> {
    match snapshot.manifest_list() {
        Some(location) => parse_list(&storage.read(location)?, snapshot),
        None => snapshot.manifests().iter().map(|path| unlisted(storage, snapshot, path)).collect(),
    }
}

/// Reads the manifest lists of snapshots in order, a few of them ahead.
pub fn read_lists<'a>(
    storage: &'a Storage,
    snapshots: &'a [&'a Snapshot],
) -> impl Iterator<Item = Result<Vec<Manifest>>> {
    let mut files = storage.read_each(snapshots.iter().filter_map(|it| it.manifest_list()));
    snapshots.iter().map(move |snapshot| {
        match snapshot.manifest_list().and_then(|_| files.next()) {
            Some(file) => parse_list(&file?, snapshot),
            None => read_list(storage, snapshot),
        }
    })
}

/// Makes up the list entry for a manifest of a version 1 snapshot that has no manifest list.
fn unlisted(storage: &Storage, snapshot: &Snapshot, path: &str) -> Result<Manifest> {
    let file = storage.read(path)?;
    let container =
        Container::open(&file).map_err(|e| e.context(format_args!("cannot read {path}")))?;
    let spec_id = container.entry("partition-spec-id").and_then(|text| text.parse().ok());
    Ok(Manifest {
        path: path.into(),
        length: file.len() as i64,
        spec_id: spec_id.unwrap_or_default(),
        snapshot_id: snapshot.snapshot_id(),
        ..Manifest::default()
    })
}

/// Parses a snapshot's manifest list, and checks that it is whole.
pub fn parse_list(file: &[u8], snapshot: &Snapshot) -> Result<Vec<Manifest>> {
    let location = snapshot.manifest_list().unwrap_or_default();
    let manifests = (Container::open(file).and_then(|container| container.records(decode)))
        .map_err(|e| e.context(format_args!("cannot read {location}")))?;
    // Avro has no trailer, so a file cut at the end of a block reads as a shorter one. The
    // summary's totals are not always exact, and some writers put another snapshot's id on their
    // manifests. So a list is refused if it lacks both files of the total and a manifest of its own.
    let count = |key| summary_count(snapshot, key);
    let own = manifests.iter().filter(|m| m.snapshot_id == snapshot.snapshot_id());
    let lacks_own = own.count() == 0 && count("added-data-files") + count("added-delete-files") > 0;
    let listed = manifests.iter().map(|m| if m.has_counts() { m.live_files() } else { i64::MAX });
    let total = count("total-data-files").saturating_add(count("total-delete-files"));
    let lacks_files = listed.fold(0, i64::saturating_add) < total.max(i64::from(lacks_own));
    if lacks_files && (lacks_own || manifests.is_empty()) {
        bail!(Corrupt, "{location} lacks manifests that its snapshot's summary counts");
    }
    Ok(manifests)
}

fn decode(decoder: &mut Decoder, node: &Node) -> Result<Manifest> {
    let mut m = Manifest::default();
    decoder.record(node, |d, id, node| {
        match id {
            500 => m.path = d.string(node)?.unwrap_or_default(),
            501 => m.length = d.long(node)?.unwrap_or_default(),
            502 => m.spec_id = d.int(node)?.unwrap_or_default(),
            517 => m.has_deletes = d.int(node)? == Some(1),
            515 => m.sequence = d.long(node)?.unwrap_or_default(),
            516 => m.min_sequence = d.long(node)?.unwrap_or_default(),
            503 => m.snapshot_id = d.long(node)?.unwrap_or_default(),
            505 => m.files[0] = d.long(node)?,
            504 => m.files[1] = d.long(node)?,
            506 => m.files[2] = d.long(node)?,
            513 => m.rows[0] = d.long(node)?,
            512 => m.rows[1] = d.long(node)?,
            514 => m.rows[2] = d.long(node)?,
            507 => {
                m.partitions =
                    d.optional_array(node, |d, node| decode_summary(d, node).map(Some))?
            }
            519 => m.key_metadata = d.bytes(node)?,
            520 => m.first_row_id = d.long(node)?,
            _ => d.skip(node)?,
        }
        Ok(())
    })?;
    Ok(m)
}

fn decode_summary(decoder: &mut Decoder, node: &Node) -> Result<FieldSummary> {
    let mut summary = FieldSummary::default();
    decoder.record(node, |d, id, node| {
        match id {
            509 => summary.contains_null = d.boolean(node)?.unwrap_or(true),
            518 => summary.contains_nan = d.boolean(node)?,
            510 => summary.lower = d.bytes(node)?,
            511 => summary.upper = d.bytes(node)?,
            _ => d.skip(node)?,
        }
        Ok(())
    })?;
    Ok(summary)
}

/// The snapshot that a manifest list is written for.
#[derive(Clone, Copy)]
pub struct ListHeader {
    /// The table's format version.
    pub version: FormatVersion,
    /// The snapshot's id.
    pub snapshot_id: i64,
    /// The id of its parent.
    pub parent_id: Option<i64>,
    /// Its sequence number.
    pub sequence: i64,
    /// The first row id that it may give out.
    pub first_row_id: u64,
}

/// Writes a list. On version 3 it first gives row ids to the data manifests that have none, and
/// returns how many it gave.
pub fn write_list(
    storage: &Storage,
    location: &str,
    header: ListHeader,
    manifests: &mut [Manifest],
) -> Result<u64> {
    let v3 = header.version >= FormatVersion::V3;
    let mut metadata = vec![
        ("snapshot-id", header.snapshot_id.to_string()),
        ("parent-snapshot-id", header.parent_id.map_or("null".into(), |id| id.to_string())),
        ("sequence-number", header.sequence.to_string()),
        ("format-version", (header.version as u8).to_string()),
    ];
    metadata.extend(v3.then(|| ("first-row-id", header.first_row_id.to_string())));
    let mut writer = ContainerWriter::new(&schema::manifest_file(header.version), metadata);
    let mut assigned = 0;
    for manifest in manifests {
        if v3 && !manifest.has_deletes && manifest.first_row_id.is_none() {
            manifest.first_row_id = Some((header.first_row_id + assigned) as i64);
            assigned += manifest.live_rows() as u64;
        }
        writer.append(|e| encode(e, manifest, header.version))?;
    }
    storage.write(location, writer.finish()?)?;
    Ok(assigned)
}

fn encode(e: &mut Encoder, m: &Manifest, version: FormatVersion) {
    e.bytes(&m.path);
    e.long(m.length);
    e.long(m.spec_id);
    if version > FormatVersion::V1 {
        e.long(m.has_deletes);
        e.long(m.sequence);
        e.long(m.min_sequence);
    }
    e.long(m.snapshot_id);
    for [existing, added, deleted] in [m.files, m.rows] {
        for count in [added, existing, deleted] {
            e.long(count.unwrap_or_default());
        }
    }
    e.optional(m.partitions.as_ref(), |e, partitions| {
        e.array(partitions, |e, summary| {
            e.boolean(summary.contains_null);
            e.optional(summary.contains_nan, Encoder::boolean);
            e.optional(summary.lower.as_ref(), Encoder::bytes);
            e.optional(summary.upper.as_ref(), Encoder::bytes);
        });
    });
    e.optional(m.key_metadata.as_ref(), Encoder::bytes);
    if version >= FormatVersion::V3 {
        e.optional(m.first_row_id, Encoder::long);
    }
}
