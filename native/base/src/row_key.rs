//! Packs the values that a row has in several columns into one byte string, for hashing.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use crate::columns::{Values, row_count, span};
use crate::error::Result;

/// Rows as byte strings, which are equal exactly when the rows' values are. Null equals null.
#[derive(Default)]
pub struct Packed {
    data: Vec<u8>,
    ends: Vec<usize>,
}

impl Packed {
    /// Replaces the content with some rows of primitive columns in storage form.
    pub fn fill(&mut self, columns: &[ArrayRef], rows: &[u32]) -> Result<()> {
        self.data.clear();
        self.ends.clear();
        let columns = columns.iter().map(|array| Ok((Values::of(array)?, array.nulls())));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for row in rows.iter().map(|row| *row as usize) {
            for (values, nulls) in &columns {
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    self.data.push(0);
                } else {
                    self.push(*values, row);
                }
            }
            self.ends.push(self.data.len());
        }
        Ok(())
    }

    /// Replaces the content with every row of any columns in storage form.
    pub fn fill_all(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let rows = row_count(columns);
        if columns.iter().all(|column| !column.data_type().is_nested()) {
            return self.fill(columns, &Vec::from_iter(0..rows as u32));
        }
        self.data.clear();
        self.ends.clear();
        for row in 0..rows {
            columns.iter().try_for_each(|column| self.push_nested(column, row))?;
            self.ends.push(self.data.len());
        }
        Ok(())
    }

    fn push_nested(&mut self, array: &dyn Array, row: usize) -> Result<()> {
        if array.is_null(row) {
            self.data.push(0);
        } else if let Some(list) = array.as_list_opt::<i32>() {
            let mut elements = span(list.offsets(), row..row + 1);
            self.push_fixed((elements.len() as u32).to_le_bytes());
            elements.try_for_each(|element| self.push_nested(list.values(), element))?;
        } else if let Some(fields) = array.as_struct_opt() {
            self.data.push(1);
            fields.columns().iter().try_for_each(|field| self.push_nested(field, row))?;
        } else {
            self.push(Values::of(array)?, row);
        }
        Ok(())
    }

    /// The first byte of a value is never zero, and tells how long the value is.
    #[inline(always)]
    fn push(&mut self, values: Values, row: usize) {
        match values {
            Values::Int(values) => self.push_fixed(values[row].to_le_bytes()),
            Values::Long(values) => self.push_fixed(values[row].to_le_bytes()),
            _ => {
                let bytes = values.raw(row);
                match u8::try_from(bytes.len() + 2) {
                    Ok(length) => self.data.push(length),
                    Err(_) => self.push_fixed((bytes.len() as u32).to_le_bytes()),
                }
                self.data.extend_from_slice(bytes);
            }
        }
    }

    #[inline(always)]
    fn push_fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.data.push(1);
        self.data.extend_from_slice(&bytes);
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of all rows, one after another.
    #[inline]
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// Where each row lies in [`data`](Self::data).
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.iter().scan(0, |start, end| Some(std::mem::replace(start, *end)..*end))
    }
}
