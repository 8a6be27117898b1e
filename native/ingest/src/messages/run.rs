//! Consecutive rows of one table that have the same columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int8Array};

use super::mirror::Output;
use super::settings::Settings;
use crate::avro::Schema;
use crate::records::{Builder, Column, Fields, ValueCount};
use frazil_base::error::Result;
use frazil_base::row_kind::RowKind;
use frazil_table::write::Input;

/// One row as a message has it.
pub(super) trait Content {
    /// Appends the row. Returns false if a value has no column.
    fn append(&mut self, fields: &mut Fields, values: &mut ValueCount) -> Result<bool>;

    /// Adds the columns that the row needs.
    fn grow(&mut self, columns: &mut Vec<Column>) -> Result<()>;

    /// Lets later messages have a say in the columns that were just guessed.
    fn look_ahead(&mut self, _columns: &mut Vec<Column>) {}

    /// The Avro schema that the row was written with.
    fn schema(&self) -> Option<&Arc<Schema>> {
        None
    }

    /// The columns that keep the values of the key's old row.
    fn unchanged(&self) -> &[Cow<'_, str>] {
        &[]
    }
}

pub(super) struct Run {
    pub(super) shape: Arc<[Column]>,
    /// The columns of the schema part that the shape was made from. None if it is the table's.
    pub(super) stated: Option<Arc<[Column]>>,
    fields: Fields,
    width: usize,
    kinds: Vec<i8>,
    /// The position in the batch of each row's message.
    pub(super) messages: Vec<u32>,
    /// The positions of each row's unchanged columns, up to the last row that has any.
    unchanged: Vec<Vec<u8>>,
    /// None until the writer has been told of the shape.
    pub(super) input: Option<Input>,
}

impl Run {
    pub(super) fn new(shape: Arc<[Column]>, settings: &Settings) -> Self {
        let mut fields: Fields = shape.iter().map(|column| Builder::new(column, "")).collect();
        fields.iter_mut().filter(|_| !settings.is_debezium).for_each(Builder::loosen);
        let width = fields.iter().map(Builder::width).sum();
        let (stated, kinds, messages, unchanged, input) = Default::default();
        Self { shape, stated, fields, width, kinds, messages, unchanged, input }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Returns false, and adds nothing, if the shape lacks a column for the row.
    #[inline]
    pub(super) fn append(
        &mut self,
        (message, kind): (usize, RowKind),
        content: &mut impl Content,
        output: &mut Output,
    ) -> Result<bool> {
        let mut values = ValueCount::default();
        let result = content.append(&mut self.fields, &mut values);
        if !matches!(result, Ok(true)) || self.fields.is_empty() {
            self.fields.truncate(self.kinds.len());
            return result.map(|_| false);
        }
        if !content.unchanged().is_empty() {
            let places = content.unchanged().iter().filter_map(|name| self.fields.place(name, 0));
            let places = places.flat_map(|place| (place as u32).to_le_bytes()).collect();
            self.unchanged.resize(self.kinds.len(), Vec::new());
            self.unchanged.push(places);
        }
        self.kinds.push(kind as i8);
        self.messages.push(message as u32);
        output.values += self.width + values.0;
        Ok(true)
    }

    /// Takes the rows so far as a writer wants them, with `kept` after their own columns.
    pub(super) fn finish(&mut self, kept: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let mut columns =
            self.fields.iter_mut().map(Builder::finish).collect::<Result<Vec<_>>>()?;
        let rows = self.kinds.len();
        columns.extend(kept);
        columns.push(Arc::new(Int8Array::from(std::mem::take(&mut self.kinds))));
        if !self.unchanged.is_empty() {
            self.unchanged.resize(rows, Vec::new());
            columns.push(Arc::new(BinaryArray::from_iter_values(self.unchanged.drain(..))));
        }
        Ok(columns)
    }
}
