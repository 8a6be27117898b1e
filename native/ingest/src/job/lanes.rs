//! The writers of the local engine, one per lane. With a key, each lane owns a share of the keys,
//! and takes the pieces in input order, whichever thread has parsed them.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arrow_array::ArrayRef;
use iceberg::spec::{NullOrder, Schema, SortDirection, SortField, Transform};

use super::Work;
use super::sink::is_order;
use frazil_base::budget::Share;
use frazil_base::columns::{descend_all, row_count, take};
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Result, bail, err};
use frazil_base::row_key::Packed;
use frazil_base::schema::{key_ids, positions};
use frazil_catalog::TableHandle;
use frazil_table::sort::Sorter;
use frazil_table::write::{WritePlan, Writer, WriterSettings, from_storage};

struct Lane {
    writer: Writer,
    /// Under `upsert-order-by`, the rows wait here until the flush.
    sorter: Option<Sorter>,
    /// The number of the piece whose turn it is.
    turn: u64,
}

pub(super) struct Lanes {
    lanes: Vec<(Mutex<Lane>, Condvar)>,
    /// The plan that the writers were opened with.
    pub(super) plan: WritePlan,
    /// The columns that are written. A piece may have more columns after them.
    fields: Vec<Field>,
    schema: Schema,
    keys: Vec<Vec<usize>>,
    order: Vec<SortField>,
    spill_directory: std::path::PathBuf,
    /// Set when any thread fails, so that none waits for its piece.
    pub(super) has_failed: AtomicBool,
}

fn lock(lane: &Mutex<Lane>) -> MutexGuard<'_, Lane> {
    lane.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lanes {
    pub(super) fn new(
        work: &Work,
        table: &TableHandle,
        plan: WritePlan,
        mut count: usize,
        follows: bool,
        spill_directory: &Path,
    ) -> Result<Self> {
        let (all, mut last_id) = ([&work.columns[..], &work.extras].concat(), 0);
        let fields =
            all.iter().map(|field| field.with_ids(&mut last_id)).collect::<Result<Vec<_>>>()?;
        let schema = Schema::builder()
            .with_fields(fields)
            .build()
            .map_err(|e| err!(InvalidArgument, "{}", e.message()))?;
        let keys = if work.keys.is_empty() { Vec::new() } else { key_ids(&schema, &work.keys)? };
        // A UUID given as text has several spellings, which would hash to different lanes.
        let is_uuid =
            |ty: &iceberg::spec::Type| frazil_base::definition::Type::of(ty).kind == Kind::Uuid;
        if plan.key_types().iter().any(is_uuid)
            && !keys
                .iter()
                .any(|id| schema.field_by_id(*id).is_some_and(|key| is_uuid(&key.field_type)))
        {
            count = 1;
        }
        let mut names = plan.options.order_by.clone();
        names.extend(
            work.extras
                .iter()
                .filter(|extra| !names.is_empty() && is_order(extra))
                .map(|extra| extra.name.clone())
                .collect::<Vec<_>>(),
        );
        let term = |name: &String| {
            let source_id = key_ids(&schema, std::slice::from_ref(name))?[0];
            Ok(SortField {
                source_id,
                transform: Transform::Identity,
                direction: SortDirection::Ascending,
                null_order: NullOrder::First,
            })
        };
        let lane = |task: usize| {
            let writers = follows.then_some(count as u32);
            let settings = WriterSettings {
                task: task as u32,
                spill_directory: spill_directory.into(),
                writers,
                ..WriterSettings::default()
            };
            Ok((
                Mutex::new(Lane {
                    writer: Writer::new(table, plan.clone(), &settings)?,
                    sorter: None,
                    turn: 0,
                }),
                Condvar::new(),
            ))
        };
        Ok(Self {
            lanes: (0..count).map(lane).collect::<Result<_>>()?,
            fields: all.iter().filter(|field| !is_order(field)).cloned().collect(),
            keys: positions(schema.as_struct().fields(), &keys),
            order: names.iter().map(term).collect::<Result<_>>()?,
            schema,
            plan,
            spill_directory: spill_directory.into(),
            has_failed: AtomicBool::new(false),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.lanes.len()
    }

    /// Whether these lanes can be reused for other work.
    pub(super) fn fit(&self, work: &Work, threads: usize) -> bool {
        let fields = work.columns.iter().chain(&work.extras).filter(|field| !is_order(field));
        fields.eq(&self.fields) && self.keys.len() == work.keys.len() && threads <= self.len()
    }

    /// Writes piece `number`. Without a key, the whole piece goes to the lane of `thread`.
    pub(super) fn write(&self, thread: usize, number: u64, columns: &[ArrayRef]) -> Result<()> {
        if self.keys.is_empty() {
            return lock(&self.lanes[thread % self.len()].0)
                .writer
                .write(&from_storage(&self.fields, columns)?);
        }
        for ((lane, turned), share) in self.lanes.iter().zip(self.divide(columns)?) {
            let mut lane = lock(lane);
            while lane.turn != number {
                if self.has_failed.load(Ordering::Relaxed) {
                    bail!(Interrupted, "interrupted");
                }
                lane = turned
                    .wait_timeout(lane, Duration::from_millis(100))
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
            }
            match &mut *lane {
                _ if row_count(&share) == 0 => {}
                Lane { writer, .. } if self.order.is_empty() => {
                    writer.write(&from_storage(&self.fields, &share)?)?
                }
                Lane { sorter: Some(sorter), .. } => sorter.add(share)?,
                Lane { sorter, .. } => sorter
                    .insert(Sorter::new(
                        &self.order,
                        &self.schema,
                        self.plan.options.budget.of(Share::Sort),
                        &self.spill_directory,
                    )?)
                    .add(share)?,
            }
            lane.turn += 1;
            turned.notify_all();
        }
        Ok(())
    }

    fn divide(&self, columns: &[ArrayRef]) -> Result<Vec<Vec<ArrayRef>>> {
        if self.len() == 1 {
            return Ok(vec![columns.into()]);
        }
        let (mut keys, mut shares) = (Packed::default(), vec![Vec::new(); self.len()]);
        keys.fill_all(&descend_all(columns, &self.keys)?)?;
        for (row, key) in (0..).zip(keys.ranges()) {
            let hash = foldhash::quality::FixedState::default().hash_one(&keys.data()[key]);
            shares[(hash % self.len() as u64) as usize].push(row);
        }
        shares.into_iter().map(|rows| take(columns, rows)).collect()
    }

    /// Finishes one lane's files. Pieces are then counted from zero again.
    pub(super) fn flush(&self, number: usize) -> Result<Option<Vec<u8>>> {
        let Lane { writer, sorter, turn } = &mut *lock(&self.lanes[number].0);
        *turn = 0;
        if let Some(sorter) = sorter.take() {
            sorter.finish(|columns| writer.write(&from_storage(&self.fields, columns)?))?;
        }
        writer.flush()
    }
}
