//! The `commit.*` properties.

use std::time::{Duration, Instant};

use crate::Result;
use crate::catalog::Table;
use crate::properties::Properties;

pub(crate) struct Tuning {
    pub(super) retry: Backoff,
    pub(super) status_check: Backoff,
    pub(crate) manifest_bytes: usize,
    /// How many small manifests make a commit merge them. None never merges.
    pub(super) merge_count: Option<usize>,
    pub(crate) partition_summaries: usize,
}

impl Tuning {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        let merge_count = properties.number("commit.manifest.min-count-to-merge")?.unwrap_or(100);
        Ok(Self {
            retry: Backoff::new(properties, "commit.retry", 4, 100)?,
            status_check: Backoff::new(properties, "commit.status-check", 3, 1000)?,
            manifest_bytes: properties.positive("commit.manifest.target-size-bytes", 8 << 20)?,
            merge_count: properties
                .flag("commit.manifest-merge.enabled", true)?
                .then_some(merge_count),
            partition_summaries: properties.number("write.summary.partition-limit")?.unwrap_or(0),
        })
    }
}

/// Waits that double, up to a maximum.
pub(super) struct Backoff {
    retries: u32,
    first: Duration,
    longest: Duration,
    timeout: Duration,
}

impl Backoff {
    fn new(properties: &Properties, prefix: &str, retries: u32, first_ms: u64) -> Result<Self> {
        let millis = |name, default| {
            let millis = properties.number(&format!("{prefix}.{name}"));
            millis.map(|millis| Duration::from_millis(millis.unwrap_or(default)))
        };
        Ok(Self {
            retries: properties.number(&format!("{prefix}.num-retries"))?.unwrap_or(retries),
            first: millis("min-wait-ms", first_ms)?,
            longest: millis("max-wait-ms", 60_000)?,
            timeout: millis("total-timeout-ms", 1_800_000)?,
        })
    }

    /// The wait before each retry. Jitter keeps writers that collided from colliding again.
    pub(super) fn waits(&self, started: Instant) -> impl Iterator<Item = Duration> {
        (0..self.retries).take_while(move |_| started.elapsed() < self.timeout).map(|retry| {
            let wait = self.first.saturating_mul(2_u32.saturating_pow(retry)).min(self.longest);
            wait.mul_f64(rand::random_range(1.0..1.25))
        })
    }
}

/// The retries of maintenance. Losing to a writer costs none, since a busy table needs it most:
/// only `commit.retry.total-timeout-ms` ends that.
pub(crate) struct Patience {
    started: Instant,
    /// The version that the last attempt was made on, and how often that one was tried again.
    version: (String, i64),
    repeats: usize,
}

impl Patience {
    pub(crate) fn new() -> Self {
        Self { started: Instant::now(), version: Default::default(), repeats: 0 }
    }

    /// Waits after an attempt on `table` has failed. Returns whether another may follow.
    pub(crate) fn wait(&mut self, table: &Table) -> Result<bool> {
        let retry = Tuning::new(&table.properties())?.retry;
        let version = (table.metadata_file.clone(), table.metadata.last_updated_ms());
        self.repeats = if version == self.version { self.repeats + 1 } else { 0 };
        self.version = version;
        let wait = match self.repeats.checked_sub(1) {
            Some(retries) => retry.waits(self.started).nth(retries),
            None if self.started.elapsed() < retry.timeout => {
                Some(retry.first.mul_f64(rand::random_range(0.0..0.5)))
            }
            None => None,
        };
        crate::runtime::check_interrupt()?;
        wait.map(|wait| table.storage.runtime().sleep(wait)).transpose().map(|done| done.is_some())
    }
}
