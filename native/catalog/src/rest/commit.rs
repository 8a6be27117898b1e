//! Sends a commit, and tells its outcome from the reply.

use http::Method;
use iceberg::{TableRequirement, TableUpdate};
use serde_json::{Value, json};

use super::{NOT_DONE, RestCatalog};
use crate::backend::Outcome;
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

impl RestCatalog {
    pub(super) fn send_commit(
        &self,
        base: &Table,
        requirements: &[TableRequirement],
        updates: &[TableUpdate],
    ) -> Result<Outcome> {
        let (session, name) = (self.session()?.for_table(base.storage.grant())?, &base.name);
        let body = json!({
            "identifier": {"namespace": name.namespace, "name": name.table},
            "requirements": requirements,
            "updates": as_java_sends(base, updates),
        });
        let path = session.table_path(name)?;
        let sending = session.send(Method::POST, &path, body.to_string().into());
        let reply = match self.runtime().wait(sending)?? {
            Ok(reply) => reply,
            Err(lost) if lost.was_sent() => {
                return Ok(Outcome::Unknown(lost.into_error("`uri`").to_string()));
            }
            Err(lost) => return Err(lost.into_error("`uri`")),
        };
        let answer = || format!("the REST catalog answers {reply}");
        // Servers before Iceberg 1.11 answer 400, and not 409, if a commit to another branch has
        // taken the sequence number or the row ids.
        let is_stale = || ["sequence number", "first-row-id"].iter().any(|w| answer().contains(w));
        // After a conflict over several snapshots, the committer tries them one by one.
        let snapshots = updates.iter().filter(|it| matches!(it, TableUpdate::AddSnapshot { .. }));
        match reply.status.as_u16() {
            409 => Ok(Outcome::Conflicted(answer())),
            400 if is_stale() || snapshots.count() > 1 => Ok(Outcome::Conflicted(answer())),
            408 | 500.. => Ok(Outcome::Unknown(answer())),
            _ => {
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
