//! Messages whose value is one row, in JSON or in Avro.

use std::sync::Arc;

use super::batch::Batch;
use super::key::{KeyReader, unframed};
use super::mirror::{Mirror, Output};
use super::plan::{keys_of, wants_upserts};
use super::run::Content;
use super::settings::{Piece, Settings};
use super::tables::Tables;
use crate::avro::{Schema, Schemas, columns_of, read_record};
use crate::debezium::envelope::holds_key;
use crate::records::{Column, Fields, Members, Scanner, ValueCount, shape};
use frazil_base::error::{Result, bail};
use frazil_base::row_kind::RowKind;

/// How many of a batch's later messages have a say in the type of a new column.
const LOOK_AHEAD: usize = 1000;

pub(super) struct Plain {
    /// None for JSON.
    pub(super) schemas: Option<Schemas>,
    pub(super) key: KeyReader,
}

enum Value<'a> {
    Json(&'a [u8]),
    Avro(&'a Arc<Schema>, &'a [u8]),
    Tombstone,
}

struct Row<'a> {
    value: Value<'a>,
    batch: &'a Batch<'a>,
    number: usize,
    key: &'a mut KeyReader,
    keys: &'a [String],
}

impl Plain {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { schemas: settings.value_schemas()?, key: KeyReader::new(settings)? })
    }

    /// A table's key columns, which are none if it is appended to. They are those of `upsert-keys`,
    /// else the table's own, else the fields of the first message's key.
    pub(super) fn decide_keys(
        &mut self,
        mirror: &mut Mirror,
        batch: &Batch,
        row: usize,
    ) -> Result<Arc<[String]>> {
        let decoding = &batch.settings.decoding;
        let mut keys = decoding.keys.clone();
        match decoding.upsert {
            Some(true) if keys.is_empty() => keys = keys_of(mirror.stored()?),
            None if wants_upserts(mirror.stored()?) => bail!(
                InvalidArgument,
                "{} has a key; set `upsert-enabled` to true to upsert by it, or to false to append",
                mirror.table
            ),
            _ => {}
        }
        if decoding.upsert == Some(true) && keys.is_empty() {
            let fields = self.key.read(batch.key(row), &[])?.unwrap_or_default();
            keys.extend(fields.0.into_iter().map(|(name, _)| name.into_owned()));
            if keys.is_empty() {
                bail!(
                    InvalidData,
                    "neither the table nor the message has a key; set `upsert-keys`"
                );
            }
        }
        Ok(mirror.keys.insert(keys.into()).clone())
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        number: usize,
        tables: &mut Tables,
        table: &mut Option<usize>,
        output: &mut Output,
    ) -> Result<()> {
        let batch = output.batch;
        let at = *table.insert(tables.of_message(batch, number)?);
        let mirror = &mut tables.mirrors[at];
        let keys =
            mirror.keys.clone().map_or_else(|| self.decide_keys(mirror, batch, number), Ok)?;
        let (kind, value) = match (batch.value(number), &mut self.schemas) {
            (Some(bytes), None) => (RowKind::Insert, Value::Json(unframed(bytes))),
            (Some(bytes), Some(schemas)) => {
                let (schema, bytes) = schemas.open(bytes)?;
                (RowKind::Insert, Value::Avro(schema, bytes))
            }
            (None, _) if batch.settings.decoding.upsert.is_none() => bail!(
                InvalidData,
                "a message with no value deletes its key, and the table has none; set `upsert-keys`, or set `upsert-enabled` to false to pass over such messages"
            ),
            (None, _) if keys.is_empty() || !mirror.exists()? => return Ok(()),
            (None, _) => (RowKind::Delete, Value::Tombstone),
        };
        let mut row = Row { value, batch, number, key: &mut self.key, keys: &keys };
        mirror.add((number, kind), &mut row, output)
    }
}

impl Row<'_> {
    /// Fills the key columns that the value has left empty, from the message's key.
    fn append_key(
        &mut self,
        fields: &mut Fields,
        rows: usize,
        values: &mut ValueCount,
    ) -> Result<bool> {
        let mut fits = true;
        for column in self.keys {
            let outer = column.split('.').next().unwrap_or(column);
            let Some(place) = fields.place(column, 0).or_else(|| fields.place(outer, 0)) else {
                return Ok(false);
            };
            let builder = &mut fields[place];
            let is_filled = builder.len() > rows;
            if is_filled && !builder.ends_in_null() {
                continue;
            }
            let key = self.key.read(self.batch.key(self.number), self.keys)?.unwrap_or_default();
            match key.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(builder.name())) {
                Some((_, value)) => {
                    builder.truncate(rows);
                    fits &= builder.append(*value, values)?;
                }
                None if is_filled => {}
                None => bail!(InvalidData, "the message has nothing for the key column `{column}`"),
            }
        }
        Ok(fits)
    }

    /// Adds the key columns that only the message's key has.
    fn grow_by_key(&mut self, columns: &mut Vec<Column>) -> Result<()> {
        let keys = self.keys;
        let is_missing = |key: &&String| {
            !columns.iter().any(|column| holds_key(std::slice::from_ref(*key), &column.field.name))
        };
        let missing = Vec::from_iter(keys.iter().filter(is_missing).cloned());
        if missing.is_empty() {
            return Ok(());
        }
        let mut own = Vec::new();
        shape::grow(
            &mut own,
            &self.key.read(self.batch.key(self.number), keys)?.unwrap_or_default(),
            0,
        )?;
        if let Some(Ok(stated)) = self.key.schema.as_deref().map(columns_of) {
            own = stated;
        }
        own.retain(|column| holds_key(&missing, &column.field.name));
        if let Some(key) = missing
            .iter()
            .find(|key| !own.iter().any(|it| holds_key(std::slice::from_ref(*key), &it.field.name)))
        {
            bail!(InvalidData, "the message has nothing for the key column `{key}`");
        }
        columns.extend(own);
        Ok(())
    }

    fn is_for_same_table(&self, other: usize) -> bool {
        let name = |at, row| (self.batch.text(at, row), self.batch.number(at, row));
        self.batch.settings.template.iter().flatten().all(|piece| match piece {
            Piece::Column(at) => name(*at, other) == name(*at, self.number),
            Piece::Text(_) => true,
        })
    }
}

impl Content for Row<'_> {
    #[inline]
    fn append(&mut self, fields: &mut Fields, values: &mut ValueCount) -> Result<bool> {
        let rows = fields.rows();
        let mut fits = match self.value {
            Value::Json(bytes) => {
                let mut scanner = Scanner::of_object(bytes)?;
                let fits = fields.read_members(&mut scanner)?;
                scanner.end()?;
                *values = scanner.values;
                fits
            }
            Value::Avro(schema, bytes) => read_record(schema, bytes, fields, values)?,
            Value::Tombstone => true,
        };
        if fits && !self.keys.is_empty() {
            fits = self.append_key(fields, rows, values)?;
        }
        fields.end_row(rows);
        Ok(fits)
    }

    fn grow(&mut self, columns: &mut Vec<Column>) -> Result<()> {
        match self.value {
            Value::Json(bytes) => shape::grow(columns, &Members::parse(bytes)?, 0)?,
            Value::Avro(schema, _) => shape::admit(columns, &columns_of(schema)?),
            Value::Tombstone => return Ok(()),
        }
        self.grow_by_key(columns)
    }

    fn look_ahead(&mut self, columns: &mut Vec<Column>) {
        if !matches!(self.value, Value::Json(_)) {
            return;
        }
        // A key cannot be a double.
        let keys = columns.iter_mut().filter(|column| holds_key(self.keys, &column.field.name));
        keys.for_each(|column| column.is_guessed = false);
        let later = (self.number + 1..self.batch.len()).filter(|row| self.is_for_same_table(*row));
        let later = later.take(LOOK_AHEAD).filter(|row| self.batch.check_size(*row).is_ok());
        for bytes in later.filter_map(|row| self.batch.value(row)) {
            // A bad message is dealt with in its turn.
            if let Ok(members) = Members::parse(unframed(bytes))
                && shape::grow(columns, &members, 0).is_err()
            {
                break;
            }
        }
    }

    fn schema(&self) -> Option<&Arc<Schema>> {
        match self.value {
            Value::Avro(schema, _) => Some(schema),
            _ => None,
        }
    }
}
