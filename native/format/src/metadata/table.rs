//! One version of a table.

use iceberg::TableUpdate;
use iceberg::spec::{NullOrder, PartitionSpec, SchemaRef, SortDirection, SortField, Transform};

use super::{Name, SnapshotRef, TableMetadata, metadata_file};
use frazil_base::definition::{Field, PartitionField, TableDefinition};
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::partition::Partitioning;
use frazil_base::properties::Properties;
use frazil_base::schema::path_to;
use frazil_io::runtime;
use frazil_io::storage::Storage;

/// A table as it was when it was loaded.
#[derive(Clone)]
pub struct Table {
    /// Its name in its catalog.
    pub name: Name,
    /// What its metadata file holds.
    pub metadata: TableMetadata,
    /// The location of that file. It is empty for a table that is not yet created.
    pub metadata_file: String,
    /// The [`checksum`](metadata_file::checksum) of that file.
    pub checksum: u64,
    /// The storage that holds its files.
    pub storage: Storage,
    /// Whether Frazil writes the next metadata file itself, and not the catalog.
    pub is_written_here: bool,
}

/// How the names of the files of loads' records start. Iceberg Java's removal of orphans leaves a
/// name alone that starts with a dot.
pub const LOAD_RECORD: &str = ".frazil-load-";

/// The summary entry with the ids of a snapshot's nearest ancestors, newest first. Only the
/// snapshots of a table that [hides its history](Table::hides_history) have it.
pub const ANCESTORS_KEY: &str = "frazil.ancestors";

impl Table {
    /// The table's properties. Frazil's options appear as `frazil.<option>`, however they were
    /// stored.
    pub fn properties(&self) -> Properties {
        frazil_base::options::table_properties::with_stored_names(
            self.metadata.properties().iter().collect(),
        )
    }

    /// Fails if it was opened by the location of one of its metadata files, which may be an old one.
    pub fn require_changeable(&self) -> Result<()> {
        if self.name.namespace.is_empty() && metadata_file::is_named(&self.name.table) {
            bail!(InvalidArgument, "a table that is opened by a metadata file can only be read");
        }
        Ok(())
    }

    /// The location of a new manifest or manifest list.
    pub fn metadata_path(&self, file_name: &str) -> String {
        metadata_file::path(&self.metadata, file_name)
    }

    /// A new location for a part of a load's record, for the commit with this sequence number. It ends
    /// like a statistics file's, since SeaweedFS's table buckets take only the names that they know.
    pub fn load_record_path(&self, sequence: i64) -> String {
        let (table, own) = (self.metadata.uuid(), uuid::Uuid::new_v4());
        self.metadata_path(&format!("{LOAD_RECORD}{table}.{sequence}.{own}.stats"))
    }

    /// Lists the files of loads' records, each with its commit's sequence number.
    pub fn load_records(&self) -> Result<Vec<(i64, String)>> {
        let (prefix, folder) =
            (format!("{LOAD_RECORD}{}.", self.metadata.uuid()), self.metadata_path("_"));
        let names = self.storage.list_from(folder.trim_end_matches("/_"), &prefix)?;
        let sequence = |name: &str| name.strip_prefix(&prefix)?.split('.').next()?.parse().ok();
        Ok(names.iter().filter_map(|it| Some((sequence(it)?, self.metadata_path(it)))).collect())
    }

    /// Loads an earlier version from a file in the metadata log. None if the file is gone.
    pub fn earlier(&self, location: &str) -> Result<Option<Self>> {
        let content = self.storage.read_if_present(location)?;
        let (known, name, storage) = (Some(&self.metadata), &self.name, &self.storage);
        let parse =
            |file: &[u8]| metadata_file::parse_after(known, name, storage, location.into(), file);
        content.as_deref().map(parse).transpose()
    }

    /// The next version's metadata, and the old metadata files to delete once that is committed.
    pub fn apply(&self, updates: Vec<TableUpdate>) -> Result<(TableMetadata, Vec<String>)> {
        // A staged table has no file yet.
        let file = Some(self.metadata_file.as_str()).filter(|file| !file.is_empty());
        // A preview must look as the catalog would show it.
        let file = file.filter(|_| !self.hides_history());
        let (metadata, dropped) = (self.rightly_dated().updated(file, runtime::now(), updates))
            .map_err(|e| err!(CommitFailed, "cannot update table {}: {e}", self.name))?;
        let properties: Properties = metadata.properties().iter().collect();
        let deletes = properties.flag("write.metadata.delete-after-commit.enabled", false)?;
        let old = dropped.into_iter().filter(|_| deletes);
        Ok((metadata, old.map(|entry| entry.metadata_file).collect()))
    }

    /// The table as it would be after a user's updates. Invalid updates give `InvalidArgument`.
    pub fn preview(&self, updates: &[TableUpdate]) -> Result<Self> {
        let applied = self.apply(updates.to_vec());
        let (metadata, _) =
            applied.map_err(|e| e.with_kind(frazil_base::error::ErrorKind::InvalidArgument))?;
        (metadata.current_schema().check_format_compatibility(metadata.format_version()))
            .map_err(|e| err!(InvalidArgument, "{}", e.message()))?;
        Ok(Self { metadata, ..self.clone() })
    }

    /// A snapshot and its ancestors, newest first, up to the first that has expired.
    pub fn ancestry<'a>(
        &'a self,
        head: Option<&'a SnapshotRef>,
    ) -> impl Iterator<Item = &'a SnapshotRef> {
        let parent =
            |child: &&SnapshotRef| self.metadata.snapshot_by_id(child.parent_snapshot_id()?);
        std::iter::successors(head, parent).take(self.metadata.snapshots().len())
    }

    /// The snapshot that a commit to a branch follows. A new branch starts from main.
    pub fn head(&self, branch: &str) -> Option<&SnapshotRef> {
        self.metadata.snapshot_for_ref(branch).or(self.metadata.current_snapshot())
    }

    /// Whether the catalog shows only the newest snapshot, as Nessie's REST catalog does. It keeps
    /// the history itself, and going back in that takes the table's properties back too.
    pub fn hides_history(&self) -> bool {
        self.metadata.properties().contains_key("nessie.commit.id")
            && self.metadata.snapshots().len() <= 1
            && self.metadata.metadata_log().is_empty()
    }

    /// Whether a snapshot has ancestors that the catalog does not show.
    pub fn hides_ancestors_of(&self, snapshot: &SnapshotRef) -> bool {
        self.hides_history() && snapshot.order_of_ancestors().is_some()
    }

    /// Whether a snapshot that was sent with this sequence number has been committed and has not
    /// expired. It fails if the catalog hides the part of the history that would tell.
    pub fn has_snapshot(&self, id: i64, sequence: i64) -> Result<bool> {
        let head = self.metadata.current_snapshot().filter(|_| self.hides_history());
        let Some(head) = head.filter(|head| head.sequence_number() > sequence) else {
            return Ok(self.metadata.snapshot_by_id(id).is_some());
        };
        let rival = self.lineage(head).nth((head.sequence_number() - sequence) as usize);
        rival.map(|rival| rival == id).ok_or_else(|| {
            err!(
                CommitStateUnknown,
                "other commits have followed, and the catalog shows only the last"
            )
        })
    }

    /// The ids of a snapshot and of its ancestors, newest first, as far as they are known.
    pub fn lineage<'a>(&'a self, head: &'a SnapshotRef) -> impl Iterator<Item = i64> {
        let parents = self.ancestry(Some(head)).filter_map(|it| it.parent_snapshot_id());
        let hidden = self.hides_history() && head.parent_snapshot_id().is_none();
        let recorded = hidden.then(|| head.entry(ANCESTORS_KEY)).flatten();
        let recorded = recorded.into_iter().flat_map(|ids| ids.split(','));
        [head.snapshot_id()]
            .into_iter()
            .chain(parents)
            .chain(recorded.map_while(|id| id.parse().ok()))
    }

    /// The ids of the snapshots from `head` back to just after `base`. None unless the history
    /// shows that `head` descends from it.
    pub fn since(&self, head: &SnapshotRef, base: i64) -> Option<Vec<i64>> {
        let count = self.lineage(head).position(|id| id == base)?;
        Some(self.lineage(head).take(count).collect())
    }

    /// The current schema, or the newest that still had all the source columns of an older spec.
    pub fn schema_for(&self, spec: &PartitionSpec) -> &SchemaRef {
        let fits = |schema: &&SchemaRef| {
            spec.fields().iter().all(|f| schema.field_by_id(f.source_id).is_some())
        };
        let current = self.metadata.current_schema();
        let older = || self.metadata.schemas_iter().filter(fits).max_by_key(|s| s.schema_id());
        Some(current).filter(fits).or_else(older).unwrap_or(current)
    }

    /// One of its partition specs, with the types of its fields.
    pub fn partitioning(&self, spec_id: i32) -> Result<Partitioning> {
        let spec =
            self.metadata.partition_spec_by_id(spec_id).ok_or_else(|| self.lacks_spec(spec_id))?;
        Partitioning::bind(spec, self.schema_for(spec))
    }

    /// The error for a file whose partition spec the table does not have.
    pub fn lacks_spec(&self, spec_id: i32) -> Error {
        err!(Corrupt, "table {} has no partition spec {spec_id}", self.name)
    }

    /// The default sort order as the official Spark connector shows it. Empty if it is unsorted.
    pub fn describe_order(&self) -> String {
        let term = |field: &SortField| {
            let name = self
                .metadata
                .current_schema()
                .name_by_field_id(field.source_id)
                .unwrap_or_default();
            let value = match field.transform {
                Transform::Identity => name.to_owned(),
                Transform::Bucket(count) => format!("bucket({count}, {name})"),
                Transform::Truncate(width) => format!("truncate({name}, {width})"),
                time => format!("{time}s({name})"),
            };
            let direction =
                if field.direction == SortDirection::Ascending { "ASC" } else { "DESC" };
            let nulls = if field.null_order == NullOrder::First { "FIRST" } else { "LAST" };
            format!("{value} {direction} NULLS {nulls}")
        };
        Vec::from_iter(self.metadata.default_sort_order().fields.iter().map(term)).join(", ")
    }

    /// Its current columns, key, partitioning and properties, as an engine sees them.
    pub fn definition(&self) -> Result<TableDefinition> {
        let schema = self.metadata.current_schema();
        let fields = schema.as_struct().fields();
        let mut keys: Vec<_> = schema.identifier_field_ids().collect();
        keys.sort_unstable();
        let partitioning =
            self.metadata.default_partition_spec().fields().iter().filter_map(|field| {
                let source =
                    path_to(fields, field.source_id)?.into_iter().map(|(_, f)| f.name.clone());
                Some(PartitionField::of(source.collect(), field.transform))
            });
        let version = ("format-version".into(), (self.metadata.format_version() as u8).to_string());
        // Commit markers are left out: a table made from this definition has none of those commits.
        let properties = self.metadata.properties().clone().into_iter();
        let properties = properties.filter(|(key, _)| {
            !key.starts_with(frazil_base::options::table_properties::COMMIT_MARKER_PREFIX)
        });
        Ok(TableDefinition {
            columns: fields.iter().map(|field| Field::of(field)).collect(),
            keys: keys
                .iter()
                .filter_map(|id| schema.name_by_field_id(*id))
                .map(Into::into)
                .collect(),
            partitioning: partitioning.collect::<Result<_>>()?,
            properties: properties.chain([version]).collect(),
            location: Some(self.metadata.location().to_owned()),
        })
    }
}
