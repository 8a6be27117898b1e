//! Expires snapshots. They are first removed from the table's metadata. Only then are files
//! deleted, and only those that the reloaded table does not refer to.

mod garbage;
mod retention;

use std::collections::{BTreeSet, HashSet};

use iceberg::{TableRequirement, TableUpdate};
use serde::Deserialize;

use super::reachable::{self, Missing, require_gc};
use super::{Report, consistently, counted};
use crate::commit::before_expiry;
use frazil_base::error::{Result, bail, err};
use frazil_catalog::{Prepared, Retries, TableCommit, TableHandle, Transaction};
use frazil_format::metadata::Table;
use garbage::Garbage;
use retention::Expired;

/// The arguments of `expire_snapshots`. What is not given comes from the table's properties.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expiry {
    /// Snapshots from before this time, in milliseconds since 1970, are old.
    pub older_than: Option<i64>,
    /// How many snapshots each branch keeps, however old.
    pub retain_last: Option<i64>,
    /// Further snapshots to expire, whatever their age.
    pub snapshot_ids: Vec<i64>,
    /// Whether the schemas and partition specs that no snapshot uses go too.
    pub clean_expired_metadata: bool,
    /// Whether this is routine maintenance. It then keeps each branch's last write, and does
    /// nothing instead of failing if `gc.enabled` is false.
    #[serde(skip)]
    pub routine: bool,
}

impl Expiry {
    pub(super) fn need(&self, table: &Table) -> Result<Option<String>> {
        if self.routine && !table.properties().flag("gc.enabled", true)? {
            return Ok(None);
        }
        require_gc(table)?;
        let Expired { snapshots, refs, .. } = retention::expired(table, self)?;
        Ok(match (snapshots.len(), refs.len()) {
            (0, 0) => None,
            (0, count) => Some(format!("expire {}", counted(count, "reference"))),
            (count, _) => Some(format!("expire {}", counted(count, "snapshot"))),
        })
    }

    pub(super) fn run(&self, target: &TableHandle, dry_run: bool) -> Result<Report> {
        let (before, Expired { snapshots: ids, cutoff, .. }) = match dry_run {
            true => {
                consistently(target, |table| Ok((table.clone(), retention::expired(table, self)?)))?
            }
            false => target.transact(
                None,
                Retries::UntilTimeout,
                &mut Forgetting { expiry: self, tried: None },
            )?,
        };
        consistently(target, |after| {
            if after.metadata.uuid() != before.metadata.uuid() {
                bail!(CommitFailed, "it was replaced meanwhile");
            }
            let is_gone = |id: &&i64| dry_run || after.metadata.snapshot_by_id(**id).is_none();
            let gone: BTreeSet<_> = ids.iter().filter(is_gone).copied().collect();
            let garbage = Garbage::find(&before, after, &gone, cutoff)?;
            if !dry_run {
                garbage.delete(after)?;
            }
            let mut report = garbage.report();
            report.counts.insert("expired_snapshots_count", gone.len() as i64);
            Ok(report)
        })
    }

    fn updates(&self, table: &Table, expired: &Expired) -> Result<Vec<TableUpdate>> {
        let metadata = &table.metadata;
        let mut updates: Vec<_> = expired
            .refs
            .iter()
            .map(|name| TableUpdate::RemoveSnapshotRef { ref_name: name.clone() })
            .collect();
        let goes = |snapshot_id: &i64| expired.snapshots.contains(snapshot_id);
        let ids = metadata.statistics_iter().map(|file| file.snapshot_id).filter(goes);
        updates.extend(ids.map(|snapshot_id| TableUpdate::RemoveStatistics { snapshot_id }));
        let ids = metadata.partition_statistics_iter().map(|file| file.snapshot_id).filter(goes);
        updates
            .extend(ids.map(|snapshot_id| TableUpdate::RemovePartitionStatistics { snapshot_id }));
        if !expired.snapshots.is_empty() {
            updates.extend(before_expiry(table, &expired.snapshots)?);
            updates.push(TableUpdate::RemoveSnapshots {
                snapshot_ids: expired.snapshots.iter().copied().collect(),
            });
        }
        if self.clean_expired_metadata {
            updates.extend(unused_metadata(table, &expired.snapshots)?);
        }
        Ok(updates)
    }
}

/// The commit of an expiry.
struct Forgetting<'a> {
    expiry: &'a Expiry,
    tried: Option<(Table, Expired)>,
}

impl Transaction for Forgetting<'_> {
    /// The table version that the expiry was applied to, and what expired from it.
    type Output = (Table, Expired);

    fn find(&mut self, table: &Table) -> Result<Option<Self::Output>> {
        let is_gone = |id: &i64| table.metadata.snapshot_by_id(*id).is_none();
        let has_landed = |(base, expired): &mut (Table, Expired)| {
            if !expired.snapshots.is_empty() {
                return expired.snapshots.iter().all(is_gone);
            }
            // The attempt removed only references, schemas or specs.
            base.metadata_file != table.metadata_file
                && self.expiry.updates(table, expired).is_ok_and(|updates| {
                    updates.iter().all(|update| {
                        matches!(update, TableUpdate::RemoveSnapshotRef { ref_name } if table.metadata.reference(ref_name).is_none())
                    })
                })
        };
        Ok(self.tried.take_if(has_landed))
    }

    fn prepare(&mut self, table: &Table) -> Result<Prepared<Self::Output>> {
        require_gc(table)?;
        let expired = retention::expired(table, self.expiry)?;
        let updates = self.expiry.updates(table, &expired)?;
        if updates.is_empty() {
            return Ok(Prepared::Done((table.clone(), expired)));
        }
        self.tried = Some((table.clone(), expired));
        Ok(Prepared::Commit(TableCommit { requirements: requirements(table), updates }))
    }

    fn committed(&mut self) -> Result<Self::Output> {
        self.tried.take().ok_or_else(|| err!(Internal, "no expiry was sent"))
    }
}

/// Requires that no reference has moved. Otherwise a concurrent rollback could point a branch at a
/// snapshot that is being expired.
fn requirements(table: &Table) -> Vec<TableRequirement> {
    let refs =
        table.metadata.refs().map(|(name, reference)| TableRequirement::RefSnapshotIdMatch {
            r#ref: name.clone(),
            snapshot_id: Some(reference.snapshot_id),
        });
    let metadata = &table.metadata;
    refs.chain([
        TableRequirement::UuidMatch { uuid: metadata.uuid() },
        TableRequirement::DefaultSpecIdMatch {
            default_spec_id: metadata.default_partition_spec_id(),
        },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() },
    ])
    .collect()
}

fn unused_metadata(table: &Table, expired: &BTreeSet<i64>) -> Result<Vec<TableUpdate>> {
    let metadata = &table.metadata;
    let live: Vec<_> =
        metadata.snapshots().filter(|s| !expired.contains(&s.snapshot_id())).collect();
    let manifests = reachable::manifests(table, live.clone(), Missing::Fails)?;
    let specs: HashSet<_> =
        manifests.iter().map(|m| m.spec_id).chain([metadata.default_partition_spec_id()]).collect();
    // The unpartitioned spec stays, since a running commit may need it for global equality deletes.
    let (used, unused): (Vec<_>, Vec<_>) = metadata
        .partition_specs_iter()
        .partition(|spec| specs.contains(&spec.spec_id()) || spec.fields().is_empty());
    let spec_ids: Vec<_> = unused.iter().map(|spec| spec.spec_id()).collect();

    let mut schemas: HashSet<_> =
        live.iter().filter_map(|s| s.schema_id()).chain([metadata.current_schema_id()]).collect();
    // A spec or an equality delete may need a column that has been dropped.
    schemas.extend(used.iter().map(|spec| table.schema_for(spec).schema_id()));
    let (deletes, mut keys): (Vec<_>, _) =
        (manifests.into_iter().filter(|m| m.has_deletes).collect(), HashSet::new());
    reachable::files(table, &deletes, Missing::Fails, |files| {
        keys.extend(files.into_iter().map(|file| file.equality_ids));
        true
    })?;
    for ids in keys {
        let fitting = metadata
            .schemas_iter()
            .filter(|schema| ids.iter().all(|id| schema.field_by_id(*id).is_some()));
        schemas.extend(
            fitting.map(|schema| schema.schema_id()).max_by_key(|id| (schemas.contains(id), *id)),
        );
    }
    let schema_ids: Vec<_> =
        metadata.schemas_iter().map(|s| s.schema_id()).filter(|id| !schemas.contains(id)).collect();
    let specs = (!spec_ids.is_empty()).then_some(TableUpdate::RemovePartitionSpecs { spec_ids });
    Ok(specs
        .into_iter()
        .chain((!schema_ids.is_empty()).then_some(TableUpdate::RemoveSchemas { schema_ids }))
        .collect())
}
