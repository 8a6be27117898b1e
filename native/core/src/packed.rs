//! Packs the values that a row has in several columns into one byte string, for hashing.

use std::ops::Range;

use arrow_array::{Array, ArrayRef};

use crate::Result;
use crate::columns::Values;

/// Rows whose strings are equal exactly when their values are. Null equals null.
#[derive(Default)]
pub(crate) struct Packed {
    data: Vec<u8>,
    ends: Vec<usize>,
}

impl Packed {
    /// Replaces the content with some rows of primitive columns in storage form.
    pub(crate) fn fill(&mut self, columns: &[ArrayRef], rows: &[u32]) -> Result<()> {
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

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn data(&self) -> &[u8] {
        &self.data
    }

    /// Where each row lies in [`data`](Self::data).
    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.iter().scan(0, |start, end| Some(std::mem::replace(start, *end)..*end))
    }
}
