//! Reads a table on one thread, with no engine.

use std::collections::BTreeMap;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_select::filter::filter;

use crate::read::{Position, Reader};
use crate::scan::{PlannedSplit, Planner, ScanPlan, ScanRequest, Sizing};
use frazil_base::definition::{Field, Kind};
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_base::options::Capabilities;
use frazil_base::schema::position_of;
use frazil_catalog::TableHandle;
use frazil_format::filter::{Expression, sql};

/// The rows of a snapshot that meet a condition.
pub struct Query {
    table: TableHandle,
    /// The plan reads the columns that the condition tests, and then those that were asked for.
    plan: ScanPlan,
    columns: Vec<Field>,
    splits: std::vec::IntoIter<PlannedSplit>,
    reader: Option<Reader>,
}

impl Query {
    /// Plans a read of the columns with these `names`, or of all. `options` are read options.
    pub fn new(
        table: &TableHandle,
        names: &[String],
        condition: Option<&str>,
        mut options: BTreeMap<String, String>,
    ) -> Result<Self> {
        let loaded = table.load()?;
        options.insert("changelog".into(), "false".into());
        let plan = |columns| {
            let (options, filter) = (options.clone(), Expression::Unknown);
            let request = ScanRequest {
                reading: crate::scan::Reading::Rows,
                pinned: None,
                capabilities: Capabilities::BATCH,
                options,
                columns,
                filter,
                keys: Vec::new(),
                limit: None,
            };
            ScanPlan::check(&loaded, request)
                .map_err(|e| e.context(format_args!("cannot read {table}")))
        };
        let mut all = plan(None)?;
        all.filter = condition.map_or(Ok(all.filter), |text| sql::condition(text, &all.schema))?;
        let plan_info = all.plan_info();
        let known = [&plan_info.columns[..], &plan_info.metadata_columns].concat();
        // An unknown name gets a placeholder, so that the plan reports the error.
        let find = |name: &String| match position_of(name, known.iter().map(|f| f.name.as_str())) {
            Some(at) => known[at].clone(),
            None => Field::new(name, Kind::String, true),
        };
        let columns = if names.is_empty() {
            plan_info.columns.clone()
        } else {
            names.iter().map(find).collect()
        };
        let tested = all.filtered_fields();
        let tested =
            plan_info.columns.iter().filter(|column| tested.iter().any(|f| f.name == column.name));
        let mut plan = plan(Some(tested.chain(&columns).cloned().collect()))?;
        plan.filter = all.filter;
        let planner = Planner::on(loaded, plan)?;
        let splits = planner.batch(&Expression::Unknown, Sizing { parallelism: 1 })?.splits;
        Ok(Self {
            table: table.clone(),
            plan: planner.plan,
            columns,
            splits: splits.into_iter(),
            reader: None,
        })
    }

    /// The columns of each batch.
    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// The next batch in the form of [`Rows`](crate::read::Rows), which may be empty, or none at
    /// the end.
    pub fn next_rows(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        loop {
            check_interrupt()?;
            if let Some(rows) = self.reader.as_mut().map(Reader::next_rows).transpose()?.flatten() {
                let matches = self.plan.filter.matches(&self.plan.fields, &rows.columns)?;
                let matches = BooleanArray::from(matches);
                let columns = &rows.columns[rows.columns.len() - self.columns.len()..];
                return Ok(Some(
                    columns.iter().map(|c| filter(c, &matches)).collect::<Result<_, _>>()?,
                ));
            }
            let Some(PlannedSplit { pieces, .. }) = self.splits.next() else {
                return Ok(None);
            };
            let (plan, from, spill) =
                (self.plan.clone(), Position::default(), std::env::temp_dir());
            self.reader = Some(Reader::new(&self.table, plan, &pieces.concat(), from, &spill)?);
        }
    }
}
