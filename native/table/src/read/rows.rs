//! The live rows of a split's files.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType};

use super::{Context, FILES_AHEAD, Position, Rows};
use crate::live_files::FileTask;
use crate::scan::{ScanPlan, Source};
use frazil_base::columns::{new_struct, repeat, single, storage_type};
use frazil_base::error::{Result, bail};
use frazil_base::value::Value;
use frazil_format::parquet::read::Batch;
use frazil_format::row_file::{Batches, RowFile};

/// The row lineage columns, with the field ids under which a rewritten file stores them.
pub(crate) fn lineage_fields() -> [NestedFieldRef; 2] {
    [(i32::MAX - 107, "_row_id"), (i32::MAX - 108, "_last_updated_sequence_number")]
        .map(|(id, name)| NestedField::optional(id, name, PrimitiveType::Long.into()).into())
}

pub(super) struct FileRows {
    tasks: Vec<FileTask>,
    at: Position,
    open: Option<Batches>,
    /// The open file's rows that no delete applies to, if the others are read too.
    live: Option<BooleanBuffer>,
}

impl FileRows {
    pub(super) fn new(tasks: Vec<FileTask>, at: Position) -> Self {
        Self { tasks, at, open: None, live: None }
    }

    pub(super) fn next(&mut self, context: &Context) -> Result<Option<Rows>> {
        while let Some(task) = self.tasks.get(self.at.file) {
            if self.open.is_none() {
                let next = self.tasks[self.at.file..].iter().take(FILES_AHEAD + 1);
                next.for_each(|task| context.expect(task));
                let (file, wanted) = open(context, task, self.at.row)?;
                let mut live = context.live_rows(&file, task, wanted.clone())?;
                if context.plan.sources.iter().any(|source| matches!(source, Source::Deleted)) {
                    self.live = Some(std::mem::replace(&mut live, wanted));
                }
                self.open =
                    Some(file.read(&stored_fields(&context.plan), &task.constants, live)?);
            }
            if let Some(batch) = self.open.as_mut().map(Batches::next_batch).transpose()?.flatten()
            {
                let columns =
                    context.plan.sources.iter().map(|source| match (source, &self.live) {
                        (Source::Deleted, Some(live)) => {
                            let deleted =
                                batch.positions.iter().map(|at| !live.value(*at as usize));
                            Ok(Arc::new(BooleanArray::new(deleted.collect(), None)) as ArrayRef)
                        }
                        _ => column(source, task, &batch),
                    });
                return Ok(Some(Rows {
                    columns: columns.collect::<Result<_>>()?,
                    file: self.at.file,
                    positions: batch.positions,
                }));
            }
            self.open = None;
            self.at = Position { file: self.at.file + 1, row: 0 };
        }
        Ok(None)
    }
}

/// A task's file, and its rows from `from` on that the filter does not rule out.
fn open(context: &Context, task: &FileTask, from: i64) -> Result<(RowFile, BooleanBuffer)> {
    let plan = &context.plan;
    let file = context.open(task)?;
    let mut wanted = match plan.whole_files {
        true => {
            file.select(&task.bytes, &frazil_format::filter::Filter::TRUE, &[], &task.constants)?
        }
        false => {
            file.select(&task.bytes, &plan.filter, &plan.filtered_fields(), &task.constants)?
        }
    };
    if from > 0 {
        let done = (from as usize).min(file.rows());
        let mut rest = BooleanBufferBuilder::new(file.rows());
        rest.append_n(done, false);
        rest.append_buffer(&wanted.slice(done, file.rows() - done));
        wanted = rest.finish();
    }
    let tested = plan.filtered_fields();
    let reads_more = plan.fields.iter().any(|field| !tested.contains(field));
    if reads_more && !plan.whole_files && !tested.is_empty() {
        wanted = file.drop_failing(wanted, &task.bytes, &plan.filter, &tested, &task.constants)?;
    }
    Ok((file, wanted))
}

pub(super) fn stored_fields(plan: &ScanPlan) -> Vec<NestedFieldRef> {
    let mut fields = plan.fields.clone();
    if plan.sources.iter().any(|source| matches!(source, Source::RowId | Source::LastUpdated)) {
        fields.extend(lineage_fields());
    }
    fields
}

pub(super) fn column(source: &Source, task: &FileTask, batch: &Batch) -> Result<ArrayRef> {
    let constant =
        |value: Value, ty: &PrimitiveType| repeat(&single(value, ty), batch.positions.len());
    let lineage = |from_end: usize, inherit: &dyn Fn(i64) -> Option<i64>| {
        let stored = batch.columns[batch.columns.len() - from_end].as_primitive::<Int64Type>();
        let values = stored
            .iter()
            .zip(&batch.positions)
            .map(|(stored, position)| stored.or_else(|| inherit(*position)));
        Ok(Arc::new(values.collect::<Int64Array>()) as ArrayRef)
    };
    match source {
        Source::Column(output) => output.present(&batch.columns),
        Source::File => constant(Value::Bytes(task.path.clone().into()), &PrimitiveType::String),
        Source::Deleted => constant(Value::Bool(false), &PrimitiveType::Boolean),
        Source::Position => Ok(Arc::new(Int64Array::from(batch.positions.clone()))),
        Source::SpecId => constant(Value::Int(task.spec_id), &PrimitiveType::Int),
        Source::Partition(fields, output) => {
            let values = fields.iter().map(|(id, ty)| {
                match task.partition.iter().find(|(other, _)| other == id) {
                    Some((_, Some(value))) => single(value.clone().typed(ty), ty),
                    _ => new_null_array(&storage_type(ty), 1),
                }
            });
            repeat(&output.present(&[new_struct(values.collect(), None)?])?, batch.positions.len())
        }
        Source::RowId => lineage(2, &|position| Some(task.first_row_id? + position)),
        Source::LastUpdated => lineage(1, &|_| task.first_row_id.map(|_| task.sequence)),
        Source::ChangeType | Source::ChangeOrdinal | Source::CommitSnapshotId | Source::RowKind => {
            bail!(
                InvalidArgument,
                "this split was planned without `changelog`; start the job with new state"
            )
        }
    }
}
