//! What a mirror knows of its source: which tables feed it, how far their changes have come, and
//! where it was last truncated.
//!
//! Debezium sends a truncate with no key, so in a topic of several partitions other events may pass
//! it. One that comes late is dropped, by its position in the source's log. One that came early would
//! be lost, so then the job stops.

use crate::debezium::envelope::Source;
use frazil_base::error::{Result, bail};
use frazil_base::options::table_properties::{SOURCES_PREFIX, TOPIC_PREFIX, TRUNCATED_AT};
use frazil_catalog::TableHandle;
use frazil_format::metadata::Table;
use frazil_table::completeness::SourcePoint;
use frazil_table::ddl::{Change, alter};

/// Stands for the sources of the rows that a table had before it recorded any.
const UNKNOWN: &str = "unknown";

#[derive(Default)]
pub(super) struct Upstream {
    /// Where the event lies that is being read.
    event: SourcePoint,
    /// The newest change that the mirror has taken, and whether its writer has yet to hear of it.
    newest: SourcePoint,
    has_news: bool,
    /// The last truncation that the mirror knows of. None until the table has been asked.
    pub(super) truncation: Option<Option<SourcePoint>>,
    /// The first two sources of a table that the user has named. That is enough to know it for shared.
    sources: Vec<([String; 3], String)>,
    /// The connector's `topic.prefix`, if tombstones need it.
    pub(super) topic_prefix: Option<String>,
    /// Whether those have changed since they were put into the table's properties.
    is_unrecorded: bool,
}

fn recorded_sources(table: &Table) -> Vec<&str> {
    table.metadata.properties().keys().filter_map(|key| key.strip_prefix(SOURCES_PREFIX)).collect()
}

impl Upstream {
    #[inline]
    pub(super) fn note_source(&mut self, source: &Source) {
        let levels = [&*source.db, &*source.schema, &*source.table];
        if self.sources.len() < 2 && self.sources.iter().all(|(known, _)| *known != levels) {
            self.sources.push((levels.map(Into::into), source.name()));
            self.is_unrecorded = true;
        }
    }

    pub(super) fn note_topic_prefix(&mut self, prefix: &str) {
        (self.topic_prefix, self.is_unrecorded) = (Some(prefix.into()), true);
    }

    /// Puts what it has noted into the properties of the table, which must exist.
    pub(super) fn record(&mut self, target: &TableHandle) -> Result<()> {
        if !std::mem::take(&mut self.is_unrecorded) {
            return Ok(());
        }
        let table = target.load()?;
        let known = recorded_sources(&table);
        let mut new = Vec::from_iter(self.sources.iter().map(|(_, name)| &**name));
        new.retain(|name| known.len() < 2 && !known.contains(name));
        if known.is_empty() && !new.is_empty() && table.metadata.snapshots().next().is_some() {
            new.push(UNKNOWN);
        }
        let sources = new.iter().map(|name| (format!("{SOURCES_PREFIX}{name}"), "true".to_owned()));
        let prefix = self.topic_prefix.clone().map(|prefix| (TOPIC_PREFIX.to_owned(), prefix));
        let changes = sources.chain(prefix);
        let changes =
            changes.filter(|(key, value)| table.metadata.properties().get(key) != Some(value));
        match Vec::from_iter(changes.map(|(key, value)| Change::Property(key, Some(value)))) {
            changes if changes.is_empty() => Ok(()),
            changes => alter(target, &changes).map(drop),
        }
    }

    /// Starts on an event. Returns false if a truncation has made it void.
    #[inline]
    pub(super) fn begin(&mut self, source: &Source) -> bool {
        source.locate(&mut self.event);
        !matches!(&self.truncation, Some(Some(truncation)) if self.event.precedes(truncation))
    }

    /// Notes that the event has been taken.
    #[inline]
    pub(super) fn end(&mut self) {
        if self.event >= self.newest && self.event != SourcePoint::default() {
            std::mem::swap(&mut self.event, &mut self.newest);
        }
        self.has_news = self.newest != SourcePoint::default();
    }

    /// The newest change, if there were any since the last call.
    pub(super) fn take_news(&mut self) -> Option<&SourcePoint> {
        std::mem::take(&mut self.has_news).then_some(&self.newest)
    }

    /// Decides on a truncate. Returns its point, or None if it has been applied before. `table` is None
    /// if there is no table yet.
    pub(super) fn truncate(
        &mut self,
        source: &Source,
        table: Option<&Table>,
        branch: &str,
    ) -> Result<Option<SourcePoint>> {
        source.locate(&mut self.event);
        let mut at = self.event.clone();
        let covers = |last: &Option<SourcePoint>| {
            let is_at = |last: &SourcePoint| {
                !at.position.is_empty() && at.position == last.position && at <= *last
            };
            last.as_ref().is_some_and(|last| is_at(last) || at.precedes(last))
        };
        let stored = table.and_then(|table| SourcePoint::newest(table, table.head(branch)));
        let is_recorded = covers(&table.and_then(|table| {
            SourcePoint::of_truncation(table.metadata.properties().get(TRUNCATED_AT))
        }));
        // If the branch was rolled back, it needs a recorded truncation again.
        let is_undone = is_recorded && stored.as_ref().is_none_or(|stored| *stored < at);
        if covers(&self.truncation.clone().flatten()) && (!is_undone || self.newest >= at) {
            return Ok(None);
        }
        table.map_or(Ok(()), |table| self.require_one_source(table, source))?;
        if !is_recorded && stored.iter().chain([&self.newest]).any(|newest| at.precedes(newest)) {
            bail!(
                InvalidArgument,
                "the truncate of {} has come after later changes, which it would remove. Give its topic one partition. To go on, set `debezium.truncate` to `ignore`, and delete the old rows yourself",
                source.name()
            );
        }
        stored.iter().chain([&self.newest]).for_each(|change| at.follow(change));
        self.truncation = Some(self.truncation.take().flatten().max(Some(at.clone())));
        self.newest = std::mem::take(&mut self.newest).max(at.clone());
        Ok(Some(at))
    }

    fn require_one_source(&self, table: &Table, source: &Source) -> Result<()> {
        let (own, mut others) = (source.name(), recorded_sources(table));
        others.retain(|name| *name != own);
        match others.first() {
            Some(other) if !self.sources.is_empty() => bail!(
                InvalidArgument,
                "{own} was truncated, and {} also has rows of the source '{other}'. If it has none, remove its property `{SOURCES_PREFIX}{other}`. Otherwise set `debezium.truncate` to `ignore`, and delete the rows yourself",
                table.name
            ),
            _ => Ok(()),
        }
    }
}
