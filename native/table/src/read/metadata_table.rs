//! Reads a split of a metadata table.

use arrow_array::ArrayRef;

use super::Rows;
use crate::metadata_tables::{self, Part, cell_array};
use crate::scan::{ScanPlan, Source, by_id};
use frazil_base::error::{Result, err};
use frazil_format::metadata::Table;

const BATCH_ROWS: usize = 1024;

/// The rows of one split that are yet to be returned.
pub(super) struct MetadataTableRows {
    rows: metadata_tables::Rows,
    position: i64,
}

impl MetadataTableRows {
    pub(super) fn new(table: &Table, plan: &ScanPlan, part: Part, from: i64) -> Result<Self> {
        let metadata_table = plan.metadata_table.ok_or_else(|| {
            err!(InvalidArgument, "this split is of a metadata table; start the job with new state")
        })?;
        let snapshot = || plan.snapshot_id.map(|id| by_id(table, id, "this read")).transpose();
        let mut rows = metadata_table.rows(table, &plan.schema, snapshot, part)?;
        rows.by_ref().take(from as usize).try_for_each(|row| row.map(drop))?;
        Ok(Self { rows, position: from })
    }

    pub(super) fn next(&mut self, plan: &ScanPlan) -> Result<Option<Rows>> {
        let rows = self.rows.by_ref().take(BATCH_ROWS).collect::<Result<Vec<_>>>()?;
        if rows.is_empty() {
            return Ok(None);
        }
        let column = |(at, field): (usize, &iceberg::spec::NestedFieldRef)| {
            cell_array(&Vec::from_iter(rows.iter().map(|row| &row[at])), &field.field_type)
        };
        let all = plan.fields.iter().enumerate().map(column).collect::<Result<Vec<ArrayRef>>>()?;
        let columns = plan.sources.iter().map(|source| match source {
            Source::Column(output) => output.present(&all),
            _ => Err(err!(Internal, "a metadata table has no metadata columns")),
        });
        let positions = Vec::from_iter(self.position..self.position + rows.len() as i64);
        self.position += rows.len() as i64;
        Ok(Some(Rows { columns: columns.collect::<Result<_>>()?, file: 0, positions }))
    }
}
