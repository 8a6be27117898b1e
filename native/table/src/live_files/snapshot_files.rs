//! The live files of a snapshot, by manifest, and which deletes apply to which.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{
    DeleteAtStep, EqualityDeleteGroup, FileTask, Keeps, LiveEntry, Manifests, PositionDelete,
    Positions, group_keys,
};
use frazil_base::error::Result;
use frazil_format::manifest::{
    ContentFile, Entry, Manifest, Selection, Status, read_list, select_entries,
};
use frazil_format::metadata::{Snapshot, Table};

/// Identifies a file by its path and, for a deletion vector, its offset in the Puffin file.
pub(crate) type FileId = (String, Option<u64>);

pub(crate) fn id_of(file: &ContentFile) -> FileId {
    let offset = file.content_offset.filter(|_| file.content_size.is_some());
    (file.path.clone(), offset.map(|offset| offset as u64))
}

pub(crate) fn id_of_delete(delete: &PositionDelete) -> FileId {
    (delete.path.clone(), delete.vector.as_ref().map(|range| range.start))
}

/// A manifest's path, and the row id that its entries inherit.
pub(crate) type ManifestId = (String, Option<i64>);

pub(crate) fn id_of_manifest(manifest: &Manifest) -> ManifestId {
    (manifest.path.clone(), manifest.first_row_id)
}

/// The live files of one snapshot. Moving to another reads only the manifests that are new.
#[derive(Clone, Default)]
pub(crate) struct LiveFiles {
    /// The schema that gave the partition values their types.
    schema_id: i32,
    pub(crate) manifests: Vec<(Manifest, Arc<[Arc<LiveEntry>]>)>,
}

impl LiveFiles {
    pub(crate) fn of(table: &Table, snapshot: Option<&Snapshot>) -> Result<Self> {
        let mut live_files = Self::default();
        snapshot.map_or(Ok(()), |snapshot| live_files.update(table, snapshot))?;
        Ok(live_files)
    }

    pub(crate) fn update(&mut self, table: &Table, snapshot: &Snapshot) -> Result<()> {
        let mut list = read_list(&table.storage, snapshot)?;
        let schema_id = table.metadata.current_schema_id();
        let known = self.manifests.iter().filter(|_| schema_id == self.schema_id);
        let mut known: HashMap<_, _> =
            known.map(|(m, files)| (id_of_manifest(m), files.clone())).collect();
        list.retain(Manifest::has_live_files);
        let new: Vec<_> = list.iter().filter(|m| !known.contains_key(&id_of_manifest(m))).collect();
        let contents = table.storage.read_each(new.iter().map(|manifest| manifest.path.as_str()));
        for (manifest, content) in new.iter().zip(contents) {
            let partitioning = Arc::new(table.partitioning(manifest.spec_id)?);
            let selection =
                Selection { columns: None, keeps: &|entry| entry.status != Status::Deleted };
            let live = select_entries(&content?, manifest, &partitioning, selection)?.into_iter();
            let listed =
                live.map(|entry| Arc::new(LiveEntry { entry, partitioning: partitioning.clone() }));
            known.insert(id_of_manifest(manifest), listed.collect());
        }
        self.schema_id = schema_id;
        self.manifests =
            list.iter().map(|m| (m.clone(), known[&id_of_manifest(m)].clone())).collect();
        Ok(())
    }

    /// All of a snapshot's manifests, each with only the files that a commit is concerned with.
    pub(crate) fn of_some(manifests: Vec<(Manifest, Arc<[Arc<LiveEntry>]>)>) -> Self {
        Self { manifests, ..Self::default() }
    }

    /// Reads the manifests that are `wanted`, which then have the files that `keeps` takes.
    pub(crate) fn select(
        &mut self,
        reader: &Manifests,
        wanted: impl Fn(&Manifest) -> Result<bool>,
        keeps: Keeps,
    ) -> Result<()> {
        let (mut manifests, mut places) = (Vec::new(), Vec::new());
        for (manifest, files) in &mut self.manifests {
            if wanted(manifest)? {
                manifests.push(&*manifest);
                places.push(files);
            }
        }
        reader.each(&manifests, keeps, |at, files| *places[at] = files.into())
    }

    pub(crate) fn files(&self, has_deletes: bool) -> impl Iterator<Item = &Arc<LiveEntry>> {
        let manifests = self.manifests.iter().filter(move |(m, _)| m.has_deletes == has_deletes);
        manifests.flat_map(|(_, files)| files.iter())
    }

    pub(crate) fn data(&self) -> Vec<Arc<LiveEntry>> {
        self.files(false).cloned().collect()
    }

    /// Divides the data files into those that are listed once and those that are listed several
    /// times. No rewrite touches the latter.
    pub(crate) fn data_once(&self) -> (Vec<Arc<LiveEntry>>, Vec<Arc<LiveEntry>>) {
        let mut counts = HashMap::<_, usize>::new();
        self.files(false).for_each(|file| *counts.entry(&file.entry.file.path).or_default() += 1);
        self.files(false).cloned().partition(|file| counts[&file.entry.file.path] == 1)
    }

    pub(crate) fn deletes(&self) -> Vec<DeleteAtStep> {
        self.files(true).map(|file| (0, file.clone())).collect()
    }
}

/// A task for each data file, with its deletes attached.
pub(crate) fn attach(
    table: &Table,
    data: &[Arc<LiveEntry>],
    deletes: &[DeleteAtStep],
) -> Result<(Vec<FileTask>, Vec<EqualityDeleteGroup>)> {
    if data.is_empty() {
        return Ok(Default::default());
    }
    let (positions, mut groups) = (Positions::new(deletes), Vec::new());
    let numbers = group_keys(table, deletes, data, &mut groups)?;
    let tasks = data.iter().zip(numbers).map(|(file, groups)| {
        let positions = positions.of(file)?.into_iter().map(|(_, delete)| delete).collect();
        Ok(FileTask { positions, groups, ..file.task()? })
    });
    Ok((tasks.collect::<Result<_>>()?, groups))
}

/// The delete files that apply to none of the `data` files. A position delete does not count for a
/// data file if `superseded` returns true for the two.
pub(crate) fn unused(
    table: &Table,
    data: &[Arc<LiveEntry>],
    deletes: &[DeleteAtStep],
    superseded: impl Fn(&str, &PositionDelete) -> bool,
) -> Result<Vec<Arc<LiveEntry>>> {
    let (positions, mut groups) = (Positions::new(deletes), Vec::new());
    group_keys(table, deletes, data, &mut groups)?;
    let keys = groups.into_iter().flat_map(|group| group.files);
    let mut needed: HashSet<_> = keys.map(|file| (file.path, None)).collect();
    for file in data {
        let own = positions.of(file)?;
        let own = own.iter().filter(|(_, delete)| !superseded(&file.entry.file.path, delete));
        needed.extend(own.map(|(_, delete)| id_of_delete(delete)));
    }
    let unused = deletes.iter().filter(|(_, delete)| !needed.contains(&id_of(&delete.entry.file)));
    Ok(unused.map(|(_, delete)| delete.clone()).collect())
}

/// The entry that a new file will have once it is committed with the data sequence number
/// `sequence`.
pub(crate) fn listed(
    table: &Table,
    spec_id: i32,
    sequence: i64,
    file: &ContentFile,
) -> Result<Arc<LiveEntry>> {
    let (partitioning, mut file) = (table.partitioning(spec_id)?, file.clone());
    for (value, field) in file.partition.iter_mut().zip(&partitioning.fields) {
        *value = value.take().map(|value| value.typed(&field.result));
    }
    let entry = Entry::added(file, sequence);
    Ok(Arc::new(LiveEntry { entry, partitioning: Arc::new(partitioning) }))
}
