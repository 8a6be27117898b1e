//! A data or delete file that a snapshot has.

use std::sync::Arc;

use iceberg::spec::{Schema, Transform};

use super::FileTask;
use frazil_base::error::{Result, bail};
use frazil_base::partition::Partitioning;
use frazil_format::filter::{Filter, Range};
use frazil_format::manifest::{Content, ContentFile, Entry};

/// A data or delete file that a snapshot has.
pub(crate) struct LiveEntry {
    pub(crate) entry: Entry,
    pub(crate) partitioning: Arc<Partitioning>,
}

pub(super) fn range_of(file: &ContentFile, schema: &Schema, id: i32) -> Range {
    let ty = schema.field_by_id(id).and_then(|field| field.field_type.as_primitive_type());
    let range = ty.map_or_else(Range::default, |ty| Range::of_file(&file.metrics, id, ty));
    // Some writers do not count the nulls that a null struct gives its fields.
    Range { nulls: range.nulls || schema.as_struct().field_by_id(id).is_none(), ..range }
}

pub(super) fn require_readable(file: &ContentFile) -> Result<()> {
    let is_known = |name: &&str| file.format.eq_ignore_ascii_case(name);
    if ![ContentFile::PARQUET, "ORC", "AVRO"].iter().any(is_known) && !file.is_deletion_vector() {
        bail!(Unsupported, "{} has the format {}, which is not supported", file.path, file.format);
    }
    Ok(())
}

impl LiveEntry {
    /// A file that is in no manifest and in no partition, with this sequence number.
    pub(crate) fn unpartitioned(file: ContentFile, sequence: i64) -> Arc<Self> {
        let entry = Entry::added(ContentFile { partition: Vec::new(), ..file }, sequence);
        Arc::new(Self { entry, partitioning: Arc::new(Partitioning::none(0)) })
    }

    /// Whether the file may contain, or delete, a row that matches `filter`.
    pub(crate) fn may_hold(&self, filter: &Filter, schema: &Schema) -> bool {
        let file = &self.entry.file;
        filter.may_hold(&mut |predicate| {
            let in_partition = Filter::Test(predicate.clone()).project(&self.partitioning);
            let is_stored =
                file.content == Content::Data || file.equality_ids.contains(&predicate.id);
            in_partition.may_match(|at| Range::constant(file.partition[at as usize].as_ref()))
                && (!is_stored || range_of(file, schema, predicate.id).may_match(predicate))
        })
    }

    /// The whole file, with no deletes.
    pub(crate) fn task(&self) -> Result<FileTask> {
        let Entry { file, sequence, file_sequence, .. } = &self.entry;
        require_readable(file)?;
        let values = || self.partitioning.fields.iter().zip(file.partition.iter().cloned());
        Ok(FileTask {
            path: file.path.clone(),
            size: file.size as u64,
            records: file.records as u64,
            bytes: 0..file.size as u64,
            sequence: *sequence,
            file_sequence: *file_sequence,
            first_row_id: file.first_row_id,
            spec_id: self.partitioning.spec.spec_id(),
            partition: values().map(|(field, value)| (field.id, value)).collect(),
            constants: values()
                .filter(|(f, _)| f.transform == Transform::Identity)
                .map(|(f, value)| (f.source_id, value))
                .collect(),
            positions: Vec::new(),
            groups: Vec::new(),
        })
    }

    /// Whether it is a delete file that may apply to several data files.
    pub(crate) fn is_shared(&self) -> bool {
        let file = &self.entry.file;
        file.content == Content::EqualityDeletes || super::deletes::only_path(file).is_none()
    }

    /// The file's spec id and partition values as bytes, for comparing and hashing partitions.
    pub(crate) fn scope(&self) -> Vec<u8> {
        scope(&self.entry.file, &self.partitioning)
    }
}

/// See [`LiveEntry::scope`].
pub(super) fn scope(file: &ContentFile, partitioning: &Partitioning) -> Vec<u8> {
    let values = file.partition.iter().map(|value| match value {
        Some(value) if value.is_nan() => Some(Vec::new()),
        other => other.as_ref().map(frazil_base::value::Value::to_bytes),
    });
    postcard::to_stdvec(&(partitioning.spec.spec_id(), values.collect::<Vec<_>>()))
        .unwrap_or_default()
}
