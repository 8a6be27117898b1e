//! Reads a call of one of the official procedures, and runs those that need no workers.

use iceberg::spec::MAIN_BRANCH;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::commit::{Pick, cherry_pick};
use crate::ddl::{Change, Moved, ReferenceChange, alter};
use crate::import::Import;
use crate::maintain::Operation;
use crate::metadata_tables::compute_partition_statistics;
use crate::relocate::Relocation;
use frazil_base::error::{Result, bail, err};
use frazil_catalog::TableHandle;

/// Arguments that tune how the official procedures use Spark. They are accepted and ignored.
const INERT: [&str; 4] =
    ["max_concurrent_deletes", "prefix_listing", "stream_results", "use_caching"];

/// A procedure's name, and its arguments other than the table. A null counts as not given.
#[derive(Debug, Deserialize)]
pub struct Call {
    name: String,
    arguments: Map<String, Value>,
}

impl Call {
    /// Converts a call of a maintenance procedure to its operation.
    pub fn into_operation(mut self) -> Result<Operation> {
        self.arguments.retain(|name, value| !value.is_null() && !INERT.contains(&name.as_str()));
        if self.arguments.contains_key("file_list_view") {
            bail!(Unsupported, "only Spark has `file_list_view`");
        }
        serde_json::from_value(json!({ &self.name: self.arguments }))
            .map_err(|error| err!(InvalidArgument, "cannot call `{}`: {error}", self.name))
    }

    /// Runs a procedure on this thread, and returns the rows of its result.
    pub fn run(mut self, table: &TableHandle) -> Result<Vec<Value>> {
        self.arguments.retain(|_, value| !value.is_null());
        Ok(match self.name.as_str() {
            "ancestors_of" => {
                let (table, id) = (table.load()?, self.optional("snapshot_id")?);
                let head = id.map_or(table.metadata.current_snapshot(), |id| {
                    table.metadata.snapshot_by_id(id)
                });
                table
                    .ancestry(head)
                    .map(|it| json!([it.snapshot_id(), it.timestamp_ms()]))
                    .collect()
            }
            "cherrypick_snapshot" => {
                vec![json!(cherry_pick(table, &Pick::Snapshot(self.required("snapshot_id")?))?)]
            }
            "publish_changes" => {
                vec![json!(cherry_pick(table, &Pick::Staged(self.required("wap_id")?))?)]
            }
            "register_table" => {
                table.register(&self.required::<String>("metadata_file")?)?;
                let table = table.load()?;
                let head = table.metadata.current_snapshot();
                let total = |key| head?.entry(key)?.parse::<i64>().ok();
                vec![json!([
                    head.map(|it| it.snapshot_id()),
                    total("total-records"),
                    total("total-data-files")
                ])]
            }
            "add_files" => vec![json!(self.parse::<Import>()?.run(table)?)],
            "compute_partition_stats" => Vec::from_iter(
                compute_partition_statistics(table, self.optional("snapshot_id")?)?
                    .map(|file| json!([file])),
            ),
            "rewrite_table_path" => {
                let staged = self.parse::<Relocation>()?.run(table)?;
                let list = staged.file_list.as_deref().unwrap_or("N/A");
                vec![json!([staged.latest_version, list, staged.manifests, staged.delete_files])]
            }
            _ => {
                let Moved { before, after } = alter(table, &[self.to_change()?])?;
                vec![match self.arguments.get("branch") {
                    Some(branch) => json!([branch, before, after]),
                    None => json!([before, after]),
                }]
            }
        })
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.arguments.clone().into())
            .map_err(|error| err!(InvalidArgument, "cannot call `{}`: {error}", self.name))
    }

    /// Converts a call of a procedure that moves a branch to its change.
    fn to_change(&self) -> Result<Change> {
        let of_main = |change| Change::Reference(MAIN_BRANCH.into(), change);
        Ok(match self.name.as_str() {
            "fast_forward" => Change::Reference(
                self.required("branch")?,
                ReferenceChange::FastForward(self.required("to")?),
            ),
            "rollback_to_snapshot" => {
                of_main(ReferenceChange::RollBack(self.required("snapshot_id")?))
            }
            "rollback_to_timestamp" => {
                of_main(ReferenceChange::RollBackBefore(self.required("timestamp")?))
            }
            "set_current_snapshot" => {
                of_main(match (self.optional("snapshot_id")?, self.optional("ref")?) {
                    (Some(id), None) => ReferenceChange::Reset(id),
                    (None, Some(name)) => ReferenceChange::ResetTo(name),
                    _ => bail!(InvalidArgument, "give one of `snapshot_id` and `ref`"),
                })
            }
            other => bail!(InvalidArgument, "`{other}` moves no branch"),
        })
    }

    fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Option::deserialize(self.arguments.get(name).unwrap_or(&Value::Null))
            .map_err(|error| err!(InvalidArgument, "`{name}`: {error}"))
    }

    fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| err!(InvalidArgument, "`{name}` is required"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_names_the_argument_that_it_lacks() {
        let one_of = "give one of `snapshot_id` and `ref`";
        for (name, arguments, message) in [
            ("fast_forward", json!({"branch": "a", "to": null}), "`to` is required"),
            ("rollback_to_snapshot", json!({}), "`snapshot_id` is required"),
            ("set_current_snapshot", json!({"snapshot_id": null}), one_of),
            ("set_current_snapshot", json!({"snapshot_id": 1, "ref": "a"}), one_of),
        ] {
            let call = Call::deserialize(json!({"name": name, "arguments": arguments}));
            let error = call.ok().and_then(|call| call.to_change().err());
            assert_eq!(error.map(|error| error.to_string()).as_deref(), Some(message));
        }
    }
}
