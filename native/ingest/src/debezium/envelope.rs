//! The parts of a change event.

use std::borrow::Cow;
use std::cell::Cell;

use super::Placeholder;
use crate::records::{Json, Members, Scanner};
use frazil_base::error::{Result, bail, err};
use frazil_base::row_kind::RowKind;
use frazil_table::completeness::SourcePoint;

/// The column that holds a MongoDB document, in the Extended JSON that Debezium writes.
pub(crate) const DOCUMENT: &str = "document";

/// One change of a row.
pub(crate) struct RowChange<'a> {
    pub(crate) kind: RowKind,
    pub(crate) row: Members<'a>,
    /// The columns whose large values an update leaves out, since they did not change.
    pub(crate) unchanged: Vec<Cow<'a, str>>,
}

impl<'a> RowChange<'a> {
    pub(crate) fn new(kind: RowKind, row: Members<'a>) -> Self {
        Self { kind, row, unchanged: Vec::new() }
    }

    /// Fails if the row lacks a value.
    pub(crate) fn require_whole(&self) -> Result<()> {
        self.unchanged.first().map_or(Ok(()), |name| {
            Err(err!(
                InvalidData,
                "the event lacks a large value that did not change; set the source table's REPLICA IDENTITY to FULL"
            )
            .in_column(name))
        })
    }
}

pub(crate) struct Envelope<'a> {
    pub(crate) schema: Option<Json<'a>>,
    payload: Members<'a>,
    inner: Inner<'a>,
}

/// The members of `after` and of `source`, if they were read on the way and are not yet used. That
/// spares them a second scan.
#[derive(Default)]
struct Inner<'a> {
    after: Cell<Option<Members<'a>>>,
    source: Cell<Option<Members<'a>>>,
}

impl<'a> Inner<'a> {
    fn slot(&self, name: &str) -> Option<&Cell<Option<Members<'a>>>> {
        match name {
            "after" => Some(&self.after),
            "source" => Some(&self.source),
            _ => None,
        }
    }

    /// Reads the value of the member `name` of an object that has the members `before` so far.
    #[inline(always)]
    fn read(&self, name: &str, before: &Members, scanner: &mut Scanner<'a>) -> Result<Json<'a>> {
        match self.slot(name) {
            Some(slot) if scanner.peek() == b'{' && !before.has(name) => {
                let (text, members) = scanner.spanning(Members::read)?;
                slot.set(Some(members));
                Ok(text)
            }
            _ => scanner.value(),
        }
    }
}

/// The table in which a change was made. If the database has no schemas, `schema` equals `db`.
#[derive(Default)]
pub(crate) struct Source<'a> {
    pub(crate) db: Cow<'a, str>,
    pub(crate) schema: Cow<'a, str>,
    pub(crate) table: Cow<'a, str>,
    /// All of the event's `source`.
    pub(crate) members: Members<'a>,
}

/// The members of `source` that give a position in the log, the most significant first: those of
/// PostgreSQL, of MySQL and MariaDB, of SQL Server, of Oracle and of MongoDB.
const POSITIONS: [&[&str]; 5] = [
    &["lsn"],
    &["file", "pos", "row"],
    &["commit_lsn", "change_lsn", "event_serial_no"],
    &["scn"],
    &["ord"],
];

impl Source<'_> {
    /// Its dotted name, without the levels that are empty or repeated.
    pub(crate) fn name(&self) -> String {
        let mut names = vec![&*self.db, &*self.schema];
        names.dedup();
        names.retain(|name| !name.is_empty());
        names.push(&self.table);
        names.join(".")
    }

    /// Sets `point` to the time and the position of the change.
    #[inline]
    pub(crate) fn locate(&self, point: &mut SourcePoint) {
        let time = self.members.get("ts_ms").and_then(|time| time.raw().parse().ok());
        point.time_ms = time.unwrap_or(0);
        point.position.clear();
        for names in POSITIONS {
            for (name, value) in names.iter().map_while(|it| Some((it, self.members.get(it)?))) {
                let space = if point.position.is_empty() { "" } else { " " };
                point.position.extend([
                    space,
                    name,
                    "=",
                    value.plain_string().unwrap_or(value.raw()),
                ]);
            }
            if !point.position.is_empty() {
                return;
            }
        }
        // PostgreSQL's incremental snapshots have their position only here, last in a list.
        let last = self.members.get("sequence").and_then(|list| list.raw().rsplit_once(','));
        let digits = last.map_or("", |(_, lsn)| lsn.trim_matches(|c: char| !c.is_ascii_digit()));
        if !digits.is_empty() {
            point.position.extend(["lsn=", digits]);
        }
    }
}

/// Splits an event's key or value into its `schema`, if it has one, and its payload. Returns None
/// for a null.
pub(crate) fn unwrap(bytes: &[u8]) -> Result<Option<(Option<Json<'_>>, Members<'_>)>> {
    Ok(unwrap_after(bytes, "")?.map(|Envelope { schema, payload, .. }| (schema, payload)))
}

/// Whether a message's value is null, in any of its spellings.
pub(crate) fn is_tombstone(value: &[u8]) -> Result<bool> {
    unwrap(value).map(|parts| parts.is_none())
}

/// `known` is the text of an earlier schema part, or empty. The schema part is most of an event and
/// mostly that of the event before, so it is compared first, and scanned only if it differs.
fn unwrap_after<'a>(bytes: &'a [u8], known: &str) -> Result<Option<Envelope<'a>>> {
    if matches!(bytes.trim_ascii(), b"" | b"null") {
        return Ok(None);
    }
    let (mut scanner, mut outer, mut payload) =
        (Scanner::of_object(bytes)?, Members(Vec::with_capacity(8)), None);
    let inner = Inner::default();
    scanner.each(|scanner| {
        let name = scanner.name()?;
        let value = match (&*name, scanner.peek()) {
            ("payload", b'{') => {
                let (members, inner) =
                    payload.insert((Members(Vec::with_capacity(8)), Inner::default()));
                let member = |scanner: &mut Scanner<'a>| {
                    let name = scanner.name()?;
                    let value = inner.read(&name, members, scanner)?;
                    members.0.push((name, value));
                    Ok(())
                };
                scanner.spanning(|scanner| scanner.each(member))?.0
            }
            ("schema", b'{') if !known.is_empty() => {
                let skip = |scanner: &mut Scanner| match scanner.take_text(known) {
                    true => Ok(()),
                    false => scanner.value().map(drop),
                };
                scanner.spanning(skip)?.0
            }
            _ => inner.read(&name, &outer, scanner)?,
        };
        outer.0.push((name, value));
        Ok(())
    })?;
    scanner.end()?;
    let is_wrapped = outer.has("payload") && outer.0.len() == 1 + usize::from(outer.has("schema"));
    Ok(match payload {
        Some((payload, inner)) if is_wrapped => {
            Some(Envelope { schema: outer.get("schema"), payload, inner })
        }
        None if is_wrapped && outer.get("payload").is_none() => None,
        _ => Some(Envelope { schema: None, payload: outer, inner }),
    })
}

impl<'a> Envelope<'a> {
    /// Returns None for a tombstone, and for an event that changes no row: a heartbeat, a logical
    /// decoding message, transaction metadata or a schema change.
    pub(crate) fn parse(value: &'a [u8]) -> Result<Option<Self>> {
        Self::parse_after(value, "")
    }

    /// Like [`parse`](Self::parse), and quicker if the event has the schema part `known`.
    pub(crate) fn parse_after(value: &'a [u8], known: &str) -> Result<Option<Self>> {
        let Some(event) = unwrap_after(value, known)? else {
            return Ok(None);
        };
        let payload = &event.payload;
        let is_news = || {
            payload.has("ddl")
                || payload.has("tableChanges")
                || (payload.has("status") && payload.has("event_count"))
                || (payload.has("ts_ms")
                    && payload.0.iter().all(|(name, _)| name.starts_with("ts_")))
        };
        match payload.text("op").as_deref() {
            Some("m") => Ok(None),
            Some(_) => Ok(Some(event)),
            None if is_news() => Ok(None),
            None => bail!(InvalidData, "this is no Debezium change event, since it has no `op`"),
        }
    }

    pub(crate) fn source(&self) -> Result<Source<'a>> {
        let source = self.row("source")?.unwrap_or_default();
        let table = source.text("table").or_else(|| source.text("collection"));
        let table = table.ok_or_else(|| err!(InvalidData, "the event has no `source.table`"))?;
        let db = source.text("db").unwrap_or_default();
        let schema = source.text("schema").unwrap_or_else(|| db.clone());
        Ok(Source { db, schema, table, members: source })
    }

    #[inline]
    pub(crate) fn is_truncation(&self) -> bool {
        self.payload.get("op").is_some_and(|op| op.raw() == "\"t\"")
    }

    pub(crate) fn kind(&self) -> Result<RowKind> {
        match &*self.payload.text("op").unwrap_or_default() {
            "c" | "r" => Ok(RowKind::Insert),
            "u" => Ok(RowKind::UpdateAfter),
            "d" => Ok(RowKind::Delete),
            "t" => bail!(
                InvalidData,
                "a truncation cannot be loaded from a file; keep `t` in Debezium's `skipped.operations`"
            ),
            other => bail!(InvalidData, "'{}' is no Debezium `op`", other.escape_debug()),
        }
    }

    /// The [name](Source::name) of the source table.
    pub(crate) fn table(&self) -> Option<String> {
        Some(self.source().ok()?.name())
    }

    pub(crate) fn has_row(&self) -> bool {
        self.payload.has("before") || self.payload.has("after")
    }

    /// The event's row changes, in order, for a table with the key columns `keys`. `key` is the
    /// event's own key. With `may_move`, an update that changes the key deletes the old row first.
    pub(crate) fn changes(
        &self,
        key: Option<Members<'a>>,
        keys: &[String],
        may_move: bool,
        placeholder: &Placeholder,
    ) -> Result<impl Iterator<Item = RowChange<'a>> + use<'a>> {
        let has_key = |row: &Members| has_key(row, keys);
        let before = || self.row("before").map(|row| row.filter(has_key));
        let (kind, key) = (self.kind()?, key.filter(has_key));
        let (old, new) = if kind == RowKind::Delete {
            let Some(row) = key.map_or_else(before, |key| Ok(Some(key)))? else {
                bail!(InvalidData, "the delete has no `before` with the key ({})", keys.join(", "));
            };
            (Some(row), None)
        } else {
            let mut row = self.after()?;
            row.0.extend(key.map(|key| beside(key, &row).0).unwrap_or_default());
            let unchanged = placeholder.take_from(&mut row);
            let old = if may_move && kind == RowKind::UpdateAfter { before()? } else { None };
            let (old, new) =
                (old.filter(|old| moves(keys, old, &row)), RowChange { kind, row, unchanged });
            // After a change of the key, the old value lies in another key's row.
            if old.is_some() || kind == RowKind::Insert {
                new.require_whole()?;
            }
            (old, Some(new))
        };
        Ok(old.map(|row| RowChange::new(RowKind::Delete, row)).into_iter().chain(new))
    }

    /// The event as a row to append: `after`, or `before` for a delete, and its `op` as `op_column`.
    pub(crate) fn as_row(
        &self,
        op_column: &'static str,
        placeholder: &Placeholder,
    ) -> Result<RowChange<'a>> {
        let mut row = match self.kind()? {
            RowKind::Delete => self.row("before")?.unwrap_or_default(),
            _ => self.after()?,
        };
        row.0.extend(self.payload.get("op").map(|op| (op_column.into(), op)));
        let unchanged = placeholder.take_from(&mut row);
        let change = RowChange { kind: RowKind::Insert, row, unchanged };
        change.require_whole().map(|()| change)
    }

    pub(crate) fn after(&self) -> Result<Members<'a>> {
        match self.row("after")? {
            Some(row) => Ok(row),
            // MongoDB looks an updated document up later, by when it may have been deleted.
            None if self.payload.get("updateDescription").is_some() => Ok(Members::default()),
            None => bail!(InvalidData, "the event has no `after`"),
        }
    }

    /// The object under `name`, such as `before` or `after`. MongoDB has a document there, as a string.
    pub(crate) fn row(&self, name: &str) -> Result<Option<Members<'a>>> {
        match self.inner.slot(name).and_then(Cell::take) {
            None => match self.payload.get(name) {
                Some(text) if name != "source" && text.raw().starts_with("\"{") => {
                    Ok(Some(Members(vec![(DOCUMENT.into(), text)])))
                }
                other => other.map(Json::object).transpose(),
            },
            read => Ok(read),
        }
    }
}

/// The fields of an event's key that its row lacks, such as MongoDB's `id` and the field that
/// Debezium's topic router adds. They become columns too.
pub(crate) fn beside<'a>(mut key: Members<'a>, row: &Members) -> Members<'a> {
    key.0.retain(|(name, _)| !row.0.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)));
    key
}

/// Whether a row has all these key columns.
pub(crate) fn has_key(row: &Members, keys: &[String]) -> bool {
    let has = |key| row.0.iter().any(|(name, _)| holds_key(std::slice::from_ref(key), name));
    keys.iter().all(has)
}

/// Whether a column is one of the keys, or a struct around one.
pub(crate) fn holds_key(keys: &[String], column: &str) -> bool {
    let mut names = keys.iter().flat_map(|key| key.split('.').take(1).chain([&**key]));
    names.any(|name| name.eq_ignore_ascii_case(column))
}

/// Whether an update changes its row's key, as far as `before` shows.
fn moves(keys: &[String], before: &Members, after: &Members) -> bool {
    let mut old = before.0.iter().filter(|(name, value)| holds_key(keys, name) && !value.is_null());
    old.any(|(name, value)| after.get(name).map(Json::raw) != Some(value.raw()))
}
