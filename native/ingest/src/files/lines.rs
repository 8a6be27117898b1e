//! Reads JSON lines, and Debezium's change events.

use super::cells::Reject;
use super::collector::{Collector, check_text};
use super::plan::Events;
use super::syntax::Syntax;
use crate::debezium::Placeholder;
use crate::debezium::connect::{self, KeySchema};
use crate::debezium::envelope::{Envelope, has_key, holds_key, is_tombstone, unwrap};
use crate::debezium::origin::is_topic_of;
use crate::records::{Members, ValueCount, shape};
use frazil_base::definition::Field;
use frazil_base::error::{Result, bail};
use frazil_base::row_kind::RowKind;
use frazil_base::schema::position_of;

/// Visits the lines that are not blank, each with its number.
pub(super) fn each_line(
    bytes: &[u8],
    syntax: Syntax,
    mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut start = 0;
    for (number, end) in (1..).zip(memchr::memchr_iter(syntax.newline, bytes).chain([bytes.len()]))
    {
        let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
        if !line.trim_ascii().is_empty() {
            visit(number, line)?;
        }
    }
    Ok(())
}

/// Splits a line into key and value, which Kafka's console consumer prints with a tab between. The
/// key is empty if the line has none.
pub(super) fn halves(line: &[u8]) -> (&[u8], &[u8]) {
    let tab = memchr::memchr(b'\t', line)
        .filter(|tab| unwrap(&line[..*tab]).is_ok() && !line[*tab..].trim_ascii().is_empty());
    tab.map_or((&[], line), |tab| (&line[..tab], &line[tab + 1..]))
}

impl Events {
    /// Whether an event is to be loaded. Without `source-table`, events of a second table fail.
    pub(super) fn admits(&self, event: &Envelope) -> Result<bool> {
        match (&self.picked, &self.only, event.table()) {
            (Some(picked), _, Some(table)) => Ok(picked == "*"
                || table
                    .strip_suffix(picked)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))),
            (None, Some(only), Some(table)) if *only != table => bail!(
                InvalidArgument,
                "the events are of the tables {only} and {table}; pick one with --source-table, or take all with --source-table '*'"
            ),
            _ => Ok(true),
        }
    }
}

fn append(
    collector: &mut Collector,
    columns: &[Field],
    kind: RowKind,
    row: &Members,
    keys: &[String],
) -> Result<()> {
    row.0.iter().try_for_each(|(_, value)| value.check_depth())?;
    let wanted = |name: &str| kind != RowKind::Delete || holds_key(keys, name);
    if !collector.builders.append_row(row, &wanted, &mut ValueCount::default())? {
        let is_known =
            |name: &str| position_of(name, columns.iter().map(|column| &*column.name)).is_some();
        let unknown = row.0.iter().find(|(name, value)| !is_known(name) && !shape::is_void(*value));
        let what =
            unknown.map_or("a nested field".into(), |(name, _)| format!("the column `{name}`"));
        bail!(
            InvalidArgument,
            "the record has {what}, which the first ones lack; pass --sample-size all"
        );
    }
    collector.end_row(kind)
}

pub(super) fn read(
    collector: &mut Collector,
    bytes: &[u8],
    syntax: Syntax,
    columns: &[Field],
    events: Option<&Events>,
    reject: Reject,
) -> Result<()> {
    let (is_suspect, mut schema) = (check_text(bytes).is_err(), String::new());
    let placeholder = Placeholder::new(events.and_then(|events| events.placeholder.as_deref()))?;
    each_line(bytes, syntax, |number, line| {
        let rows = collector.rows();
        let result = match events {
            _ if is_suspect && let Err(error) = check_text(line) => Err(error),
            Some(events) => read_event(collector, line, columns, events, &placeholder, &mut schema),
            None => Members::parse(line)
                .and_then(|row| append(collector, columns, RowKind::Insert, &row, &[])),
        };
        result.or_else(|error| reject(collector, rows, error, line, number))
    })
}

/// Reads one change event. `schema` remembers the schema part that the builders are set up for.
fn read_event(
    collector: &mut Collector,
    line: &[u8],
    columns: &[Field],
    events: &Events,
    placeholder: &Placeholder,
    schema: &mut String,
) -> Result<()> {
    let (key, value) = halves(line);
    let event = match Envelope::parse(value)? {
        Some(event) if events.admits(&event)? => event,
        None if is_tombstone(value)? => {
            return read_tombstone(collector, key, columns, events, schema);
        }
        _ => return Ok(()),
    };
    let own = event.schema.map_or("", |schema| schema.raw());
    if own != schema {
        let stated = event.schema.map(connect::of_schema).transpose()?.unwrap_or_default();
        collector.builders.iter_mut().for_each(|builder| builder.expect(&stated));
        own.clone_into(schema);
    }
    let (key, keys) = (unwrap(key)?.map(|(_, key)| key), &events.keys);
    event.changes(key, keys, true, placeholder)?.try_for_each(|change| {
        change.require_whole()?;
        append(collector, columns, change.kind, &change.row, keys)
    })
}

/// Deletes a tombstone's key. Where the files have several tables, only the key's schema tells whose it is.
fn read_tombstone(
    collector: &mut Collector,
    key: &[u8],
    columns: &[Field],
    events: &Events,
    schema: &mut String,
) -> Result<()> {
    let Some((own, key)) = unwrap(key)?.filter(|(_, key)| has_key(key, &events.keys)) else {
        return Ok(());
    };
    let stated = own.map(KeySchema::of_json).transpose()?;
    let topic = stated.as_ref().and_then(|stated| stated.name.strip_suffix(".Key"));
    let is_own = match (events.picked.as_deref(), topic) {
        (Some("*"), _) | (None, None) => true,
        (Some(picked), topic) => topic.is_some_and(|topic| is_topic_of(topic, None, picked)),
        (None, Some(topic)) => {
            events.only.as_ref().is_none_or(|only| is_topic_of(topic, None, only))
        }
    };
    if !is_own {
        return Ok(());
    }
    if let (Some(own), Some(stated)) = (own, &stated) {
        collector.builders.iter_mut().for_each(|builder| builder.expect(&stated.columns));
        own.raw().clone_into(schema);
    }
    append(collector, columns, RowKind::Delete, &key, &events.keys)
}
