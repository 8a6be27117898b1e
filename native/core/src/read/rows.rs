//! The live rows of a split's files.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, new_null_array};
use arrow_buffer::BooleanBufferBuilder;
use iceberg::spec::{NestedField, PrimitiveType};

use super::{Context, Position, Rows};
use crate::Result;
use crate::columns::{new_struct, repeat, single, storage_type};
use crate::decode::{Batch, Batches};
use crate::error::bail;
use crate::scan::{FileTask, Source};
use crate::value::Value;

/// A rewritten file stores its rows' lineage under these ids.
const LINEAGE: [(i32, &str); 2] =
    [(i32::MAX - 107, "_row_id"), (i32::MAX - 108, "_last_updated_sequence_number")];

pub(super) struct FileRows {
    tasks: Vec<FileTask>,
    at: Position,
    open: Option<Batches>,
}

impl FileRows {
    pub(super) fn new(tasks: Vec<FileTask>, at: Position) -> Self {
        Self { tasks, at, open: None }
    }

    pub(super) fn next(&mut self, context: &Context) -> Result<Option<Rows>> {
        while let Some(task) = self.tasks.get(self.at.file) {
            let batches = match &mut self.open {
                Some(batches) => batches,
                none => none.insert(open(context, task, self.at.row)?),
            };
            if let Some(batch) = batches.next()? {
                let columns =
                    context.plan.sources.iter().map(|source| column(source, task, &batch));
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

fn open(context: &Context, task: &FileTask, from: i64) -> Result<Batches> {
    let plan = &context.plan;
    let file = context.open(task)?;
    let mut wanted =
        file.select(&task.bytes, &plan.filter, &plan.filtered_fields(), &task.constants)?;
    if from > 0 {
        let done = (from as usize).min(file.rows());
        let mut rest = BooleanBufferBuilder::new(file.rows());
        rest.append_n(done, false);
        rest.append_buffer(&wanted.slice(done, file.rows() - done));
        wanted = rest.finish();
    }
    let mut fields = plan.fields.clone();
    if plan.sources.iter().any(|source| matches!(source, Source::RowId | Source::LastUpdated)) {
        fields.extend(
            LINEAGE.map(|(id, name)| {
                NestedField::optional(id, name, PrimitiveType::Long.into()).into()
            }),
        );
    }
    file.read(&fields, &task.constants, context.live_rows(&file, task, wanted)?)
}

fn column(source: &Source, task: &FileTask, batch: &Batch) -> Result<ArrayRef> {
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
        Source::LastUpdated => lineage(1, &|_| task.first_row_id.and(task.file_sequence)),
        Source::ChangeType | Source::ChangeOrdinal | Source::CommitSnapshotId | Source::RowKind => {
            bail!(
                InvalidArgument,
                "this split was planned without `changelog`; start the job with new state"
            )
        }
    }
}
