//! The rate limit of the local engine.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use arrow_array::ArrayRef;

use crate::files::CHUNK_BYTES;
use frazil_base::columns::{row_count, row_size};
use frazil_base::error::Result;
use frazil_base::interrupt::check_interrupt;
use frazil_base::rate::RateLimit;

/// Keeps all threads together to a rate.
pub(super) struct Pace {
    limit: RateLimit,
    /// The time at which the rate limit allows all the rows so far.
    booked: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new(limit: RateLimit) -> Self {
        Self { limit, booked: Mutex::new(Instant::now()) }
    }

    /// A chunk size that passes the rate limit quickly, so that one piece does not delay a commit.
    pub(super) fn chunk_bytes(&self) -> usize {
        let limits = [self.limit.rows.saturating_mul(8), self.limit.bytes / 8];
        limits
            .into_iter()
            .zip([self.limit.rows, self.limit.bytes])
            .filter(|(_, limit)| *limit > 0)
            .fold(CHUNK_BYTES, |least, (bytes, _)| least.min(bytes.max(64)))
    }

    pub(super) fn pay(&self, columns: &[ArrayRef]) -> Result<()> {
        let (RateLimit { rows, bytes }, count) = (self.limit, row_count(columns) as f64);
        let seconds =
            |amount: f64, limit: usize| if limit == 0 { 0.0 } else { amount / limit as f64 };
        let cost = seconds(count, rows).max(seconds(count * row_size(columns) as f64, bytes));
        let mut booked = self.booked.lock().unwrap_or_else(PoisonError::into_inner);
        *booked = Instant::now().max(*booked) + Duration::from_secs_f64(cost);
        let until = *booked;
        drop(booked);
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            std::thread::sleep(left.min(Duration::from_millis(100)));
            check_interrupt()?;
        }
        check_interrupt()
    }
}
