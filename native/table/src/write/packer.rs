//! Prepares rows for a shuffle by partition. The engine then moves a few large packs of columns,
//! which costs far less than moving each row.
//!
//! A pack is its route and its number of rows, as 32 bits each in little endian, and then the
//! input's columns in storage form as an Arrow stream. It lasts only as long as its job.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use arrow_array::ArrayRef;

use super::backlog::Backlog;
use super::changes::InputMapping;
use super::{WritePlan, from_storage, to_storage};
use frazil_base::budget::Share;
use frazil_base::columns::{row_count, row_size, take};
use frazil_base::definition::Field;
use frazil_base::error::{Result, err};
use frazil_base::partition::Router;
use frazil_base::spill::{decode_rows, encode_rows};
use frazil_base::value::Value;

const HEADER_BYTES: usize = 8;

/// Sorts one task's rows by route. All rows of a partition have the same route, in every task.
pub struct Packer {
    table: String,
    input: Vec<Field>,
    input_mapping: InputMapping,
    router: Router,
    /// The route of each of the router's partitions.
    routes: Vec<u32>,
    route_count: usize,
    backlog: Backlog,
    limit: usize,
    /// The routes before this one have been taken out.
    next_route: usize,
}

impl Packer {
    /// A packer for rows that are appended. Its routes count from 0 to below `route_count`.
    pub fn new(plan: &WritePlan, route_count: usize) -> Result<Self> {
        Ok(Self {
            table: plan.table.clone(),
            input: plan.input.iter().map(Field::optional).collect(),
            input_mapping: InputMapping::new(plan)?,
            router: Router::new(plan.partitioning()?, plan.schema.as_struct().fields())?,
            routes: Vec::new(),
            route_count: route_count.max(1),
            // It never spills, because it is emptied when it is full.
            backlog: Backlog::new(PathBuf::new()),
            limit: plan.options.budget.of(Share::Shuffle),
            next_route: 0,
        })
    }

    /// Copies a batch of the plan's input. Returns whether the packs should now be taken out.
    pub fn add(&mut self, columns: &[ArrayRef]) -> Result<bool> {
        self.hold(columns)
            .map_err(|e| e.context(format_args!("cannot write to {}", self.table)))?;
        Ok(self.backlog.held() + self.router.memory() > self.limit)
    }

    fn hold(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let rows = Vec::from_iter(0..row_count(columns) as u32);
        let partitions = self.router.route(&self.input_mapping.read(columns)?.data, &rows)?;
        for tuple in &self.router.tuples()[self.routes.len()..] {
            // This hasher has no random seed.
            let mut hasher = DefaultHasher::new();
            tuple.iter().for_each(|value| value.as_ref().map(Value::to_bytes).hash(&mut hasher));
            self.routes.push((hasher.finish() % self.route_count as u64) as u32);
        }
        let route_and_row = |row: u32| {
            u64::from(self.routes[partitions[row as usize] as usize]) << 32 | u64::from(row)
        };
        let mut sorted = Vec::from_iter(rows.into_iter().map(route_and_row));
        sorted.sort_unstable();
        let copy =
            take(&to_storage(&self.input, columns)?, sorted.iter().map(|it| *it as u32).collect())?;
        let runs = sorted.chunk_by(|a, b| a >> 32 == b >> 32);
        self.backlog.hold(copy, runs.map(|run| ((run[0] >> 32) as usize, run.len() as u32)));
        Ok(())
    }

    /// Takes out the next pack. Call it until there is none before adding more rows.
    pub fn next_pack(&mut self) -> Result<Option<Vec<u8>>> {
        while self.next_route < self.route_count {
            if let Some(columns) = self.backlog.pop(self.next_route)? {
                let rows = row_count(&columns);
                let mut pack =
                    Vec::with_capacity(rows * row_size(&columns) * 9 / 8 + 256 * columns.len());
                pack.extend(
                    [self.next_route, rows].iter().flat_map(|it| (*it as u32).to_le_bytes()),
                );
                return encode_rows(columns, pack).map(Some);
            }
            self.next_route += 1;
        }
        self.next_route = 0;
        self.backlog.clear();
        self.router.clear();
        self.routes.clear();
        Ok(None)
    }
}

/// The rows of a pack, in the types that a writer takes.
pub(super) fn unpack(input: &[Field], pack: &[u8]) -> Result<Vec<ArrayRef>> {
    let rows =
        pack.get(HEADER_BYTES..).ok_or_else(|| err!(Internal, "a pack of rows is cut short"))?;
    from_storage(input, &decode_rows(rows)?)
}
