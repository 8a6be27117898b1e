//! Collects the rows of one chunk, and deals with its bad records.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int32Array, Int64Array};

use super::plan::FilePlan;
use crate::records::{Builder, Column, Fields};
use frazil_base::display;
use frazil_base::error::{Error, ErrorKind, Result, err};
use frazil_base::row_kind::RowKind;
use frazil_table::write::{Rejection, to_storage};

/// The low bits of a position hold the row's offset, and the bits above them its part's number.
const OFFSET_BITS: u32 = 44;

/// The [position](super::POSITION) column for rows at these offsets of a part.
pub(super) fn positions(part: usize, offsets: impl Iterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(
        offsets.map(|offset| ((part as i64) << OFFSET_BITS) + offset),
    ))
}

pub(super) struct Collector<'a> {
    plan: &'a FilePlan,
    pub(super) builders: Fields,
    kinds: Vec<i32>,
    rejected: Vec<(usize, String)>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(plan: &'a FilePlan) -> Self {
        let builder = |(field, rules)| {
            let mut builder = Builder::new(&Column::of(field, None), "");
            builder.spell(rules);
            builder
        };
        let builders = plan.columns.iter().zip(&plan.rules).map(builder).collect();
        Self { plan, builders, kinds: Vec::new(), rejected: Vec::new() }
    }

    pub(super) fn rows(&self) -> usize {
        self.kinds.len()
    }

    /// Ends the row that was just appended to the builders. Fails if a required column is null.
    #[inline]
    pub(super) fn end_row(&mut self, kind: RowKind) -> Result<()> {
        let missing = self.plan.required.iter().find(|at| self.builders[**at].ends_in_null());
        if let Some(at) = missing.filter(|_| kind != RowKind::Delete) {
            let name = &self.plan.columns[*at].name;
            return Err(
                err!(InvalidData, "the required column `{name}` has no value").of_column(name)
            );
        }
        self.kinds.push(kind as i32);
        Ok(())
    }

    /// Handles a bad record: fails, or truncates to `rows` rows and adds a row that carries the
    /// rejection.
    #[cold]
    pub(super) fn reject(
        &mut self,
        rows: usize,
        error: Error,
        record: &[u8],
        name: &str,
        line: u64,
    ) -> Result<()> {
        let error = error.context(format_args!("line {line}"));
        if !self.plan.sets_aside || error.kind() != ErrorKind::InvalidData {
            return Err(error);
        }
        for builder in self.builders.iter_mut() {
            builder.truncate(rows);
            builder.append_null();
        }
        self.kinds.truncate(rows);
        self.kinds.push(RowKind::Insert as i32);
        let rejection = Rejection {
            row: rows,
            column: error.column().map(Into::into),
            reason: format!("{name}: {error}"),
            content: Some(display::escaped(record.trim_ascii_end())),
        };
        self.rejected.push((rows, serde_json::json!(rejection).to_string()));
        Ok(())
    }

    /// The plan's columns and its extras, in storage form.
    pub(super) fn finish(mut self, part: usize, offset: u64) -> Result<Vec<ArrayRef>> {
        let rows = self.rows();
        let columns = self.builders.iter_mut().map(Builder::finish).collect::<Result<Vec<_>>>()?;
        let mut columns = to_storage(&self.plan.columns, &columns)?;
        if self.plan.sets_aside {
            let mut rejected = self.rejected.into_iter().peekable();
            let stories =
                (0..rows).map(|row| rejected.next_if(|(at, _)| *at == row).map(|(_, story)| story));
            columns.push(Arc::new(stories.collect::<BinaryArray>()));
        }
        if self.plan.has_kinds() {
            columns.push(Arc::new(Int32Array::from(self.kinds)));
        }
        // A chunk has more bytes than rows, so these positions stay below the next chunk's.
        columns.push(positions(part, (offset as i64..).take(rows)));
        Ok(columns)
    }
}

/// Fails if a record is not valid UTF-8.
pub(super) fn check_text(record: &[u8]) -> Result<()> {
    simdutf8::basic::from_utf8(record).map(drop).map_err(|_| {
        err!(InvalidData, "it is not text in the file's encoding, which is UTF-8 unless a byte-order mark or --encoding names another; pass --encoding, such as --encoding windows-1252")
    })
}
