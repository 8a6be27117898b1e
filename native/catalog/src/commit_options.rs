//! The `commit.*` properties.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use frazil_base::error::Result;
use frazil_base::properties::Properties;

/// The properties that tune a commit, parsed.
pub struct CommitOptions {
    /// The waits between attempts: `commit.retry.*`.
    pub(crate) retry: Backoff,
    /// The waits between checks for a commit whose outcome is unknown: `commit.status-check.*`.
    pub(crate) status_check: Backoff,
    /// The size at which a manifest is ended.
    pub manifest_bytes: usize,
    /// How many small manifests make a commit merge them. None never merges.
    pub merge_count: Option<usize>,
    /// The most partitions that a snapshot's summary describes one by one.
    pub partition_summaries: usize,
}

impl CommitOptions {
    /// Reads and checks the properties.
    pub fn new(properties: &Properties) -> Result<Self> {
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

/// Waits that double up to a maximum, without end. Each is up to a quarter longer, which keeps
/// writers that collided from colliding again.
pub(crate) fn doubling(first: Duration, longest: Duration) -> impl Iterator<Item = Duration> {
    let waits =
        ExponentialBuilder::new().with_min_delay(first.min(longest)).with_max_delay(longest);
    waits.without_max_times().build().map(|wait| wait.mul_f64(rand::random_range(1.0..1.25)))
}

/// The waits before the retries of a commit.
pub(crate) struct Backoff {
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

    /// The wait before retry number `retry`, counted from 0. None if the retries or time are used
    /// up.
    pub(crate) fn wait(&self, retry: u32, elapsed: Duration) -> Option<Duration> {
        let wait =
            doubling(self.first, self.longest).take(self.retries as usize).nth(retry as usize);
        wait.filter(|_| elapsed < self.timeout)
    }

    /// The wait before a retry that does not count toward `num-retries`.
    pub(crate) fn short_wait(&self, elapsed: Duration) -> Option<Duration> {
        (elapsed < self.timeout).then(|| self.first.mul_f64(rand::random_range(0.0..0.5)))
    }
}
