//! Plans a copy of a table. It copies the changes since the last copy if they can be applied, and
//! otherwise all rows.

use iceberg::spec::{MAIN_BRANCH, Operation, Schema};

use super::file_change_detector::name_of;
use super::sink::{Sink, spelt};
use super::{Mode, Observer, Rows, Run, Work};
use crate::load_progress::{Entry, ProgressUpdate, SourcePosition};
use frazil_base::definition::{Field, Kind, PartitionField, TableDefinition, Transform};
use frazil_base::error::{Result, bail};
use frazil_base::options::Capabilities;
use frazil_base::properties::suggestion;
use frazil_base::row_kind::ROW_KIND;
use frazil_catalog::{TableAddress, TableHandle};
use frazil_format::filter::Expression;
use frazil_format::metadata::Table;
use frazil_table::scan::{Planner, Reading, ScanPlan, ScanRequest, Sizing, effect};
use frazil_table::schema_evolution::evolve;

/// The changelog column that numbers each change's snapshot, in commit order.
pub(super) const ORDINAL: &str = "_change_ordinal";

const OPTIONS: [&str; 6] =
    ["as-of-timestamp", "branch", "memory-budget", "snapshot-id", "split-size", "tag"];

/// The prefixes of the table properties that a new copy inherits. Other properties may name the
/// source's folders or jobs.
const PROPERTIES: [&str; 5] = [
    "comment",
    "format-version",
    "write.metadata.metrics.",
    "write.parquet.",
    "write.target-file-size-bytes",
];

/// Whether rows that were copied under the `old` schema are still correct under the `new` one.
fn keeps_rows(old: &Schema, new: &Schema) -> bool {
    let (names, others) = (old.field_id_to_name_map(), new.field_id_to_name_map());
    let has_default = |id| new.field_by_id(id).is_some_and(|field| field.initial_default.is_some());
    names.iter().all(|(id, name)| others.get(id) == Some(name))
        && others.keys().all(|id| names.contains_key(id) || !has_default(*id))
}

/// The ids of the source's snapshots after `start`. None if `start` is not an ancestor.
fn steps(source: &Table, plan: &ScanPlan, start: Option<i64>) -> Option<Vec<i64>> {
    let head = source.metadata.snapshot_by_id(plan.snapshot_id?)?;
    source.since(head, source.metadata.snapshot_by_id(start?)?.snapshot_id())
}

fn is_only_appended(source: &Table, plan: &ScanPlan, start: Option<i64>) -> bool {
    let steps = steps(source, plan, start).into_iter().flatten();
    let mut steps = steps.filter_map(|id| source.metadata.snapshot_by_id(id));
    steps.all(|step| matches!(effect(step), Operation::Append | Operation::Replace))
}

/// Why the changes since a copy cannot be applied to it, if they cannot.
fn obstacle(
    source: &Table,
    plan: &ScanPlan,
    (start, schema_id): (Option<i64>, i32),
    has_key: bool,
) -> Option<&'static str> {
    if steps(source, plan, start).is_none() {
        return Some("the snapshot of the last copy is not in the source's history");
    }
    let old = source.metadata.schema_by_id(schema_id);
    if !old.is_some_and(|old| keeps_rows(old, &plan.schema)) {
        Some("a column was renamed or dropped, or came with a default")
    } else if !has_key && !is_only_appended(source, plan, start) {
        Some("rows were deleted or changed, and there is no key to find them by; see --key")
    } else {
        None
    }
}

impl Run {
    pub(super) fn plan_copy(
        &mut self,
        mut sink: Sink,
        address: &TableAddress,
        observer: &dyn Observer,
    ) -> Result<Option<Work>> {
        let (table, mut options) = (TableHandle::open(address)?, self.job.source_options.clone());
        if let Some(key) = options.keys().find(|key| !OPTIONS.contains(&key.as_str())) {
            bail!(
                InvalidArgument,
                "the source of a copy has no option `{key}`{}",
                suggestion(key, OPTIONS)
            );
        }
        options.insert("changelog".into(), "false".into());
        let source = table.load()?;
        let check = |options, columns| {
            let request = ScanRequest {
                capabilities: Capabilities::STREAMING,
                options,
                columns,
                filter: Expression::Unknown,
                keys: Vec::new(),
                limit: None,
                reading: Reading::Rows,
                pinned: None,
            };
            ScanPlan::check(&source, request)
                .map_err(|error| error.context(format_args!("cannot read {table}")))
        };
        let (whole, definition) = (check(options.clone(), None)?, source.definition()?);
        whole.require_known_options()?;
        let (uuid, columns) = (source.metadata.uuid(), whole.plan_info().columns);
        let own = sink.table.as_ref();
        if own.is_some_and(|own| own.metadata.uuid() == uuid)
            && options.get("branch").map_or(MAIN_BRANCH, |branch| branch) == sink.branch
        {
            bail!(InvalidArgument, "{table} cannot be copied onto itself");
        }
        let has = |name: &String| whole.schema.field_by_name_case_insensitive(name).is_some();
        let is_usable = |keys: &Vec<String>| {
            !keys.is_empty() && (!self.job.keys.is_empty() || keys.iter().all(has))
        };
        let keys = Some(sink.keys(&self.job)).filter(is_usable).unwrap_or(definition.keys);
        let keys: Vec<_> = keys.iter().map(|key| spelt(key, &columns)).collect();

        let is_asked = self.started_at.replace(sink.load_progress.version).is_none()
            && self.job.mode == Mode::Overwrite;
        let earlier = sink
            .load_progress
            .entries
            .iter()
            .rfind(|entry| entry.name == name_of(&uuid.to_string()));
        let reached = SourcePosition::Snapshot(whole.snapshot_id, whole.schema.schema_id());
        let head = own.and_then(|own| own.head(&sink.branch));
        let has_rows = head.is_some_and(|head| {
            head.summary()
                .additional_properties
                .get("total-records")
                .is_none_or(|count| count != "0")
        });
        let is_changed = own.zip(earlier).is_some_and(|(own, earlier)| {
            let mut later = own.ancestry(head).take_while(|s| s.sequence_number() > earlier.last);
            later.any(|snapshot| *effect(snapshot) != Operation::Replace)
        });
        let start = match earlier.map(|entry| entry.reached) {
            _ if is_asked => None,
            Some(SourcePosition::Snapshot(..)) if is_changed => bail!(
                InvalidArgument,
                "the rows of {} were changed since the last copy; --full replaces them",
                self.table
            ),
            Some(same) if same == reached => return Ok(None),
            Some(SourcePosition::Snapshot(start, schema_id)) => {
                match obstacle(&source, &whole, (start, schema_id), !keys.is_empty()) {
                    None => start,
                    Some(why) => {
                        observer.note(&format!("all of {table} is copied again: {why}"));
                        None
                    }
                }
            }
            None if has_rows => bail!(
                InvalidArgument,
                "{} has rows that are not from a copy of {table}; --full replaces them",
                self.table
            ),
            None if own.is_some() && whole.snapshot_id.is_none() => return Ok(None),
            _ => None,
        };
        let schema = own.map(|own| own.metadata.current_schema());
        let is_unfit = schema.is_some_and(|schema| {
            !schema.field_id_to_name_map().values().all(has)
                || evolve(schema, schema.highest_field_id(), &columns, &[]).is_err()
        });
        let replaced =
            sink.definition.take_if(|_| start.is_none() && is_unfit && sink.branch == MAIN_BRANCH);
        let is_kept =
            |fields: &Vec<PartitionField>| fields.iter().all(|field| has(&field.source.join(".")));
        let partitioning = replaced
            .as_ref()
            .map(|old| old.partitioning.clone())
            .filter(is_kept)
            .unwrap_or(definition.partitioning);
        // Iceberg does not enforce that identifier fields are unique. So unless the user chose a
        // key, rows that were only appended to the source are appended here too, and not upserted.
        let is_key_chosen = !self.job.keys.is_empty()
            || sink.options.keys().any(|key| key.contains("upsert"))
            || !sink.parsed.upsert_keys.is_empty();
        let applies_changes = start.is_some()
            && !keys.is_empty()
            && (is_key_chosen || !is_only_appended(&source, &whole, start));
        let mut extras = Vec::new();
        if let Some(start) = start {
            options.insert("start-snapshot-id".into(), start.to_string());
            if applies_changes {
                options.extend([
                    ("changelog".into(), "true".into()),
                    ("upsert-keys".into(), keys.join(",")),
                ]);
                extras = vec![
                    Field::new(ROW_KIND, Kind::Int, false),
                    Field::new(ORDINAL, Kind::Int, false),
                ];
            }
        }
        let plan = check(options.clone(), Some([&columns[..], &extras].concat()))?;
        let planner = Planner::on(source, plan)?;
        let splits = planner
            .batch(
                &Expression::Unknown,
                Sizing { parallelism: if extras.is_empty() { 64 } else { 1 } },
            )?
            .splits;

        let mut base = TableDefinition {
            columns: columns.clone(),
            partitioning,
            properties: definition.properties,
            ..TableDefinition::default()
        };
        base.partitioning.retain(|field| field.transform != Transform::Void);
        base.properties.retain(|key, value| {
            PROPERTIES.iter().any(|start| key.starts_with(start))
                && (key != "format-version" || value != "1")
        });
        if let Some(old) = replaced {
            let version = [&old, &base]
                .iter()
                .filter_map(|table| table.properties.get("format-version"))
                .max()
                .cloned();
            base.properties = old.properties;
            base.properties.extend(version.map(|version| ("format-version".into(), version)));
        }
        let entry = earlier
            .filter(|_| start.is_some())
            .copied()
            .unwrap_or(Entry::new(name_of(&uuid.to_string())));
        Ok(Some(Work {
            rows: Rows::Table { table, plan: Box::new(planner.plan), options, splits },
            creation: sink.creation(&self.job, base, &keys, observer)?,
            progress: ProgressUpdate {
                base: sink.load_progress.version,
                resets: start.is_none(),
                entries: vec![Entry { reached, ..entry }],
                ..ProgressUpdate::default()
            },
            keys: if applies_changes { keys } else { Vec::new() },
            mode: if start.is_some() { Mode::Append } else { Mode::Overwrite },
            sink,
            columns,
            extras,
            is_replay: false,
            has_more: false,
        }))
    }
}
