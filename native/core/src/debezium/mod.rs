//! Turns Debezium's change events in JSON into batches of rows, by table.

mod builder;
mod envelope;
mod json;
mod scalar;
mod settings;
mod shape;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int8Array};

pub use envelope::route_event;
pub(crate) use settings::Settings;

use crate::catalog::Address;
use crate::error::{bail, err};
use crate::write::Record;
use crate::{Catalog, ErrorKind, Result, RowKind, Target, spell};
use builder::{Builder, append_row};
use envelope::{Envelope, Source};
use json::{Json, Members};
use shape::Column;

/// This many schema parts stay parsed.
const SCHEMAS: usize = 4096;

/// One table's rows keep their order among these.
pub(crate) enum Decoded {
    /// The last column has the rows' kinds.
    Rows {
        address: Address,
        target: Target,
        columns: Vec<ArrayRef>,
    },
    Bad(Record),
}

/// Rows of one shape.
struct Run {
    shape: Arc<[Column]>,
    builders: Vec<Builder>,
    kinds: Vec<i8>,
}

/// What is known of one table.
struct Mirror {
    address: Address,
    /// Empty for the table's identifier fields, if it has any.
    keys: Vec<String>,
    /// The columns of events with no schema part.
    inferred: Arc<[Column]>,
    run: Option<Run>,
}

pub(crate) struct Decoder {
    settings: Settings,
    schemas: foldhash::HashMap<String, Arc<[Column]>>,
    mirrors: Vec<Mirror>,
    /// The number of each source's mirror, by its names.
    numbers: HashMap<String, usize>,
    scratch: String,
    decoded: Vec<Decoded>,
}

impl Decoder {
    pub(crate) fn new(settings: Settings) -> Self {
        let (schemas, mirrors, numbers, scratch, decoded) = Default::default();
        Self { settings, schemas, mirrors, numbers, scratch, decoded }
    }

    /// Takes a column of keys and one of values. A missing one is empty.
    pub(crate) fn decode(
        &mut self,
        catalog: &Catalog,
        events: &[ArrayRef],
    ) -> Result<Vec<Decoded>> {
        let binary = |at: usize| events.get(at).and_then(|column| column.as_binary_opt::<i32>());
        let (Some(keys), Some(values)) = (binary(0), binary(1)) else {
            bail!(InvalidArgument, "change events are a binary key and a binary value");
        };
        for (key, value) in keys.iter().zip(values) {
            let (value, mut mirror) = (value.unwrap_or_default(), None);
            match self.add(catalog, key.unwrap_or_default(), value, &mut mirror) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    let table = mirror.map(|at| catalog.table(&self.mirrors[at].address));
                    let table = table.transpose()?.map(|table| table.to_string());
                    let content = spell::escaped(value);
                    self.decoded.push(Decoded::Bad(Record { table, kind: None, content, error }));
                }
                other => other?,
            }
        }
        self.mirrors.iter_mut().try_for_each(|mirror| mirror.end_run(&mut self.decoded))?;
        Ok(std::mem::take(&mut self.decoded))
    }

    /// Sets `number` to that of the event's mirror, once that is known.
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
        let at = *number.insert(self.mirror(&event.source()?, key.as_ref())?);
        let kind = event.kind()?;
        let stated = event.schema.map(|schema| self.shape(schema)).transpose()?;
        let (mirror, decoded) = (&mut self.mirrors[at], &mut self.decoded);
        let names = key.iter().flat_map(|key| &key.0).map(|(name, _)| &**name);
        if key.is_some() && !names.eq(mirror.keys.iter().map(String::as_str)) {
            bail!(
                InvalidArgument,
                "the key of {} is no longer ({})",
                catalog.table(&mirror.address)?,
                mirror.keys.join(", ")
            );
        }
        let part = if kind == RowKind::Delete { "before" } else { "after" };
        let row = key
            .filter(|_| kind == RowKind::Delete)
            .map_or_else(|| event.row(part), |key| Ok(Some(key)))?;
        let row = row.ok_or_else(|| err!(InvalidData, "the event has no `{part}`"))?;
        if mirror.append(
            stated.as_ref().unwrap_or(&mirror.inferred).clone(),
            kind,
            &row,
            decoded,
        )? {
            return Ok(());
        }
        if stated.is_none() {
            mirror.grow(catalog, &row, self.settings.time_unit)?;
            if mirror.append(mirror.inferred.clone(), kind, &row, decoded)? {
                return Ok(());
            }
        }
        bail!(InvalidData, "the event has no values, or some that its schema part lacks")
    }

    fn shape(&mut self, schema: Json) -> Result<Arc<[Column]>> {
        if let Some(shape) = self.schemas.get(schema.raw()) {
            return Ok(shape.clone());
        }
        if self.schemas.len() == SCHEMAS {
            self.schemas.clear();
        }
        let shape = Arc::<[_]>::from(shape::of_schema(schema)?);
        self.schemas.insert(schema.raw().into(), shape.clone());
        Ok(shape)
    }

    fn mirror(&mut self, source: &Source, key: Option<&Members>) -> Result<usize> {
        self.scratch.clear();
        self.scratch.extend([&source.db, "\0", &source.schema, "\0", &source.table]);
        if let Some(number) = self.numbers.get(&self.scratch) {
            return Ok(*number);
        }
        let address = self.settings.address(source)?;
        // Shards of one table share its mirror, which keeps their events in order.
        let number = self.mirrors.iter().position(|mirror| mirror.address == address);
        let number = number.unwrap_or_else(|| {
            let keys = key.map(|key| key.0.iter().map(|(name, _)| name.to_string()).collect());
            let keys = keys.unwrap_or_else(|| self.settings.keys(source));
            self.mirrors.push(Mirror { address, keys, inferred: Arc::new([]), run: None });
            self.mirrors.len() - 1
        });
        self.numbers.insert(self.scratch.clone(), number);
        Ok(number)
    }
}

impl Mirror {
    /// Returns false, and adds nothing, if the shape lacks a column for the row.
    fn append(
        &mut self,
        shape: Arc<[Column]>,
        kind: RowKind,
        row: &Members,
        decoded: &mut Vec<Decoded>,
    ) -> Result<bool> {
        if self.run.as_ref().is_some_and(|run| !Arc::ptr_eq(&run.shape, &shape)) {
            self.end_run(decoded)?;
        }
        let run = self.run.get_or_insert_with(|| {
            let builders = shape.iter().map(|column| Builder::new(column, "")).collect();
            Run { shape, builders, kinds: Vec::new() }
        });
        // Beside its key, a delete may have stand-ins that its columns do not take.
        let is_key = |name: &str| self.keys.iter().any(|key| key.eq_ignore_ascii_case(name));
        let wanted = |name: &str| kind != RowKind::Delete || self.keys.is_empty() || is_key(name);
        let result = append_row(&mut run.builders, row, &wanted)
            .map(|fits| fits && !run.builders.is_empty());
        match result {
            Ok(true) => run.kinds.push(kind as i8),
            _ => run.builders.iter_mut().for_each(|builder| builder.truncate(run.kinds.len())),
        }
        result
    }

    /// Takes the table's columns, which another writer may have added to, and then the row's.
    fn grow(&mut self, catalog: &Catalog, row: &Members, time_unit: Option<i64>) -> Result<()> {
        let stored = match catalog.table(&self.address)?.describe() {
            Err(e) if matches!(e.kind(), ErrorKind::NoSuchTable | ErrorKind::NoSuchNamespace) => {
                Vec::new()
            }
            described => described?.columns,
        };
        let mut columns: Vec<_> = stored.iter().map(|field| Column::of(field, time_unit)).collect();
        shape::unite(&mut columns, &self.inferred);
        shape::grow(&mut columns, row, 0)?;
        self.inferred = columns.into();
        Ok(())
    }

    fn end_run(&mut self, decoded: &mut Vec<Decoded>) -> Result<()> {
        let Some(Run { shape, builders, kinds }) =
            self.run.take().filter(|run| !run.kinds.is_empty())
        else {
            return Ok(());
        };
        let mut columns = builders.into_iter().map(Builder::finish).collect::<Result<Vec<_>>>()?;
        columns.push(Arc::new(Int8Array::from(kinds)));
        let fields = shape.iter().map(Column::to_field).collect();
        let target = Target { columns: fields, keys: self.keys.clone(), ..Target::default() };
        decoded.push(Decoded::Rows { address: self.address.clone(), target, columns });
        Ok(())
    }
}
