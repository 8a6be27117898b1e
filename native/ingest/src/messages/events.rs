//! Messages that are Debezium's change events, in JSON or in Avro.

use std::borrow::Cow;
use std::sync::Arc;

use super::key::{KeyReader, unframed};
use super::mirror::{Mirror, Output};
use super::run::Content;
use super::settings::Settings;
use super::tables::Tables;
use super::tombstone;
use crate::avro::{Schema, Schemas, to_json};
use crate::debezium::connect::KeySchema;
use crate::debezium::envelope::{Envelope, RowChange, Source, holds_key, is_tombstone, unwrap};
use crate::debezium::{Placeholder, connect};
use crate::records::{Column, Fields, Json, Members, ValueCount, shape};
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::row_kind::RowKind;

/// The column that has the `op` of an event that is appended.
const OP: &str = "__op";

/// How many schemas' columns are cached.
const SHAPES: usize = 4096;

/// Gives the values of events as JSON.
pub(super) struct ValueReader {
    /// None if they are JSON already.
    schemas: Option<Schemas>,
    text: Vec<u8>,
}

impl ValueReader {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { schemas: settings.value_schemas()?, text: Vec::new() })
    }

    /// The value as JSON, and its schema if it was Avro.
    pub(super) fn read<'a>(
        &'a mut self,
        value: &'a [u8],
    ) -> Result<(&'a [u8], Option<&'a Arc<Schema>>)> {
        let Some(schemas) = self.schemas.as_mut().filter(|_| !value.is_empty()) else {
            return Ok((unframed(value), None));
        };
        let (schema, bytes) = schemas.open(value)?;
        to_json(schema, bytes, &mut self.text)?;
        Ok((&self.text, Some(schema)))
    }
}

/// The columns that events' schemas give their rows.
#[derive(Default)]
struct Shapes {
    of_json: foldhash::HashMap<Arc<str>, Arc<[Column]>>,
    last: Option<(Arc<str>, Arc<[Column]>)>,
    /// By the schema's address, which stays its own while the entry holds it.
    of_avro: foldhash::HashMap<usize, (Arc<Schema>, Arc<[Column]>)>,
}

impl Shapes {
    fn of_json(&mut self, schema: Json) -> Result<Arc<[Column]>> {
        if let Some((_, shape)) = self.last.as_ref().filter(|(text, _)| **text == *schema.raw()) {
            return Ok(shape.clone());
        }
        let (text, shape) = match self.of_json.get_key_value(schema.raw()) {
            Some((text, shape)) => (text.clone(), shape.clone()),
            None => {
                let (text, shape): (Arc<str>, Arc<[_]>) =
                    (schema.raw().into(), connect::of_schema(schema)?.into());
                if self.of_json.len() == SHAPES {
                    self.of_json.clear();
                }
                self.of_json.insert(text.clone(), shape.clone());
                (text, shape)
            }
        };
        Ok(self.last.insert((text, shape)).1.clone())
    }

    fn of_avro(&mut self, schema: &Arc<Schema>) -> Result<Arc<[Column]>> {
        let address = Arc::as_ptr(schema).addr();
        if let Some((_, shape)) = self.of_avro.get(&address) {
            return Ok(shape.clone());
        }
        if self.of_avro.len() == SHAPES {
            self.of_avro.clear();
        }
        let shape = Arc::<[_]>::from(connect::of_avro(schema)?);
        self.of_avro.insert(address, (schema.clone(), shape.clone()));
        Ok(shape)
    }
}

pub(super) struct Events {
    value: ValueReader,
    key: KeyReader,
    placeholder: Placeholder,
    shapes: Shapes,
    deleted: tombstone::Deleted,
}

/// One row of an event.
struct Change<'a> {
    change: RowChange<'a>,
    /// The key columns if only they are to be read, and else none.
    only: &'a [String],
}

impl Content for Change<'_> {
    fn append(&mut self, fields: &mut Fields, values: &mut ValueCount) -> Result<bool> {
        let wanted = |name: &str| self.only.is_empty() || holds_key(self.only, name);
        fields.append_row(&self.change.row, &wanted, values)
    }

    fn grow(&mut self, columns: &mut Vec<Column>) -> Result<()> {
        shape::grow(columns, &self.change.row, 0)
    }

    fn unchanged(&self) -> &[Cow<'_, str>] {
        &self.change.unchanged
    }
}

impl Events {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            value: ValueReader::new(settings)?,
            key: KeyReader::new(settings)?,
            placeholder: settings.debezium.placeholder()?,
            shapes: Shapes::default(),
            deleted: tombstone::Deleted::default(),
        })
    }

    pub(super) fn add(
        &mut self,
        number: usize,
        tables: &mut Tables,
        table: &mut Option<usize>,
        output: &mut Output,
    ) -> Result<()> {
        let batch = output.batch;
        let (json, avro) = self.value.read(batch.value(number).unwrap_or_default())?;
        let known = self.shapes.last.as_ref().map_or("", |(text, _)| text);
        let Some(event) = Envelope::parse_after(json, known)? else {
            return match is_tombstone(json)? {
                true => self.add_tombstone(number, tables, table, output),
                false => Ok(()),
            };
        };
        let key = self.key.read(batch.key(number).filter(|key| *key != b"null"), &[])?;
        let source = match event.source() {
            Err(_) if event.is_truncation() && key.is_none() && !output.rows.is_first() => {
                return Ok(());
            }
            source => source?,
        };
        if event.is_truncation() {
            return match truncate(number, key.is_some(), &source, tables, table, output) {
                // Every writer has this message, and only one must set it aside.
                Err(error)
                    if error.kind() == ErrorKind::InvalidData
                        && key.is_none()
                        && !output.rows.is_first()
                        && !output.has_failed =>
                {
                    Ok(())
                }
                result => result,
            };
        }
        let at = *table.insert(tables.of_event(batch, number, &source)?);
        // Refuses an unusable `op` here, before the event can decide the key columns.
        self.deleted.note(batch, number, event.kind()? == RowKind::Delete);
        let stated = match avro {
            Some(schema) => Some(self.shapes.of_avro(schema)?),
            None => event.schema.map(|schema| self.shapes.of_json(schema)).transpose()?,
        };
        let mirror = &mut tables.mirrors[at];
        if !mirror.begin(&source)? {
            return Ok(());
        }
        let chosen = || batch.settings.debezium.keys(&source);
        let keys = key_columns(mirror, key.as_ref(), chosen, batch.settings)?;
        let mut add = |change: RowChange, beside: &[String]| {
            change.unchanged.iter().try_for_each(|name| mirror.allow_unchanged(name, output))?;
            // Outside its key, a delete may hold dummy values that do not fit their columns.
            let row = (number, change.kind);
            let only = if change.kind == RowKind::Delete { &keys[..] } else { &[] };
            let mut change = Change { change, only };
            match &stated {
                Some(stated) => mirror.add_stated((stated, beside), row, &mut change, output),
                None => mirror.add(row, &mut change, output),
            }
        };
        if keys.is_empty() {
            if !batch.settings.debezium.appends_keyless {
                bail!(
                    InvalidArgument,
                    "the source table {} has no key, so a repeated snapshot would double its rows. Name its key in `debezium.keys.{}`, or set `debezium.keyless` to `append`",
                    source.name(),
                    source.table
                );
            }
            add(event.as_row(OP, &self.placeholder)?, &[OP.into()])?;
            mirror.upstream.end();
            return Ok(());
        }
        // Debezium itself turns an update of the event's key into a delete and an insert. It cannot
        // do so for key columns that only we know.
        let (may_move, beside) = (key.is_none(), if key.is_some() { &keys[..] } else { &[] });
        let mut changes = event.changes(key, &keys, may_move, &self.placeholder)?;
        changes.try_for_each(|change| add(change, beside))?;
        mirror.upstream.end();
        Ok(())
    }

    fn add_tombstone(
        &mut self,
        number: usize,
        tables: &mut Tables,
        table: &mut Option<usize>,
        output: &mut Output,
    ) -> Result<()> {
        let batch = output.batch;
        let Some(bytes) = batch.key(number).filter(|key| *key != b"null") else {
            return Ok(());
        };
        self.key.schema = None;
        if self.deleted.note(batch, number, false) || self.key.read(Some(bytes), &[])?.is_none() {
            return Ok(());
        }
        let schema = match (&self.key.schema, unwrap(unframed(bytes))) {
            (Some(schema), _) => Some(KeySchema::of_avro(schema)?),
            (None, Ok(Some((Some(schema), _)))) => Some(KeySchema::of_json(schema)?),
            _ => None,
        };
        let key = self.key.read(Some(bytes), &[])?.unwrap_or_default();
        let Some(at) = tombstone::table_of(tables, number, &key, schema.as_ref(), output)? else {
            return Ok(());
        };
        let mirror = &mut tables.mirrors[*table.insert(at)];
        let keys = key_columns(mirror, Some(&key), Vec::new, batch.settings)?;
        let mut change = Change { change: RowChange::new(RowKind::Delete, key), only: &keys };
        let stated = schema.map(|schema| schema.columns).unwrap_or_default();
        mirror.add_tombstone(&stated, number, &mut change, output)
    }
}

/// Takes a truncate, which the router has given to every writer unless it has a key.
#[cold]
fn truncate(
    number: usize,
    has_key: bool,
    source: &Source,
    tables: &mut Tables,
    table: &mut Option<usize>,
    output: &mut Output,
) -> Result<()> {
    let settings = output.batch.settings;
    if !settings.debezium.truncates {
        return Ok(());
    }
    let at = *table.insert(tables.of_event(output.batch, number, source)?);
    let mirror = &mut tables.mirrors[at];
    if has_key {
        bail!(InvalidData, "the truncate has a key, which Debezium never gives one");
    }
    mirror.end_batch(output)?;
    let stored = mirror.stored()?;
    if stored.keys.is_empty() && stored.columns.iter().any(|column| column.name == OP) {
        bail!(InvalidData, "a truncate is no row to append; set `debezium.truncate` to `ignore`");
    }
    if stored.keys.iter().any(|key| key == tombstone::ORIGINAL_TOPIC) {
        bail!(
            InvalidArgument,
            "{} was truncated, and {} has the rows of several shards. Set `debezium.truncate` to `ignore`, and delete the rows yourself",
            source.name(),
            mirror.table
        );
    }
    mirror.truncate(source, output)
}

/// The first event decides the key columns: they are those of its own key, else those of the
/// options, else the table's. Fails if a later event's key has other columns.
fn key_columns(
    mirror: &mut Mirror,
    key: Option<&Members>,
    chosen: impl Fn() -> Vec<String>,
    settings: &Settings,
) -> Result<Arc<[String]>> {
    let names = key.iter().flat_map(|key| &key.0).map(|(name, _)| &**name);
    let keys: Vec<String> = match &mirror.keys {
        Some(keys) if key.is_none() || names.clone().eq(keys.iter()) => return Ok(keys.clone()),
        Some(keys) => {
            bail!(InvalidArgument, "the key of {} is no longer ({})", mirror.table, keys.join(", "))
        }
        None if key.is_some() => names.map(Into::into).collect(),
        None => {
            let chosen = [chosen(), settings.decoding.keys.clone()];
            match chosen.into_iter().find(|keys| !keys.is_empty()) {
                Some(keys) => keys,
                None => mirror.stored()?.keys.clone(),
            }
        }
    };
    let chosen = &settings.decoding.keys;
    if key.is_some()
        && !chosen.is_empty()
        && (chosen.len() != keys.len() || !keys.iter().all(|name| holds_key(chosen, name)))
    {
        bail!(
            InvalidArgument,
            "the events' key is ({}), and `upsert-keys` names another",
            keys.join(", ")
        );
    }
    Ok(mirror.keys.insert(keys.into()).clone())
}
