//! Turns Debezium's change events in JSON into batches of rows, by table.

pub(crate) mod connect;
pub(crate) mod envelope;
mod mirror;
mod origin;
mod placeholder;
mod settings;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;

pub use envelope::route_event;
pub(crate) use placeholder::Placeholder;
pub use settings::OPTIONS;
pub(crate) use settings::Settings;

use crate::records::{Column, Json};
use envelope::{Envelope, Source};
use frazil_base::display;
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_catalog::{Catalog, TableHandle};
use frazil_table::write::{Decoded, MessageDecoder, Record};
use mirror::Mirror;

/// How many parsed schema parts are cached.
const SCHEMAS: usize = 4096;

pub(crate) struct Decoder {
    settings: Settings,
    placeholder: Placeholder,
    schemas: foldhash::HashMap<String, Arc<[Column]>>,
    mirrors: Vec<Mirror>,
    /// The index in `mirrors` for each source's database, schema and table name.
    numbers: HashMap<String, usize>,
    scratch: String,
    decoded: Vec<Decoded>,
}

impl MessageDecoder for Decoder {
    /// Takes a column of keys and a column of values. A missing key or value is empty.
    fn decode(&mut self, catalog: &Catalog, events: &[ArrayRef]) -> Result<Vec<Decoded>> {
        let binary = |at: usize| events.get(at).and_then(|column| column.as_binary_opt::<i32>());
        let (Some(keys), Some(values)) = (binary(0), binary(1)) else {
            bail!(InvalidArgument, "change events are a binary key and a binary value");
        };
        for (key, value) in keys.iter().zip(values) {
            let (value, mut mirror) = (value.unwrap_or_default(), None);
            match self.add(catalog, key.unwrap_or_default(), value, &mut mirror) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    let table = mirror.map(|at| self.mirrors[at].table.to_string());
                    let content = display::escaped(value);
                    self.decoded.push(Decoded::Bad(Record { table, kind: None, content, error }));
                }
                other => other?,
            }
        }
        self.mirrors.iter_mut().try_for_each(|mirror| mirror.end_batch(&mut self.decoded))?;
        Ok(std::mem::take(&mut self.decoded))
    }

    fn accept_table(&self, table: &TableHandle) -> Result<()> {
        let address = table.address();
        let mirror = self.mirrors.iter().find(|mirror| mirror.address == address);
        let is_in_name = |name: &&String| address.namespace.iter().flatten().eq([*name]);
        let database = mirror.and_then(|mirror| mirror.database.as_ref());
        match database.filter(|name| !name.is_empty() && !is_in_name(name)) {
            Some(database) => origin::claim(table, database),
            None => Ok(()),
        }
    }
}

impl Decoder {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        let placeholder = settings.placeholder()?;
        let (schemas, mirrors, numbers, scratch, decoded) = Default::default();
        Ok(Self { settings, placeholder, schemas, mirrors, numbers, scratch, decoded })
    }

    /// Decodes one event. Sets `number` to the index of its mirror as soon as that is known, so
    /// that the caller can name the table of a bad event.
    fn add(
        &mut self,
        catalog: &Catalog,
        key: &[u8],
        value: &[u8],
        number: &mut Option<usize>,
    ) -> Result<()> {
        let Some(event) = Envelope::parse(value)? else {
            return Ok(());
        };
        let key =
            envelope::unwrap(key).map_err(|e| e.context("the event's key"))?.map(|(_, key)| key);
        let source = event.source()?;
        let at = *number.insert(self.mirror(catalog, &source)?);
        // Refuses an unusable `op` here, before the event can decide the key columns.
        event.kind()?;
        let stated = event.schema.map(|schema| self.shape(schema)).transpose()?;
        let (mirror, decoded) = (&mut self.mirrors[at], &mut self.decoded);
        mirror.check_key(key.as_ref(), || self.settings.keys(&source))?;
        // Debezium itself turns an update of the event's key into a delete and an insert. It cannot
        // do so for key columns that only we know.
        let may_move = key.is_none();
        (event.changes(key, mirror.keys(), may_move, &self.placeholder)?)
            .try_for_each(|(kind, row)| mirror.add(stated.as_ref(), kind, &row, decoded))
    }

    fn shape(&mut self, schema: Json) -> Result<Arc<[Column]>> {
        if let Some(shape) = self.schemas.get(schema.raw()) {
            return Ok(shape.clone());
        }
        if self.schemas.len() == SCHEMAS {
            self.schemas.clear();
        }
        let shape = Arc::<[_]>::from(connect::of_schema(schema)?);
        self.schemas.insert(schema.raw().into(), shape.clone());
        Ok(shape)
    }

    fn mirror(&mut self, catalog: &Catalog, source: &Source) -> Result<usize> {
        self.scratch.clear();
        self.scratch.extend([&source.db, "\0", &source.schema, "\0", &source.table]);
        if let Some(number) = self.numbers.get(&self.scratch) {
            return Ok(*number);
        }
        let address = self.settings.address(source)?;
        // Shards of one table share its mirror, which keeps their events in order.
        let number = self.mirrors.iter().position(|mirror| mirror.address == address);
        let number = number.unwrap_or(self.mirrors.len());
        if number == self.mirrors.len() {
            let table = catalog.table(&address)?;
            self.mirrors.push(Mirror::new(address, table, self.settings.time_unit));
        }
        if !self.settings.names_tables() {
            let mirror = &mut self.mirrors[number];
            let first = mirror.database.get_or_insert_with(|| source.db.to_string());
            origin::require_same(&mirror.table, first, &source.db)?;
        }
        self.numbers.insert(self.scratch.clone(), number);
        Ok(number)
    }
}
