//! Sends a commit, and tells its outcome from the reply.

use http::Method;
use iceberg::TableUpdate;
use serde_json::{Value, json};

use super::session::Session;
use super::transport::Reply;
use super::{NOT_DONE, RestCatalog};
use crate::backend::{Backend, Outcome, TableChange};
use crate::update_json;
use frazil_base::error::ErrorKind::NoSuchTable;
use frazil_base::error::Result;
use frazil_format::metadata::Table;

/// The updates in the form that Iceberg Java sends, which older servers insist on.
fn as_java_sends(base: &Table, updates: &[TableUpdate]) -> Vec<Value> {
    let (mut sent, mut last_column_id) = (Vec::new(), base.metadata.last_column_id());
    for update in updates {
        match update {
            // Iceberg 1.8 and older take one id in each.
            TableUpdate::RemoveSnapshots { snapshot_ids } => sent.extend(
                snapshot_ids
                    .iter()
                    .map(|id| json!({"action": "remove-snapshots", "snapshot-ids": [id]})),
            ),
            // Without this, Iceberg 1.7 and older refuse to drop the column that was added last.
            TableUpdate::AddSchema { schema } => {
                let mut json = update_json::one(update);
                last_column_id = last_column_id.max(schema.highest_field_id());
                json["last-column-id"] = last_column_id.into();
                sent.push(json);
            }
            other => sent.push(update_json::one(other)),
        }
    }
    sent
}

pub(super) const TRANSACTIONS: &str = "transactions/commit";

fn body_of(TableChange { base, requirements, updates }: &TableChange) -> Value {
    json!({
        "identifier": {"namespace": base.name.namespace, "name": base.name.table},
        "requirements": requirements,
        "updates": as_java_sends(base, updates),
    })
}

impl RestCatalog {
    /// Sends a commit. Returns its outcome if it has failed in a way that allows another attempt, and
    /// else the reply.
    fn post(
        &self,
        session: &Session,
        (path, body): (&str, Value),
        changes: &[TableChange],
    ) -> Result<Result<Reply, Outcome>> {
        let sending = session.send(Method::POST, path, body.to_string().into());
        let reply = match self.runtime().wait(sending)?? {
            Ok(reply) => reply,
            Err(lost) if lost.was_sent() => {
                return Ok(Err(Outcome::Unknown(lost.into_error("`uri`").to_string())));
            }
            Err(lost) => return Err(lost.into_error("`uri`")),
        };
        let answer = || format!("the REST catalog answers {reply}");
        // Servers before Iceberg 1.11 answer 400, and not 409, if a commit to another branch has
        // taken the sequence number or the row ids.
        let is_stale = || ["sequence number", "first-row-id"].iter().any(|w| answer().contains(w));
        // After a conflict over several snapshots, the committer tries them one by one.
        let is_snapshot = |it: &&TableUpdate| matches!(it, TableUpdate::AddSnapshot { .. });
        let is_long = |it: &TableChange| it.updates.iter().filter(is_snapshot).count() > 1;
        Ok(match reply.status.as_u16() {
            409 => Err(Outcome::Conflicted(answer())),
            400 if is_stale() || changes.iter().any(is_long) => Err(Outcome::Conflicted(answer())),
            501 if changes.len() > 1 => Ok(reply),
            408 | 500.. => Err(Outcome::Unknown(answer())),
            _ => Ok(reply),
        })
    }

    pub(super) fn send_transaction(&self, changes: &[TableChange]) -> Result<Option<Outcome>> {
        let (session, all) = (self.session()?, Vec::from_iter(changes.iter().map(body_of)));
        let request = (TRANSACTIONS, json!({"table-changes": all}));
        let reply = match self.post(session, request, changes)? {
            Ok(reply) => reply,
            Err(outcome) => return Ok(Some(outcome)),
        };
        match reply.status.as_u16() {
            204 => Ok(Some(self.confirm(changes))),
            // A server that lists no endpoints may lack this one. Polaris asks for more rights here.
            400 | 403..=406 | 501 if !reply.error_type().contains("NoSuch") => {
                self.declined.get_or_init(|| {
                    tracing::warn!(
                        "tables are committed one after another, since the REST catalog answers a transaction with {reply}"
                    )
                });
                Ok(None)
            }
            _ => {
                session.accept(reply, NoSuchTable).map(|_| Some(Outcome::Unknown(NOT_DONE.into())))
            }
        }
    }

    /// Looks for the snapshots of a transaction that the server has accepted. Iceberg's own server
    /// accepts one even if a rival's commit has made it leave out a table.
    fn confirm(&self, changes: &[TableChange]) -> Outcome {
        let has = |table: &Table, update: &TableUpdate| match update {
            TableUpdate::AddSnapshot { snapshot } => {
                table.metadata.snapshot_by_id(snapshot.snapshot_id()).is_some()
            }
            _ => true,
        };
        for TableChange { base, updates, .. } in changes {
            match self.load_table(&base.name) {
                Ok(table) if updates.iter().all(|update| has(&table, update)) => {}
                Ok(_) => {
                    return Outcome::Unknown(format!(
                        "the REST catalog has left {} out of a transaction",
                        base.name
                    ));
                }
                Err(error) => return Outcome::Unknown(error.to_string()),
            }
        }
        Outcome::Committed
    }

    pub(super) fn send_commit(&self, change: TableChange) -> Result<Outcome> {
        let TableChange { base, updates, .. } = change;
        let session = self.session()?.for_table(base.storage.grant())?;
        let request = (&*session.table_path(&base.name)?, body_of(&change));
        match self.post(&session, request, &[change])? {
            Err(outcome) => Ok(outcome),
            Ok(reply) => {
                let body = session.accept(reply, NoSuchTable)?;
                self.remember(&body, base);
                let is_shown = |update: &TableUpdate| match update {
                    TableUpdate::SetSnapshotRef { reference, .. } => {
                        let id = reference.snapshot_id.to_string();
                        memchr::memmem::find(&body, id.as_bytes()).is_some()
                    }
                    _ => true,
                };
                Ok(match updates.iter().all(is_shown) {
                    true => Outcome::Committed,
                    false => Outcome::Unknown(NOT_DONE.into()),
                })
            }
        }
    }
}
