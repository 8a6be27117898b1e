//! Estimates how many distinct values each column has, and stores that with a snapshot.

use std::collections::BTreeMap;
use std::path::Path;

use arrow_array::Array;
use iceberg::spec::{BlobMetadata, NestedFieldRef, StatisticsFile};
use iceberg::{TableRequirement, TableUpdate};
use serde::Deserialize;
use serde_json::json;

use super::{Report, Task, counted};
use crate::read::{Position, Reader};
use crate::scan::{PlannedSplit, Planner, Reading, ScanPlan, ScanRequest, Sizing, by_id};
use frazil_base::columns::{Values, descend};
use frazil_base::definition::Field;
use frazil_base::error::{Result, bail, err};
use frazil_base::interrupt::check_interrupt;
use frazil_base::options::Capabilities;
use frazil_base::schema::{key_ids, positions, project};
use frazil_base::state_format::Format;
use frazil_catalog::{TableCommit, TableHandle};
use frazil_format::filter::Expression;
use frazil_format::metadata::Table;
use frazil_format::puffin;
use frazil_format::theta::{BLOB_TYPE, Sketch};

/// A read plan, the ids of the columns, and some splits.
pub(super) const TASK: Format = Format { name: "statistics task", magic: *b"FZDT", version: 1 };
/// A sketch of each column.
const RESULT: Format = Format { name: "statistics result", magic: *b"FZDR", version: 1 };

/// The arguments of `compute_table_stats`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Analysis {
    /// The snapshot, if not the current one.
    pub snapshot_id: Option<i64>,
    /// The columns, if not all the top-level primitive ones.
    pub columns: Option<Vec<String>>,
}

pub(super) struct Statistics {
    plan: ScanPlan,
    ids: Vec<i32>,
    splits: Vec<PlannedSplit>,
    parallelism: usize,
    sketches: Vec<Sketch>,
}

impl Statistics {
    pub(super) fn plan(table: &Table, arguments: &Analysis, parallelism: usize) -> Result<Self> {
        let id = arguments.snapshot_id.or(table.metadata.current_snapshot_id());
        let request = |columns| ScanRequest {
            capabilities: Capabilities::BATCH,
            options: id
                .map(|id| ("snapshot-id".into(), id.to_string()))
                .into_iter()
                .chain([("changelog".into(), "false".into())])
                .collect(),
            columns,
            filter: Expression::Unknown,
            keys: Vec::new(),
            limit: None,
            reading: Reading::Rows,
            pinned: None,
        };
        let schema = ScanPlan::check(table, request(None))?.schema;
        let all = schema.as_struct().fields();
        let is_primitive = |field: &&NestedFieldRef| field.field_type.is_primitive();
        let ids = match arguments.columns.as_deref() {
            Some([]) => Vec::new(),
            Some(names) => key_ids(&schema, names)?,
            None => all.iter().filter(is_primitive).map(|field| field.id).collect(),
        };
        let is_plain = |id: &i32| schema.field_by_id(*id).filter(is_primitive).is_some();
        if ids.is_empty() || !ids.iter().all(is_plain) || positions(all, &ids).len() < ids.len() {
            bail!(
                InvalidArgument,
                "`columns` must name columns of primitive types, outside lists and maps"
            );
        }
        let columns = project(all, &ids).iter().map(|field| Field::of(field)).collect();
        let planner = Planner::on(table.clone(), ScanPlan::check(table, request(Some(columns)))?)?;
        let splits =
            planner.batch(&Expression::Unknown, Sizing { parallelism: parallelism as u32 })?.splits;
        Ok(Self {
            plan: planner.plan,
            sketches: vec![Sketch::default(); ids.len()],
            ids,
            splits,
            parallelism,
        })
    }

    pub(super) fn need(&self) -> Option<String> {
        self.plan.snapshot_id.map(|_| format!("analyze {}", counted(self.ids.len(), "column")))
    }

    pub(super) fn extent(&self) -> (usize, u64) {
        (self.parallelism, self.splits.iter().map(|split| split.rows).sum())
    }

    /// A few tasks for each worker, since each task's sketches come back to the driver.
    pub(super) fn next_tasks(&mut self) -> Result<Vec<Task>> {
        let (plan, splits) = (self.plan.to_bytes()?, std::mem::take(&mut self.splits));
        let tasks = splits.chunks(splits.len().div_ceil(4 * self.parallelism.max(1)).max(1)).map(
            |splits| {
                let splits = Vec::from_iter(splits.iter().map(|split| split.pieces.concat()));
                TASK.encode(&(&plan, &self.ids, splits)).map(Task)
            },
        );
        tasks.collect()
    }

    pub(super) fn merge(&mut self, results: &[Vec<u8>]) -> Result<()> {
        for result in results {
            let sketches: Vec<Sketch> = RESULT.decode(result)?;
            self.sketches.iter_mut().zip(sketches).for_each(|(all, more)| all.merge(more));
        }
        Ok(())
    }

    pub(super) fn finish(&self, target: &TableHandle) -> Result<Report> {
        let (table, Some(snapshot_id)) = (target.load()?, self.plan.snapshot_id) else {
            return Ok(Report::default());
        };
        let sequence_number = by_id(&table, snapshot_id, "this analysis")?.sequence_number();
        let (mut content, mut blobs, mut blob_metadata) =
            (Vec::from(puffin::MAGIC), Vec::new(), Vec::new());
        for (id, sketch) in self.ids.iter().zip(&self.sketches) {
            let metadata = BlobMetadata {
                r#type: BLOB_TYPE.into(),
                snapshot_id,
                sequence_number,
                fields: vec![*id],
                properties: [("ndv".into(), sketch.estimate().to_string())].into(),
            };
            let (mut blob, bytes) = (json!(metadata), sketch.to_bytes());
            (blob["offset"], blob["length"]) = (content.len().into(), bytes.len().into());
            content.extend(bytes);
            blobs.push(blob);
            blob_metadata.push(metadata);
        }
        let footer = puffin::footer(blobs);
        let statistics = StatisticsFile {
            snapshot_id,
            statistics_path: table
                .metadata_path(&format!("{snapshot_id}-{}.stats", uuid::Uuid::new_v4())),
            file_size_in_bytes: (content.len() + footer.len()) as i64,
            file_footer_size_in_bytes: footer.len() as i64,
            key_metadata: None,
            blob_metadata,
        };
        table.storage.write(&statistics.statistics_path, [content, footer].concat())?;
        target.change_metadata(None, |now| {
            by_id(now, snapshot_id, "this analysis")?;
            let requirements = vec![TableRequirement::UuidMatch { uuid: table.metadata.uuid() }];
            let updates = vec![TableUpdate::SetStatistics { statistics: statistics.clone() }];
            Ok((TableCommit { requirements, updates }, ()))
        })?;
        Ok(Report { counts: BTreeMap::new(), files: vec![statistics.statistics_path] })
    }
}

pub(super) fn run_task(
    table: &TableHandle,
    task: &Task,
    spill: &Path,
    progress: &dyn Fn(u64),
) -> Result<Vec<u8>> {
    let (plan, ids, splits): (&[u8], Vec<i32>, Vec<&[u8]>) = TASK.decode(&task.0)?;
    let plan = ScanPlan::from_bytes(plan)?;
    let (paths, mut sketches) = (positions(&plan.fields, &ids), vec![Sketch::default(); ids.len()]);
    for split in splits {
        let mut reader = Reader::new(table, plan.clone(), split, Position::default(), spill)?;
        while let Some(rows) = reader.next_rows()? {
            check_interrupt()?;
            for ((id, path), sketch) in ids.iter().zip(&paths).zip(&mut sketches) {
                let ty =
                    plan.schema.field_by_id(*id).and_then(|it| it.field_type.as_primitive_type());
                let (ty, array) = (
                    ty.ok_or_else(|| err!(Internal, "field {id} is not read"))?,
                    descend(&rows.columns, path)?,
                );
                let values = Values::of(&array)?;
                for row in (0..array.len()).filter(|row| array.is_valid(*row)) {
                    sketch.add(&values.value(row).typed(ty).to_bytes());
                }
            }
            progress(rows.positions.len() as u64);
        }
    }
    RESULT.encode(&sketches)
}
