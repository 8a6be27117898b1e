//! Turns a plan into splits, against the table as it is now.

use std::ops::Range as Span;
use std::sync::Arc;

use iceberg::spec::{Operation, PrimitiveType};

use super::pack::{Packable, pack};
use super::{Planned, ScanPlan, Sizing, changes, history};
use crate::live_files::{LiveEntry, Manifests, Positions, group_keys};
use frazil_base::error::{Result, bail, err};
use frazil_base::value::Value;
use frazil_catalog::TableHandle;
use frazil_format::filter::{Expression, Filter, Range};
use frazil_format::manifest::{Status, read_list};
use frazil_format::metadata::{SnapshotRef, Table};

const RANGE_OPTIONS: [&str; 6] = [
    "start-snapshot-id",
    "start-tag",
    "start-timestamp",
    "end-snapshot-id",
    "end-tag",
    "end-timestamp",
];

/// A file, and its number among those that its snapshot added.
type Numbered = (i64, Arc<LiveEntry>);

/// Plans one read of one version of a table.
pub struct Planner {
    /// The version of the table.
    pub table: Table,
    /// The read.
    pub plan: ScanPlan,
}

impl Planner {
    /// Loads the table.
    pub fn new(table: &TableHandle, plan: ScanPlan) -> Result<Self> {
        Self::on(table.load()?, plan)
    }

    /// Plans on a version of the table that has been loaded.
    pub fn on(table: Table, plan: ScanPlan) -> Result<Self> {
        if table.metadata.uuid() != plan.table_uuid {
            bail!(
                InvalidArgument,
                "cannot read {}: the table has been replaced since the read was planned",
                plan.table
            );
        }
        // The server may leave out files that this reader is not allowed to see.
        let mode = table.storage.setting("scan-planning-mode");
        if mode.is_some_and(|it| !it.eq_ignore_ascii_case("client"))
            && plan.metadata_table.is_none()
        {
            bail!(
                Unsupported,
                "cannot read {}: its `scan-planning-mode` asks for planning on the server, which is not supported",
                plan.table
            );
        }
        Ok(Self { table, plan })
    }

    pub(super) fn naming<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.context(format_args!("cannot read {}", self.plan.table)))
    }

    pub(super) fn manifests(&self, also: Filter) -> Manifests<'_> {
        let ScanPlan { schema, filter, options, .. } = &self.plan;
        let mut manifests =
            Manifests::new(&self.table, schema, Filter::All(vec![filter.clone(), also]));
        let watermark = options.watermark_column.as_ref();
        manifests.keep_statistics(watermark.and_then(|name| schema.field_id_by_name(name)));
        manifests
    }

    /// The splits of a batch read. `also` is a runtime filter, which the driver has learnt since
    /// the plan was made.
    pub fn batch(&self, also: &Expression, sizing: Sizing) -> Result<Planned> {
        let bound = if self.plan.changelog { Filter::TRUE } else { also.bind(&self.plan.schema) };
        let mut manifests = self.manifests(bound);
        if self.plan.whole_files {
            let paths = also.strings_of("_file");
            manifests.only = paths.map(|paths| paths.iter().map(Value::to_bytes).collect());
        }
        self.naming(self.plan_batch(&mut manifests, sizing))
    }

    fn plan_batch(&self, manifests: &mut Manifests, sizing: Sizing) -> Result<Planned> {
        let (head, range) =
            (self.pinned()?, self.plan.settings.set_among(&RANGE_OPTIONS).first().copied());
        if let Some(metadata_table) = self.plan.metadata_table {
            if let Some(key) = range {
                bail!(
                    InvalidArgument,
                    "a metadata table shows one snapshot, so it takes no `{key}`"
                );
            }
            let chosen = self.plan.settings.set_among(&[
                "snapshot-id",
                "tag",
                "as-of-timestamp",
                "versionAsOf",
            ]);
            if let Some(key) = chosen.first().filter(|_| metadata_table.spans_snapshots()) {
                bail!(
                    InvalidArgument,
                    "this metadata table shows all snapshots, so it takes no `{key}`"
                );
            }
            return super::metadata_table::plan(metadata_table, &self.table, head);
        }
        if self.plan.changelog {
            let (start, steps) = self.range(head)?;
            return changes::plan(&self.plan, manifests, start, &steps, sizing, false);
        }
        let (snapshot, appended) = self.batch_files(manifests)?;
        self.snapshot(manifests, snapshot, appended, sizing)
    }

    fn pinned(&self) -> Result<Option<&SnapshotRef>> {
        self.plan.snapshot_id.map(|id| history::by_id(&self.table, id, "this read")).transpose()
    }

    /// The snapshot that a batch reads whole, or else the matching files that its range appended.
    pub(super) fn batch_files(
        &self,
        manifests: &Manifests,
    ) -> Result<(Option<&SnapshotRef>, Vec<Arc<LiveEntry>>)> {
        if self.plan.settings.set_among(&RANGE_OPTIONS).is_empty() {
            return Ok((self.pinned()?, Vec::new()));
        }
        let mut files = Vec::new();
        for snapshot in self.range(self.pinned()?)?.1 {
            match history::effect(snapshot) {
                Operation::Append => {
                    files.extend(self.appended(manifests, snapshot, 0..i64::MAX)?)
                }
                Operation::Replace => {}
                other => tracing::warn!(
                    "an incremental read of {} leaves out the {} snapshot {}; set `changelog` to read it",
                    self.plan.table,
                    other.as_str(),
                    snapshot.snapshot_id()
                ),
            }
        }
        Ok((None, files))
    }

    /// Resolves the range options to the snapshot before the range, and the snapshots in it.
    fn range<'a>(
        &'a self,
        head: Option<&'a SnapshotRef>,
    ) -> Result<(Option<&'a SnapshotRef>, Vec<&'a SnapshotRef>)> {
        let (table, options) = (&self.table, &self.plan.options);
        let (start, end) =
            (history::start(table, options)?, history::end(table, options)?.or(head));
        let (from, to) = (options.start_timestamp, options.end_timestamp);
        // A range with no end of its own ends at the chosen snapshot.
        let chosen = ["snapshot-id", "tag", "as-of-timestamp"].into_iter();
        let given = |side: &str| {
            let keys = RANGE_OPTIONS.into_iter().filter(|key| key.starts_with(side));
            let keys = keys.chain(chosen.clone().filter(|_| side == "end"));
            match self.plan.settings.set_among(&Vec::from_iter(keys))[..] {
                [first, second, ..] => {
                    bail!(InvalidArgument, "set only one of `{first}` and `{second}`")
                }
                ref one => Ok(one.first().copied()),
            }
        };
        if let (Some(start_key), Some(end_key)) = (given("start")?, given("end")?) {
            let time = |snapshot: Option<&SnapshotRef>| snapshot.map(|s| s.timestamp_ms());
            let is_reversed = match (start, to, end) {
                (Some(start), None, Some(end)) => start.sequence_number() > end.sequence_number(),
                _ => from.or(time(start)).zip(to.or(time(end))).is_some_and(|(from, to)| from > to),
            };
            if is_reversed {
                bail!(InvalidArgument, "`{start_key}` lies after `{end_key}`");
            }
        }
        let mut steps = history::after(table, start.map(|start| start.snapshot_id()), end)?;
        // Counts the snapshots up to the last one at or before `time`. Timestamps need not ascend,
        // since writers' clocks may disagree.
        let until = |steps: &[&SnapshotRef], time| {
            steps.iter().rposition(|step| step.timestamp_ms() <= time).map_or(0, |at| at + 1)
        };
        steps.truncate(to.map_or(steps.len(), |to| until(&steps, to)));
        let skipped = from.map_or(0, |from| until(&steps, from));
        let start = steps.drain(..skipped).next_back().or(start);
        let follows_expired = steps.first().is_some_and(|s| s.parent_snapshot_id().is_some());
        if self.plan.changelog && from.is_some() && start.is_none() && follows_expired {
            bail!(
                InvalidArgument,
                "what changed since `start-timestamp` cannot be told, because the snapshot of that time has expired"
            );
        }
        Ok((start, steps))
    }

    /// The data files that a snapshot added, and the number after the last one. Files are numbered
    /// as in the offsets of the official Spark source, which also counts the other files in their
    /// manifests.
    pub(super) fn numbered(
        &self,
        manifests: &Manifests,
        snapshot: &SnapshotRef,
    ) -> Result<(Vec<Numbered>, i64)> {
        let id = snapshot.snapshot_id();
        let (mut files, mut base, mut end) = (Vec::new(), 0, 0);
        let list = read_list(&self.table.storage, snapshot)?;
        let own = Vec::from_iter(list.iter().filter(|m| !m.has_deletes && m.snapshot_id == id));
        manifests.each(&own, &|_, _| true, |_, entries| {
            let added = entries
                .iter()
                .filter(|file| file.entry.status == Status::Added && file.entry.snapshot_id == id);
            let before = files.len();
            files.extend((base..).zip(added.cloned()));
            end = base + (files.len() - before) as i64;
            base += entries.len() as i64;
        })?;
        Ok((files, end))
    }

    pub(super) fn appended(
        &self,
        manifests: &Manifests,
        snapshot: &SnapshotRef,
        numbers: Span<i64>,
    ) -> Result<Vec<Arc<LiveEntry>>> {
        let files = self.numbered(manifests, snapshot)?.0.into_iter();
        Ok(files
            .filter(|(number, file)| {
                numbers.contains(number)
                    && manifests.may_match(&file.entry.file, &file.partitioning)
            })
            .map(|(_, file)| file)
            .collect())
    }

    /// The splits of a whole snapshot with its deletes, and of `appended` files with none.
    pub(super) fn snapshot(
        &self,
        manifests: &mut Manifests,
        snapshot: Option<&SnapshotRef>,
        appended: Vec<Arc<LiveEntry>>,
        sizing: Sizing,
    ) -> Result<Planned> {
        let [data, deletes] =
            snapshot.map(|snapshot| manifests.live(snapshot)).transpose()?.unwrap_or_default();
        let deletes: Vec<_> = deletes.into_iter().map(|file| (0, file)).collect();
        let (positions, mut groups) = (Positions::new(&deletes), Vec::new());
        let mut numbers = group_keys(&self.table, &deletes, &data, &mut groups)?.into_iter();
        let mut wanted = self.plan.limit.filter(|_| self.plan.filter.is_true()).unwrap_or(u64::MAX);
        let (grouping, mut files) = (self.grouping(snapshot)?, Vec::new());
        for listed in data.iter().chain(&appended) {
            if wanted == 0 {
                break;
            }
            let mut task = listed.task()?;
            if self.plan.decided.contains(&true) && task.spec_id > self.plan.last_spec_id {
                bail!(
                    InvalidArgument,
                    "its partitioning has changed since the query was planned; start the query again"
                );
            }
            let value = |id: i32| task.partition.iter().find(|(other, _)| *other == id)?.1.as_ref();
            let key = grouping.iter().map(|(id, _)| value(*id).map(Into::into)).collect();
            task.positions = positions.of(listed)?.into_iter().map(|(_, delete)| delete).collect();
            task.groups = numbers.next().unwrap_or_default();
            if task.positions.is_empty() && task.groups.is_empty() {
                wanted = wanted.saturating_sub(task.records);
            }
            files.push(Packable {
                task,
                key,
                offsets: listed.entry.file.split_offsets.clone(),
                watermark: self.watermark(listed)?,
            });
        }
        let grouping = grouping.into_iter().map(|(_, field)| field).collect();
        Ok(Planned { grouping, ..pack(files, &groups, &self.plan.options, sizing)? })
    }

    fn watermark(&self, listed: &LiveEntry) -> Result<Option<i64>> {
        let (options, schema) = (&self.plan.options, &self.plan.schema);
        let Some(name) = &options.watermark_column else {
            return Ok(None);
        };
        let field = schema
            .field_by_name(name)
            .and_then(|field| Some((field.id, field.field_type.as_primitive_type()?)));
        let (id, ty, nanos) = match field {
            Some((id, ty @ (PrimitiveType::Timestamp | PrimitiveType::Timestamptz))) => {
                (id, ty, 1000)
            }
            Some((id, ty @ (PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs))) => {
                (id, ty, 1)
            }
            Some((id, ty @ PrimitiveType::Long)) => (id, ty, options.watermark_unit.nanos()),
            _ => bail!(
                InvalidArgument,
                "`watermark-column` must name a timestamp or long column, and `{name}` is none"
            ),
        };
        match Range::of_file(&listed.entry.file.metrics, id, ty).lower {
            Some(Value::Long(least)) => {
                Ok(Some((i128::from(least) * nanos).div_euclid(1_000_000) as i64))
            }
            _ => Err(err!(
                InvalidArgument,
                "{} has no bounds for the `watermark-column` `{name}`",
                listed.entry.file.path
            )),
        }
    }
}
