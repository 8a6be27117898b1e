//! Reads manifests for a scan. It decodes only the statistics that the scan uses, and drops the
//! files that its filter rules out as it goes, so that memory follows what is read.

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::sync::Arc;

use bytes::Bytes;
use iceberg::spec::Schema;

use super::LiveEntry;
use super::files::range_of;
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_base::partition::Partitioning;
use frazil_format::filter::{Filter, Range};
use frazil_format::manifest::{
    Content, ContentFile, Entry, Manifest, Selection, Status, read_list, select_entries,
};
use frazil_format::metadata::{Snapshot, Table};

/// A smaller manifest is not worth a thread of its own.
const THREAD_BYTES: i64 = 64 << 10;
const MOST_THREADS: usize = 8;

/// Decides whether to keep a live file.
pub(crate) type Keeps<'a> = &'a (dyn Fn(&Entry, &Partitioning) -> bool + Sync);

/// The manifests of one table, as one read sees them.
pub(crate) struct Manifests<'a> {
    pub(crate) table: &'a Table,
    schema: &'a Schema,
    filter: Filter,
    /// If set, only the data files with these paths match.
    pub(crate) only: Option<HashSet<Vec<u8>>>,
    /// Each spec and the filter on its partition values, or why it cannot be read.
    specs: HashMap<i32, Result<(Arc<Partitioning>, Filter)>>,
    /// The sorted ids of the columns whose statistics data files keep.
    columns: Vec<i32>,
}

impl<'a> Manifests<'a> {
    pub(crate) fn new(table: &'a Table, schema: &'a Schema, filter: Filter) -> Self {
        let spec = |id: i32| {
            // Partition values are typed by the read's schema, which may be an old one, to match
            // the filter.
            let spec = table.partitioning(id)?;
            let partitioning = Partitioning::bind(&spec.spec, schema).unwrap_or(spec);
            let filter = filter.project(&partitioning);
            Ok((Arc::new(partitioning), filter))
        };
        let ids = table.metadata.partition_specs_iter().map(|spec| spec.spec_id());
        let (specs, tested) = (ids.map(|id| (id, spec(id))).collect(), filter.ids());
        let mut manifests = Self { table, schema, filter, only: None, specs, columns: Vec::new() };
        manifests.keep_statistics(tested);
        manifests
    }

    /// Has the data files that are read from now on keep the statistics of these columns too.
    pub(crate) fn keep_statistics(&mut self, columns: impl IntoIterator<Item = i32>) {
        self.columns.extend(HashSet::<i32>::from_iter(columns));
        // The bounds of a geometry are the corners of a box, and say nothing of its bytes.
        let stand_ins = || self.table.metadata.stand_ins(self.schema.schema_id());
        self.columns.retain(|id| stand_ins().all(|field| field.id != *id));
        self.columns.sort_unstable();
        self.columns.dedup();
    }

    /// Does that for the keys of delete files, whose bounds tell which data files they reach.
    pub(crate) fn keep_keys<'b>(&mut self, deletes: impl Iterator<Item = &'b Arc<LiveEntry>>) {
        self.keep_statistics(deletes.flat_map(|file| &file.entry.file.equality_ids).copied());
    }

    fn spec(&self, id: i32) -> Result<(Arc<Partitioning>, &Filter)> {
        match self.specs.get(&id) {
            Some(Ok((partitioning, filter))) => Ok((partitioning.clone(), filter)),
            Some(Err(error)) => Err(error.clone()),
            None => Err(self.table.lacks_spec(id)),
        }
    }

    /// The range of each partition field over a manifest's files.
    pub(crate) fn ranges(&self, manifest: &Manifest) -> Result<Vec<Range>> {
        let (partitioning, _) = self.spec(manifest.spec_id)?;
        let ranges = partitioning.fields.iter().enumerate().map(|(at, field)| {
            let summary = manifest.partitions.as_ref().and_then(|all| all.get(at));
            summary
                .map_or_else(Range::default, |summary| Range::of_manifest(summary, &field.result))
        });
        Ok(ranges.collect())
    }

    /// Those of the manifests that may have a live file that matches.
    pub(crate) fn matching(&self, all: Vec<Manifest>) -> Result<Vec<Manifest>> {
        let mut matching = Vec::new();
        for manifest in all.into_iter().filter(Manifest::has_live_files) {
            matching.extend(self.may_have(&manifest)?.then_some(manifest));
        }
        Ok(matching)
    }

    /// Whether a manifest's partitions may have a file that matches.
    pub(crate) fn may_have(&self, manifest: &Manifest) -> Result<bool> {
        let (_, filter) = self.spec(manifest.spec_id)?;
        Ok(filter.is_true() || {
            let ranges = self.ranges(manifest)?;
            filter.may_match(|at| ranges[at as usize].clone())
        })
    }

    fn decode(
        &self,
        manifest: &Manifest,
        file: &[u8],
        keeps: Keeps,
    ) -> Result<Vec<Arc<LiveEntry>>> {
        let (partitioning, _) = self.spec(manifest.spec_id)?;
        let selection = Selection {
            columns: (!manifest.has_deletes).then_some(&self.columns),
            keeps: &|entry| entry.status != Status::Deleted && keeps(entry, &partitioning),
        };
        let entries = select_entries(file, manifest, &partitioning, selection)?.into_iter();
        let live = |entry| Arc::new(LiveEntry { entry, partitioning: partitioning.clone() });
        Ok(entries.map(live).collect())
    }

    /// Gives `visit` the number of each manifest, in order, and the live files that `keeps` takes.
    /// Several manifests are fetched and decoded at a time.
    pub(crate) fn each(
        &self,
        manifests: &[&Manifest],
        keeps: Keeps,
        mut visit: impl FnMut(usize, Vec<Arc<LiveEntry>>),
    ) -> Result<()> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let mut contents = self.table.storage.read_each(manifests.iter().map(|m| m.path.as_str()));
        for (round, some) in manifests.chunks(threads).enumerate() {
            check_interrupt()?;
            let files = contents.by_ref().take(some.len()).collect::<Result<Vec<Bytes>>>()?;
            let decode = &|at: usize| self.decode(some[at], &files[at], keeps);
            std::thread::scope(|scope| {
                // What has no thread of its own, for whatever reason, is decoded on this one.
                let start = |at: usize| {
                    let builder = std::thread::Builder::new().name("frazil-plan".into());
                    let is_worth = at > 0 && some[at].length >= THREAD_BYTES;
                    is_worth.then(|| builder.spawn_scoped(scope, move || decode(at)).ok())?
                };
                for (at, thread) in
                    Vec::from_iter((0..some.len()).map(start)).into_iter().enumerate()
                {
                    let entries = match thread {
                        Some(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                        None => decode(at),
                    };
                    visit(round * threads + at, entries?);
                }
                Result::<()>::Ok(())
            })?;
        }
        Ok(())
    }

    /// The matching files of those manifests that have deletes, or of those that have data.
    pub(crate) fn files(
        &self,
        manifests: &[Manifest],
        has_deletes: bool,
    ) -> Result<Vec<Arc<LiveEntry>>> {
        let manifests = Vec::from_iter(manifests.iter().filter(|m| m.has_deletes == has_deletes));
        let (keeps, mut all) =
            (|entry: &Entry, spec: &Partitioning| self.may_match(&entry.file, spec), Vec::new());
        self.each(&manifests, &keeps, |_, files| all.extend(files))?;
        Ok(all)
    }

    /// The data files of a snapshot that may have matching rows, and its delete files that may
    /// apply to those.
    pub(crate) fn live(&mut self, snapshot: &Snapshot) -> Result<[Vec<Arc<LiveEntry>>; 2]> {
        let manifests = self.matching(read_list(&self.table.storage, snapshot)?)?;
        let deletes = self.files(&manifests, true)?;
        self.keep_keys(deletes.iter());
        Ok([self.files(&manifests, false)?, deletes])
    }

    /// Like `may_match`, for a data file whose manifest was not read through this object.
    pub(crate) fn admits(&self, listed: &LiveEntry) -> bool {
        self.filter.is_true() || self.may_match(&listed.entry.file, &listed.partitioning)
    }

    pub(crate) fn may_match(&self, file: &ContentFile, partitioning: &Partitioning) -> bool {
        let in_partition = |(_, filter): &(_, Filter)| {
            filter.may_match(|at| Range::constant(file.partition[at as usize].as_ref()))
        };
        let range = |id| range_of(file, self.schema, id);
        let spec = self.specs.get(&partitioning.spec.spec_id()).and_then(|spec| spec.as_ref().ok());
        spec.is_none_or(in_partition)
            && (file.content != Content::Data
                || (file.records > 0
                    && self.only.as_ref().is_none_or(|only| only.contains(file.path.as_bytes()))
                    && self.filter.may_match(range)))
    }
}
