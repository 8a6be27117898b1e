//! Reads a snapshot's manifests, and skips what a filter rules out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{Schema, Transform};

use super::FileTask;
use frazil_base::error::{Result, bail};
use frazil_base::partition::Partitioning;
use frazil_format::filter::{Filter, Range};
use frazil_format::manifest::{
    Content, ContentFile, Entry, Manifest, Status, read_entries, read_list,
};
use frazil_format::metadata::{Snapshot, Table};

/// A data or delete file that a snapshot has.
pub(crate) struct LiveEntry {
    pub(crate) entry: Entry,
    pub(crate) partitioning: Arc<Partitioning>,
}

/// The manifests of one table, each read at most once.
pub(crate) struct Manifests<'a> {
    pub(crate) table: &'a Table,
    schema: &'a Schema,
    filter: Filter,
    /// If set, only the data files with these paths match.
    pub(crate) only: Option<HashSet<Vec<u8>>>,
    /// Each spec, and the filter on its partition values.
    specs: HashMap<i32, (Arc<Partitioning>, Filter)>,
    read: HashMap<String, Arc<[Arc<LiveEntry>]>>,
}

impl<'a> Manifests<'a> {
    pub(crate) fn new(table: &'a Table, schema: &'a Schema, filter: Filter) -> Self {
        Self { table, schema, filter, only: None, specs: HashMap::new(), read: HashMap::new() }
    }

    fn spec(&mut self, id: i32) -> Result<(Arc<Partitioning>, Filter)> {
        if !self.specs.contains_key(&id) {
            // Partition values are typed by the read's schema, which may be an old one, to match
            // the filter.
            let spec = self.table.partitioning(id)?;
            let partitioning = Partitioning::bind(&spec.spec, self.schema).unwrap_or(spec);
            let filter = self.filter.project(&partitioning);
            self.specs.insert(id, (Arc::new(partitioning), filter));
        }
        Ok(self.specs[&id].clone())
    }

    /// The live files of a manifest, in order, whether they match or not.
    pub(crate) fn entries(&mut self, manifest: &Manifest) -> Result<Arc<[Arc<LiveEntry>]>> {
        self.load(&[manifest])?;
        Ok(self.read[&manifest.path].clone())
    }

    /// Reads the manifests that have not been read yet, several at a time.
    fn load(&mut self, manifests: &[&Manifest]) -> Result<()> {
        let new: Vec<_> = manifests.iter().filter(|m| !self.read.contains_key(&m.path)).collect();
        let contents = self.table.storage.read_each(new.iter().map(|m| m.path.as_str()));
        for (manifest, content) in new.iter().zip(contents) {
            let (partitioning, _) = self.spec(manifest.spec_id)?;
            let entries = read_entries(&content?, manifest, &partitioning)?.into_iter();
            let live = entries.filter(|entry| entry.status != Status::Deleted);
            let listed =
                live.map(|entry| Arc::new(LiveEntry { entry, partitioning: partitioning.clone() }));
            self.read.insert(manifest.path.clone(), listed.collect());
        }
        Ok(())
    }

    /// The data files of a snapshot that may have matching rows, and its delete files that may
    /// apply to those.
    pub(crate) fn live(&mut self, snapshot: &Snapshot) -> Result<[Vec<Arc<LiveEntry>>; 2]> {
        let (all, mut matching) = (read_list(&self.table.storage, snapshot)?, Vec::new());
        for manifest in all.iter().filter(|m| m.has_live_files()) {
            let (partitioning, filter) = self.spec(manifest.spec_id)?;
            let range = |at: i32| {
                let summary = manifest.partitions.as_ref().and_then(|all| all.get(at as usize));
                summary.map_or_else(Range::default, |summary| {
                    Range::of_manifest(summary, &partitioning.fields[at as usize].result)
                })
            };
            matching.extend(filter.may_match(range).then_some(manifest));
        }
        self.load(&matching)?;
        let mut files = [Vec::new(), Vec::new()];
        for manifest in matching {
            let entries = self.entries(manifest)?;
            files[usize::from(manifest.has_deletes)]
                .extend(entries.iter().filter(|file| self.may_match(file)).cloned());
        }
        Ok(files)
    }

    /// Like `may_match`, for a data file whose manifest was not read through this object.
    pub(crate) fn admits(&mut self, listed: &LiveEntry) -> Result<bool> {
        self.spec(listed.partitioning.spec.spec_id())?;
        Ok(self.filter.is_true() || self.may_match(listed))
    }

    pub(crate) fn may_match(&self, listed: &LiveEntry) -> bool {
        let file = &listed.entry.file;
        let in_partition = |(_, filter): &(_, Filter)| {
            filter.may_match(|at| Range::constant(file.partition[at as usize].as_ref()))
        };
        let range = |id| range_of(file, self.schema, id);
        self.specs.get(&listed.partitioning.spec.spec_id()).is_none_or(in_partition)
            && (file.content != Content::Data
                || (file.records > 0
                    && self.only.as_ref().is_none_or(|only| only.contains(file.path.as_bytes()))
                    && self.filter.may_match(range)))
    }
}

fn range_of(file: &ContentFile, schema: &Schema, id: i32) -> Range {
    let ty = schema.field_by_id(id).and_then(|field| field.field_type.as_primitive_type());
    let range = ty.map_or_else(Range::default, |ty| Range::of_file(&file.metrics, id, ty));
    // Some writers do not count the nulls that a null struct gives its fields.
    Range { nulls: range.nulls || schema.as_struct().field_by_id(id).is_none(), ..range }
}

pub(super) fn require_readable(file: &ContentFile) -> Result<()> {
    if !file.format.eq_ignore_ascii_case(ContentFile::PARQUET) && !file.is_deletion_vector() {
        bail!(
            Unsupported,
            "{} is an {} file, and only Parquet is supported",
            file.path,
            file.format.to_uppercase()
        );
    }
    if file.key_metadata.is_some() {
        bail!(Unsupported, "{} is encrypted, which is not supported", file.path);
    }
    Ok(())
}

impl LiveEntry {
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

    /// The file's spec id and partition values as bytes, for comparing and hashing partitions.
    pub(crate) fn scope(&self) -> Vec<u8> {
        let values = self.entry.file.partition.iter().map(|value| match value {
            Some(value) if value.is_nan() => Some(Vec::new()),
            other => other.as_ref().map(frazil_base::value::Value::to_bytes),
        });
        postcard::to_stdvec(&(self.partitioning.spec.spec_id(), values.collect::<Vec<_>>()))
            .unwrap_or_default()
    }
}
