//! Routine maintenance: runs every operation in turn, each only if it is worth the work.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::flink_options::FlinkOptions;
use super::{Expiry, Maintenance, ManifestRewrite, Operation, OrphanRemoval, Rewriting};
use crate::write::WritePlan;
use frazil_base::error::{ErrorKind, Result};
use frazil_catalog::TableHandle;

/// What routine maintenance may do. The table's properties set the sizes and the retention.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The branch whose files are rewritten, if not main.
    pub branch: Option<String>,
    /// The `memory-budget` of each task.
    pub memory_budget: Option<String>,
    /// Overrides the table's retention.
    pub expiry: Expiry,
    /// Whether orphan files of three days' age are removed too.
    pub orphans: bool,
}

impl Policy {
    /// The operations of one pass, in order. Skip any whose plan reports no `need`.
    pub fn steps(&self) -> Vec<Operation> {
        let rewriting = |least_files: usize| {
            let mut options = BTreeMap::from([
                ("partial-progress.enabled".to_owned(), "true".to_owned()),
                ("min-input-files".to_owned(), least_files.to_string()),
            ]);
            options
                .extend(self.memory_budget.clone().map(|budget| ("memory-budget".into(), budget)));
            Rewriting {
                options,
                branch: self.branch.clone(),
                routine: true,
                ..Rewriting::default()
            }
        };
        let manifests =
            ManifestRewrite { branch: self.branch.clone(), routine: true, ..Default::default() };
        let mut steps = vec![
            Operation::RewriteDataFiles(rewriting(5)),
            // Some readers refuse a table that has a single equality delete.
            Operation::ConvertEqualityDeletes(rewriting(1)),
            Operation::RewritePositionDeleteFiles(rewriting(5)),
            Operation::RewriteManifests(manifests),
            Operation::ExpireSnapshots(Expiry { routine: true, ..self.expiry.clone() }),
        ];
        steps.extend(self.orphans.then(|| Operation::RemoveOrphanFiles(OrphanRemoval::default())));
        steps
    }
}

impl Schedule {
    /// Makes one pass on this thread. It logs a step that fails, and goes on unless interrupted.
    pub fn run(self, table: &TableHandle, spill_directory: &Path) -> Result<()> {
        for operation in self.steps {
            frazil_base::interrupt::check_interrupt()?;
            let result = Maintenance::plan(table, operation, 1, spill_directory).and_then(
                |mut maintenance| {
                    if let Some(need) = maintenance.need().map(str::to_owned) {
                        let report = maintenance.run()?;
                        tracing::info!("{table}: {need}: {:?}", report.counts);
                    }
                    Ok(())
                },
            );
            match result {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => tracing::warn!("{error}"),
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

/// A sink's `maintenance.*` and `flink-maintenance.*` options.
pub struct Schedule {
    /// The least time from the start of one pass to that of the next.
    pub interval: Duration,
    /// What a pass does that starts now.
    steps: Vec<Operation>,
}

impl Schedule {
    /// The plan's schedule, or none if it asks for no maintenance.
    pub fn of(plan: &WritePlan) -> Result<Option<Self>> {
        let options = &plan.options;
        let budget = options.maintenance_budget.unwrap_or(options.budget);
        let policy = Policy {
            branch: Some(plan.branch.clone()),
            memory_budget: Some(budget.bytes().to_string()),
            ..Policy::default()
        };
        let (own, official) = (
            options.maintains.then_some(options.maintenance_interval),
            FlinkOptions::of(&plan.properties),
        );
        let steps = official.steps(&policy, options.maintains)?;
        Ok(own
            .into_iter()
            .chain(official.interval()?)
            .min()
            .map(|interval| Self { interval, steps }))
    }
}
