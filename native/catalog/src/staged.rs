//! A table that is being created or replaced together with its first rows.
//!
//! Writers and the committer see the table as it will be. The first commit creates or replaces it,
//! in the same swap that adds the rows.

use std::sync::{Arc, Mutex, PoisonError};

use iceberg::spec::MAIN_BRANCH;
use iceberg::{TableRequirement, TableUpdate};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::backend::{Backend, Outcome};
use crate::dedupe_updates::reusing;
use crate::update_json;
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_format::metadata::{Name, Table};

/// What every task gets of a staged table. It is never stored, and may hold storage credentials.
#[derive(Serialize, Deserialize)]
pub(crate) enum Plan {
    Staged(Change),
    /// The catalog cannot stage a table, so the one with this UUID has been created without rows.
    Created(Uuid),
}

impl Plan {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|e| err!(Internal, "cannot read a staged table: {e}"))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Change {
    /// The new table as the catalog's `stage_table` described it.
    Create(String),
    Replace(Vec<TableRequirement>, #[serde(serialize_with = "update_json::list")] Vec<TableUpdate>),
}

pub(super) struct Staged {
    plan: Change,
    /// The id and sequence number of each snapshot that was sent. A table that has one is no longer
    /// staged.
    sent: Mutex<Vec<(i64, i64)>>,
}

impl Staged {
    pub(super) fn new(plan: Change) -> Arc<Self> {
        Arc::new(Self { plan, sent: Mutex::default() })
    }

    /// The staged table if it is a new one, whose storage the catalog cannot be asked about yet.
    pub(super) fn unborn(&self, backend: &dyn Backend, name: &Name) -> Result<Option<Table>> {
        match &self.plan {
            Change::Create(text) => backend.staged_table(name, text).map(Some),
            Change::Replace(..) => Ok(None),
        }
    }

    pub(super) fn load(&self, backend: &dyn Backend, name: &Name) -> Result<Table> {
        let sent = self.sent.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let has_landed = |table: &Table| -> Result<bool> {
            let each = sent.iter().map(|(id, sequence)| table.has_snapshot(*id, *sequence));
            Ok(each.collect::<Result<Vec<_>>>()?.contains(&true))
        };
        match (&self.plan, backend.load_table(name)) {
            (_, Ok(table)) if has_landed(&table)? => Ok(table),
            (Change::Create(_), Ok(_)) => bail!(AlreadyExists, "table {name} exists already"),
            (Change::Create(text), Err(error)) if error.kind() == ErrorKind::NoSuchTable => {
                backend.staged_table(name, text)
            }
            (_, Err(error)) => Err(error),
            (Change::Replace(requirements, updates), Ok(table)) => {
                if !requirements.iter().all(|required| table.metadata.satisfies(required)) {
                    bail!(CommitFailed, "table {name} was altered while it was being replaced");
                }
                table.preview(updates)
            }
        }
    }

    pub(super) fn commit(
        &self,
        backend: &dyn Backend,
        name: &Name,
        base: &Table,
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        let snapshots = updates.iter().filter_map(|update| match update {
            TableUpdate::AddSnapshot { snapshot } => {
                Some((snapshot.snapshot_id(), snapshot.sequence_number()))
            }
            _ => None,
        });
        self.sent.lock().unwrap_or_else(PoisonError::into_inner).extend(snapshots);
        let Change::Replace(requirements, replacing) = &self.plan else {
            return backend.publish_table(base, updates);
        };
        let table = backend.load_table(name)?;
        if table.metadata_file != base.metadata_file {
            return Ok(Outcome::Conflicted(format!("{} is not the newest", base.metadata_file)));
        }
        let has_rows = updates.iter().any(|it| matches!(it, TableUpdate::AddSnapshot { .. }));
        if table.hides_history() && table.metadata.current_snapshot().is_some() && !has_rows {
            bail!(Unsupported, "Nessie would keep the old rows of {name}; drop it and create it");
        }
        let mut requirements = requirements.clone();
        requirements.push(TableRequirement::RefSnapshotIdMatch {
            r#ref: MAIN_BRANCH.into(),
            snapshot_id: table.metadata.current_snapshot_id(),
        });
        let updates = reusing(&table.metadata, [replacing.clone(), updates].concat());
        backend.commit(&table, &requirements, updates)
    }
}
