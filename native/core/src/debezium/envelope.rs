//! The parts of a change event.

use std::borrow::Cow;

use super::json::{Json, Members};
use crate::error::{bail, err};
use crate::{Result, RowKind};

pub(super) struct Envelope<'a> {
    pub(super) schema: Option<Json<'a>>,
    payload: Members<'a>,
}

/// Where a change was made. A database with no schemas is its own.
pub(super) struct Source<'a> {
    pub(super) db: Cow<'a, str>,
    pub(super) schema: Cow<'a, str>,
    pub(super) table: Cow<'a, str>,
}

/// The schema part of a key or a value, and the rest. None for a null.
pub(super) fn unwrap(bytes: &[u8]) -> Result<Option<(Option<Json<'_>>, Members<'_>)>> {
    if matches!(bytes.trim_ascii(), b"" | b"null") {
        return Ok(None);
    }
    let outer = Members::parse(bytes)?;
    let is_wrapped = outer.has("payload") && outer.0.len() == 1 + usize::from(outer.has("schema"));
    match outer.get("payload") {
        None if is_wrapped => Ok(None),
        Some(payload) if is_wrapped && payload.raw().starts_with('{') => {
            Ok(Some((outer.get("schema"), payload.object()?)))
        }
        _ => Ok(Some((None, outer))),
    }
}

impl<'a> Envelope<'a> {
    /// None for what changes no row: a tombstone, a heartbeat, a message, or news of a transaction
    /// or a schema.
    pub(super) fn parse(value: &'a [u8]) -> Result<Option<Self>> {
        let Some((schema, payload)) = unwrap(value)? else {
            return Ok(None);
        };
        let is_news = payload.has("ddl")
            || payload.has("tableChanges")
            || (payload.has("status") && payload.has("event_count"))
            || (payload.has("ts_ms") && payload.0.iter().all(|(name, _)| name.starts_with("ts_")));
        match payload.text("op").as_deref() {
            Some("m") => Ok(None),
            Some(_) => Ok(Some(Self { schema, payload })),
            None if is_news => Ok(None),
            None => bail!(InvalidData, "this is no Debezium change event, since it has no `op`"),
        }
    }

    pub(super) fn source(&self) -> Result<Source<'a>> {
        let source = self.payload.get("source").map(Json::object).transpose()?.unwrap_or_default();
        let table = source.text("table");
        let table = table.ok_or_else(|| err!(InvalidData, "the event has no `source.table`"))?;
        let db = source.text("db").unwrap_or_default();
        Ok(Source { schema: source.text("schema").unwrap_or_else(|| db.clone()), db, table })
    }

    pub(super) fn kind(&self) -> Result<RowKind> {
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

    /// `before` or `after`.
    pub(super) fn row(&self, name: &str) -> Result<Option<Members<'a>>> {
        self.payload.get(name).map(Json::object).transpose()
    }
}

/// Equal for the events that one writer must get: those of a key, or without one those of a table.
pub fn route_event(key: &[u8], value: &[u8]) -> i32 {
    let hash =
        |seed, text: &str| murmur3::murmur3_32(&mut text.as_bytes(), seed).unwrap_or_default();
    if let Ok(Some((_, key))) = unwrap(key) {
        return key.0.iter().fold(0, |seed, (_, value)| hash(seed, value.raw())) as i32;
    }
    let source = Envelope::parse(value).ok().flatten().and_then(|event| event.source().ok());
    source.map_or(0, |source| hash(0, &source.table) as i32)
}
