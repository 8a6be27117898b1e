//! Maps the official Flink sink's `flink-maintenance.*` options onto routine maintenance.

use std::time::Duration;

use super::{Expiry, Operation, OrphanRemoval, Policy, RewriteOptions};
use frazil_base::error::{Result, bail};
use frazil_base::options::write::FLINK_MAINTENANCE;
use frazil_base::properties::{Properties, closest};
use frazil_io::runtime;

/// Each task, and the usual time between its runs in seconds.
const TASKS: [(&str, u64); 4] = [
    ("rewrite", 600),
    ("convert-equality-deletes", 600),
    ("expire-snapshots", 3600),
    ("delete-orphan-files", 3600),
];

/// The options that the tasks have besides those of a rewrite and `enabled`.
const OWN_OPTIONS: [&str; 9] = [
    "rewrite.filter",
    "expire-snapshots.max-snapshot-age-seconds",
    "expire-snapshots.retain-last",
    "expire-snapshots.clean-expired-metadata",
    "delete-orphan-files.min-age-seconds",
    "delete-orphan-files.location",
    "delete-orphan-files.equal-schemes",
    "delete-orphan-files.equal-authorities",
    "delete-orphan-files.prefix-mismatch-mode",
];

/// The `flink-maintenance.*` options of a write.
pub(super) struct FlinkOptions(Properties);

impl FlinkOptions {
    pub(super) fn of(properties: &Properties) -> Self {
        Self(properties.iter().filter(|(key, _)| key.starts_with(FLINK_MAINTENANCE)).collect())
    }

    fn key(task: &str, option: &str) -> String {
        format!("{FLINK_MAINTENANCE}{task}.{option}")
    }

    /// Refuses a key that is nearly the name of an option, and logs any other unknown one.
    fn check_names(&self) -> Result<()> {
        let common =
            |(task, _)| ["enabled", "schedule.interval-second"].map(|it| Self::key(task, it));
        let known: Vec<String> = (TASKS.into_iter().flat_map(common))
            .chain(RewriteOptions::ALL.iter().map(|option| Self::key("rewrite", option.name)))
            .chain(OWN_OPTIONS.map(|option| format!("{FLINK_MAINTENANCE}{option}")))
            .collect();
        for (key, _) in self.0.iter().filter(|(key, _)| !known.iter().any(|it| it == key)) {
            match closest(key, known.iter().map(String::as_str)) {
                Some(close) => {
                    bail!(InvalidArgument, "unknown option `{key}`; did you mean `{close}`?")
                }
                None => tracing::debug!("`{key}` is no option of Frazil's, and is passed over"),
            }
        }
        Ok(())
    }

    fn is_enabled(&self, task: &str) -> Result<bool> {
        self.0.flag(&Self::key(task, "enabled"), false)
    }

    /// The shortest interval of the tasks that are enabled, or none if none is.
    pub(super) fn interval(&self) -> Result<Option<Duration>> {
        self.check_names()?;
        let mut intervals = Vec::new();
        for (task, usual) in TASKS {
            if self.is_enabled(task)? {
                intervals.push(
                    self.0.number(&Self::key(task, "schedule.interval-second"))?.unwrap_or(usual),
                );
            }
        }
        Ok(intervals.into_iter().min().map(Duration::from_secs))
    }

    /// The time that lies an option's number of seconds back.
    fn age(&self, task: &str, option: &str) -> Result<Option<i64>> {
        let seconds = self.0.number::<u32>(&Self::key(task, option))?;
        Ok(seconds.map(|seconds| runtime::now() - 1000 * i64::from(seconds)))
    }

    /// The steps of the tasks that are enabled, with their options. With `all`, the policy's other
    /// steps stay too.
    pub(super) fn steps(&self, policy: &Policy, all: bool) -> Result<Vec<Operation>> {
        let [rewrites, converts, expires, removes] = TASKS.map(|(task, _)| self.is_enabled(task));
        let (rewrites, converts, expires) = (rewrites?, converts?, expires?);
        let mut steps = Vec::new();
        for mut step in policy.steps() {
            let is_enabled = match &mut step {
                Operation::RewriteDataFiles(rewriting) if rewrites => {
                    for name in RewriteOptions::ALL.iter().map(|option| option.name) {
                        let value = self.0.get(&Self::key("rewrite", name));
                        rewriting.options.extend(value.map(|value| (name.into(), value.into())));
                    }
                    rewriting.r#where = self.0.get(&Self::key("rewrite", "filter")).map(Into::into);
                    true
                }
                Operation::ConvertEqualityDeletes(_) if converts => true,
                Operation::ExpireSnapshots(expiry) if expires => {
                    let key = |option| Self::key("expire-snapshots", option);
                    *expiry = Expiry {
                        older_than: self.age("expire-snapshots", "max-snapshot-age-seconds")?,
                        retain_last: self.0.number(&key("retain-last"))?,
                        clean_expired_metadata: self
                            .0
                            .flag(&key("clean-expired-metadata"), true)?,
                        ..expiry.clone()
                    };
                    true
                }
                _ => false,
            };
            steps.extend((is_enabled || all).then_some(step));
        }
        if removes? {
            let key = |option| Self::key("delete-orphan-files", option);
            let pairs = |option| {
                let pairs = self.0.list(&key(option)).into_iter();
                pairs
                    .filter_map(|it| it.split_once('=').map(|(a, b)| (a.into(), b.into())))
                    .collect()
            };
            steps.push(Operation::RemoveOrphanFiles(OrphanRemoval {
                older_than: self.age("delete-orphan-files", "min-age-seconds")?,
                allow_recent: true,
                location: self.0.get(&key("location")).map(Into::into),
                equal_schemes: pairs("equal-schemes"),
                equal_authorities: pairs("equal-authorities"),
                prefix_mismatch_mode: self.0.get(&key("prefix-mismatch-mode")).map(Into::into),
                ..OrphanRemoval::default()
            }));
        }
        Ok(steps)
    }
}
