//! Writes manifests.

use iceberg::spec::{FormatVersion, PrimitiveType};
use uuid::Uuid;

use super::list::FieldSummary;
use super::{ContentFile, Entry, ListHeader, Manifest, Status, schema};
use crate::avro::{ContainerWriter, Encoder};
use crate::metadata::Table;
use frazil_base::error::{Result, bail, err};
use frazil_base::partition::Partitioning;
use frazil_base::value::{Bounds, Value, decimal_length};

/// Format version 1 requires this field, which no reader uses. The value is Iceberg Java's.
const BLOCK_SIZE: i64 = 64 << 20;

/// Writes the entries of one spec, all data or all deletes, into manifests of a target size.
pub struct ManifestWriter<'a> {
    table: &'a Table,
    snapshot: ListHeader,
    partitioning: &'a Partitioning,
    has_deletes: bool,
    target_size: usize,
    open: Option<Open>,
    written: Vec<Manifest>,
}

struct Open {
    container: ContainerWriter,
    files: [i64; 3],
    rows: [i64; 3],
    min_sequence: i64,
    ranges: Vec<Range>,
}

/// The values of one partition field.
#[derive(Clone, Default)]
struct Range {
    null: bool,
    nan: bool,
    bounds: Option<Bounds>,
}

impl<'a> ManifestWriter<'a> {
    /// Writes manifests of one spec and one kind of content, each of about `target_size` bytes.
    pub fn new(
        table: &'a Table,
        snapshot: ListHeader,
        partitioning: &'a Partitioning,
        has_deletes: bool,
        target_size: usize,
    ) -> Self {
        Self {
            table,
            snapshot,
            partitioning,
            has_deletes,
            target_size,
            open: None,
            written: Vec::new(),
        }
    }

    /// Adds a file that is new in this snapshot.
    pub fn add(&mut self, file: &ContentFile) -> Result<()> {
        self.add_at(None, file)
    }

    /// Adds a new file. With `sequence`, that is its data sequence number in place of the
    /// snapshot's.
    pub fn add_at(&mut self, sequence: Option<i64>, file: &ContentFile) -> Result<()> {
        self.append(Status::Added, self.snapshot.snapshot_id, [sequence, None], file)
    }

    /// Records that this snapshot removes a file.
    pub fn remove(&mut self, entry: &Entry) -> Result<()> {
        let sequences = [Some(entry.sequence), entry.file_sequence];
        self.append(Status::Deleted, self.snapshot.snapshot_id, sequences, &entry.file)
    }

    /// Carries over a file of an earlier snapshot.
    pub fn keep(&mut self, entry: &Entry) -> Result<()> {
        let sequences = [Some(entry.sequence), entry.file_sequence];
        self.append(Status::Existing, entry.snapshot_id, sequences, &entry.file)
    }

    /// Returns the content of one manifest with these entries as they are, whatever its size.
    pub fn copy(mut self, entries: &[Entry]) -> Result<Vec<u8>> {
        self.target_size = usize::MAX;
        for Entry { status, snapshot_id, sequence, file_sequence, file } in entries {
            self.append(*status, *snapshot_id, [Some(*sequence), *file_sequence], file)?;
        }
        self.open.take().map_or_else(|| self.start(), Ok)?.container.finish()
    }

    /// Stores the last manifest, and returns them all.
    pub fn finish(mut self) -> Result<Vec<Manifest>> {
        self.roll()?;
        Ok(self.written)
    }

    fn append(
        &mut self,
        status: Status,
        snapshot_id: i64,
        sequences: [Option<i64>; 2],
        file: &ContentFile,
    ) -> Result<()> {
        let mut open = match self.open.take() {
            Some(open) => open,
            None => self.start()?,
        };
        open.container.append(|e| {
            e.long(status as i32);
            if self.snapshot.version == FormatVersion::V1 {
                e.long(snapshot_id);
            } else {
                e.optional(Some(snapshot_id), Encoder::long);
                sequences.into_iter().for_each(|sequence| e.optional(sequence, Encoder::long));
            }
            encode_file(e, file, self.partitioning, self.snapshot.version);
        })?;
        open.files[status as usize] += 1;
        open.rows[status as usize] += file.records;
        let live_since = sequences[0].filter(|_| status != Status::Deleted);
        open.min_sequence = open.min_sequence.min(live_since.unwrap_or(i64::MAX));
        for ((range, value), field) in
            open.ranges.iter_mut().zip(&file.partition).zip(&self.partitioning.fields)
        {
            match value {
                None => range.null = true,
                Some(value) if value.is_nan() => range.nan = true,
                Some(value) => {
                    Bounds::cover(&mut range.bounds, Bounds::of(value.clone().typed(&field.result)))
                }
            }
        }
        let full = open.container.len() >= self.target_size;
        self.open = Some(open);
        if full { self.roll() } else { Ok(()) }
    }

    fn start(&self) -> Result<Open> {
        if self.has_deletes && self.snapshot.version == FormatVersion::V1 {
            bail!(
                Unsupported,
                "format version 1 has no delete files; set the table's `format-version` to 2 or 3"
            );
        }
        let spec = &self.partitioning.spec;
        let table_schema = self.table.schema_for(spec);
        let failed = |e| err!(Internal, "cannot describe a manifest: {e}");
        let metadata = vec![
            ("schema", frazil_base::schema_json::of(table_schema).to_string()),
            ("schema-id", table_schema.schema_id().to_string()),
            ("partition-spec", serde_json::to_string(spec.fields()).map_err(failed)?),
            ("partition-spec-id", spec.spec_id().to_string()),
            ("format-version", (self.snapshot.version as u8).to_string()),
            ("content", if self.has_deletes { "deletes" } else { "data" }.into()),
        ];
        let schema = schema::manifest_entry(self.partitioning, self.snapshot.version);
        Ok(Open {
            container: ContainerWriter::new(&schema, metadata),
            files: [0; 3],
            rows: [0; 3],
            min_sequence: self.snapshot.sequence,
            ranges: vec![Range::default(); spec.fields().len()],
        })
    }

    fn roll(&mut self) -> Result<()> {
        let Some(open) = self.open.take() else {
            return Ok(());
        };
        // The prefix keeps the name from starting like a UUID. The path catalog lists all such
        // names at every commit, to find Iceberg Java's drafts. A server gets Iceberg Java's form of
        // name, which SeaweedFS insists on.
        let prefix = if self.table.is_written_here { "m-" } else { "" };
        let name = format!("{prefix}{}-m{}.avro", Uuid::new_v4(), self.written.len());
        let path = self.table.metadata_path(&name);
        let content = open.container.finish()?;
        let length = content.len() as i64;
        self.table.storage.write(&path, content)?;
        let summaries = open.ranges.into_iter().zip(&self.partitioning.fields);
        self.written.push(Manifest {
            path,
            length,
            spec_id: self.partitioning.spec.spec_id(),
            has_deletes: self.has_deletes,
            sequence: self.snapshot.sequence,
            min_sequence: open.min_sequence,
            snapshot_id: self.snapshot.snapshot_id,
            files: open.files.map(Some),
            rows: open.rows.map(Some),
            partitions: summaries.map(|(range, field)| range.summary(&field.result)).collect(),
            key_metadata: None,
            first_row_id: None,
        });
        Ok(())
    }
}

impl Range {
    /// None where readers would disagree: Iceberg Java orders UUIDs as two signed numbers, and
    /// others as bytes, so only a single UUID makes bounds that are right for both.
    fn summary(self, ty: &PrimitiveType) -> Option<FieldSummary> {
        if *ty == PrimitiveType::Uuid && self.bounds.as_ref().is_some_and(|b| b.lower != b.upper) {
            return None;
        }
        Some(FieldSummary {
            contains_null: self.null,
            contains_nan: Some(self.nan),
            lower: self.bounds.as_ref().map(|bounds| bounds.lower.to_bytes()),
            upper: self.bounds.as_ref().map(|bounds| bounds.upper.to_bytes()),
        })
    }
}

fn encode_file(
    e: &mut Encoder,
    file: &ContentFile,
    partitioning: &Partitioning,
    version: FormatVersion,
) {
    let is_first = version == FormatVersion::V1;
    if !is_first {
        e.long(file.content as i32);
    }
    e.bytes(&file.path);
    e.bytes(&file.format);
    for (value, field) in file.partition.iter().zip(&partitioning.fields) {
        e.optional(value.clone(), |e, value| encode_value(e, value, &field.result));
    }
    e.long(file.records);
    e.long(file.size);
    if is_first {
        e.long(BLOCK_SIZE);
    }
    let m = &file.metrics;
    let all_counts = [&m.column_sizes, &m.value_counts, &m.null_counts, &m.nan_counts];
    for (counts, is_null) in all_counts.into_iter().zip(m.nulls) {
        e.optional((!is_null).then_some(counts), |e, counts| {
            e.array(counts, |e, (id, count)| {
                e.long(*id);
                e.long(*count);
            })
        });
    }
    for (bounds, is_null) in [(&m.lower_bounds, m.nulls[4]), (&m.upper_bounds, m.nulls[5])] {
        e.optional((!is_null).then_some(bounds), |e, bounds| {
            e.array(bounds, |e, (id, bound)| {
                e.long(*id);
                e.bytes(bound);
            })
        });
    }
    e.optional(file.key_metadata.as_ref(), Encoder::bytes);
    e.optional_array(&file.split_offsets, |e, offset| e.long(*offset));
    if is_first {
        return e.optional(file.sort_order_id, Encoder::long);
    }
    e.optional_array(&file.equality_ids, |e, id| e.long(*id));
    e.optional(file.sort_order_id, Encoder::long);
    e.optional(file.referenced_data_file.as_ref(), Encoder::bytes);
    if version >= FormatVersion::V3 {
        for number in [file.first_row_id, file.content_offset, file.content_size] {
            e.optional(number, Encoder::long);
        }
    }
}

fn encode_value(e: &mut Encoder, value: Value, ty: &PrimitiveType) {
    match (value.typed(ty), ty) {
        (Value::Int(v), _) => e.long(v),
        (Value::Long(v), _) => e.long(v),
        (Value::Decimal(v), PrimitiveType::Decimal { precision, .. }) => {
            e.fixed(&v.to_be_bytes()[16 - decimal_length(*precision)..]);
        }
        (
            Value::Bytes(v),
            PrimitiveType::String | PrimitiveType::Binary | PrimitiveType::Fixed(_),
        ) => e.bytes(v),
        (fixed_size, _) => e.fixed(&fixed_size.to_bytes()),
    }
}
