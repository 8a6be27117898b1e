//! The arguments and options of a rewrite, checked by name.

use std::collections::{BTreeMap, BTreeSet};

use iceberg::spec::{SortField, Transform};
use serde::Deserialize;

use super::{Goal, held_specs};
use frazil_base::error::{Result, bail};
use frazil_base::partition::Partitioning;
use frazil_base::properties::{Properties, suggestion};
use frazil_format::filter::sql;
use frazil_format::metadata::Table;

/// The arguments of the procedures that rewrite files.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rewriting {
    /// `binpack` or `sort`.
    pub strategy: Option<String>,
    /// The order to sort by, in SQL, if not the table's.
    pub sort_order: Option<String>,
    /// Thresholds and limits.
    pub options: BTreeMap<String, String>,
    /// A condition in SQL. Only files that may have matching rows are looked at.
    pub r#where: Option<String>,
    /// The branch, if not main.
    pub branch: Option<String>,
    /// Whether it runs again and again, and so must do only what pays.
    #[serde(skip)]
    pub routine: bool,
}

const SHARED: [&str; 13] = [
    "max-concurrent-file-group-rewrites",
    "max-file-group-input-files",
    "max-file-group-size-bytes",
    "max-file-size-bytes",
    "memory-budget",
    "min-file-size-bytes",
    "min-input-files",
    "partial-progress.enabled",
    "partial-progress.max-commits",
    "partial-progress.max-failed-commits",
    "rewrite-all",
    "rewrite-job-order",
    "target-file-size-bytes",
];

/// The first two tune Spark's shuffle, which is not used.
const FOR_DATA: [&str; 8] = [
    "compression-factor",
    "shuffle-partitions-per-file",
    "delete-file-threshold",
    "delete-ratio-threshold",
    "max-files-to-rewrite",
    "output-spec-id",
    "remove-dangling-deletes",
    "use-starting-sequence-number",
];

/// Which file groups go first: by their bytes or else their files, and whether the most do.
#[derive(Clone, Copy)]
pub(super) struct JobOrder {
    pub(super) by_bytes: bool,
    pub(super) descending: bool,
}

pub(super) struct Options {
    pub(super) routine: bool,
    pub(super) target_size: u64,
    pub(super) least_size: u64,
    pub(super) most_size: u64,
    pub(super) least_files: usize,
    pub(super) all: bool,
    pub(super) delete_files: usize,
    pub(super) delete_ratio: f64,
    pub(super) group_bytes: u64,
    pub(super) group_files: usize,
    pub(super) most_files: usize,
    pub(super) job_order: Option<JobOrder>,
    pub(super) spec_id: i32,
    /// The other specs whose rows stay in them. A routine run moves no rows that it can leave.
    pub(super) kept_specs: Vec<i32>,
    /// Empty to keep the order of the rows.
    pub(super) order: Vec<SortField>,
    pub(super) order_id: i32,
    pub(super) keep_sequence: bool,
    pub(super) drop_dangling: bool,
    pub(super) partial: bool,
    pub(super) most_commits: usize,
    pub(super) most_failed_commits: usize,
    pub(super) most_concurrent: usize,
    pub(super) budget: usize,
}

impl Options {
    pub(super) fn parse(table: &Table, goal: Goal, arguments: &Rewriting) -> Result<Self> {
        let known =
            || SHARED.iter().chain(FOR_DATA.iter().filter(|_| goal == Goal::Compact)).copied();
        if let Some(key) = arguments.options.keys().find(|key| known().all(|name| name != *key)) {
            bail!(InvalidArgument, "unknown option `{key}`{}", suggestion(key, known()));
        }
        let (given, stored): (Properties, _) =
            (arguments.options.iter().collect(), table.properties());
        let target = match goal {
            Goal::Compact => stored.positive("write.target-file-size-bytes", 512 << 20)?,
            _ => stored.positive("write.delete.target-file-size-bytes", 64 << 20)?,
        };
        let target_size = given.positive("target-file-size-bytes", target)? as u64;
        let least_size =
            given.number("min-file-size-bytes")?.unwrap_or((target_size as f64 * 0.75) as u64);
        let most_size = given
            .number("max-file-size-bytes")?
            .unwrap_or((target_size as f64 * 1.8).ceil() as u64);
        if least_size >= target_size || most_size <= target_size {
            bail!(
                InvalidArgument,
                "`target-file-size-bytes` ({target_size}) must lie between `min-file-size-bytes` ({least_size}) and `max-file-size-bytes` ({most_size})"
            );
        }
        let delete_ratio = given.number("delete-ratio-threshold")?.unwrap_or(0.3);
        if !(delete_ratio > 0.0 && delete_ratio <= 1.0) {
            bail!(InvalidArgument, "`delete-ratio-threshold` must be above 0 and at most 1");
        }
        let first = |by_bytes, descending| Some(JobOrder { by_bytes, descending });
        let job_orders = [
            ("none", None),
            ("bytes-asc", first(true, false)),
            ("bytes-desc", first(true, true)),
            ("files-asc", first(false, false)),
            ("files-desc", first(false, true)),
        ];
        let partial = given.flag("partial-progress.enabled", false)?;
        let most_commits = given.positive("partial-progress.max-commits", 10)?;
        let order = order(table, arguments)?;
        let same_order = table.metadata.sort_orders_iter().find(|known| known.fields == order);
        Ok(Self {
            routine: arguments.routine,
            target_size,
            least_size,
            most_size,
            least_files: given
                .positive("min-input-files", if goal == Goal::Convert { 1 } else { 5 })?,
            all: given.flag("rewrite-all", false)?,
            delete_files: given.number("delete-file-threshold")?.unwrap_or(usize::MAX),
            delete_ratio,
            group_bytes: given.positive("max-file-group-size-bytes", 100 << 30)? as u64,
            group_files: given.positive("max-file-group-input-files", usize::MAX)?,
            most_files: given.positive("max-files-to-rewrite", usize::MAX)?,
            job_order: given.choice("rewrite-job-order", &job_orders)?.flatten(),
            spec_id: given
                .number("output-spec-id")?
                .unwrap_or(table.metadata.default_partition_spec_id()),
            kept_specs: (table.metadata.partition_specs_iter())
                .filter(|spec| {
                    arguments.routine
                        && Partitioning::bind(spec, table.metadata.current_schema()).is_ok()
                })
                .map(|spec| spec.spec_id())
                .collect(),
            order_id: same_order.map_or(0, |known| known.order_id as i32),
            order,
            keep_sequence: given.flag("use-starting-sequence-number", true)?,
            drop_dangling: given
                .flag("remove-dangling-deletes", goal != Goal::Compact || arguments.routine)?,
            partial,
            most_commits: if partial { most_commits } else { 1 },
            most_failed_commits: given
                .number("partial-progress.max-failed-commits")?
                .unwrap_or(most_commits),
            most_concurrent: given.positive("max-concurrent-file-group-rewrites", usize::MAX)?,
            budget: match given.get("memory-budget") {
                Some(_) => given.memory_budget("memory-budget")?,
                None => stored.memory_budget("frazil.memory-budget")?,
            },
        })
    }

    /// Leaves the rows of the `held` specs where they are, or fails if they would have to move.
    pub(super) fn keep_specs(
        &mut self,
        table: &Table,
        arguments: &Rewriting,
        held: BTreeSet<i32>,
    ) -> Result<()> {
        for id in held.into_iter().filter(|id| *id != self.spec_id) {
            let spec = table.metadata.partition_spec_by_id(id);
            let is_writable = spec.is_some_and(|spec| {
                Partitioning::bind(spec, table.metadata.current_schema()).is_ok()
            });
            if arguments.options.contains_key("output-spec-id") || !is_writable {
                return Err(held_specs::refusal(id));
            }
            self.kept_specs.push(id);
        }
        Ok(())
    }
}

fn order(table: &Table, arguments: &Rewriting) -> Result<Vec<SortField>> {
    let strategy: Properties = arguments.strategy.iter().map(|name| ("strategy", name)).collect();
    let own = &table.metadata.default_sort_order().fields;
    let order = match (
        strategy.choice("strategy", &[("binpack", false), ("sort", true)])?,
        &arguments.sort_order,
    ) {
        (Some(false), Some(_)) => bail!(InvalidArgument, "`sort_order` needs the `strategy` sort"),
        (_, Some(text)) => sql::sort_order(text, table.metadata.current_schema())?,
        (Some(true), None) if own.is_empty() => {
            bail!(InvalidArgument, "it has no sort order; give a `sort_order`")
        }
        (Some(true), None) => own.clone(),
        (None, None) if arguments.routine => own.clone(),
        _ => Vec::new(),
    };
    if order.iter().any(|field| field.transform == Transform::Unknown) {
        bail!(Unsupported, "its sort order has an unknown transform");
    }
    Ok(order)
}
