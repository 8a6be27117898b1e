//! Streaming reads: where one starts, how far it may go next, and the splits in between.

use iceberg::spec::Operation;
use serde::{Deserialize, Serialize};

use super::{Planned, Planner, Sizing, changes, history};
use frazil_base::error::{Result, bail, err};
use frazil_base::options::read::StartingStrategy as Strategy;
use frazil_base::schema::with_successors;
use frazil_format::filter::Filter;
use frazil_format::manifest::summary_count;
use frazil_format::metadata::SnapshotRef;

/// The `position` of an offset that lies after all the files of its snapshot.
const WHOLE: i64 = i64::MAX;

/// How far a stream has read. Its JSON is that of the official Spark source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset {
    version: u32,
    /// -1 before the table's first snapshot.
    snapshot_id: i64,
    /// The number of the snapshot's next file.
    position: i64,
    /// Whether the snapshot is read whole, rather than what it added.
    scan_all_files: bool,
}

/// How far one call may advance a stream. It always takes at least one file or snapshot.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Limits {
    /// The most files.
    pub files: Option<i64>,
    /// The advance ends with the file that reaches this many rows.
    pub rows: Option<i64>,
    /// The last snapshot to read, if not the newest. -1 reads nothing.
    pub until: Option<i64>,
}

/// The options that say where a stream starts.
const STARTS: [&str; 5] = [
    "starting-strategy",
    "start-snapshot-id",
    "start-tag",
    "start-snapshot-timestamp",
    "stream-from-timestamp",
];

impl Offset {
    const EMPTY: Self = Self::at(-1, -1);

    const fn at(snapshot_id: i64, position: i64) -> Self {
        Self { version: 1, snapshot_id, position, scan_all_files: false }
    }
}

impl Planner {
    fn head(&self) -> Result<Option<&SnapshotRef>> {
        if self.table.hides_history() && self.table.metadata.current_snapshot().is_some() {
            bail!(Unsupported, "{}", history::NO_HISTORY);
        }
        let (settings, options) = (&self.plan.settings, &self.plan.options);
        if let [key, ..] = settings.set_among(&["end-snapshot-id", "end-tag", "end-timestamp"])[..]
        {
            bail!(InvalidArgument, "a stream has no end, so it cannot have `{key}`");
        }
        if options.start_timestamp.is_some() {
            let instead = settings.start_time_option();
            bail!(
                InvalidArgument,
                "`start-timestamp` is for batch reads; a stream has `{instead}`"
            );
        }
        match history::chosen(&self.table, settings, options)? {
            (_, true) => bail!(
                InvalidArgument,
                "a stream follows a branch; it cannot read as of a snapshot, a tag or a time"
            ),
            (head, _) => Ok(head),
        }
    }

    /// The id of the newest snapshot of the stream's branch, or -1 if there is none.
    pub fn newest(&self) -> Result<i64> {
        Ok(self.naming(self.head())?.map_or(-1, |head| head.snapshot_id()))
    }

    /// Where a new stream starts.
    pub fn initial_offset(&self) -> Result<Offset> {
        self.naming(self.start())
    }

    fn start(&self) -> Result<Offset> {
        let (table, options) = (&self.table, &self.plan.options);
        let head = self.head()?;
        let (named, time) = (history::start(table, options)?, options.stream_start_time());
        let implied = match (named, time) {
            (Some(_), _) => Strategy::SnapshotId,
            (None, Some(_)) => Strategy::Timestamp,
            (None, None) => self.plan.settings.usual_start(self.plan.changelog),
        };
        let strategy = options.starting_strategy.unwrap_or(implied);
        let by_id = matches!(strategy, Strategy::SnapshotId | Strategy::SnapshotIdExclusive);
        let by_time = strategy == Strategy::Timestamp;
        if (named.is_some() && !by_id) || (time.is_some() && !by_time) {
            let given = self.plan.settings.set_among(&STARTS).join("` and `");
            // The official source lets a strategy that needs no start overrule one.
            if by_id || by_time {
                bail!(InvalidArgument, "`{given}` name different starts; set only one");
            }
            tracing::warn!("`{given}` name different starts, and the strategy decides");
        }
        let needs = |option| err!(InvalidArgument, "this `starting-strategy` needs `{option}`");
        let first = match strategy {
            Strategy::ScanThenIncremental | Strategy::Latest | Strategy::LatestExclusive => head,
            Strategy::Earliest => table.ancestry(head).last(),
            Strategy::SnapshotId | Strategy::SnapshotIdExclusive => {
                Some(named.ok_or_else(|| needs("start-snapshot-id"))?)
            }
            Strategy::Timestamp => {
                let time = time.ok_or_else(|| needs("start-snapshot-timestamp"))?;
                table.ancestry(head).take_while(|snapshot| snapshot.timestamp_ms() >= time).last()
            }
        };
        let Some(first) = first else {
            return Ok(Offset::EMPTY);
        };
        // What a snapshot changed cannot be told once its parent has expired.
        let orphaned = first
            .parent_snapshot_id()
            .is_some_and(|parent| table.metadata.snapshot_by_id(parent).is_none());
        let is_earliest = matches!(strategy, Strategy::Earliest);
        let is_exclusive =
            matches!(strategy, Strategy::LatestExclusive | Strategy::SnapshotIdExclusive)
                || (strategy == Strategy::SnapshotId && self.plan.settings.starts_after_snapshot());
        Ok(Offset {
            scan_all_files: matches!(strategy, Strategy::ScanThenIncremental)
                || (self.plan.changelog && orphaned && is_earliest),
            ..Offset::at(first.snapshot_id(), if is_exclusive { WHOLE } else { 0 })
        })
    }

    /// The snapshots from `start` to `end` that may have unread files, each with its first offset.
    fn remaining<'a>(
        &'a self,
        mut start: Offset,
        end: Option<&'a SnapshotRef>,
    ) -> Result<Vec<(&'a SnapshotRef, Offset)>> {
        let table = &self.table;
        if start.version != 1 {
            bail!(Unsupported, "cannot read an offset of version {}", start.version);
        }
        if start.snapshot_id == -1 {
            let by_time = self.plan.options.stream_start_time().is_some();
            start = match table.ancestry(end).last() {
                _ if by_time => self.start()?,
                Some(oldest)
                    if oldest.parent_snapshot_id().is_none() && oldest.sequence_number() <= 1 =>
                {
                    Offset::at(oldest.snapshot_id(), 0)
                }
                // The table was empty, so all that its oldest snapshot has is new.
                Some(oldest) if self.is_whole() => {
                    Offset { scan_all_files: true, ..Offset::at(oldest.snapshot_id(), 0) }
                }
                oldest => oldest.map_or(start, |oldest| Offset::at(oldest.snapshot_id(), 0)),
            };
            if start.snapshot_id == -1 {
                return Ok(Vec::new());
            }
        }
        let later = history::after(table, Some(start.snapshot_id), end)?;
        let first = (start.position != WHOLE)
            .then(|| history::by_id(table, start.snapshot_id, "the stream's offset"));
        let first = first.transpose()?.map(|first| (first, start));
        Ok(first
            .into_iter()
            .chain(later.into_iter().map(|s| (s, Offset::at(s.snapshot_id(), 0))))
            .collect())
    }

    /// Whether the stream advances by whole snapshots. Only an append stream of a driver with short
    /// tasks stops inside a snapshot.
    fn is_whole(&self) -> bool {
        self.plan.changelog || !self.plan.capabilities.short_tasks
    }

    /// Whether an append stream reads a snapshot's files, or passes over it.
    fn is_read(&self, snapshot: &SnapshotRef) -> Result<bool> {
        let operation = history::effect(snapshot);
        let option = format!("streaming-skip-{}-snapshots", operation.as_str());
        match operation {
            Operation::Append => Ok(true),
            Operation::Replace => Ok(false),
            Operation::Overwrite if self.plan.options.skips_overwrites => Ok(false),
            Operation::Delete if self.plan.options.skips_deletes => Ok(false),
            _ => bail!(
                InvalidArgument,
                "the snapshot {} is of the kind {}, which a stream of appends cannot show; set `changelog` to read its changes, or `{option}` to leave it out",
                snapshot.snapshot_id(),
                operation.as_str()
            ),
        }
    }

    /// How far the stream may go from `start`. It equals `start` if there is nothing new.
    pub fn next_offset(&self, start: Offset, limits: Limits) -> Result<Offset> {
        self.naming(self.advance(start, limits))
    }

    fn advance(&self, start: Offset, limits: Limits) -> Result<Offset> {
        let end = match limits.until {
            Some(-1) => return Ok(start),
            Some(id) => Some(history::by_id(&self.table, id, "the stream's end")?),
            None => self.head()?,
        };
        let (mut files, mut rows) =
            (limits.files.unwrap_or(i64::MAX), limits.rows.unwrap_or(i64::MAX));
        let most = self.plan.options.most_snapshots.map_or(usize::MAX, |most| most.0);
        let (mut reached, manifests) = (start, self.manifests(Filter::TRUE));
        for (snapshot, from) in self.remaining(start, end)?.into_iter().take(most) {
            if files <= 0 || rows <= 0 {
                break;
            }
            let is_read = match self.is_read(snapshot) {
                _ if self.plan.changelog || from.scan_all_files => true,
                // Deliver the earlier snapshots first. The next call reports the error.
                Err(_) if reached != start => break,
                is_read => is_read?,
            };
            if self.is_whole() {
                let count = |key| summary_count(snapshot, key);
                (files, rows) = (files - count("added-data-files"), rows - count("added-records"));
                reached = Offset::at(snapshot.snapshot_id(), WHOLE);
                continue;
            }
            let (added, end) = self.numbered(&manifests, snapshot)?;
            reached = Offset::at(snapshot.snapshot_id(), end.max(from.position));
            for (number, file) in
                added.iter().filter(|(number, _)| is_read && *number >= from.position)
            {
                if files <= 0 || rows <= 0 {
                    return Ok(Offset::at(snapshot.snapshot_id(), *number));
                }
                (files, rows) = (files - 1, rows - file.entry.file.records);
            }
        }
        Ok(reached)
    }

    /// The splits between two offsets. The same offsets give the same rows.
    pub fn between(&self, start: Offset, end: Offset, sizing: Sizing) -> Result<Planned> {
        self.naming(self.plan_between(start, end, sizing))
    }

    /// Fails if a column was dropped and added again by this snapshot's time. It would read as
    /// null, since the plan has the old field id.
    fn check_columns(&self, snapshot: &SnapshotRef) -> Result<()> {
        let is_newer = |id: &i32| *id > self.plan.schema.schema_id();
        let Some(id) = snapshot.schema_id().filter(is_newer) else {
            return Ok(());
        };
        let Some(schema) = self.table.metadata.schema_by_id(id) else {
            return Ok(());
        };
        let mut replaced = Vec::new();
        with_successors(&self.plan.fields, schema.as_struct().fields(), &mut replaced);
        match replaced.first().and_then(|id| self.plan.schema.name_by_field_id(*id)) {
            Some(name) => bail!(
                InvalidArgument,
                "the column `{name}` was dropped and added again since the stream was planned; submit the job again"
            ),
            None => Ok(()),
        }
    }

    fn plan_between(&self, start: Offset, end: Offset, sizing: Sizing) -> Result<Planned> {
        if start == end || end.snapshot_id == -1 {
            return Ok(Planned::default());
        }
        let table = &self.table;
        let remaining = self.remaining(
            start,
            Some(history::by_id(table, end.snapshot_id, "the stream's offset")?),
        )?;
        remaining.iter().try_for_each(|(snapshot, _)| self.check_columns(snapshot))?;
        let whole = remaining
            .first()
            .filter(|(_, from)| from.scan_all_files)
            .map(|(snapshot, _)| *snapshot);
        let mut manifests = self.manifests(Filter::TRUE);
        if self.plan.changelog {
            let steps: Vec<_> = remaining.iter().map(|(snapshot, _)| *snapshot).collect();
            let before = steps
                .first()
                .and_then(|first| first.parent_snapshot_id())
                .filter(|_| whole.is_none());
            let before =
                before.map(|id| history::by_id(table, id, "the changes' start")).transpose()?;
            let keeps_ranges = !self.plan.capabilities.short_tasks;
            return changes::plan(&self.plan, &mut manifests, before, &steps, sizing, keeps_ranges);
        }
        let mut files = Vec::new();
        for (snapshot, from) in remaining.into_iter().filter(|(_, from)| !from.scan_all_files) {
            if self.is_read(snapshot)? {
                let to =
                    if snapshot.snapshot_id() == end.snapshot_id { end.position } else { WHOLE };
                files.extend(self.appended(&manifests, snapshot, from.position..to)?);
            }
        }
        self.snapshot(&mut manifests, whole, files, sizing)
    }
}
