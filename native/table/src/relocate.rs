//! Prepares the copy of a table to another location. The table itself does not change.
//!
//! Every file that holds a location is written again into a staging folder, with the new prefix. A
//! list then says which files to copy where, and the user's own tool does the copying.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray};
use iceberg::spec::{FormatVersion, NestedField, PrimitiveType, Schema};
use serde::Deserialize;
use serde_json::Value;

use crate::commit::progress;
use frazil_base::error::{Result, bail, err};
use frazil_base::interrupt::check_interrupt;
use frazil_catalog::TableHandle;
use frazil_format::manifest::{
    Content, ContentFile, ListHeader, Manifest, ManifestWriter, Status, read_entries, read_list,
    write_list,
};
use frazil_format::metadata::{Snapshot, Table, metadata_file};
use frazil_format::parquet::read::Io;
use frazil_format::parquet::write::{FileWriter, Layout, Modes, Settings};
use frazil_format::puffin;
use frazil_format::row_file::RowFile;
use frazil_io::storage::{Address, join};

/// The members of a metadata file that hold locations. A `*` stands for each element of a list.
const LOCATIONS: [&str; 9] = [
    "/location",
    "/snapshots/*/manifest-list",
    "/metadata-log/*/metadata-file",
    "/statistics/*/statistics-path",
    "/partition-statistics/*/statistics-path",
    "/properties/write.data.path",
    "/properties/write.metadata.path",
    "/properties/write.folder-storage.path",
    "/properties/write.object-storage.path",
];

/// The arguments of `rewrite_table_path`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Relocation {
    source_prefix: String,
    target_prefix: String,
    /// The name of the newest metadata file that an earlier copy has.
    start_version: Option<String>,
    /// The name of the newest metadata file to copy, if not the current one.
    end_version: Option<String>,
    staging_location: Option<String>,
    create_file_list: Option<bool>,
}

/// What was staged.
pub(crate) struct Staged {
    pub(crate) latest_version: String,
    pub(crate) file_list: Option<String>,
    pub(crate) manifests: usize,
    pub(crate) delete_files: usize,
}

struct Stager<'a> {
    arguments: &'a Relocation,
    /// The last version to copy.
    table: &'a Table,
    folder: String,
    /// The snapshots that an earlier copy has.
    copied: HashSet<i64>,
    /// The last sequence number of that copy, or 0. It has the files of expired snapshots too.
    copied_sequence: i64,
    /// Starts the name of a file that an earlier copy has too. A manifest list holds the lengths of
    /// its manifests, as a manifest does of its files, and those of the earlier copy are not known.
    again: String,
    /// By its old location, the new location and length of each manifest.
    manifests: HashMap<String, (String, i64)>,
    /// By its old location, the new entry of each file of position deletes.
    delete_files: HashMap<String, ContentFile>,
    /// What to copy, by where it goes.
    plan: BTreeMap<String, String>,
}

fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

impl Relocation {
    pub(crate) fn run(&self, target: &TableHandle) -> Result<Staged> {
        self.stage(&target.load()?)
            .map_err(|e| e.context(format_args!("cannot rewrite the paths of {target}")))
    }

    fn relative<'a>(&self, location: &'a str) -> Result<&'a str> {
        let rest = location.strip_prefix(self.source_prefix.trim_end_matches('/'));
        let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with('/'));
        rest.ok_or_else(|| {
            err!(
                InvalidArgument,
                "{location} is not under the `source_prefix` {}",
                self.source_prefix
            )
        })
    }

    fn moved(&self, location: &str) -> Result<String> {
        Ok(format!("{}{}", self.target_prefix.trim_end_matches('/'), self.relative(location)?))
    }

    fn stage(&self, current: &Table) -> Result<Staged> {
        if self.source_prefix.is_empty()
            || self.target_prefix.is_empty()
            || self.source_prefix == self.target_prefix
        {
            bail!(
                InvalidArgument,
                "`source_prefix` and `target_prefix` must differ, and neither may be empty"
            );
        }
        let folder = |location: &str| {
            let Address { authority, path, .. } = Address::of(&join(location, "-"));
            (authority, path)
        };
        if self
            .staging_location
            .as_ref()
            .is_some_and(|it| folder(it) == folder(&self.source_prefix))
        {
            bail!(
                InvalidArgument,
                "`staging_location` must differ from `source_prefix`, or the table's own files would be overwritten"
            );
        }
        let load = |file: &str| {
            current
                .earlier(file)?
                .ok_or_else(|| err!(InvalidArgument, "the metadata file {file} no longer exists"))
        };
        let named = |name: &String| {
            let log = current.metadata.metadata_log().iter().map(|entry| &entry.metadata_file);
            let file = log.chain([&current.metadata_file]).find(|file| file_name(file) == name);
            load(file.ok_or_else(|| err!(InvalidArgument, "its metadata log has no file {name}"))?)
        };
        let start = self.start_version.as_ref().map(named).transpose()?;
        let end = &self.end_version.as_ref().map_or_else(|| Ok(current.clone()), named)?;
        let id = uuid::Uuid::new_v4();
        let mut stager = Stager {
            arguments: self,
            table: end,
            folder: self
                .staging_location
                .clone()
                .unwrap_or_else(|| current.metadata_path(&format!("copy-table-staging-{id}"))),
            copied: start
                .iter()
                .flat_map(|it| it.metadata.snapshots())
                .map(|it| it.snapshot_id())
                .collect(),
            copied_sequence: start.as_ref().map_or(0, |it| it.metadata.last_sequence_number()),
            again: format!("{}-", &id.simple().to_string()[..12]),
            manifests: HashMap::new(),
            delete_files: HashMap::new(),
            plan: BTreeMap::new(),
        };
        let log = end.metadata.metadata_log().iter().rev().map(|entry| &entry.metadata_file);
        let is_new =
            |file: &&String| start.as_ref().is_none_or(|start| start.metadata_file != **file);
        for file in [&end.metadata_file].into_iter().chain(log).take_while(is_new) {
            stager.version(file)?;
        }
        let mut statistics =
            end.metadata.statistics_iter().chain(end.metadata.partition_statistics_iter());
        statistics.try_for_each(|file| stager.copy(&file.statistics_path))?;
        progress::files(end, end.metadata.snapshots())?
            .iter()
            .try_for_each(|file| stager.copy(file))?;
        for snapshot in end.metadata.snapshots() {
            if !stager.copied.contains(&snapshot.snapshot_id()) {
                stager.snapshot(snapshot)?;
            }
        }
        let file_list =
            (self.create_file_list != Some(false)).then(|| join(&stager.folder, "file-list"));
        if let Some(location) = &file_list {
            let lines = stager
                .plan
                .iter()
                .map(|(to, from)| format!("{},{}\n", csv_field(from), csv_field(to)));
            end.storage.write(location, String::from_iter(lines).into_bytes())?;
        }
        Ok(Staged {
            latest_version: file_name(&end.metadata_file).into(),
            file_list,
            manifests: stager.manifests.len(),
            delete_files: stager.delete_files.len(),
        })
    }
}

fn csv_field(text: &str) -> String {
    match text.contains([',', '"', '\n', '\r']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.into(),
    }
}

impl Stager<'_> {
    /// Whether an earlier copy has what this snapshot added.
    fn is_copied(&self, snapshot_id: i64, sequence: i64) -> bool {
        self.copied.contains(&snapshot_id) || (1..=self.copied_sequence).contains(&sequence)
    }

    /// Lists a file that is copied as it is.
    fn copy(&mut self, location: &str) -> Result<()> {
        self.plan.insert(self.arguments.moved(location)?, location.into());
        Ok(())
    }

    /// Lists a file that is written again, and returns where it is staged and where it goes.
    fn place(&mut self, location: &str, is_copied: bool) -> Result<(String, String)> {
        let name = file_name(location);
        let prefix = if is_copied { &*self.again } else { "" };
        let location = format!("{}{prefix}{name}", &location[..location.len() - name.len()]);
        let staged =
            join(&self.folder, self.arguments.relative(&location)?.trim_start_matches('/'));
        let moved = self.arguments.moved(&location)?;
        self.plan.insert(moved.clone(), staged.clone());
        Ok((staged, moved))
    }

    fn version(&mut self, location: &str) -> Result<()> {
        let unreadable =
            |cause: &dyn std::fmt::Display| err!(Corrupt, "cannot read {location}: {cause}");
        let file = self.table.storage.read(location)?;
        let text = metadata_file::unzipped(&file).map_err(|e| unreadable(&e))?;
        let mut json: Value = serde_json::from_slice(&text).map_err(|e| unreadable(&e))?;
        for pointer in LOCATIONS {
            let values = match pointer.split_once("/*") {
                None => Vec::from_iter(json.pointer_mut(pointer)),
                Some((list, member)) => {
                    let elements =
                        json.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
                    elements.filter_map(|element| element.pointer_mut(member)).collect()
                }
            };
            for value in values {
                if let Value::String(location) = value {
                    *location = self.arguments.moved(location)?;
                }
            }
        }
        let content = json.to_string().into_bytes();
        let content = if *text == *file { content } else { metadata_file::zipped(&content)? };
        let (staged, _) = self.place(location, false)?;
        self.table.storage.write(&staged, content)
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (table, id) = (self.table, snapshot.snapshot_id());
        let location = snapshot
            .manifest_list()
            .ok_or_else(|| err!(Unsupported, "snapshot {id} has no manifest list"))?;
        let mut list = read_list(&table.storage, snapshot)?;
        if !list.iter().all(Manifest::has_counts) {
            bail!(
                Unsupported,
                "the manifest list of snapshot {id} has no file counts; rewrite the manifests and expire that snapshot"
            );
        }
        // A list from before an upgrade to version 3 must not give out row ids.
        let has_row_ids = list.iter().any(|manifest| manifest.first_row_id.is_some());
        let header = ListHeader {
            version: match has_row_ids {
                true => FormatVersion::V3,
                false => table.metadata.format_version().min(FormatVersion::V2),
            },
            snapshot_id: id,
            parent_id: snapshot.parent_snapshot_id(),
            sequence: snapshot.sequence_number(),
            first_row_id: snapshot.first_row_id().unwrap_or_default(),
        };
        for manifest in &mut list {
            check_interrupt()?;
            if !self.manifests.contains_key(&manifest.path) {
                let staged = self.manifest(manifest, header)?;
                self.manifests.insert(manifest.path.clone(), staged);
            }
            (manifest.path, manifest.length) = self.manifests[&manifest.path].clone();
        }
        let (staged, _) = self.place(location, false)?;
        write_list(&table.storage, &staged, header, &mut list).map(drop)
    }

    fn manifest(&mut self, manifest: &Manifest, header: ListHeader) -> Result<(String, i64)> {
        let (table, partitioning) = (self.table, self.table.partitioning(manifest.spec_id)?);
        // Row ids are still inherited from each list.
        let mut own = manifest.clone();
        own.first_row_id = None;
        let mut entries = read_entries(&table.storage.read(&manifest.path)?, &own, &partitioning)?;
        for entry in &mut entries {
            let is_copied = self.is_copied(entry.snapshot_id, entry.file_sequence.unwrap_or(0));
            let file = &mut entry.file;
            file.referenced_data_file = file
                .referenced_data_file
                .as_ref()
                .map(|it| self.arguments.moved(it))
                .transpose()?;
            match file.content {
                _ if entry.status == Status::Deleted => {}
                Content::PositionDeletes => {
                    self.positions(file, is_copied)?;
                    continue;
                }
                _ if is_copied => {}
                _ => self.copy(&file.path)?,
            }
            file.path = self.arguments.moved(&file.path)?;
        }
        let header = ListHeader { version: table.metadata.format_version(), ..header };
        let content = ManifestWriter::new(table, header, &partitioning, manifest.has_deletes, 0)
            .copy(&entries)?;
        let (staged, moved) =
            self.place(&manifest.path, self.is_copied(manifest.snapshot_id, manifest.sequence))?;
        let length = content.len() as i64;
        table.storage.write(&staged, content).map(|()| (moved, length))
    }

    /// Stages a position delete file or a file of deletion vectors, and changes its entry to match.
    fn positions(&mut self, file: &mut ContentFile, is_copied: bool) -> Result<()> {
        if !self.delete_files.contains_key(&file.path) {
            let (storage, (staged, path)) =
                (&self.table.storage, self.place(&file.path, is_copied)?);
            let written = if file.is_deletion_vector() {
                let content =
                    puffin::relocated(&storage.read(&file.path)?, |it| self.arguments.moved(it));
                let content =
                    content.map_err(|e| e.context(format_args!("cannot read {}", file.path)))?;
                let size = content.len() as i64;
                storage
                    .write(&staged, content)
                    .map(|()| ContentFile { size, ..ContentFile::default() })?
            } else {
                self.rewrite_positions(file, &staged)?
            };
            self.delete_files.insert(file.path.clone(), ContentFile { path, ..written });
        }
        let ContentFile { path, size, metrics, split_offsets, .. } =
            self.delete_files[&file.path].clone();
        (file.path, file.size, file.metrics, file.split_offsets) =
            (path, size, metrics, split_offsets);
        if !file.is_deletion_vector() {
            file.format = ContentFile::PARQUET.into();
        }
        Ok(())
    }

    fn rewrite_positions(&self, file: &ContentFile, staged: &str) -> Result<ContentFile> {
        let fields = [
            NestedField::required(i32::MAX - 101, "file_path", PrimitiveType::String.into()).into(),
            NestedField::required(i32::MAX - 102, "pos", PrimitiveType::Long.into()).into(),
        ];
        let schema = Schema::builder()
            .with_fields(fields.clone())
            .build()
            .map_err(|e| err!(Internal, "{e}"))?;
        let settings = Settings::for_deletes(&self.table.properties())?;
        let layout =
            Layout::new(&schema, settings, &Modes::full(), &[("delete-type", "position".into())])?;
        let io = Io::new(self.table.storage.clone(), None, 0);
        let mut batches =
            RowFile::open_deletes(&io, &file.path, file.size as u64, file.records as u64)?
                .read_all(&fields)?;
        let batches = std::iter::from_fn(|| batches.next_batch().transpose()).map(|batch| {
            let mut columns = batch?.columns;
            let paths = columns[0].as_binary::<i32>().iter().map(Option::unwrap_or_default);
            let paths = paths.map(|path| self.arguments.moved(&String::from_utf8_lossy(path)));
            columns[0] = Arc::new(BinaryArray::from_iter_values(paths.collect::<Result<Vec<_>>>()?))
                as ArrayRef;
            Ok(columns)
        });
        FileWriter::write_all(&self.table.storage, staged, layout, batches)
    }
}
