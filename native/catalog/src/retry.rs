//! When a commit is tried again.

use std::time::{Duration, Instant};

use crate::commit_options::CommitOptions;
use frazil_base::error::Result;
use frazil_format::metadata::Table;

/// Which failed attempts count toward `commit.retry.num-retries`.
#[derive(Clone, Copy)]
pub enum Retries<'a> {
    /// All of them, under a job's own options, as in the official connectors' writes. A swap of several
    /// tables is far more likely to lose to another writer, so for it that does not count.
    Counted(&'a CommitOptions),
    /// Only those after which the table was unchanged, under the table's properties. Losing to
    /// another writer does not count, since a busy table needs maintenance most. Such retries end
    /// only at `commit.retry.total-timeout-ms`.
    UntilTimeout,
}

/// What tells two versions of a table apart.
pub(crate) fn version_of(table: &Table) -> (String, i64, i64) {
    let metadata = &table.metadata;
    (table.metadata_file.clone(), metadata.last_updated_ms(), metadata.last_sequence_number())
}

enum Phase {
    Swapping,
    /// The retries are used up, but a swap may still be applied. Counts the status checks so far.
    Checking(u32, Instant),
    Over,
}

/// The waits of one transaction.
pub(crate) struct Schedule<'a> {
    retries: Retries<'a>,
    started: Instant,
    phase: Phase,
    /// The retries that have counted toward the limit. `versions` are the last attempt's bases.
    counted: u32,
    versions: Vec<(String, i64, i64)>,
    /// Whether any swap had an unknown outcome.
    pub(crate) was_unknown: bool,
}

impl<'a> Schedule<'a> {
    pub(crate) fn new(retries: Retries<'a>) -> Self {
        let (counted, versions, was_unknown) = Default::default();
        Self {
            retries,
            started: Instant::now(),
            phase: Phase::Swapping,
            counted,
            versions,
            was_unknown,
        }
    }

    pub(crate) fn may_swap(&self) -> bool {
        matches!(self.phase, Phase::Swapping)
    }

    pub(crate) fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Over)
    }

    /// How long to wait after a failed attempt on one or more `tables`. None if only a final check remains.
    pub(crate) fn next_wait(&mut self, tables: &[Table]) -> Result<Option<Duration>> {
        let versions = tables.iter().map(version_of).collect();
        let before = std::mem::replace(&mut self.versions, versions);
        let is_new = before != self.versions;
        Ok(match self.retries {
            Retries::Counted(options) => self.wait(options, is_new && tables.len() > 1),
            Retries::UntilTimeout => {
                self.wait(&CommitOptions::new(&tables[0].properties())?, is_new)
            }
        })
    }

    fn wait(&mut self, commit_options: &CommitOptions, is_free: bool) -> Option<Duration> {
        let elapsed = self.started.elapsed();
        if self.may_swap() {
            let retry = if is_free {
                self.counted = 0;
                commit_options.retry.short_wait(elapsed)
            } else {
                self.counted += 1;
                commit_options.retry.wait(self.counted - 1, elapsed)
            };
            if retry.is_some() {
                return retry;
            }
        }
        let (checks, since) = match self.phase {
            Phase::Checking(checks, since) => (checks, since),
            _ => (0, Instant::now()),
        };
        let check = commit_options.status_check.wait(checks, since.elapsed());
        let check = check.filter(|_| self.was_unknown);
        self.phase = if check.is_some() { Phase::Checking(checks + 1, since) } else { Phase::Over };
        check
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use frazil_base::properties::Properties;

    /// For each failed attempt, `r` if a swap follows, `c` if only a look does, and `.` at the end.
    fn course(is_free: &[bool], was_unknown: bool) -> String {
        let counts = [("commit.retry.num-retries", "2"), ("commit.status-check.num-retries", "1")];
        let commit_options = CommitOptions::new(&Properties::from_iter(counts)).unwrap();
        let mut schedule = Schedule { was_unknown, ..Schedule::new(Retries::UntilTimeout) };
        let step = |is_free: &bool| match (
            schedule.wait(&commit_options, *is_free),
            schedule.may_swap(),
        ) {
            (Some(_), true) => 'r',
            (Some(_), false) => 'c',
            (None, _) => '.',
        };
        is_free.iter().map(step).collect()
    }

    #[test]
    fn the_checks_have_a_time_out_of_their_own() {
        let limits = ["retry", "status-check"].map(|of| format!("commit.{of}.total-timeout-ms"));
        let limits = Properties::from_iter(limits.map(|key| (key, "1000")));
        let started = Instant::now() - Duration::from_secs(2);
        let mut schedule =
            Schedule { was_unknown: true, started, ..Schedule::new(Retries::UntilTimeout) };
        assert!(schedule.wait(&CommitOptions::new(&limits).unwrap(), false).is_some());
        assert!(!schedule.may_swap());
    }

    #[test]
    fn retries_are_followed_by_checks_only_after_an_unknown_outcome() {
        for (is_free, was_unknown, expected) in [
            (&[false; 3][..], false, "rr."),
            (&[false; 4], true, "rrc."),
            (&[true; 5], false, "rrrrr"),
            (&[false, false, true, false, false, false], false, "rrrrr."),
            (&[false, false, false, true], true, "rrc."),
        ] {
            assert_eq!(course(is_free, was_unknown), expected, "{is_free:?}");
        }
    }
}
