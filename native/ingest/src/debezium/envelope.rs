//! The parts of a change event.

use std::borrow::Cow;
use std::cell::Cell;

use super::Placeholder;
use crate::records::{Json, Members, Scanner};
use frazil_base::error::{Result, bail, err};
use frazil_base::row_kind::RowKind;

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
pub(crate) struct Source<'a> {
    pub(crate) db: Cow<'a, str>,
    pub(crate) schema: Cow<'a, str>,
    pub(crate) table: Cow<'a, str>,
}

/// Splits an event's key or value into its `schema`, if it has one, and its payload. Returns None
/// for a null.
pub(crate) fn unwrap(bytes: &[u8]) -> Result<Option<(Option<Json<'_>>, Members<'_>)>> {
    Ok(unwrap_after(bytes, "")?.map(|Envelope { schema, payload, .. }| (schema, payload)))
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
    /// Returns None for an event that changes no row: a tombstone, a heartbeat, a logical decoding
    /// message, transaction metadata or a schema change.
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
        let table = source.text("table");
        let table = table.ok_or_else(|| err!(InvalidData, "the event has no `source.table`"))?;
        let db = source.text("db").unwrap_or_default();
        Ok(Source { schema: source.text("schema").unwrap_or_else(|| db.clone()), db, table })
    }

    pub(crate) fn kind(&self) -> Result<RowKind> {
        match &*self.payload.text("op").unwrap_or_default() {
            "c" | "r" => Ok(RowKind::Insert),
            "u" => Ok(RowKind::UpdateAfter),
            "d" => Ok(RowKind::Delete),
            "t" => bail!(
                InvalidData,
                "a truncation cannot be mirrored; keep `t` in Debezium's `skipped.operations`"
            ),
            other => bail!(InvalidData, "'{}' is no Debezium `op`", other.escape_debug()),
        }
    }

    /// The dotted name of the source table, without the levels that are empty or repeated.
    pub(crate) fn table(&self) -> Option<String> {
        let Source { db, schema, table } = self.source().ok()?;
        let mut names = vec![db, schema];
        names.dedup();
        names.retain(|name| !name.is_empty());
        names.push(table);
        Some(names.join("."))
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
    ) -> Result<impl Iterator<Item = (RowKind, Members<'a>)> + use<'a>> {
        let has_key = |row: &Members| {
            let has =
                |key| row.0.iter().any(|(name, _)| holds_key(std::slice::from_ref(key), name));
            keys.iter().all(has)
        };
        let before = || self.row("before").map(|row| row.filter(has_key));
        let (kind, key) = (self.kind()?, key.filter(has_key));
        let (old, new) = if kind == RowKind::Delete {
            let Some(row) = key.map_or_else(before, |key| Ok(Some(key)))? else {
                bail!(InvalidData, "the delete has no `before` with the key ({})", keys.join(", "));
            };
            (Some(row), None)
        } else {
            let row =
                self.row("after")?.ok_or_else(|| err!(InvalidData, "the event has no `after`"))?;
            placeholder.check(&row)?;
            let old = if may_move && kind == RowKind::UpdateAfter { before()? } else { None };
            (old.filter(|old| moves(keys, old, &row)), Some((kind, row)))
        };
        Ok(old.map(|row| (RowKind::Delete, row)).into_iter().chain(new))
    }

    /// The object under `name`, such as `before` or `after`.
    pub(crate) fn row(&self, name: &str) -> Result<Option<Members<'a>>> {
        match self.inner.slot(name).and_then(Cell::take) {
            None => self.payload.get(name).map(Json::object).transpose(),
            read => Ok(read),
        }
    }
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
