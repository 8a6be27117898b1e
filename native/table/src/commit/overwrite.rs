//! A commit that removes rows as it adds its own: an overwrite, or a row-level command.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{MAIN_BRANCH, Operation, Schema};
use roaring::RoaringTreemap;

use super::conflict::{Checks, Scope};
use super::edit::Edit;
use super::position_deletes::DeleteWriter;
use super::{Added, Attempt};
use crate::live_files::{LiveEntry, LiveFiles, Manifests, Reach, id_of, listed, unused};
use crate::scan::{ScanPlan, Split, Work};
use crate::write::{Deletions, FileGroup, Purpose, WritePlan, WriteResult};

use frazil_base::error::{Result, bail, err};
use frazil_base::options::write::{IsolationLevel, OverwriteMode};
use frazil_base::partition::Partitioning;
use frazil_catalog::TableHandle;
use frazil_format::filter::{Expression, Filter};
use frazil_format::manifest::{Entry, Manifest, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

/// What a commit removes.
pub enum Removal {
    /// All data in the partitions that the commit adds rows to, as in a dynamic overwrite.
    Partitions,
    /// The data files whose rows all match. The commit fails if a file may match only in part.
    Matching(Expression),
    /// Copy-on-write: the data files in these serialized splits of a scan of whole files.
    Files(Box<ScanPlan>, Vec<Vec<u8>>),
    /// Merge-on-read: the rows in these serialized [`Deletions`], which the scan found.
    Rows(Box<ScanPlan>, Vec<Vec<u8>>),
}

pub(super) enum Target {
    Partitions,
    Matching(Filter),
    Files(HashSet<String>),
    Rows(HashMap<String, RoaringTreemap>),
}

pub(super) struct Overwrite {
    target: Target,
    /// The schema of the filters.
    schema: Schema,
    /// The filter of the command's scan. If there is one, conflicts are checked against it and not
    /// against the target.
    read: Option<Filter>,
    checks: Option<Checks>,
}

impl Overwrite {
    pub(super) fn new(plan: &WritePlan, removal: Removal) -> Result<Self> {
        let (options, schema) = (&plan.options, plan.schema.clone());
        let levels = [("serializable", true), ("snapshot", false)];
        let (scan, target) = match removal {
            Removal::Files(scan, splits) => {
                let mut paths = HashSet::new();
                for split in &splits {
                    if let Work::Files(tasks) = Split::from_bytes(split)?.work {
                        paths.extend(tasks.into_iter().map(|task| task.path));
                    }
                }
                (scan, Target::Files(paths))
            }
            Removal::Rows(scan, parts) => (scan, Target::Rows(Deletions::union(&parts)?)),
            blind => {
                let is_dynamic = options.overwrite_mode == OverwriteMode::Dynamic
                    && plan.purpose != Purpose::Delete;
                let target = match blind {
                    Removal::Matching(expression) => match exactly(&expression, &schema)? {
                        filter if filter.is_true() && is_dynamic => Target::Partitions,
                        filter => Target::Matching(filter),
                    },
                    _ => Target::Partitions,
                };
                let since = options.validate_from;
                let checks = options.isolation_level.map(|it| it == IsolationLevel::Serializable);
                let checks =
                    checks.map(|data| Checks { since, data, deletes: true, removals: true });
                return Ok(Self { target, schema, read: None, checks });
            }
        };
        let key = format!("write.{}.isolation-level", plan.purpose.name());
        let checks = Checks {
            since: scan.snapshot_id,
            data: plan.properties.choice(&key, &levels)?.unwrap_or(true),
            // Deleting a row twice does no harm, but writing a deleted one again would.
            deletes: matches!(target, Target::Rows(_)) && plan.purpose != Purpose::Delete,
            removals: false,
        };
        Ok(Self { target, schema: scan.schema, read: Some(scan.filter), checks: Some(checks) })
    }

    /// Reads the delete files of the manifests in `list`, and the data files that the target may
    /// select. `own` has the new files, if they replace only their own partitions.
    fn candidates<'a>(
        &self,
        table: &'a Table,
        list: Vec<Manifest>,
        own: Option<&[Arc<LiveEntry>]>,
    ) -> Result<(LiveFiles, Manifests<'a>)> {
        let schema = table.metadata.current_schema();
        let filter = match (&self.read, &self.target) {
            (Some(filter), _) | (_, Target::Matching(filter)) => filter.clone(),
            _ => Filter::TRUE,
        };
        // The filter's values have the types of its own schema.
        let (tested, is_current) = (filter.ids(), schema.schema_id() == self.schema.schema_id());
        let mut reader =
            Manifests::new(table, schema, if is_current { filter } else { Filter::TRUE });
        reader.keep_statistics(tested);
        let list = list.into_iter().filter(Manifest::has_live_files);
        let mut files =
            LiveFiles::of_some(list.map(|manifest| (manifest, Arc::default())).collect());
        files.select(&reader, |manifest| Ok(manifest.has_deletes), &|_, _| true)?;
        reader.keep_keys(files.files(true));
        let reach = own.map(|own| Reach::new(own.iter().map(AsRef::as_ref)));
        let wanted = |manifest: &Manifest| match &reach {
            _ if manifest.has_deletes => Ok(false),
            Some(reach) => Ok(reach.may_enter(manifest.spec_id, &reader.ranges(manifest)?)),
            None => reader.may_have(manifest),
        };
        let keeps = |Entry { file, .. }: &Entry, spec: &Partitioning| match &self.target {
            Target::Partitions => reach.as_ref().is_none_or(|reach| reach.may_apply(file, spec)),
            Target::Matching(_) => file.records == 0 || reader.may_match(file, spec),
            Target::Files(paths) => paths.contains(&file.path),
            Target::Rows(dead) => dead.contains_key(&file.path),
        };
        files.select(&reader, wanted, &keeps)?;
        Ok((files, reader))
    }

    /// Checks for conflicts. Returns the files that the snapshot adds and removes, and the head's
    /// manifests, which are in `list`, with the files that it has looked at.
    pub(super) fn edit(
        &self,
        attempt: &mut Attempt,
        head: Option<&SnapshotRef>,
        list: Vec<Manifest>,
        file_groups: &[(&WriteResult, &FileGroup)],
        writer: DeleteWriter,
    ) -> Result<(Edit, LiveFiles)> {
        let (table, mut edit, mut partitions) = (attempt.table, Edit::default(), HashSet::new());
        let (mut is_whole, mut added) = (false, Vec::new());
        for (WriteResult { spec_id, .. }, file_group) in file_groups {
            for file in &file_group.data {
                let own = listed(table, *spec_id, 0, file)?;
                is_whole |= own.partitioning.active().next().is_none();
                partitions.insert(own.scope());
                added.push(own);
                edit.added.push(Added { spec_id: *spec_id, sequence: None, file: file.clone() });
            }
        }
        let scope = match (&self.read, &self.target) {
            (Some(filter), _) | (_, Target::Matching(filter)) => Scope::Rows(filter, &self.schema),
            _ if is_whole => Scope::Rows(&Filter::TRUE, &self.schema),
            _ => Scope::Partitions(&partitions),
        };
        let checked = self.checks.as_ref().map(|checks| checks.run(table, head, &scope));
        let since = checked.transpose()?.unwrap_or_default();

        let own = matches!(scope, Scope::Partitions(_)).then_some(&added[..]);
        let (live_files, reader) = self.candidates(table, list, own)?;
        let all = live_files.data();
        let live: HashSet<_> = all.iter().map(|file| &file.entry.file.path).collect();
        match &self.target {
            Target::Partitions => {
                edit.removed = all.iter().filter(|file| scope.reaches(file)).cloned().collect()
            }
            Target::Matching(filter) => match matching(&all, filter, &self.schema) {
                Ok(files) => edit.removed = files,
                Err(path) => bail!(
                    CommitFailed,
                    "only some rows of {path} may match the condition; it must select whole partitions"
                ),
            },
            Target::Files(paths) => {
                since.require(paths.iter().find(|path| !live.contains(path)))?;
                edit.removed.clone_from(&all);
                since.require_undeleted(table, &edit.removed)?;
            }
            Target::Rows(dead) => {
                let repeats = self.checks.as_ref().is_some_and(|checks| !checks.deletes);
                let is_lost = |path: &&String| {
                    !(live.contains(path) || (repeats && since.deleted_whole.contains(*path)))
                };
                since.require(dead.keys().find(is_lost))?;
                let hit = all.iter().filter_map(|file| {
                    Some((dead.get(&file.entry.file.path)?.clone(), file.clone()))
                });
                writer.write(attempt, live_files.deletes(), hit.collect(), None, &mut edit)?;
                return Ok((edit, live_files));
            }
        }
        if !edit.removed.is_empty() {
            edit.removed.extend(orphaned_deletes(&reader, &live_files, &edit.removed)?);
        }
        Ok((edit, live_files))
    }

    /// The snapshot's operation as Iceberg Java would set it, or none to derive it from the added
    /// files.
    pub(super) fn operation(&self, edit: &Edit) -> Option<Operation> {
        match &self.target {
            Target::Rows(_) => None,
            Target::Files(_) if edit.removed.is_empty() => None,
            Target::Files(_) | Target::Matching(_) if edit.added.is_empty() => {
                Some(Operation::Delete)
            }
            _ => Some(Operation::Overwrite),
        }
    }

    pub(super) fn summary(&self) -> Option<(String, String)> {
        matches!(self.target, Target::Partitions)
            .then(|| ("replace-partitions".into(), "true".into()))
    }
}

fn exactly(expression: &Expression, schema: &Schema) -> Result<Filter> {
    expression.bind_exactly(schema).ok_or_else(|| {
        err!(Unsupported, "the condition of an overwrite may only compare columns with constants")
    })
}

/// The delete files that apply to no data file once the `removed` ones are gone.
fn orphaned_deletes(
    reader: &Manifests,
    live_files: &LiveFiles,
    removed: &[Arc<LiveEntry>],
) -> Result<Vec<Arc<LiveEntry>>> {
    let (table, mut deletes) = (reader.table, live_files.deletes());
    let id = |file: &Arc<LiveEntry>| id_of(&file.entry.file);
    let data = live_files.manifests.iter().map(|(it, _)| it).filter(|it| !it.has_deletes);
    if data.clone().map(Manifest::live_files).sum::<i64>() > removed.len() as i64 {
        // Only those that apply to a removed file can lose their use now.
        let others =
            HashSet::<_>::from_iter(unused(table, removed, &deletes, |_, _| false)?.iter().map(id));
        deletes.retain(|(_, delete)| !others.contains(&id(delete)));
    }
    let reach = Reach::new(deletes.iter().map(|(_, it)| &**it).filter(|it| it.is_shared()));
    let gone = HashSet::<_>::from_iter(removed.iter().map(|file| &file.entry.file.path));
    let mut kept = LiveFiles::of_some(data.map(|it| (it.clone(), Arc::default())).collect());
    kept.select(
        reader,
        |manifest| Ok(reach.may_enter(manifest.spec_id, &reader.ranges(manifest)?)),
        &|entry, spec| reach.may_apply(&entry.file, spec) && !gone.contains(&entry.file.path),
    )?;
    let (mut dead, mut seen) =
        (unused(table, &kept.data(), &deletes, |_, _| false)?, HashSet::new());
    dead.retain(|delete| seen.insert(id(delete)));
    Ok(dead)
}

/// The files whose rows all match. The error is the path of a file that may match only in part.
fn matching(
    files: &[Arc<LiveEntry>],
    filter: &Filter,
    schema: &Schema,
) -> Result<Vec<Arc<LiveEntry>>, String> {
    let (others, mut whole) = (filter.complement(), Vec::new());
    for file in files {
        let is_decided = || filter.is_decided_by(&file.partitioning);
        if !file.may_hold(&others, schema) || (is_decided() && file.may_hold(filter, schema)) {
            whole.push(file.clone());
        } else if file.may_hold(filter, schema) {
            return Err(file.entry.file.path.clone());
        }
    }
    Ok(whole)
}

/// Whether [`Removal::Matching`] can delete the rows of a branch for which a condition holds.
pub fn selects_files(
    target: &TableHandle,
    branch: Option<&str>,
    condition: &Expression,
) -> Result<bool> {
    let table = target.load()?;
    let schema = table.metadata.current_schema();
    let Some(filter) = condition.bind_exactly(schema) else {
        return Ok(false);
    };
    let mut specs = table.metadata.partition_specs_iter();
    if specs.all(|spec| Partitioning::bind(spec, schema).is_ok_and(|it| filter.is_decided_by(&it)))
    {
        return Ok(true);
    }
    let head = table.head(branch.unwrap_or(MAIN_BRANCH));
    let list = head.map(|head| read_list(&table.storage, head)).transpose()?.unwrap_or_default();
    let reader = Manifests::new(&table, schema, filter.clone());
    let files = reader.files(&reader.matching(list)?, false)?;
    Ok(matching(&files, &filter, schema).is_ok())
}
