//! A commit that removes rows as it adds its own: an overwrite, or a row-level command.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{MAIN_BRANCH, Operation, Schema};
use roaring::RoaringTreemap;

use super::conflict::{Checks, Scope};
use super::positions::{Edit, Resolver};
use super::{Added, Attempt};
use crate::live_files::{LiveEntry, LiveFiles, id_of, listed, unused};
use crate::scan::{ScanPlan, Split, Work};
use crate::write::{Deletions, FileGroup, Purpose, WritePlan, WriteResult};
use frazil_base::budget::MemoryBudget;
use frazil_base::error::{Result, bail, err};
use frazil_base::options::write::{IsolationLevel, OverwriteMode};
use frazil_base::properties::Properties;
use frazil_catalog::TableHandle;
use frazil_format::filter::{Expression, Filter};
use frazil_format::metadata::SnapshotRef;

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

    /// Checks for conflicts, and returns the files that the snapshot adds and removes.
    pub(super) fn edit(
        &self,
        attempt: &mut Attempt,
        head: Option<&SnapshotRef>,
        live_files: &LiveFiles,
        file_groups: &[(&WriteResult, &FileGroup)],
        (budget, spill_directory, properties): (MemoryBudget, &std::path::Path, &Properties),
    ) -> Result<Edit> {
        let (table, mut edit, mut partitions) = (attempt.table, Edit::default(), HashSet::new());
        let mut is_whole = false;
        for (WriteResult { spec_id, .. }, file_group) in file_groups {
            for file in &file_group.data {
                let own = listed(table, *spec_id, 0, file)?;
                is_whole |= own.partitioning.active().next().is_none();
                partitions.insert(own.scope());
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

        let all = live_files.data();
        let kept;
        let live: HashSet<_> = all.iter().map(|file| &file.entry.file.path).collect();
        match &self.target {
            Target::Partitions => {
                (edit.removed, kept) = all.iter().cloned().partition(|file| scope.reaches(file))
            }
            Target::Matching(filter) => match divide(&all, filter, &self.schema) {
                Ok(files) => [edit.removed, kept] = files,
                Err(path) => bail!(
                    CommitFailed,
                    "only some rows of {path} may match the condition; it must select whole partitions"
                ),
            },
            Target::Files(paths) => {
                since.require(paths.iter().find(|path| !live.contains(path)))?;
                (edit.removed, kept) =
                    all.iter().cloned().partition(|file| paths.contains(&file.entry.file.path));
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
                let resolver = Resolver {
                    head,
                    unsent: Vec::new(),
                    live_files,
                    file_groups: &[],
                    budget,
                    spill_directory,
                    properties,
                };
                let plan = ScanPlan::of_fields(table, &[], budget)?;
                return resolver.write(attempt, &plan, hit.collect(), &mut edit).map(|()| edit);
            }
        }
        // Delete files that apply to no remaining data file are removed too.
        if !edit.removed.is_empty() {
            let dead = unused(table, &kept, &live_files.deletes(), |_, _| false)?;
            let mut seen = HashSet::new();
            edit.removed.extend(dead.into_iter().filter(|d| seen.insert(id_of(&d.entry.file))));
        }
        Ok(edit)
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

/// Divides files into those whose rows all match and those with no match. The error is the path of
/// a file that may match only in part.
fn divide(
    files: &[Arc<LiveEntry>],
    filter: &Filter,
    schema: &Schema,
) -> Result<[Vec<Arc<LiveEntry>>; 2], String> {
    let (others, mut parts) = (filter.complement(), [Vec::new(), Vec::new()]);
    for file in files {
        let is_kept = file.may_hold(&others, schema);
        if is_kept && file.may_hold(filter, schema) {
            return Err(file.entry.file.path.clone());
        }
        parts[usize::from(is_kept)].push(file.clone());
    }
    Ok(parts)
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
    let head = table.head(branch.unwrap_or(MAIN_BRANCH));
    let files = LiveFiles::of(&table, head.map(AsRef::as_ref))?.data();
    Ok(divide(&files, &filter, schema).is_ok())
}
