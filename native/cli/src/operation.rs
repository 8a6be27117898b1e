//! Runs one operation on this machine's threads, and prints its result.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use frazil_catalog::TableHandle;
use frazil_table::maintain::{
    Expiry, Maintenance, ManifestRewrite, Operation, OrphanRemoval, Report, Rewriting, Task,
    run_task,
};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::arguments::TimeArgument;
use crate::arguments::maintenance::{OperationCommand, Resources, Retention, Rewrite, Target};
use crate::connection::Connection;
use crate::exit::{Failure, Result, complain, misuse};
use crate::signals;
use crate::text::{escape, json_line};

/// How operations run, and how their results are printed.
pub(crate) struct Runner<'a> {
    pub(crate) resources: &'a Resources,
    pub(crate) dry_run: bool,
    pub(crate) json: bool,
}

impl Runner<'_> {
    pub(crate) fn plan(
        &self,
        table: &TableHandle,
        operation: Operation,
    ) -> frazil_base::error::Result<Maintenance> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self.resources.threads.map_or(cores, usize::from);
        Maintenance::plan(table, operation, threads, &self.spill_directory())
    }

    pub(crate) fn run(
        &self,
        command: &str,
        table: &TableHandle,
        mut maintenance: Maintenance,
        out: &mut impl Write,
    ) -> Result<Report> {
        let need = maintenance.need().map(str::to_owned);
        let report = match self.dry_run {
            true => maintenance.preview()?,
            false => self.execute(table, &mut maintenance)?,
        };
        if self.json {
            let mut line = json!({"table": table.to_string(), "command": command, "dry_run": self.dry_run, "work": need});
            report.counts.iter().for_each(|(name, count)| line[name] = json!(count));
            if report.counts.contains_key("orphan_files_count") {
                line["orphan_file_locations"] = json!(report.files);
            }
            json_line(out, &line)?;
        } else {
            report.files.iter().try_for_each(|file| writeln!(out, "{}", escape(file)))?;
            let dry_run = if self.dry_run { " (dry run)" } else { "" };
            writeln!(
                out,
                "{}: {command}{dry_run}: {}",
                escape(&table.to_string()),
                describe(&report, need)
            )?;
        }
        out.flush()?;
        Ok(report)
    }

    fn execute(
        &self,
        table: &TableHandle,
        maintenance: &mut Maintenance,
    ) -> frazil_base::error::Result<Report> {
        let (threads, rows) = maintenance.extent();
        let template =
            if rows > 0 { "{msg} {wide_bar} {percent:>3}% {eta:>4}" } else { "{spinner} {msg}" };
        // It draws only on a terminal.
        let bar = ProgressBar::new(rows)
            .with_style(
                ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()),
            )
            .with_message(maintenance.need().unwrap_or_default().to_owned())
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(std::time::Duration::from_millis(200));
        }
        loop {
            signals::check()?;
            let tasks = maintenance.next_tasks()?;
            if tasks.is_empty() {
                return maintenance.finish();
            }
            maintenance.commit(&self.run_tasks(table, &tasks, threads, &bar)?)?;
        }
    }

    fn spill_directory(&self) -> std::path::PathBuf {
        self.resources.spill_directory.clone().unwrap_or_else(std::env::temp_dir)
    }

    fn run_tasks(
        &self,
        table: &TableHandle,
        tasks: &[Task],
        threads: usize,
        bar: &ProgressBar,
    ) -> frazil_base::error::Result<Vec<Vec<u8>>> {
        let spill = self.spill_directory();
        let waiting = Mutex::new(tasks.iter());
        let next = || {
            waiting
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next()
                .filter(|_| signals::received().is_none())
        };
        let work = || {
            Vec::from_iter(
                std::iter::from_fn(next)
                    .map(|task| run_task(table, task, &spill, &|rows| bar.inc(rows))),
            )
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> =
                (0..threads.min(tasks.len())).map(|_| scope.spawn(work)).collect();
            let results = workers.into_iter().map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            results.flatten().collect()
        })
    }
}

/// The counts above zero, in words.
fn describe(report: &Report, need: Option<String>) -> String {
    let counts =
        report.counts.iter().rev().filter(|(_, count)| **count > 0).map(|(name, count)| {
            let name = name.trim_end_matches("_count").replace('_', " ");
            match name.strip_suffix(" bytes") {
                Some(verb) => format!("{verb} {}", HumanBytes(*count as u64)),
                None => format!("{name} {count}"),
            }
        });
    match (counts.collect::<Vec<_>>().join(", "), need) {
        (counts, _) if !counts.is_empty() => counts,
        (_, Some(need)) if !report.counts.contains_key("orphan_files_count") => need,
        _ => "nothing to do".into(),
    }
}

impl Retention {
    pub(crate) fn expiry(&self) -> Expiry {
        Expiry {
            older_than: self.older_than.map(TimeArgument::millis),
            retain_last: self.retain_last,
            ..Expiry::default()
        }
    }
}

impl Rewrite {
    fn into_parts(
        self,
        operation: impl FnOnce(Rewriting) -> Operation,
    ) -> (Target, Resources, Operation) {
        let budget =
            self.resources.memory_budget.clone().map(|budget| ("memory-budget".into(), budget));
        let options = self.options.into_iter().chain(budget).collect();
        let rewriting = Rewriting {
            options,
            r#where: self.r#where,
            branch: self.branch,
            ..Rewriting::default()
        };
        (self.target, self.resources, operation(rewriting))
    }
}

pub(crate) fn command(
    connection: &Connection,
    command: OperationCommand,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    use OperationCommand as C;
    let (target, resources, operation) = match command {
        C::Compact { rewrite, sort, sort_order } => rewrite.into_parts(|rewriting| {
            Operation::RewriteDataFiles(Rewriting {
                strategy: sort.then(|| "sort".into()),
                sort_order,
                ..rewriting
            })
        }),
        C::RewriteDeletes(rewrite) => rewrite.into_parts(Operation::RewritePositionDeleteFiles),
        C::ConvertEqualityDeletes(rewrite) => rewrite.into_parts(Operation::ConvertEqualityDeletes),
        C::RewriteManifests { target, spec_id, sort_by, branch } => {
            let rewrite = ManifestRewrite { spec_id, sort_by, branch, routine: false };
            (target, Resources::default(), Operation::RewriteManifests(rewrite))
        }
        C::ExpireSnapshots { target, retention, snapshot_ids, clean_expired_metadata } => {
            // An id that has expired already is no error, so that the command can be repeated.
            if !snapshot_ids.is_empty() {
                let table = connection.table(&target.table)?.load()?;
                for id in
                    snapshot_ids.iter().filter(|id| table.metadata.snapshot_by_id(**id).is_none())
                {
                    complain(&format!("--snapshot-ids: {} has no snapshot {id}", table.name));
                }
            }
            let expiry = Expiry { snapshot_ids, clean_expired_metadata, ..retention.expiry() };
            (target, Resources::default(), Operation::ExpireSnapshots(expiry))
        }
        C::RemoveOrphanFiles {
            target,
            older_than,
            allow_recent,
            location,
            equal_schemes,
            equal_authorities,
            prefix_mismatch_mode,
        } => {
            let day_ago = TimeArgument::Ago(std::time::Duration::from_secs(86_400));
            if !allow_recent && older_than.is_some_and(|it| it.millis() > day_ago.millis()) {
                return Err(misuse("--older-than must be at least 24 hours ago, since a newer file may belong to a commit that is still to come. If no job is writing or may resume, add --allow-recent".into()).into());
            }
            let removal = OrphanRemoval {
                file_list: None,
                older_than: older_than.map(TimeArgument::millis),
                dry_run: target.dry_run,
                equal_schemes: equal_schemes.into_iter().collect(),
                equal_authorities: equal_authorities.into_iter().collect(),
                allow_recent,
                location,
                prefix_mismatch_mode,
            };
            (target, Resources::default(), Operation::RemoveOrphanFiles(removal))
        }
    };
    let (table, name) = (connection.table(&target.table)?, operation.command());
    let runner = Runner { resources: &resources, dry_run: target.dry_run, json };
    match runner.run(name, &table, runner.plan(&table, operation)?, out)?.is_partial() {
        true => Err(Failure::Partial),
        false => Ok(()),
    }
}
