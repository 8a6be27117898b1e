//! Applies to main what a snapshot outside it has changed, as write-audit-publish does.
//!
//! If the snapshot builds on main's head, main simply moves to it. Otherwise a new snapshot repeats
//! its changes, which is safe only for an append or a dynamic overwrite.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{MAIN_BRANCH, Operation};

use super::conflict::{Checks, Scope, changed};
use super::{Added, Attempt, Collector, Draft, Editor, add_snapshot, branch};
use crate::live_files::{LiveFiles, Manifests};
use frazil_base::error::{Result, bail, err};
use frazil_catalog::{TableCommit, TableHandle};
use frazil_format::filter::Filter;
use frazil_format::manifest::{Content, ContentFile, Manifest, Status, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

/// The summary key of the id under which a snapshot is staged.
pub(super) const STAGED_KEY: &str = "wap.id";
const PUBLISHED_KEY: &str = "published-wap-id";
const SOURCE_KEY: &str = "source-snapshot-id";

/// The snapshot to apply.
pub(crate) enum Pick {
    Snapshot(i64),
    /// The one that is staged under this id.
    Staged(String),
}

/// What a pick stands for in one version of the table.
struct Source<'a> {
    snapshot: &'a SnapshotRef,
    /// The snapshot that its commit built on. An upsert may stage several snapshots in one commit.
    base: Option<i64>,
}

impl Pick {
    fn find<'a>(&self, table: &'a Table) -> Result<Source<'a>> {
        let snapshot = match self {
            Self::Snapshot(id) => (table.metadata.snapshot_by_id(*id))
                .ok_or_else(|| err!(InvalidArgument, "there is no snapshot {id}"))?,
            Self::Staged(id) => {
                let all = table.metadata.snapshots();
                let mut staged = Vec::from_iter(all.filter(|it| it.entry(STAGED_KEY) == Some(id)));
                let parents =
                    HashSet::<_>::from_iter(staged.iter().map(|it| it.parent_snapshot_id()));
                staged.retain(|it| !parents.contains(&Some(it.snapshot_id())));
                match staged[..] {
                    [only] => only,
                    [] => bail!(InvalidArgument, "no snapshot is staged under the WAP id '{id}'"),
                    _ => bail!(
                        InvalidArgument,
                        "several snapshots are staged under the WAP id '{id}'; cherry-pick each"
                    ),
                }
            }
        };
        let (id, wap_id) = (snapshot.snapshot_id(), snapshot.entry(STAGED_KEY));
        for ancestor in table.ancestry(table.metadata.current_snapshot()) {
            let at = ancestor.snapshot_id();
            if let Some(wap_id) = wap_id
                && [STAGED_KEY, PUBLISHED_KEY].iter().any(|key| ancestor.entry(key) == Some(wap_id))
            {
                bail!(
                    InvalidArgument,
                    "the WAP id '{wap_id}' is published already, in snapshot {at}"
                );
            } else if at == id || ancestor.entry(SOURCE_KEY) == Some(&id.to_string()) {
                bail!(InvalidArgument, "main has snapshot {id} already, as its ancestor {at}");
            }
        }
        let commit = table
            .ancestry(Some(snapshot))
            .take_while(|it| wap_id.is_some() && it.entry(STAGED_KEY) == wap_id);
        Ok(Source { snapshot, base: commit.last().unwrap_or(snapshot).parent_snapshot_id() })
    }
}

/// Returns the id of the snapshot that was picked, and that of main's new head.
pub(crate) fn cherry_pick(target: &TableHandle, pick: &Pick) -> Result<(i64, i64)> {
    let attempt = || {
        let moved = target.change_metadata(None, |table| {
            let Source { snapshot, base } = pick.find(table)?;
            if base != table.metadata.current_snapshot_id() {
                return Ok((TableCommit::default(), None));
            }
            let (id, requirements) =
                (snapshot.snapshot_id(), branch::requirements(table, MAIN_BRANCH)?);
            let updates = vec![branch::move_to(table, MAIN_BRANCH, id)];
            Ok((TableCommit { requirements, updates }, Some((id, id))))
        })?;
        let repeated = || {
            add_snapshot(target, MAIN_BRANCH, Vec::new(), Vec::new(), |attempt, head| {
                repeat(attempt, head, pick)
            })
        };
        moved.map_or_else(repeated, |ids| Ok(Some(ids)))
    };
    // Main may be rolled back between the two steps.
    std::iter::repeat_with(attempt)
        .find_map(Result::transpose)
        .transpose()
        .map(Option::unwrap_or_default)
        .map_err(|error| error.context(format_args!("cannot cherry-pick in {target}")))
}

fn repeat(
    attempt: &mut Attempt,
    head: Option<&SnapshotRef>,
    pick: &Pick,
) -> Result<Option<Draft<(i64, i64)>>> {
    let table = attempt.table;
    let Source { snapshot, base } = pick.find(table)?;
    let (id, operation) = (snapshot.snapshot_id(), &snapshot.summary().operation);
    if base == head.map(|head| head.snapshot_id()) {
        return Ok(None);
    }
    let replaces = snapshot.entry("replace-partitions").is_some_and(|flag| flag == "true");
    // An upsert in index mode is an append if its keys were new, and main may have them by now.
    let is_upsert = snapshot.entry("frazil.re-resolved-keys").is_some()
        || base != snapshot.parent_snapshot_id();
    if is_upsert || !(replaces || *operation == Operation::Append) {
        bail!(
            InvalidArgument,
            "main has changed since snapshot {id} was made, which is neither an append nor a dynamic overwrite"
        );
    }
    let files =
        changed(table, snapshot)?.into_iter().filter(|it| it.entry.file.content == Content::Data);
    let (added, removed): (Vec<_>, Vec<_>) = files.partition(|it| it.entry.status == Status::Added);
    if replaces {
        let partitions = added.iter().map(|file| file.scope()).collect();
        Checks { since: base, data: true, deletes: false, removals: false }.run(
            table,
            head,
            &Scope::Partitions(&partitions),
        )?;
    }

    let list = head.map(|head| read_list(&table.storage, head)).transpose()?.unwrap_or_default();
    let list = list.into_iter().filter(Manifest::has_live_files);
    let mut live_files = LiveFiles::of_some(list.map(|it| (it, Arc::default())).collect());
    let paths = HashSet::<_>::from_iter(removed.iter().map(|file| &file.entry.file.path));
    live_files.select(
        &Manifests::new(table, table.metadata.current_schema(), Filter::TRUE),
        |manifest| Ok(!manifest.has_deletes && !paths.is_empty()),
        &|entry, _| paths.contains(&entry.file.path),
    )?;
    let removed = live_files.data();
    if removed.len() < paths.len() {
        bail!(CommitFailed, "main no longer has all the files that snapshot {id} replaces");
    }
    let added = Vec::from_iter(added.iter().map(|it| Added {
        spec_id: it.partitioning.spec.spec_id(),
        sequence: None,
        // The rows get new ids, like those of any new file.
        file: ContentFile { first_row_id: None, ..it.entry.file.clone() },
    }));
    let mut collector = Collector::default();
    let manifests =
        Editor::default().apply(attempt, &live_files, &added, &removed, &mut collector)?;
    let mut entries = HashMap::from([(SOURCE_KEY.into(), id.to_string())]);
    entries.extend(snapshot.entry(STAGED_KEY).map(|wap_id| (PUBLISHED_KEY.into(), wap_id.clone())));
    let mut summary = collector.finish(
        entries,
        head.map(|head| head.summary()),
        attempt.commit_options.partition_summaries,
    );
    summary.operation = operation.clone();
    Ok(Some(Draft {
        manifests,
        added: Vec::new(),
        summary,
        result: (id, attempt.header.snapshot_id),
    }))
}
