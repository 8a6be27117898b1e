//! Sends a change of a table to its catalog, and waits between the attempts.

use std::time::Instant;

use iceberg::{TableRequirement, TableUpdate};

use crate::backend::Outcome;
use crate::reference::TableRef;
use crate::tuning::Tuning;
use frazil_base::error::{Result, bail};
use frazil_base::fail::{self, Point};
use frazil_format::metadata::Table;

/// Sends a swap. After an error that is an interruption or says so, it may have been applied.
pub fn send(
    target: &TableRef,
    base: &Table,
    requirements: &[TableRequirement],
    updates: &[TableUpdate],
) -> Result<Outcome> {
    let (location, updates) = (base.metadata.location(), updates.to_vec());
    if fail::fires(Point::BeforeSwap, location) {
        bail!(Storage, "injected fault before the swap");
    }
    if fail::fires(Point::HoldSwap, location) {
        let (target, base, requirements) = (target.clone(), base.clone(), requirements.to_vec());
        fail::hold(location, move || drop(target.commit(&base, &requirements, updates)));
        bail!(CommitStateUnknown, "injected fault: the swap is held back");
    }
    fail::land(Point::LandBeforeSwap, location);
    fail::step();
    let outcome = target.commit(base, requirements, updates)?;
    fail::step();
    if matches!(outcome, Outcome::Committed) {
        if fail::fires(Point::AfterSwap, location) {
            bail!(CommitStateUnknown, "injected fault after the swap");
        }
        if fail::fires(Point::LoseReply, location) {
            return Ok(Outcome::Unknown("injected fault: the reply was lost".into()));
        }
    }
    Ok(outcome)
}

/// The retries of maintenance. Losing to a writer costs none, since a busy table needs it most:
/// only `commit.retry.total-timeout-ms` ends that.
pub struct Patience {
    started: Instant,
    /// The version that the last attempt was made on, and how often that one was tried again.
    version: (String, i64),
    repeats: usize,
}

impl Patience {
    /// Starts the clock of `commit.retry.total-timeout-ms`.
    pub fn new() -> Self {
        Self { started: Instant::now(), version: Default::default(), repeats: 0 }
    }

    /// Waits after an attempt on `table` has failed. Returns whether another may follow.
    pub fn wait(&mut self, table: &Table) -> Result<bool> {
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
        frazil_base::interrupt::check_interrupt()?;
        wait.map(|wait| table.storage.runtime().sleep(wait)).transpose().map(|done| done.is_some())
    }
}
