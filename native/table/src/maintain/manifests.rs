//! Merges the manifests of one spec, with their entries in the order of their partitions.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use iceberg::spec::{MAIN_BRANCH, Operation};
use serde::Deserialize;

use super::{Report, consistently, counted, require_branch};
use crate::commit::{Attempt, Collector, Draft, replace};
use crate::live_files::{ManifestId, id_of_manifest};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::suggestion;
use frazil_catalog::{CommitOptions, TableHandle};
use frazil_format::manifest::{Entry, Manifest, Status, read_list, read_manifests};
use frazil_format::metadata::Table;

/// A routine run merges the small manifests of a kind once there are this many.
const ROUTINE_COUNT: usize = 20;

/// The arguments of `rewrite_manifests`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ManifestRewrite {
    /// The spec, if not the default one.
    pub spec_id: Option<i32>,
    /// The partition fields to order by, if not all.
    pub sort_by: Option<Vec<String>>,
    /// The branch, if not main.
    pub branch: Option<String>,
    /// Whether this is routine maintenance, which merges only small manifests, once there are many.
    #[serde(skip)]
    pub routine: bool,
}

fn report(rewritten: usize, added: Option<usize>) -> Report {
    let added = added.map(|count| ("added_manifests_count", count as i64));
    Report::of([("rewritten_manifests_count", rewritten as i64)].into_iter().chain(added))
}

impl ManifestRewrite {
    fn branch(&self) -> &str {
        self.branch.as_deref().unwrap_or(MAIN_BRANCH)
    }

    fn spec_id(&self, table: &Table) -> i32 {
        self.spec_id.unwrap_or(table.metadata.default_partition_spec_id())
    }

    /// The positions of the partition fields to order by.
    fn order(&self, table: &Table) -> Result<Vec<usize>> {
        let spec = (table.metadata.partition_spec_by_id(self.spec_id(table))).ok_or_else(|| {
            let mut ids =
                Vec::from_iter(table.metadata.partition_specs_iter().map(|it| it.spec_id()));
            ids.sort_unstable();
            err!(
                InvalidArgument,
                "`spec_id` names no partition spec: {}; the table has {ids:?}",
                self.spec_id(table)
            )
        })?;
        let names = || spec.fields().iter().map(|field| field.name.as_str());
        let position = |name: &String| {
            names().position(|other| other == name).ok_or_else(|| {
                err!(
                    InvalidArgument,
                    "`sort_by` names `{name}`, which is no partition field{}",
                    suggestion(name, names())
                )
            })
        };
        match &self.sort_by {
            Some(wanted) if wanted.is_empty() => {
                bail!(InvalidArgument, "`sort_by` names no partition field")
            }
            Some(wanted) => wanted.iter().map(position).collect(),
            None => Ok((0..names().count()).collect()),
        }
    }

    /// Those of a snapshot's manifests that are to be replaced.
    fn chosen<'a>(&self, table: &Table, list: &'a [Manifest]) -> Result<Vec<&'a Manifest>> {
        let target = CommitOptions::new(&table.properties())?.manifest_bytes as i64;
        let mut chosen = Vec::new();
        for has_deletes in [false, true] {
            let own = list
                .iter()
                .filter(|m| (m.has_deletes, m.spec_id) == (has_deletes, self.spec_id(table)));
            let own: Vec<_> = own.filter(|m| !self.routine || m.length < target / 2).collect();
            let is_due = match own[..] {
                _ if self.routine => own.len() >= ROUTINE_COUNT,
                [only] => only.length > 2 * target,
                _ => true,
            };
            chosen.extend(own.into_iter().filter(|_| is_due));
        }
        Ok(chosen)
    }

    fn count(&self, table: &Table) -> Result<usize> {
        self.order(table)?;
        require_branch(table, self.branch())?;
        match table.metadata.snapshot_for_ref(self.branch()) {
            Some(head) => Ok(self.chosen(table, &read_list(&table.storage, head)?)?.len()),
            None => Ok(0),
        }
    }

    pub(super) fn need(&self, table: &Table) -> Result<Option<String>> {
        let count = self.count(table)?;
        Ok((count > 0).then(|| format!("merge {}", counted(count, "manifest"))))
    }

    pub(super) fn run(&self, table: &TableHandle, dry_run: bool) -> Result<Report> {
        let count = consistently(table, |table| self.count(table))?;
        if dry_run || count == 0 {
            return Ok(report(count, (!dry_run).then_some(0)));
        }
        // A retry reuses the merged manifests, as long as the table still has all that they
        // replace.
        let mut merged: Option<(HashSet<ManifestId>, Vec<Manifest>)> = None;
        let done = replace(table, self.branch(), Vec::new(), |attempt, head| {
            let mut list = read_list(&attempt.table.storage, head)?;
            let present: HashSet<_> = list.iter().map(id_of_manifest).collect();
            merged.take_if(|(old, _)| !old.is_subset(&present));
            let (old, new) = match &mut merged {
                Some(merged) => merged,
                none => {
                    let mut chosen = self.chosen(attempt.table, &list)?;
                    chosen.extend(
                        list.iter()
                            .filter(|m| !m.has_counts() && chosen.iter().all(|c| c.path != m.path))
                            .collect::<Vec<_>>(),
                    );
                    let new = self.merge(attempt, &chosen)?;
                    none.insert((chosen.into_iter().map(id_of_manifest).collect(), new))
                }
            };
            list.retain(|manifest| {
                manifest.has_live_files() && !old.contains(&id_of_manifest(manifest))
            });
            let entries = new
                .iter()
                .flat_map(|manifest| manifest.files[Status::Existing as usize])
                .sum::<i64>();
            let counts = [
                ("manifests-created", new.len()),
                ("manifests-kept", list.len()),
                ("manifests-replaced", old.len()),
                ("entries-processed", entries as usize),
            ];
            let counts =
                HashMap::from(counts.map(|(key, count)| (key.to_owned(), count.to_string())));
            let mut summary = Collector::default().finish(counts, Some(head.summary()), 0);
            summary.operation = Operation::Replace;
            let (manifests, result) =
                ([&new[..], &list].concat(), report(old.len(), Some(new.len())));
            Ok((!old.is_empty()).then_some(Draft { manifests, added: Vec::new(), summary, result }))
        })?;
        Ok(done.unwrap_or(report(0, Some(0))))
    }

    fn merge(&self, attempt: &mut Attempt, chosen: &[&Manifest]) -> Result<Vec<Manifest>> {
        let (table, mut new) = (attempt.table, Vec::new());
        for kind in chosen.chunk_by(|a, b| (a.has_deletes, a.spec_id) == (b.has_deletes, b.spec_id))
        {
            let (has_deletes, spec_id) = (kind[0].has_deletes, kind[0].spec_id);
            let mut entries = Vec::new();
            for contents in read_manifests(table, kind.iter().copied()) {
                entries.extend(contents?.live());
            }
            if spec_id == self.spec_id(table) {
                let order = self.order(table)?;
                entries.sort_by(|a, b| compare(a, b, &order));
            }
            new.extend(attempt.write_manifests((has_deletes, spec_id), |writer| {
                entries.iter().try_for_each(|entry| writer.keep(entry))
            })?);
        }
        Ok(new)
    }
}

fn compare(a: &Entry, b: &Entry, order: &[usize]) -> Ordering {
    let mut orders =
        order.iter().map(|at| match (&a.file.partition[*at], &b.file.partition[*at]) {
            (Some(a), Some(b)) => a.compare(b),
            (a, b) => a.is_some().cmp(&b.is_some()),
        });
    orders.find(|order| order.is_ne()).unwrap_or(a.sequence.cmp(&b.sequence))
}
