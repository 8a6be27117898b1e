//! Adds Parquet files that other programs wrote to a table, where they lie.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    MAIN_BRANCH, MappedField, NameMapping, NestedFieldRef, PrimitiveType, Transform,
};
use serde::Deserialize;

use crate::commit::{Added, Collector, Draft, Editor, add_snapshot};
use crate::live_files::{LiveFiles, Manifests};
use frazil_base::error::{Result, bail, err};
use frazil_base::interrupt::check_interrupt;
use frazil_base::options::table_properties::NAME_MAPPING;
use frazil_base::partition::{Field, Partitioning, Tuple};
use frazil_base::schema::children;
use frazil_base::value::Value;
use frazil_catalog::TableHandle;
use frazil_format::filter::{Filter, sql};
use frazil_format::manifest::{ContentFile, Manifest, read_list};
use frazil_format::metadata::Table;
use frazil_format::parquet::read::{Io, ParquetFile};
use frazil_format::parquet::write::Modes;
use frazil_io::storage::{Address, absolute, join};

/// What Hive calls the partition of a null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// At least this many footers are fetched at a time.
const FOOTERS_AHEAD: usize = 32;
const BYTES_AHEAD: usize = 64 << 20;

/// The partition columns of some files, outermost first, with their values as text.
type Values = Vec<(String, String)>;

/// A folder of files.
#[derive(Debug, Deserialize)]
pub struct Folder {
    location: String,
    /// The partition that a metastore lists the folder as. Without one, the folders inside it are
    /// partitions, and are named `column=value`.
    partition: Option<Values>,
}

/// The files to add, and how.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Import {
    folders: Vec<Folder>,
    /// Only the partitions with these values are added.
    partition_filter: BTreeMap<String, String>,
    /// Whether a file that the table has already is an error. That is the default.
    check_duplicate_files: Option<bool>,
    /// Whether a folder that does not exist is passed over.
    ignore_missing_files: bool,
    /// How many footers are fetched at a time, if that is more than usual.
    parallelism: Option<std::num::NonZeroUsize>,
}

struct Found {
    location: String,
    size: u64,
    partition: Values,
}

/// Undoes Hive's escapes in a folder's name.
fn unescaped(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// As in Spark, a partition's folder is not hidden, whatever its column is called.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

fn mapping(fields: &[NestedFieldRef]) -> Vec<MappedField> {
    let map = |field: &NestedFieldRef| {
        MappedField::new(
            Some(field.id),
            vec![field.name.clone()],
            mapping(&children(&field.field_type)),
        )
    };
    fields.iter().map(map).collect()
}

fn partition_value(field: &Field, text: &str) -> Result<Option<Value>> {
    let value = match field.result {
        _ if text == NULL_PARTITION => return Ok(None),
        PrimitiveType::Binary | PrimitiveType::Fixed(_) => Some(Value::Bytes(text.into())),
        PrimitiveType::Timestamptz | PrimitiveType::TimestamptzNs => {
            bail!(Unsupported, "a folder's name does not say the time zone of `{}`", field.name)
        }
        ref ty => sql::value(text, ty),
    };
    value.map(Some).ok_or_else(|| {
        err!(
            InvalidArgument,
            "the partition '{text}' is no value of `{}`, which is {}",
            field.name,
            field.result
        )
    })
}

/// The spec that partitions by exactly these columns. The default spec is preferred.
fn spec_for(table: &Table, partition: &Values) -> Result<Partitioning> {
    let names = Vec::from_iter(partition.iter().map(|(name, _)| name.to_lowercase()));
    let (metadata, schema) = (&table.metadata, table.metadata.current_schema());
    let mut specs =
        [metadata.default_partition_spec()].into_iter().chain(metadata.partition_specs_iter());
    let fits = specs.find(|spec| {
        let columns = spec.fields().iter().map(|field| {
            let column = schema
                .name_by_field_id(field.source_id)
                .filter(|_| field.transform == Transform::Identity);
            column.map(str::to_lowercase)
        });
        columns.eq(names.iter().cloned().map(Some))
    });
    let fits = fits.ok_or_else(|| {
        err!(
            InvalidArgument,
            "the files are partitioned by [{}], and no partition spec of the table is",
            names.join(", ")
        )
    })?;
    table.partitioning(fits.spec_id())
}

impl Import {
    /// Adds the files in one snapshot. Returns how many there are, and in how many partitions.
    pub fn run(&self, target: &TableHandle) -> Result<(usize, usize)> {
        self.add(target)
            .map_err(|error| error.context(format_args!("cannot add files to {target}")))
    }

    fn find(&self, table: &Table) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        // Whether the source's catalog lists a partition that the filter selects, even an empty one.
        let mut has_partition = false;
        for Folder { location, partition } in &self.folders {
            if partition.as_ref().map(|values| self.selects(values)).transpose()? == Some(false) {
                continue;
            }
            has_partition |= partition.as_ref().is_some_and(|values| !values.is_empty());
            let folder = absolute(location)?;
            let mut files = match table
                .storage
                .look_at_local(&folder)?
                .map_or_else(|| table.storage.look_at(&folder), |file| Ok(Some(file)))?
            {
                Some(file) => vec![(String::new(), file.size)],
                None if table.storage.folder_exists(&folder)? => {
                    table.storage.sizes_under(&folder)?
                }
                None if self.ignore_missing_files => continue,
                None => bail!(InvalidArgument, "{folder} does not exist"),
            };
            files.sort_unstable();
            for (path, size) in
                files.into_iter().filter(|(path, _)| !path.split('/').any(is_hidden))
            {
                let levels =
                    path.rsplit_once('/').into_iter().flat_map(|(levels, _)| levels.split('/'));
                let named = levels.map(|level| {
                    level.split_once('=').map(|(name, value)| (unescaped(name), unescaped(value)))
                });
                // Spark does not read the files in any other folder.
                let partition = match (partition, named.collect::<Option<Values>>()) {
                    (None, Some(named)) => named,
                    (Some(listed), Some(named)) if named.is_empty() => listed.clone(),
                    _ => continue,
                };
                if self.selects(&partition)? {
                    let location =
                        if path.is_empty() { folder.clone() } else { join(&folder, &path) };
                    found.push(Found { location, size, partition });
                }
            }
        }
        if found.is_empty() && !has_partition && !self.partition_filter.is_empty() {
            bail!(InvalidArgument, "no partition matches the `partition_filter`");
        }
        Ok(found)
    }

    fn selects(&self, partition: &Values) -> Result<bool> {
        self.partition_filter.iter().try_fold(true, |matches, (column, wanted)| {
            match partition.iter().find(|(name, _)| name.eq_ignore_ascii_case(column)) {
                Some((_, value)) => Ok(matches && value == wanted),
                None => bail!(
                    InvalidArgument,
                    "the `partition_filter` has `{column}`, and the files are not partitioned by it"
                ),
            }
        })
    }

    /// Reads the footers.
    fn describe(&self, table: &Table, found: &[Found], mapping: NameMapping) -> Result<Vec<Added>> {
        let (schema, io) = (
            table.metadata.current_schema(),
            Io::new(table.storage.clone(), Some(mapping), BYTES_AHEAD),
        );
        let modes = Modes::new(&table.properties(), schema, &[])?;
        let mut later = found.iter();
        let mut expect = |count| {
            later
                .by_ref()
                .take(count)
                .for_each(|it| ParquetFile::expect(&io, &it.location, it.size))
        };
        expect(self.parallelism.map_or(0, usize::from).max(FOOTERS_AHEAD));
        let mut added = Vec::new();
        for files in found.chunk_by(|a, b| a.partition == b.partition) {
            let spec = spec_for(table, &files[0].partition)?;
            let values = spec
                .fields
                .iter()
                .zip(&files[0].partition)
                .map(|(field, (_, text))| partition_value(field, text));
            let partition: Tuple = values.collect::<Result<_>>()?;
            let known =
                Vec::from_iter(spec.fields.iter().map(|it| it.source_id).zip(partition.clone()));
            for Found { location, size, .. } in files {
                check_interrupt()?;
                expect(1);
                let file = ParquetFile::describe(
                    &io,
                    (location, *size),
                    schema.as_struct().fields(),
                    &known,
                    &modes,
                )?;
                let file = ContentFile { partition: partition.clone(), ..file };
                added.push(Added { spec_id: spec.spec.spec_id(), sequence: None, file });
            }
        }
        Ok(added)
    }

    fn add(&self, target: &TableHandle) -> Result<(usize, usize)> {
        let table = target.load()?;
        // The files have no field ids, so readers find their columns by name.
        let stored = table.metadata.properties().get(NAME_MAPPING);
        let own = || {
            serde_json::json!(mapping(table.metadata.current_schema().as_struct().fields()))
                .to_string()
        };
        let text = stored.cloned().unwrap_or_else(own);
        let parsed = serde_json::from_str(&text)
            .map_err(|e| err!(Corrupt, "cannot read `{NAME_MAPPING}`: {e}"))?;
        let update = stored
            .is_none()
            .then(|| TableUpdate::SetProperties { updates: [(NAME_MAPPING.into(), text)].into() });

        let found = self.find(&table)?;
        let added = self.describe(&table, &found, parsed)?;
        if added.is_empty() && !target.is_staged() {
            return Ok((0, 0));
        }
        let paths = HashSet::<_>::from_iter(found.iter().map(|it| Address::of(&it.location).path));
        add_snapshot(target, MAIN_BRANCH, Vec::new(), Vec::from_iter(update), |attempt, head| {
            let table = attempt.table;
            let list =
                head.map(|head| read_list(&table.storage, head)).transpose()?.unwrap_or_default();
            let list = list.into_iter().filter(Manifest::has_live_files);
            let mut live_files = LiveFiles::of_some(list.map(|it| (it, Arc::default())).collect());
            live_files.select(
                &Manifests::new(table, table.metadata.current_schema(), Filter::TRUE),
                |manifest| Ok(!manifest.has_deletes && self.check_duplicate_files != Some(false)),
                &|entry, _| paths.contains(&Address::of(&entry.file.path).path),
            )?;
            if let Some(known) = live_files.files(false).next() {
                bail!(
                    InvalidArgument,
                    "it has {} already, whose rows would be doubled. To add it all the same, set `check_duplicate_files` to false",
                    known.entry.file.path
                );
            }
            let mut collector = Collector::default();
            let manifests =
                Editor::default().apply(attempt, &live_files, &added, &[], &mut collector)?;
            let summary = collector.finish(
                HashMap::new(),
                head.map(|head| head.summary()),
                attempt.commit_options.partition_summaries,
            );
            Ok(Some(Draft { manifests, added: Vec::new(), summary, result: () }))
        })?;
        Ok((found.len(), HashSet::<_>::from_iter(found.iter().map(|it| &it.partition)).len()))
    }
}
