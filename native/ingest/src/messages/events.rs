//! Messages that are Debezium's change events, in JSON or in Avro.

use std::sync::Arc;

use super::key::{KeyReader, unframed};
use super::mirror::{Content, Mirror, Output};
use super::settings::Settings;
use super::tables::Tables;
use crate::avro::{Schema, Schemas, to_json};
use crate::debezium::envelope::{Envelope, Source, holds_key};
use crate::debezium::{Placeholder, connect};
use crate::records::{Column, Fields, Json, Members, ValueCount, shape};
use frazil_base::error::{Result, bail};
use frazil_base::row_kind::RowKind;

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
}

/// One row of an event.
struct Change<'a> {
    row: Members<'a>,
    /// The key columns if only they are to be read, and else none.
    only: &'a [String],
}

impl Content for Change<'_> {
    fn append(&mut self, fields: &mut Fields, values: &mut ValueCount) -> Result<bool> {
        let wanted = |name: &str| self.only.is_empty() || holds_key(self.only, name);
        fields.append_row(&self.row, &wanted, values)
    }

    fn grow(&mut self, columns: &mut Vec<Column>) -> Result<()> {
        shape::grow(columns, &self.row, 0)
    }
}

impl Events {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            value: ValueReader::new(settings)?,
            key: KeyReader::new(settings)?,
            placeholder: settings.debezium.placeholder()?,
            shapes: Shapes::default(),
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
            return Ok(());
        };
        let key = self.key.read(batch.key(number).filter(|key| *key != b"null"), &[])?;
        let source = event.source()?;
        let at = *table.insert(tables.of_event(batch, number, &event, &source)?);
        // Refuses an unusable `op` here, before the event can decide the key columns.
        event.kind()?;
        let stated = match avro {
            Some(schema) => Some(self.shapes.of_avro(schema)?),
            None => event.schema.map(|schema| self.shapes.of_json(schema)).transpose()?,
        };
        let mirror = &mut tables.mirrors[at];
        let keys = key_columns(mirror, key.as_ref(), &source, batch.settings)?;
        // Debezium itself turns an update of the event's key into a delete and an insert. It cannot
        // do so for key columns that only we know.
        let may_move = key.is_none();
        for (kind, row) in event.changes(key, &keys, may_move, &self.placeholder)? {
            // Outside its key, a delete may hold dummy values that do not fit their columns.
            let mut change =
                Change { row, only: if kind == RowKind::Delete { &keys } else { &[] } };
            match &stated {
                Some(shape) => mirror.add_stated(shape, (number, kind), &mut change, output)?,
                None => mirror.add((number, kind), &mut change, output)?,
            }
        }
        Ok(())
    }
}

/// The first event decides the key columns: they are those of its own key, else those of the
/// options, else the table's. Fails if a later event's key has other columns.
fn key_columns(
    mirror: &mut Mirror,
    key: Option<&Members>,
    source: &Source,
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
            let chosen = [settings.debezium.keys(source), settings.decoding.keys.clone()];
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
