//! Collects the rows of one table's events.

use std::sync::Arc;

use arrow_array::Int8Array;

use super::envelope::holds_key;
use crate::records::{Builder, Column, Members, append_row, shape};
use frazil_base::definition::TableDefinition;
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::row_kind::RowKind;
use frazil_catalog::{Address, TableHandle};
use frazil_table::write::{Decoded, Target};

/// Consecutive rows that have the same columns.
struct Run {
    shape: Arc<[Column]>,
    builders: Vec<Builder>,
    kinds: Vec<i8>,
}

pub(super) struct Mirror {
    pub(super) address: Address,
    pub(super) table: TableHandle,
    /// The database that its events come from. None if the user names the tables, since several
    /// databases may then share one.
    pub(super) database: Option<String>,
    /// The key columns. None until an event has changed a row.
    keys: Option<Vec<String>>,
    /// The columns of events with no schema part.
    inferred: Arc<[Column]>,
    time_unit: Option<i64>,
    /// Whether a bad value has already caused the table's schema to be reloaded in this batch.
    has_looked: bool,
    run: Option<Run>,
}

impl Mirror {
    pub(super) fn new(address: Address, table: TableHandle, time_unit: Option<i64>) -> Self {
        let (database, keys, inferred, has_looked, run) = Default::default();
        Self { address, table, database, keys, inferred, time_unit, has_looked, run }
    }

    fn stored(&self) -> Result<TableDefinition> {
        match self.table.describe() {
            Err(e) if matches!(e.kind(), ErrorKind::NoSuchTable | ErrorKind::NoSuchNamespace) => {
                Ok(TableDefinition::default())
            }
            described => described,
        }
    }

    /// The first event decides the key columns: they are those of its own key, else the `chosen`
    /// ones, else the table's. Fails if a later event's key has other columns.
    pub(super) fn check_key(
        &mut self,
        key: Option<&Members>,
        chosen: impl FnOnce() -> Vec<String>,
    ) -> Result<()> {
        let names = key.iter().flat_map(|key| &key.0).map(|(name, _)| &**name);
        match &self.keys {
            Some(keys) if key.is_some() && !names.clone().eq(keys) => {
                bail!(
                    InvalidArgument,
                    "the key of {} is no longer ({})",
                    self.table,
                    keys.join(", ")
                )
            }
            Some(_) => {}
            None if key.is_some() => self.keys = Some(names.map(Into::into).collect()),
            None => {
                let keys = chosen();
                self.keys = Some(if keys.is_empty() { self.stored()?.keys } else { keys });
            }
        }
        Ok(())
    }

    pub(super) fn keys(&self) -> &[String] {
        self.keys.as_deref().unwrap_or_default()
    }

    /// Adds a row. `stated` has the columns of the event's schema part, if it has one.
    pub(super) fn add(
        &mut self,
        stated: Option<&Arc<[Column]>>,
        kind: RowKind,
        row: &Members,
        decoded: &mut Vec<Decoded>,
    ) -> Result<()> {
        let mut fits = self.append(stated.unwrap_or(&self.inferred).clone(), kind, row, decoded);
        if stated.is_none() {
            // Someone may have widened the column.
            if fits.is_err() && !std::mem::replace(&mut self.has_looked, true) {
                self.inferred = self.known()?.into();
                fits = self.append(self.inferred.clone(), kind, row, decoded);
            }
            if matches!(fits, Ok(false)) {
                let mut columns = self.known()?;
                shape::grow(&mut columns, row, 0)?;
                self.inferred = columns.into();
                fits = self.append(self.inferred.clone(), kind, row, decoded);
            }
        }
        if !fits? {
            bail!(InvalidData, "the event has no values, or some that its schema part lacks");
        }
        Ok(())
    }

    /// The table's columns, which another writer may have added to, and those of earlier events.
    fn known(&self) -> Result<Vec<Column>> {
        let stored = self.stored()?.columns;
        let mut columns = stored.iter().map(|field| Column::of(field, self.time_unit)).collect();
        shape::unite(&mut columns, &self.inferred);
        Ok(columns)
    }

    pub(super) fn end_batch(&mut self, decoded: &mut Vec<Decoded>) -> Result<()> {
        self.has_looked = false;
        self.end_run(decoded)
    }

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
        // Outside its key, a delete may hold dummy values that do not fit their columns.
        let keys = self.keys.as_deref().unwrap_or_default();
        let wanted =
            |name: &str| kind != RowKind::Delete || keys.is_empty() || holds_key(keys, name);
        let result = append_row(&mut run.builders, row, &wanted)
            .map(|fits| fits && !run.builders.is_empty());
        match result {
            Ok(true) => run.kinds.push(kind as i8),
            _ => run.builders.iter_mut().for_each(|builder| builder.truncate(run.kinds.len())),
        }
        result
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
        let target = Target {
            columns: fields,
            keys: self.keys.clone().unwrap_or_default(),
            is_mirror: true,
            ..Target::default()
        };
        decoded.push(Decoded::Rows { address: self.address.clone(), target, columns });
        Ok(())
    }
}
